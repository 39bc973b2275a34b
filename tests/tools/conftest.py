import pytest


@pytest.fixture
def no_plots(monkeypatch, tmp_path):
    """Sweeps run in an empty folder, and skip the slow drawing of their grid."""
    monkeypatch.setattr("threshnet.tools.studies.sweeping.draw_plots", lambda *_: [])
    monkeypatch.chdir(tmp_path)
