import pytest

from threshnet.sim import InputError, success_curve
from threshnet.tools import sweep


@pytest.mark.parametrize(
    ("network", "load", "samples", "weights"),
    [
        ({"inputs": 101}, 0.7, 71, 101),
        ({"inputs": 101}, 0.1, 10, 101),
        ({"inputs": 5}, 0.5, 3, 5),  # A tie goes up, not to the even number.
        ({"inputs": 25}, 0.58, 15, 25),  # Also where the floats' product falls short of the tie.
        ({"inputs": 31, "pairs": 4}, 0.11, 12, 124),  # 13.64, to a multiple of four groups.
        ({"inputs": 31, "pairs": 4, "label_model": "independent"}, 0.11, 14, 124),
        ({"inputs": 15, "pairs": 2, "free_rows": True, "rule": "sbpi"}, 0.1, 6, 60),
    ],
)
def test_a_load_is_the_nearest_possible_size(network, load, samples, weights):
    result = success_curve(**network, load=load, trials=5)
    assert result == success_curve(**network, samples=[samples], trials=5)
    assert result.curve[0].load == samples / weights


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({}, "either .samples. or .load."),
        ({"load": [0.1], "samples": [3]}, "either .samples. or .load."),
        ({"load": []}, "at least one"),
        ({"load": "0.5"}, "list of numbers"),
        ({"load": [float("nan")]}, "above 0"),
        ({"load": [0.01]}, "gives no samples for 31 weights"),
        ({"load": [1e300]}, "gives over 100,000,000 samples"),
    ],
)
def test_bad_loads_are_refused(sizes, message):
    with pytest.raises(InputError, match=message):
        success_curve(31, **sizes)


def test_the_flag_measures_each_size_once(cli):
    result = cli("capacity", "--inputs", 15, "--load", "0.4,0.2,0.21", "--trials", 5, "--json")
    assert [(x["samples"], x["load"]) for x in result.json()["curve"]] == [(3, 0.2), (6, 0.4)]
    assert "0.6,0.7" in cli("capacity", "--inputs", 15, "--load", "much").refusal()


def test_a_study_gives_each_size_one_row_with_its_real_load(tmp_path, no_plots):
    study = {"inputs": 10, "pairs": [0, 4], "load": [0.28, 0.31, 0.5], "trials": 20}
    rows = sweep(study, tmp_path / "a").rows
    sizes = [(row["pairs"], row["samples"], row["load"]) for row in rows]
    assert sizes == [(None, 3, 0.3), (None, 5, 0.5), (4, 12, 0.3), (4, 20, 0.5)]
    plain = sweep({"inputs": 10, "pairs": 4, "samples": [12, 20], "trials": 20}, tmp_path / "b")
    assert "load" not in plain.rows[0]
    assert all(row.items() > same.items() for row, same in zip(rows[2:], plain.rows, strict=True))


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"load": 0.5, "samples": 4}, "load and samples both"),
        ({"load": 0.5, "eta": 0.2}, "either it or load"),
        ({"load": "none"}, "load must be a number"),
        ({"load": 0.01}, "at inputs = 31, load = 0.01: a load of 0.01 gives no samples"),
        ({"load": 0.5, "inputs": 0}, "at inputs = 0, load = 0.5: inputs must"),
    ],
)
def test_a_study_refuses_bad_loads_before_it_writes(tmp_path, study, message):
    with pytest.raises(InputError, match=message):
        sweep({"inputs": 31} | study, tmp_path / "out")
    assert not (tmp_path / "out").exists()
