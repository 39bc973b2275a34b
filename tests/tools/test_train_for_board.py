"""`train --board`."""

import os
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from threshnet.boards import DoesNotFitError
from threshnet.sim import Network, train_file
from threshnet.sim.datasets.trainer import Trainer
from threshnet.tools import info, train_for_board
from threshnet.tools.choosing import search
from threshnet.tools.choosing.plot import search_figure
from threshnet.tools.choosing.results import TriedDesign, choose

TRAIN = ["train", "rows.csv", "-o", "net.json", "--board", "icestick"]
QUICK = {"epochs": 5, "effort": 0.2, "folds": 2}


def save(x, y):
    np.savetxt("rows.csv", np.c_[x, y], "%g", ",")


def band(rows=100):
    """The label is 1 in the middle of the first column's range, which one level cannot tell."""
    x = np.random.default_rng(0).uniform(-1, 1, (rows, 3))
    return x, np.abs(x[:, 0]) < 0.5


def bits(columns):
    x = np.random.default_rng(0).integers(0, 2, (20, columns))
    return x, x[:, 0]


@pytest.fixture(autouse=True)
def table(cli):
    save(*band())


@pytest.fixture
def trained(monkeypatch):
    """Every network that has been trained."""
    networks, fit = [], Trainer.fit

    def recording(*arguments):
        result = fit(*arguments)
        networks.append(result.network)
        return result

    monkeypatch.setattr(Trainer, "fit", recording)
    return networks


def test_the_winner_is_what_train_and_info_say_that_it_is(cli):
    record = cli(*TRAIN, "--epochs", 40, "--folds", 3, "--effort", 0.5, "--json").json()
    found, network = record["search"], Network.load("net.json")
    designs, chosen = found["designs"], found["designs"][found["chosen"]]
    enough = max(each["accuracy"] for each in designs) - found["noise"]
    sizes = [x["cells"] * x["cycles_per_vector"] for x in designs if x["accuracy"] >= enough]
    assert chosen["accuracy"] >= enough > 0.85
    assert chosen["cells"] * chosen["cycles_per_vector"] == min(sizes)

    options = {
        "hidden": chosen["shape"][1:-1],
        "encode": f"thermometer:{chosen['levels']}" if chosen["levels"] else "auto",
        "copies": chosen["copies"],
    }
    plain = train_file("rows.csv", "ste", epochs=40, folds=3, **options)
    assert (plain.network, list(plain.network.shape)) == (network, chosen["shape"])
    assert record["fold_accuracies"] == list(plain.fold_accuracies)
    assert (chosen["accuracy"], record["samples"]) == (fmean(plain.fold_accuracies), 100)
    core = vars(info(network, board="icestick").fit.cores[0])
    assert all(chosen[key] == core[key] for key in chosen.keys() & core.keys())


def test_an_easy_table_gets_far_fewer_weights_than_the_search_starts_with():
    """Weights, unlike estimates of cells and cycles, do not change with the cores."""
    x = np.random.default_rng(0).uniform(-1, 1, (100, 1))
    save(x, x[:, 0] > np.median(x))
    found = train_for_board("rows.csv", "icestick", epochs=20, folds=2, effort=0.3)
    (start,) = (d for d in found.designs if (d.levels, d.copies, d.shape[1]) == (None, 1, 32))
    chosen = found.designs[found.chosen]
    weights = [sum(a * b for a, b in pairwise(each.shape)) for each in (chosen, start)]
    assert chosen.accuracy > 0.9
    assert 2 * weights[0] <= weights[1]


def test_within_noise_the_smaller_design_wins():
    def design(accuracy, cells, cycles):
        return TriedDesign((8, 1), None, 1, accuracy, "folded", cells, 0, cycles)

    best, near, poor = design(0.90, 600, 50), design(0.88, 900, 4), design(0.80, 500, 2)
    assert choose([best, near, poor], rows=100) == near
    assert choose([best, near, poor], rows=10_000) == best


