import csv
import inspect
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

from threshnet.sim import InputError, capacity, success_curve
from threshnet.sim.errors import argument
from threshnet.sim.montecarlo import experiment
from threshnet.tools import sweep
from threshnet.tools.studies import fingerprints, folder, grid_plots, points, tables
from threshnet.tools.studies.cells import digest
from threshnet.tools.studies.fingerprints import fingerprints_for
from threshnet.tools.studies.grid import grid_of

STUDY = {"inputs": [31, 70], "pairs": [0, 4], "samples": [4, 12, 20], "trials": 50}
FAULTS = ("weight_flips", "stuck_at_0", "stuck_at_1", "input_flips")
PINNED = {
    "hebb": 0.1388888889,
    "sbpi": 0.2729166667,
    "exact": 0.2890625,
    "hebb pairs": 0.2744444444,
    "hebb-positive pairs": 0.17,
    "sbpi pairs": 0.2020833333,
    "exact pairs": 0.1744791667,
    "hebb independent pairs": 0.3256944444,
    "hebb weight_flips": 0.1905555556,
    "hebb pairs weight_flips": 0.2861111111,
    "hebb stuck_at_0": 0.1630555556,
    "hebb pairs stuck_at_0": 0.2719444444,
    "hebb stuck_at_1": 0.1677777778,
    "hebb pairs stuck_at_1": 0.2783333333,
    "hebb input_flips": 0.19,
    "hebb pairs input_flips": 0.2819444444,
    "hebb counter_bits": 0.3998611111,
    "hebb pairs counter_bits": 0.3975,
    "the search": 25,
}


@pytest.fixture(autouse=True)
def plots_only_where_named(request):
    if "plot" not in request.node.name:
        request.getfixturevalue("no_plots")


def interrupted(study, path, after):
    def interrupt(text):
        if text.startswith(f"{after} of") and "done" in text:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(study, path, progress=interrupt)


def test_rows_are_what_capacity_measures_in_grid_order(tmp_path):
    with sweep(STUDY, tmp_path).results.open() as file:
        rows = list(csv.DictReader(file))
    grid = [(n, pairs, p) for n in (31, 70) for pairs in (None, 4) for p in (4, 12, 20)]
    for row, (inputs, pairs, samples) in zip(rows, grid, strict=True):
        (point,) = success_curve(inputs, pairs, samples=[samples], trials=50).curve
        assert (row["inputs"], row["pairs"]) == (str(inputs), str(pairs or ""))
        assert (row["k"], row["rule"], row["error"]) == ("0.5" if pairs else "", "hebb", "")
        for column in ("samples", "trials", "success", "mean_error", "stderr", "exact_mean_error"):
            assert float(row[column]) == pytest.approx(getattr(point, column), rel=1e-9)


def test_the_command_searches_and_plots(cli, tmp_path):
    (tmp_path / "s.toml").write_text("inputs = [31, 63]\neta = 0.2\ntrials = 100\n")
    result = cli("sweep", "s.toml", "-o", "out", "--json").json()
    for row in result["rows"]:
        found = capacity(row["inputs"], eta=0.2, trials=100)
        assert row["capacity"] == found.capacity
        assert (row["capacity_low"], row["capacity_high"]) == found.interval
    assert (result["computed"], result["plots"]) == (2, ["out/capacity.png"])
    assert (tmp_path / "out/capacity.png").read_bytes().startswith(b"\x89PNG")
    assert "Computed 0 grid points and reused 2" in cli("sweep", "s.toml", "-o", "out").stdout


def test_threads_and_resuming_give_one_file(tmp_path):
    study = {**STUDY, "seed": [0, 1], "label_model": "independent"}
    expected = sweep(study, tmp_path / "one", threads=1).results.read_bytes()
    assert sweep(study, tmp_path / "two", threads=2).results.read_bytes() == expected
    interrupted(study, tmp_path / "resumed", 5)
    resumed = sweep(study, tmp_path / "resumed")
    assert (resumed.reused, resumed.computed, resumed.results.read_bytes()) == (5, 19, expected)


