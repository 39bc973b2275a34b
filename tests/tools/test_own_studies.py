import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import InputError, Layer, Network, ThreshnetError
from threshnet.tools import sweep
from threshnet.tools.benchmarks.sweep import loopback_cluster

from ..manual import ROOT, examples

pytestmark = pytest.mark.usefixtures("no_plots")

GRID = {"inputs": [15, 31], "samples": [3, 6, 9], "trials": 20}
MINE = """\
from threshnet.sim import Layer, Network
from beside import signs

def rule(x, y, rng):
    print("training")
    return Network([Layer([signs(x.T @ y)], [0])])
"""


def hebb(x, y, rng, tie=0):
    return Network([Layer([np.where(x.T @ y > tie, 1, -1)], [0])])


def write_study(folder, rule=MINE, tie="0"):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "mine.py").write_text(rule)
    Path(folder, "beside.py").write_text(f"def signs(sums): return 2 * (sums > {tie}) - 1")
    keys = GRID | {"rule": ["hebb", "mine.py:rule"]}
    Path(folder, "study.toml").write_text("".join(f"{k} = {v}\n" for k, v in keys.items()))
    return Path(folder, "study.toml")


def figures(result, rule):
    return [(row["success"], row["mean_error"]) for row in result.rows if row["rule"] == rule]


def interrupt_after(points):
    def progress(text):
        if text.startswith(f"{points} of ") and "done" in text:
            raise KeyboardInterrupt

    return progress


def test_the_manuals_perceptron_resumes_to_the_same_file():
    blocks = examples(ROOT / "docs" / "research.md")
    source = next(shown for each in blocks for words, shown in each.commands() if words[0] == "cat")
    Path("perceptron.py").write_text(source)
    study = GRID | {"rule": "perceptron.py:clipped", "trials": 5}
    with pytest.raises(KeyboardInterrupt):
        sweep(study, "out", threads=2, progress=interrupt_after(2))
    resumed = sweep(study, "out")
    assert (resumed.reused, resumed.computed) == (2, 4)
    assert resumed.results.read_bytes() == sweep(study, "whole", threads=1).results.read_bytes()


def test_a_study_file_finds_its_function_wherever_it_is_moved(cli):
    first = cli("sweep", write_study("a"), "-o", "a/out", "--json")
    rows = json.loads(first.stdout)["rows"]
    ours, own = ([row["mean_error"] for row in rows if (":" in row["rule"]) == b] for b in (0, 1))
    assert own == ours
    Path("a").rename("b")
    assert sweep(write_study("b", "# A comment\n" + MINE), "b/out").reused == 12

    changed = cli("sweep", write_study("b", tie="-1"), "-o", "b/out")
    assert changed.status == 2
    assert "holds results for rule = mine.py:rule, which has changed since" in changed.stderr
    assert sweep("b/study.toml", "b/out", keep_outdated=True).outdated


def closure(tie):
    return lambda x, y, rng: hebb(x, y, rng, tie)


def test_a_closures_value_counts_although_no_result_shows_it():
    study = GRID | {"samples": [3, 9]}  # Sums of an odd number of signs are never 0.
    sweep(study | {"rule": closure(0)}, "out")
    assert sweep(study | {"rule": closure(0)}, "out").computed == 0
    with pytest.raises(InputError, match="<lambda>, which has changed since"):
        sweep(study | {"rule": closure(-1)}, "out")


def test_running_a_partial_function_does_not_change_it():
    study = GRID | {"rule": partial(hebb, tie=1)}
    assert [sweep(study, "out").computed for _ in range(2)] == [6, 0]


def test_functions_with_one_name_are_told_apart():
    result = sweep(GRID | {"rule": [closure(0), closure(3), closure(0), partial(hebb, tie=3)]}, "o")
    first, second, third = dict.fromkeys(row["rule"] for row in result.rows)
    assert second == f"{first} #2"
    assert figures(result, first) != figures(result, second) == figures(result, third)


def test_a_change_outside_the_code_shows_in_its_networks():
    def rule(x, y, rng):
        return hebb(x, y, rng, int(Path("tie.txt").read_text()))

    study = {"inputs": 255, "samples": 2, "trials": 5, "rule": rule}  # No error either way.
    Path("tie.txt").write_text("0")
    sweep(study, "out")
    Path("tie.txt").write_text("-1")
    with pytest.raises(InputError, match="which now behaves differently"):
        sweep(study, "out")


def test_a_change_outside_the_code_shows_in_its_patterns():
    def patterns(rng, samples, inputs):
        return np.full((samples, inputs), int(Path("sign.txt").read_text())), np.ones(samples)

    Path("sign.txt").write_text("1")
    sweep(GRID | {"patterns": patterns}, "out")
    Path("sign.txt").write_text("-1")  # No error either way.
    with pytest.raises(InputError, match="which now behaves differently"):
        sweep(GRID | {"patterns": patterns}, "out")


@pytest.mark.parametrize("key", ["rule", "patterns"])
def test_a_function_that_does_not_repeat_is_refused_before_the_work(key):
    own = np.random.default_rng(0)
    functions = {
        "rule": lambda x, y, rng: hebb(x, own.choice([-1, 1], len(y)), rng),
        "patterns": lambda rng, *shape: (own.choice([-1, 1], shape), np.ones(shape[0])),
    }
    with pytest.raises(ThreshnetError, match=f"^the {key} .* gave two different results"):
        sweep(GRID | {"rule": hebb, key: functions[key]}, "out")


def test_a_failure_is_not_stored():
    failing = MINE.replace('print("training")', "assert len(y) != 3 or Layer([[2]], [0])")
    with pytest.raises(ThreshnetError, match=r"trial 0 of 3 samples: .*py, line 5\)") as caught:
        sweep(write_study(".", failing), "out", threads=1)
    assert isinstance(caught.value.__cause__, InputError)
    mended = sweep(write_study("."), "out")
    assert (mended.failed, mended.reused) == (0, 3)
    assert figures(mended, "mine.py:rule") == figures(mended, "hebb")


def test_workers_need_none_of_the_users_files(monkeypatch):
    pytest.importorskip("distributed")
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    with loopback_cluster(1) as cluster:
        monkeypatch.chdir("..")
        on_dask = partial(sweep, scheduler=cluster.address)
        # The second run finds the same worker, and a function of the same name.
        for number, tie in enumerate(["0", "-2"]):
            study = write_study("own", tie=tie)
            assert on_dask(study, f"dask{number}").rows == sweep(study, f"local{number}").rows
            assert sweep(study, f"dask{number}").computed == 0
        result = on_dask(GRID | {"rule": ["hebb", closure(0)]}, "closure")
        assert figures(result, f"{__name__}:<lambda>") == figures(result, "hebb")
        with pytest.raises(ThreshnetError, match=r"trial 0 .*test_own_studies.py, line") as caught:
            on_dask(GRID | {"rule": lambda x, y, rng: 1 // 0}, "failing")
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
