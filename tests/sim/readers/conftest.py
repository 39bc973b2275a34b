import pytest

from threshnet.sim.tables.readers import scanning


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["python", "kernels"], scope="module")
def either_parser(request):
    """Run a test as for a small file and as for a large one."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "kernels":
            patch.setattr(scanning, "PLAIN_BYTES", 0)
        yield