def test_a_killed_sweep_resumes(tmp_path):
    study = {"inputs": [31, 70], "samples": list(range(1, 201)), "trials": 50}
    script = (
        "import os, sys; from threshnet.tools import sweep\n"
        f"sweep({study}, sys.argv[1], progress=lambda text: "
        "text.startswith('90 of 400 grid points done') and os.kill(os.getpid(), 9))"
    )
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "a"])
    assert killed.returncode == -signal.SIGKILL
    resumed = sweep(study, tmp_path / "a")
    assert (resumed.reused, resumed.computed) == (90, 310)
    assert resumed.results.read_bytes() == sweep(study, tmp_path / "b").results.read_bytes()


def test_cheap_points_share_their_flushes(tmp_path, monkeypatch):
    flushes = []
    monkeypatch.setattr(os, "fsync", flushes.append)
    sweep({"inputs": 31, "samples": range(1, 101), "trials": 1}, tmp_path)
    assert 4 <= len(flushes) < 25


def test_equal_studies_resume_each_other(tmp_path):
    (tmp_path / "a.toml").write_text("inputs=[31,70]\npairs=[0,4]\nsamples=4\ntrials=50\nk=0.4\n")
    (tmp_path / "b.toml").write_text(
        'k = 0.40 # caf\u00e9\r\ntrials = 5e1\r\nsamples = [4, 4]\r\npairs = ["none", 4]\r\n'
        "rule = 'hebb'\r\nfree-rows = false\r\nepsilon = -0.0\r\ninputs = [31, 70.0]",
        "utf-16",
    )
    first = sweep(tmp_path / "a.toml", tmp_path / "out").results.read_bytes()
    again = sweep(tmp_path / "b.toml", tmp_path / "out")
    assert (again.computed, again.results.read_bytes()) == (0, first)
    with pytest.raises(InputError, match=r"different study, whose 'k' is \[0.4\] and not the def"):
        sweep({"inputs": [70, 31], "pairs": [0, 4], "samples": 4, "trials": 50}, tmp_path / "out")


def test_every_option_of_capacity_is_a_key():
    # A new option joins OPTIONS, or NOT_KEYS if it changes no result.
    search, curve = (inspect.signature(each).parameters for each in (capacity, success_curve))
    assert set(search) - set(curve) == points.SEARCH_ONLY
    assert {key: option.default for key, option in points.OPTIONS.items()} == {
        name: None if given.default is given.empty else given.default
        for name, given in {**search, **curve}.items()
        if name not in points.NOT_KEYS
    }


def test_a_later_option_and_a_later_column_orphan_no_study(tmp_path, monkeypatch):
    interrupted(STUDY, tmp_path, 5)
    measure = points.measure_point
    monkeypatch.setitem(points.OPTIONS, "drift", points.Option(float, 0.0))
    monkeypatch.setattr(tables, "CURVE_COLUMNS", (*points.CURVE_COLUMNS, "median"))
    for module in (points, fingerprints):
        monkeypatch.setattr(module, "measure_point", lambda **o: measure(**o) | {"median": 1})
    result = sweep(STUDY, tmp_path)
    assert (result.reused, result.computed) == (5, 7)
    assert Counter((row["drift"], row["median"]) for row in result.rows) == {
        (0, None): 5,
        (0, 1): 7,
    }


def test_faults_reach_the_measurement(tmp_path):
    faults = dict.fromkeys(FAULTS, 0.05)
    study = {"inputs": 70, "samples": 12, "trials": 50, "counter-bits": ["none", 2], **faults}
    for row, bits in zip(sweep(study, tmp_path).rows, (None, 2), strict=True):
        (point,) = success_curve(70, samples=[12], trials=50, counter_bits=bits, **faults).curve
        assert (row["counter_bits"], row["mean_error"]) == (bits, pytest.approx(point.mean_error))