def test_text_and_plot(cli):
    flags = [word for name, value in QUICK.items() for word in (f"--{name}", value)]
    lines = cli(*TRAIN, *flags, "--plot", "front.svg").stdout.splitlines()
    found = train_for_board("rows.csv", "icestick", **QUICK)
    chosen = found.designs[found.chosen]
    row, _ = [line.split() for line in lines if line.startswith("* ")]
    assert row[1] == "-".join(map(str, Network.load("net.json").shape))
    assert row[4:7] == [f"{chosen.accuracy:.2%}", chosen.arch, f"{chosen.cells:,}"]
    assert any("a little optimistic" in line for line in lines)
    assert lines[-1] == "Build: threshnet build net.json --board icestick -o out"

    assert "data rows.csv, rule ste, effort 0.2, seed 0, folds 2" in Path("front.svg").read_text()
    for axes, cost in zip(search_figure(found).axes, ["cells", "cycles_per_vector"], strict=True):
        front, *cores, ring = (list(map(tuple, line.get_xydata())) for line in axes.lines)
        points = [(getattr(each, cost), each.accuracy) for each in found.designs]
        assert sorted(point for core in cores for point in core) == sorted(points)
        assert all(top == max(y for x, y in points if x <= most) for most, top in front)
        assert ring == [points[found.chosen]]


def test_effort_buys_designs():
    counts = [
        len(train_for_board("rows.csv", "icestick", epochs=1, folds=2, effort=effort).designs)
        for effort in (0.01, 0.15, 0.3)
    ]
    assert 1 == counts[0] < counts[1] < counts[2]


def test_what_the_user_gives_is_not_searched(trained):
    def tried(**options):
        trained.clear()
        train_for_board("rows.csv", "icestick", epochs=2, folds=2, effort=0.25, **options)
        assert {network.provenance["epochs"] for network in trained} == {2}
        assert len({network.shape for network in trained}) > 1
        return list(trained)

    assert {network.shape[1:] for network in tried(hidden=[6, 5])} == {(6, 5, 1)}
    assert {network.inputs for network in tried(encode="thermometer:3", copies=1)} == {9}
    networks = tried(encode="2=threshold:0", hidden=[4])
    assert {network.encoding.columns[1].at for network in networks} == {0}
    encoding = train_file("rows.csv", "ste", epochs=1, encode="thermometer:5").network.encoding
    assert {network.encoding for network in tried(encoding=encoding)} == {encoding}


def test_held_out_rows_play_no_part_in_the_choice():
    first = train_for_board("rows.csv", "icestick", holdout=4, **QUICK)
    x, y = band()
    x[3::4, 1] += 9
    y[3::4] ^= True
    save(x, y)
    second = train_for_board("rows.csv", "icestick", holdout=4, **QUICK)
    assert (second.designs, second.fit.network) == (first.designs, first.fit.network)
    assert second.validated_rows == 75
    assert second.fit.holdout_accuracy < 0.5 < first.fit.holdout_accuracy


@pytest.mark.parametrize(("rows", "validated"), [(2, 2), (7, 7), (2_000, 1_200), (6_000, 1_200)])
def test_tables_of_any_length(rows, validated):
    save(*band(rows))
    found = train_for_board("rows.csv", "icestick", epochs=1, effort=0.01)
    assert (found.validated_rows, found.fit.samples) == (validated, rows)


def test_every_size_is_open_to_a_single_input():
    save(*bits(1))
    found = train_for_board("rows.csv", "ulx3s", epochs=1, copies=1, effort=0.01)
    assert (found.designs[0].shape, found.untried) == ((1, 32, 1), 8)


def test_only_what_fits_is_trained(trained):
    save(*bits(3_000))  # The board's 65,536 bits of RAM hold 16 such rows, but not 32.
    found = train_for_board("rows.csv", "icestick", epochs=1, folds=2, copies=1, effort=100)
    assert {network.shape[1] for network in trained} == {1, 4, 8, 16}
    assert (len(found.designs), found.untried) == (4, 0)


def test_if_nothing_fits_nothing_is_trained(cli, trained):
    save(*bits(3_000))
    outcome = cli(*TRAIN, "--hidden", 32)
    assert (outcome.status, trained, Path("net.json").exists()) == (1, [], False)
    assert outcome.stderr.startswith("threshnet: even as 3000-32-1, the network does not fit")
    assert outcome.stderr.endswith(" would do; to try smaller ones, leave out --hidden\n")


