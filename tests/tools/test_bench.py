import json
import os
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from threshnet.sim import Layer, Network
from threshnet.sim.kernels.layers import tiles
from threshnet.tools import benchmarks
from threshnet.tools.benchmarks import SUITES, inference, measuring, trials
from threshnet.tools.benchmarks.isolated import in_fresh_process

from ..boards import stub_tools

pytest.importorskip("threadpoolctl")


@pytest.fixture
def peers():
    pytest.importorskip("faiss")
    pytest.importorskip("numkong")
    pytest.importorskip("onnxruntime")
    pytest.importorskip("pythondata_cpu_picorv32")


# These only count the cells of designs such as other tests synthesize.
COUNTING = ("clock", "pairs", "lanes", "buses", "estimates", "link")
CELLS = {"ICESTORM_LC": {"used": 900}, "TRELLIS_COMB": {"used": 900}}
REPORT = {"utilization": CELLS, "fmax": {"clk": {"achieved": 50}}}


@pytest.mark.usefixtures("peers")
@pytest.mark.parametrize("suite", [name for name in SUITES if name != "soc"])  # See test_soc.py.
def test_a_suite_runs_and_agrees_with_its_peers(cli, suite, tmp_path, monkeypatch):
    if suite in COUNTING:
        packs = f"echo '{json.dumps(REPORT)}' > report.json"
        stub_tools.install(tmp_path / "tools", monkeypatch, NEXTPNR_ICE40=packs, NEXTPNR_ECP5=packs)
    if suite == "cnv":  # The code of `cnn`, with a network that takes a minute to simulate.
        monkeypatch.delenv("THRESHNET_DATA", raising=False)
    report = cli("bench", "--quick", "--json", "--seed", 2**64 - 1, "--suite", suite).json()
    assert (list(report["suites"]), report["seed"], report["agrees"]) == ([suite], 2**64 - 1, True)
    cases = report["suites"][suite]
    if suite in ("layer", "trials", "threads", "predict", "images"):
        assert {case["agrees"] for case in cases} == {True}
    if suite == "layer":
        assert len(cases) == len(inference.LAYER_SHAPES)
        for case in cases:
            figures = case["figures"]
            assert case["ratio"] == figures["threshnet"] / max(figures["faiss"], figures["numkong"])
            assert case["share_of_peak"] == figures["threshnet"] / figures["peak"]
    if suite == "memory":
        assert all(10 < case["figures"]["threshnet"] < 1024 for case in cases)


@pytest.mark.parametrize("vectors", ["AVX2", "AVX-512"])
def test_numkong_is_held_to_avx2_just_while_the_kernels_are(vectors, monkeypatch):
    capabilities = pytest.importorskip("numkong").get_capabilities
    monkeypatch.setattr(inference, "cpu_target", lambda: SimpleNamespace(vectors=vectors))
    monkeypatch.setattr(inference, "_compare_layer", lambda *_: capabilities())
    before = capabilities()
    for during in inference.run_layer(0, quick=True):
        assert during["icelake"] == (before["icelake"] and vectors != "AVX2")
        assert during["haswell"] == before["haswell"]
    assert capabilities() == before


def test_every_suite_runs_by_default(monkeypatch):
    monkeypatch.setattr(benchmarks, "require", lambda _: MagicMock())
    monkeypatch.setattr(benchmarks, "import_module", lambda *_: MagicMock())
    assert tuple(benchmarks.bench().suites) == SUITES


def test_the_text_names_the_blas_and_only_the_chosen_suites(cli):
    outcome = cli("bench", "--quick", "--suite", "predict, trials")
    assert (outcome.status, outcome.stderr) == (0, "")
    header, *tables = outcome.stdout.split("\n\n")
    assert "numpy's BLAS: " in header
    assert [table.split()[0] for table in tables] == ["predict", "trials"]


@pytest.mark.usefixtures("peers")
@pytest.mark.parametrize(
    ("suite", "owner", "name"),
    [
        ("layer", Layer, "fire"),
        ("predict", Network, "predict"),
        ("images", Layer, "fields"),
        ("trials", trials, "pair_errors"),
    ],
)
def test_a_wrong_answer_fails_the_run(cli, monkeypatch, suite, owner, name):
    monkeypatch.delenv("THRESHNET_DATA", raising=False)  # An import would notice first.
    right = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: right(*arguments) ^ 1)
    outcome = cli("bench", "--quick", "--suite", suite)
    assert outcome.status == 1
    assert "DIFFER" in outcome.stdout


def test_a_missing_peer_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert cli("bench").refusal() == (
        "this benchmark needs faiss; run: pip install 'threshnet[bench]'"
    )


def test_an_unknown_suite_is_refused_and_help_lists_the_known(cli):
    message = f"a suite must be one of {', '.join(SUITES)}, not 'layers'"
    assert cli("bench", "--suite", "layers").refusal() == message
    assert all(name in cli("bench", "--help").stdout for name in SUITES)


def test_contenders_take_turns_and_keep_their_best():
    durations, calls, now = iter([4, 2, 5, 10]), [], [0]

    def contender(name):
        def run():
            calls.append(name)
            now[0] += next(durations)

        return measuring.Contender(run, 20)

    rates = measuring.best_rates({name: contender(name) for name in "ab"}, True, lambda: now[0])
    assert (calls, rates) == (list("aabb"), {"a": 10, "b": 4})


def test_the_peak_kernel_does_the_work_that_it_is_credited_with():
    state = np.random.default_rng(0).integers(0, 2**62, tiles.STATE_WORDS)
    words, keys = state[:-8].reshape(-1, 8).copy(), state[-8:].copy()
    for _ in range(5):
        words += np.bitwise_count(words ^ keys)
    tiles.spin(state, 5)
    assert np.array_equal(state[:-8], words.ravel())
    assert words.size * 64 == tiles.PRODUCTS_A_ROUND


def test_memory_is_unknown_on_a_system_that_does_not_tell_it(tmp_path, monkeypatch):
    """As on Windows, the child has neither the module `resource` nor /proc."""
    (tmp_path / "windows.py").write_text(
        "import pathlib, sys\n"
        "def become():\n"
        "    sys.modules['resource'] = None\n"
        "    pathlib.Path.read_text = lambda _: open('/no/proc')\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    usage = in_fresh_process(SimpleNamespace(__module__="windows", __name__="become"))
    assert usage.mebibytes is None
    case = measuring.Comparison("a case", "MiB", {"MiB": usage.mebibytes})
    assert benchmarks._table("memory", [case])[-1].split()[-1] == "unknown"