def test_an_option_multiplies_only_the_points_that_use_it():
    rules = ["hebb", "hebb-positive", "bp"]
    grid = grid_of({"inputs": 9, "rule": rules, "pairs": [0, 2], "k": [0.4, 0.5], "sweeps": 7})
    grid.check(lambda _: None)
    assert [points.describe_point(p).removeprefix("inputs = 9, ") for p in grid.points] == [
        "rule = hebb",
        "rule = bp, sweeps = 7",
        "pairs = 2, rule = hebb, k = 0.4",
        "pairs = 2, rule = hebb",
        "pairs = 2, rule = hebb-positive, k = 0.4",
        "pairs = 2, rule = hebb-positive",
        "pairs = 2, rule = bp, sweeps = 7",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inputs = 9\nepsilom = 0", "unknown key 'epsilom'; did you mean epsilon?"),
        ("N = 9", "did you mean inputs?"),
        ("", "the key inputs is missing"),
        ("[study]\ninputs = 9", "'study' is a table"),
        ("inputs = 9\nrule = hebb", "not valid TOML: Invalid value (at line 2"),
        ("inputs = []", "inputs is an empty list"),
        ("inputs = [[9]]", "inputs must be a whole number"),
        ("inputs = true", "inputs must be a whole number"),
        ("inputs = 9\nepsilon = nan", "epsilon must be a number"),
        ("inputs = 9\nrule = 'heb'", "rule must be one of hebb"),
        ("inputs = 9\nfree-rows = true\nfree_rows = true", "free_rows is given twice"),
        ("inputs = 9\nthreads = 2", "threads changes no result"),
        ("inputs = [9, 0]", "at inputs = 0: inputs must be an integer from 1"),
        ("inputs = 9\npairs = 4\nsamples = [8, 9]", "samples = 9: 9 samples do not make 4 equal"),
        ("inputs = 9\npairs = 2\neta = [0.1, 0.9]", "eta = 0.9: the capacity is unbounded"),
        ("inputs = 9999\nsamples = 1e8", "lower trials or samples"),
        ("inputs = 9\ncounter-bits = 0", "counter_bits must be an integer"),
        ("inputs = 9\nsamples = 4\neta = 0.2", "only a search uses eta"),
        ("inputs = 9\nk = [0.4, 0.5]", "k = 0.4 has no meaning"),
        ("inputs = 9\nrule = 'bp'\ncounter_bits = 3", "counter_bits = 3 has no meaning"),
        ("inputs = 9\nrule = 'hebb-positive'", "rule = 'hebb-positive' has no meaning"),
        pytest.param(
            f"inputs = {[*range(1, 401)]}\nseed = {[*range(400)]}", "160,000 points", id="large"
        ),
    ],
)
def test_a_bad_study_makes_no_folder(cli, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    refusal = cli("sweep", "s.toml", "-o", "out").refusal()
    assert refusal.startswith("s.toml: ")
    assert message in refusal
    assert not (tmp_path / "out").exists()


def test_a_point_that_fails_part_way_spares_the_others(cli, tmp_path, monkeypatch):
    def limited(trials, *rest):
        trials.resources.progress("a first trial")
        if trials.setup.inputs == 31:
            raise InputError("past the limit")
        return run_sizes(trials, *rest)

    run_sizes = points.run_sizes
    monkeypatch.setattr(points, "run_sizes", limited)
    (tmp_path / "s.toml").write_text("inputs = [31, 63]\nsamples = 4\ntrials = 5")
    rows = cli("sweep", "s.toml", "-o", "out", "--json").json(status=1)["rows"]
    assert [(r["error"], r["success"]) for r in rows] == [("past the limit", None), (None, 1)]


def test_a_stored_error_does_not_depend_on_the_caller(cli, tmp_path, monkeypatch):
    def limited(trials, *_):
        trials.resources.progress("a first trial")
        raise InputError(f"lower {argument('trials')}")

    monkeypatch.setattr(points, "run_sizes", limited)
    (tmp_path / "s.toml").write_text("inputs = 31\nsamples = 4")
    assert cli("sweep", "s.toml", "-o", "command").status == 1
    assert sweep("s.toml", "python").rows[0]["error"] == "lower trials"
    for name in ("journal.txt", "results.csv"):
        assert (tmp_path / "command" / name).read_text() == (tmp_path / "python" / name).read_text()


@pytest.mark.parametrize("cause", ["results version", "a small check of hebb"])
def test_other_results_are_never_mixed_in_but_a_finished_study_opens(tmp_path, monkeypatch, cause):
    interrupted(STUDY, tmp_path / "begun", 2)
    finished = sweep(STUDY, tmp_path / "finished").results
    expected, before = finished.read_bytes(), (tmp_path / "begun/journal.txt").read_bytes()
    finished.unlink()
    if cause == "results version":
        monkeypatch.setattr(folder, "RESULTS_VERSION", folder.RESULTS_VERSION + 1)
    else:
        monkeypatch.setattr(experiment, "first_trial", lambda samples: samples << 31)
    with pytest.raises(InputError, match=f"would compute differently \\({cause}"):
        sweep(STUDY, tmp_path / "begun", keep_outdated=True)
    assert (tmp_path / "begun/journal.txt").read_bytes() == before
    with pytest.raises(InputError, match="`keep_outdated=True` reports them"):
        sweep(STUDY, tmp_path / "finished")
    assert sweep(STUDY, tmp_path / "finished", keep_outdated=True).outdated
    assert finished.read_bytes() == expected


def test_results_change_only_with_their_version():
    # If this fails, stored points would mix with different new ones: raise RESULTS_VERSION.
    # anneal, bp and ste vary with the CPU type, so only a folder's own fingerprints can hold them.
    kinds = [{"rule": rule} for rule in ("hebb", "sbpi", "exact")]
    kinds += [{"rule": rule, "pairs": 2} for rule in ("hebb", "hebb-positive", "sbpi", "exact")]
    kinds += [{"pairs": 2, "label_model": "independent"}]
    kinds += [{key: 1, **more} for key in (*FAULTS, "counter_bits") for more in ({}, {"pairs": 2})]
    found = {fingerprint.label: fingerprint.compute() for fingerprint in fingerprints_for(kinds)}
    figures = {label: row.get("mean_error", row.get("capacity")) for label, row in found.items()}
    assert (folder.RESULTS_VERSION, figures) == (1, PINNED)


def test_a_sweep_takes_anneal_where_there_are_pairs(tmp_path):
    study = {"inputs": 31, "pairs": [0, 6], "rule": ["anneal", "bp"], "sweeps": 200}
    rows = sweep({**study, "samples": 90, "trials": 4}, tmp_path).rows
    successes = {(row["rule"], row["pairs"]): row["success"] for row in rows}
    assert successes.keys() == {("bp", None), ("bp", 6), ("anneal", 6)}
    assert successes["anneal", 6] == 1


@pytest.mark.parametrize("kind", [{"rule": "bp"}, {"rule": "ste"}, {"rule": "anneal", "pairs": 9}])
def test_a_floating_point_fingerprint_repeats_and_has_errors_to_compare(kind):
    (fingerprint,) = fingerprints_for([{**kind, "samples": 1}])
    assert fingerprint.compute()["stderr"] > 0
    assert digest(fingerprint.compute(1)) == digest(fingerprint.compute(2))


@pytest.mark.parametrize(
    ("lengths", "panels", "lines"),
    [((1,), 1, 1), ((5, 3), 1, 3), ((40, 40), 2, 0), ((6, 5, 4), 4, 5), ((20, 20, 20), 3, 1)],
)
def test_the_layout_suits_the_grid(lengths, panels, lines):
    keys = ("samples", "inputs", "trials")
    grid = grid_of(
        {"inputs": 9} | {k: range(1, n + 1) for k, n in zip(keys, lengths, strict=False)}
    )
    result = {"success": 0.5, "success_low": 0.4, "success_high": 0.6}
    result |= {"rule": "hebb", "label_model": "independent", "error": None}
    rows = [{**point, **result} for point in grid.points]
    figure = grid_plots.draw_grid(rows, grid.varying, (), "success")[0].figure
    assert (len(figure.axes), len(figure.axes[0].lines)) == (panels, lines)
    first = figure.axes[0]
    has_intervals = bool(first.collections) and "range" not in first.get_legend_handles_labels()[1]
    assert ("95% intervals" in first.get_ylabel()) == has_intervals


def test_the_title_gives_what_only_some_points_use(tmp_path):
    study = {"inputs": 31, "pairs": 2, "rule": ["hebb", "sbpi"], "sweeps": 9, "samples": 4}
    rows = sweep({**study, "trials": 2}, tmp_path).rows
    assert ", ".join(grid_plots._stated(rows, ["rule"])) == (
        r"$N$ = 31, $L$ = 2, $k$ = 0.5, 9 sweeps, $\epsilon$ = 0, grouped labels for hebb with "
        "pairs, else independent, patterns fair, 2 trials, seed 0, $P$ = 4"
    )