def test_a_winner_that_outgrows_the_board_gives_way(monkeypatch):
    usual = train_for_board("rows.csv", "icestick", **QUICK).fit.network
    first_design = search.first_design
    monkeypatch.setattr(
        search,
        "first_design",
        lambda network, *rest: None if network == usual else first_design(network, *rest),
    )
    found = train_for_board("rows.csv", "icestick", **QUICK)
    assert found.fit.network != usual
    assert found.fit.network.shape == found.designs[found.chosen].shape

    monkeypatch.setattr(search, "first_design", lambda *_: None)
    with pytest.raises(DoesNotFitError, match="no design that was trained fits icestick"):
        train_for_board("rows.csv", "icestick", hidden=[4], **QUICK)


def test_every_design_for_images_keeps_their_constant_pixels(trained):
    x = np.random.default_rng(0).integers(0, 9, (40, 6)) * [0, 1, 1, 1, 1, 1]
    save(x, x[:, 1] > 4)
    train_for_board("rows.csv", "icestick", image=(2, 3), shift=1, **QUICK | {"effort": 1})
    assert len({network.inputs for network in trained}) > 1
    assert all(len(set(network.encoding.columns)) == 1 for network in trained)


@pytest.mark.parametrize(
    ("options", "arch"),
    [
        ({"encode": "integer", "scales": True}, "pipelined"),
        ({"image": (4, 4), "conv": [(3, 3)]}, "folded"),
        ({"image": (5, 4, 4), "conv": [(3, 2)], "encode": "integer"}, "folded"),
    ],
)
def test_integers_convolutions_and_scales_are_kept(trained, options, arch):
    x = np.random.default_rng(0).integers(0, 8, (60, np.prod(options.get("image", 3))))
    save(x, x[:, :3].argmax(axis=1))
    found = train_for_board("rows.csv", "icebreaker", **QUICK, **options)
    for network in trained:
        first = network.layers[0]
        assert bool(first.input_range) == ("encode" in options)
        assert bool(first.convolution) == ("conv" in options)
    assert any(network.scales for network in trained) == ("scales" in options)
    assert len({design.shape for design in found.designs}) > 1
    chosen, network = found.designs[found.chosen], found.fit.network
    core = info(network, board="icebreaker").fit.cores[0]
    assert (chosen.shape, chosen.arch, chosen.cells) == (network.shape, arch, core.cells)


def test_the_time_limit_is_for_the_whole_search(cli):
    record = cli(*TRAIN, "--epochs", 10**8, "--time-limit", 0.2, "--json").json()
    assert len(record["search"]["designs"]) == 1
    assert record["warnings"][0].startswith("the search ended at --time-limit")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rule", "bp"], "--board searches the hidden layers of ste; leave out --rule"),
        (["--pairs", 2], "--board searches the hidden layers of ste; leave out --pairs"),
        (["--free-rows"], "--board searches the hidden layers of ste; leave out --free-rows"),
        (["--sweeps", 9], "--board searches the hidden layers of ste; leave out --sweeps"),
        (["--scales"], "two classes have one output and need no scale; leave out --scales"),
        (["--image", "2x2"], "rows.csv: an image of 2x2 has 4 values, but a row has 3"),
        (["--effort", 0], "--effort must be a number from 0.01 to 100"),
        (["--plot", "front.gif"], "cannot plot to front.gif"),
        (["--board", "arty_a7"], "the size of arty_a7's xc7a35ti is unknown"),
        (["--test", "absent.csv"], "cannot read absent.csv"),
        (["--test", "pipe"], "--board reads pipe more than once; save it to a file"),
    ],
)
def test_refusals_come_before_any_training(cli, trained, flags, message):
    os.mkfifo("pipe")
    assert cli(*TRAIN, *flags).refusal().startswith(message)
    assert not trained


@pytest.mark.parametrize("flags", [["--effort", 2], ["--plot", "front.png"]])
def test_the_flags_of_a_search_need_a_board(cli, flags):
    assert cli(*TRAIN[:4], *flags).refusal().endswith("give --board too")
