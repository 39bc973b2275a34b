import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import InputError, success_curve
from threshnet.tools import sweep
from threshnet.tools.benchmarks.sweep import loopback_cluster

pytestmark = pytest.mark.usefixtures("no_plots")

MINE = """\
def draw(rng, samples, inputs):
    return 2 * (rng.random((samples, inputs)) < {}) - 1, rng.choice([-1, 1], samples)
"""


def write_study(chance=0.3, last_bit=0):
    Path("own").mkdir(exist_ok=True)
    Path("own/mine.py").write_text(MINE.format(chance))
    rows = np.random.default_rng(0).integers(0, 2, (500, 22))
    rows[-1, 0] = last_bit
    np.savetxt("own/rows.csv", rows, "%d", ",")
    Path("own/study.toml").write_text(
        "inputs = 21\nload = 0.3\ntrials = 20\n"
        'patterns = ["fair", "teacher", "rows:rows.csv", "mine.py:draw"]'
    )
    return "own/study.toml"


def test_a_study_gives_what_success_curve_does(monkeypatch):
    rows = sweep(write_study(), "out").rows
    monkeypatch.chdir("own")
    for row in rows:
        (point,) = success_curve(21, samples=[6], trials=20, patterns=row["patterns"]).curve
        assert row["mean_error"] == pytest.approx(point.mean_error)
        assert row["fresh_error"] == pytest.approx(point.fresh_error)
    assert [row["fresh_error"] is not None for row in rows] == [False, True, False, False]


def test_two_spellings_are_one_grid_point():
    study = {"inputs": 15, "samples": 3, "trials": 5, "patterns": ["biased:0.1", "biased:.10"]}
    assert [row["patterns"] for row in sweep(study, "out").rows] == ["biased:0.1"]


def test_columns_appear_only_where_they_are_used():
    study = {"inputs": 21, "samples": 6, "trials": 20}
    (fair,), (biased,) = sweep(study, "a").rows, sweep(study | {"patterns": "biased:0.1"}, "b").rows
    assert set(biased) - set(fair) == {"patterns"}
    assert "fresh_error" not in biased


@pytest.mark.parametrize(
    ("change", "name"), [({"last_bit": 1}, "rows:rows.csv"), ({"chance": 0.3001}, "mine.py:draw")]
)
def test_a_study_notices_a_change(change, name):
    sweep(write_study(), "out")
    assert sweep(write_study(), "out").computed == 0
    with pytest.raises(InputError, match=f"patterns = {name}, which has changed since"):
        sweep(write_study(**change), "out")


def test_workers_need_neither_the_rows_nor_the_function(monkeypatch):
    pytest.importorskip("distributed")
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    with loopback_cluster(1) as cluster:
        monkeypatch.chdir("..")
        on_dask = sweep(write_study(), "dask", scheduler=cluster.address)
    assert (on_dask.failed, on_dask.rows) == (0, sweep(write_study(), "local").rows)


def test_the_command_names_the_patterns(cli):
    write_study()
    words = ("capacity", "--inputs", 21, "--samples", 6, "--trials", 20, "--patterns")
    text = cli(*words, "rows:own/rows.csv+unbalanced:0.2").stdout
    assert "labels, patterns rows:own/rows.csv+unbalanced:0.2," in text
    assert "Left out as the label: column 22" in text
    assert "Sauer bound: none, since it needs labels" in text
    assert "fresh error" in cli(*words, "teacher").stdout
    own = json.loads(cli(*words, "own/mine.py:draw", "--json").stdout)
    assert own["patterns"] == "own/mine.py:draw"


def test_a_sweep_says_how_it_read_the_rows(cli):
    study = write_study()
    read = success_curve(21, samples=[6], trials=1, patterns="rows:own/rows.csv").notes
    expected = [f"rows:rows.csv: {note}" for note in read]
    assert "rows:rows.csv: Left out as the label: column 22" in expected
    assert cli("sweep", study, "-o", "out").stdout.splitlines()[: len(read)] == expected
    assert cli("sweep", study, "-o", "out", "--json").json()["notes"] == expected


def test_a_function_need_not_be_hashable():
    @dataclass
    class Constant:
        value: int

        def __call__(self, rng, samples, inputs):
            return np.ones((samples, inputs)), np.full(samples, self.value)

    study = {"inputs": 5, "samples": [2, 3], "trials": 2, "patterns": Constant(1)}
    assert [row["success"] for row in sweep(study, "out").rows] == [1, 1]
