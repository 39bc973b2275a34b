import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from threshnet.sim import ThreshnetError
from threshnet.tools import reproduce, sweep
from threshnet.tools.benchmarks.sweep import loopback_cluster
from threshnet.tools.papers.kraaijveld_duin import experiments
from threshnet.tools.studies import cluster as dask_cluster

pytest.importorskip("distributed")

pytestmark = pytest.mark.usefixtures("no_plots")

ROOT = Path(__file__).parents[2]
STUDY = {"inputs": [31, 70], "samples": list(range(1, 101)), "trials": 50}


@pytest.fixture
def expected(tmp_path):
    return sweep(STUDY, tmp_path / "local", threads=1).results.read_bytes()


def once_at(done, action):
    """A progress function that acts when so many points are done."""
    pending = [action]

    def progress(text):
        if text.startswith(f"{done} of 200 grid points done") and pending:
            pending.pop()()

    return progress


def importing(folder):
    """The environment of a worker whose threshnet is in `folder`."""
    # An editable install's finder would still supply what the folder lacks.
    (folder / "sitecustomize.py").write_text(
        "import sys\n"
        "sys.meta_path[:] = [f for f in sys.meta_path if 'threshnet' not in f.__module__]\n"
    )
    return {**os.environ, "PYTHONPATH": str(folder)}


def test_a_cluster_computes_the_same_while_its_processes_are_killed(
    tmp_path, expected, monkeypatch, capfd
):
    with loopback_cluster(2) as cluster:
        scheduler, worker, _ = cluster.processes
        on_dask = {"scheduler": cluster.address}
        result = sweep(STUDY, tmp_path / "a", **on_dask, progress=once_at(30, worker.kill))
        assert worker.wait(5) == -9
        assert result.results.read_bytes() == expected
        assert (tmp_path / "a/journal.txt").read_text().count("\n") == 200

        monkeypatch.setattr(experiments, "subsets_for", lambda *_: 10)
        monkeypatch.setattr(
            "threshnet.tools.papers.kraaijveld_duin.draw_tables", lambda _: Figure()
        )
        with monkeypatch.context() as here:
            here.delattr(experiments, "shatter")  # So that only a worker can compute.
            paper = reproduce(
                "kraaijveld-duin", tmp_path / "b", full=True, only="linear", **on_dask
            )
        local = reproduce("kraaijveld-duin", tmp_path / "c", full=True, only="linear")
        assert paper.report.read_bytes() == local.report.read_bytes()

        monkeypatch.setattr(dask_cluster, "ANSWER_SECONDS", 2)
        with pytest.raises(ThreshnetError, match=r"lost the scheduler at .*same command resumes"):
            sweep(STUDY, tmp_path / "d", **on_dask, progress=once_at(30, scheduler.kill))
    resumed = sweep(STUDY, tmp_path / "d")
    assert 30 <= resumed.reused < 200
    assert resumed.results.read_bytes() == expected
    assert capfd.readouterr().err == ""


def test_unfit_workers_are_named(tmp_path, expected, monkeypatch):
    edited, empty = tmp_path / "edited", tmp_path / "empty"
    for package in ("sim", "hdl", "boards", "tools"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, edited / "threshnet" / package, ignore=ignore)
    with (edited / "threshnet/sim/rules/hebb.py").open("a") as file:
        file.write("# Another commit.\n")
    empty.mkdir()
    (empty / "threshnet.py").write_text("raise ModuleNotFoundError(name='threshnet')")

    with loopback_cluster(0) as cluster:

        def run(progress=None):
            return sweep(STUDY, tmp_path / "out", scheduler=cluster.address, progress=progress)

        def join_late():
            cluster.start_worker(importing(edited))
            cluster.wait_for_workers(2)

        with monkeypatch.context() as brief:
            brief.setattr(dask_cluster, "WORKERLESS_SECONDS", 0.2)
            with pytest.raises(ThreshnetError, match=r"has had no workers .* `dask worker tcp:"):
                run()
        bare = cluster.start_worker(importing(empty))
        cluster.wait_for_workers(1)
        with pytest.raises(ThreshnetError, match=r"the worker tcp://127.* has no threshnet"):
            run()
        assert not (tmp_path / "out").exists()

        bare.kill()
        bare.wait()
        cluster.start_worker()
        with pytest.raises(ThreshnetError, match=r"has another version of threshnet \(0\."):
            run(once_at(10, join_late))
    assert sweep(STUDY, tmp_path / "out").results.read_bytes() == expected


def test_workers_must_agree_on_the_fingerprints():
    cluster = dask_cluster.Cluster(None, "", 1, ())
    cluster._check_fingerprints("a", {"bp": "1"})
    cluster._check_fingerprints("b", {"bp": "1"})
    with pytest.raises(ThreshnetError, match="workers a and c get different results for bp"):
        cluster._check_fingerprints("c", {"bp": "2"})


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_one_line(cli, tmp_path, monkeypatch, listens):
    monkeypatch.setattr(dask_cluster, "ANSWER_SECONDS", 0.3)
    (tmp_path / "s.toml").write_text("inputs = 9")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        refusal = cli("sweep", "s.toml", "-o", "out", "--scheduler", address).refusal()
    assert refusal.startswith(f"cannot reach a Dask scheduler at {address}")
    assert not (tmp_path / "out").exists()


def test_a_bad_address_and_a_missing_dask_are_explained(cli, monkeypatch):
    command = ("reproduce", "kraaijveld-duin", "-o", "out", "--full", "--scheduler", "")
    assert "looks like tcp://HOST:8786" in cli(*command).refusal()
    monkeypatch.setitem(sys.modules, "distributed", None)
    advice = " needs Dask; run: pip install 'threshnet[cluster]'"
    assert cli(*command).refusal() == f"--scheduler{advice}"
    with pytest.raises(ThreshnetError) as caught:
        reproduce("kraaijveld-duin", "out", scheduler="")
    assert str(caught.value) == f"`scheduler`{advice}"
