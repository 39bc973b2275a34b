from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import shatter, train_file
from threshnet.sim.datasets import source
from threshnet.sim.shattering.search import SubsetSearch

TABLE = """\
id,length,colour,site,class
1,1.0,red,x,a
2,,blue,x,b
3,8.0,blue,x,a
4,1.0,red,x,b
5,3.0,red,x,a
"""
QUICK = ("--hidden", 4, "--updates", 20_000, "--learning-rate", 1, "--init-range", 1)


@pytest.fixture
def table(cli):
    Path("t.csv").write_text(TABLE)
    return "t.csv"


def test_every_backprop_option_reaches_the_function(cli):
    options = {"hidden": 2, "subsets": 20, "points": 50, "scale": 3, "init_range": 0.5}
    options |= {"init_seed": 4, "learning_rate": 0.2, "momentum": 0.5, "updates": 900, "seed": 6}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    output = cli("shatter", "--inputs", 2, *flags, "--recheck", "--json").json()
    result = shatter(2, **options)
    assert output["effective_capacity"] == result.effective_capacity
    assert output["witness"]["points"] == result.witness.points
    assert output["settings"] == {name: options[name] for name in result.settings} | {"hidden": [2]}
    assert output["bounds"]["baum_haussler_upper"] == 54
    assert output["rechecked"] is True


def test_the_text_tells_a_proof_from_a_lower_limit(cli):
    command = ("shatter", "--rule", "exact", "--inputs", 3, "--pairs", 1, "--subsets", "all")
    whole, capped = cli(*command).stdout, cli(*command, "--most", 2).stdout
    assert "Effective capacity: 4 (exhaustive" in whole
    assert "the VC dimension is 4\nCounting bound: the VC dimension is at most 7\n" in whole
    assert "Effective capacity: at least 2" in capped
    assert "the VC dimension is 2" not in capped


def test_backprop_gets_a_tables_real_values(cli, table):
    values = np.array([[1, 1], [2, 0], [8, 0], [1, 1], [3, 1]])  # The median, 2, fills the gap.
    for flags, points in (
        (["--raw"], values),
        (["--scale", 2], 2 * (values - values.mean(axis=0)) / values.std(axis=0)),
    ):
        output = cli("shatter", "--data", table, *QUICK, *flags, "--json").json()
        assert (output["inputs"], output["points"]) == (2, 4)
        indices = output["witness"]["indices"]
        assert len(indices) >= 3
        assert np.allclose(output["witness"]["points"], points[indices])
    assert output["notes"][0].startswith("Read 5 rows: CSV")
    assert output["notes"][1:] == [
        "Left out as the label: column 5 ('class')",
        "Skipped as row numbers or ids: column 1 ('id')",
        "Skipped as constant: column 4 ('site')",
        "Missing numbers that count as their column's median: 1",
        "Left out for giving an earlier row's point: 1 of 5",
    ]


def test_a_binary_rule_gets_the_bits_that_train_would(cli, table):
    output = cli("shatter", "--data", table, "--rule", "exact", "--json").json()
    rows = [[1, 1, "red", "x"], [2, "", "blue", "x"], [3, 8, "blue", "x"], [4, 1, "red", "x"]]
    bits = train_file(table).network.encode([*rows, [5, 3, "red", "x"]])
    assert output["effective_capacity"] >= 2
    assert (
        output["witness"]["points"]
        == np.where(bits > 0, 1, -1)[output["witness"]["indices"]].tolist()
    )


@pytest.mark.parametrize(
    ("flags", "inputs", "points"),
    [
        (["--no-label"], 3, 5),
        (["--label", "length"], 2, 4),
        (["--encode", "colour=skip"], 1, 4),
        (["--points", 3], 2, 3),
    ],
)
def test_options_choose_a_tables_rows_and_columns(cli, table, flags, inputs, points):
    output = cli("shatter", "--data", table, *flags, "--most", 1, "--json").json()
    assert (output["inputs"], output["points"]) == (inputs, points)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give --inputs, or --data"),
        ("--inputs 100", "2^101 labellings, which would take up to 10^"),
        ("--inputs 1000000 --rule hebb --points 30", "2^30 labellings"),
        ("--inputs 1000000 --rule hebb", "give --points 33 or less"),
        ("--inputs 2 --subsets all", "6.5e+07 different subsets of 4 points, which would take"),
        ("--inputs 2 --subsets many", "give a number such as 1000, or all"),
        ("--inputs 2 --subsets 0", "--subsets must be"),
        ("--inputs 2 --hidden 3,3", "backprop trains one hidden layer, not 2"),
        ("--inputs 2 --pairs 2", "backprop does not use --pairs"),
        ("--inputs 2 --scale nan", "--scale must be above 0"),
        ("--inputs 2 --scale 1e300", "use a smaller --scale"),
        ("--inputs 2 --label 1", "describe a file; give --data"),
        ("--inputs 2 --rule best", "--rule must be one of backprop, hebb"),
        ("--inputs 5 --rule bp --momentum 0.5", "bp does not use --momentum"),
        ("--inputs 5 --rule bp --scale 2", "bits, which have no scale"),
        ("--inputs 5 --rule bp --k 0.5", "bp does not use --k"),
        ("--inputs 5 --rule exact --sweeps 1", "exact does not use --sweeps"),
        ("--inputs 40 --rule exact --most 3", "exact takes at most 32 inputs"),
        ("--data t.csv --inputs 5", "the data gives 2 inputs, not 5"),
        ("--data t.csv --label 1 --no-label", "contradict each other"),
        ("--data absent.csv", "absent.csv"),
    ],
)
def test_refusals(cli, table, flags, message):
    assert message in cli("shatter", *flags.split()).refusal()


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
def test_the_first_rows_are_taken_whatever_their_labels_hold(cli, monkeypatch, kept_bytes):
    monkeypatch.setattr(source, "MAX_KEPT_BYTES", kept_bytes)
    Path("t.csv").write_text("x,y\n1e-200,a\n3e-200,\n8e-200,0.37\n5,b\n")
    output = cli("shatter", "--data", "t.csv", "--points", 3, *QUICK, "--json").json()
    values = np.array([[1], [3], [8]])
    points = (values - values.mean()) / values.std()
    assert (output["points"], output["inputs"]) == (3, 1)
    assert np.allclose(output["witness"]["points"], points[output["witness"]["indices"]])


@pytest.mark.parametrize(("flags", "points"), [([], 2), (["--keep-case"], 3)])
def test_case_is_kept_on_request(cli, flags, points):
    Path("t.csv").write_text("Red,a\nred,b\nblue,a\n" * 3)
    output = cli("shatter", "--data", "t.csv", "--no-header", "--most", 1, *flags, "--json").json()
    assert output["points"] == points


def test_an_infinite_value_is_refused_with_its_place(cli):
    Path("t.csv").write_text("1.5,2,a\n2.5,inf,b\n0.5,3,a\n")
    assert cli("shatter", "--data", "t.csv").refusal().startswith("t.csv, row 2, column 2")


def test_ctrl_c_says_how_far_the_search_came(cli, monkeypatch):
    train = SubsetSearch._train

    def interrupt_at_three(search, jobs, threads):
        if len(jobs[0][0].subset) == 3:
            raise KeyboardInterrupt
        train(search, jobs, threads)

    monkeypatch.setattr(SubsetSearch, "_train", interrupt_at_three)
    outcome = cli("shatter", "--inputs", 2, "--hidden", 0)
    assert (outcome.status, outcome.stdout) == (130, "")
    assert "interrupted at: 2 shattered; size 3" in outcome.stderr
