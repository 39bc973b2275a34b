"""A learning core on the virtual board, taught by the driver and compared with `train`."""

import numpy as np
import pytest

from threshnet.boards import (
    Board,
    BoardError,
    DoesNotFitError,
    VirtualBoard,
    build_learning,
    check_learning,
)
from threshnet.boards.protocol import Description
from threshnet.boards.virtual.lines import RESET
from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.sim import InputError, Network, train

from ..reference import plain_predict, random_network, random_signs
from .test_driver import BAUD, after_bytes, connected

pytestmark = pytest.mark.verilator

PAIRS = {"inputs": 21, "pairs": 3, "counter_bits": 2, "max_group": 30}
SMALL = {"inputs": 64, "pairs": 2, "counter_bits": 2, "max_group": 7}
NEURON = {"inputs": 21, "counter_bits": 2}


@pytest.fixture(scope="module")
def pairs_board():
    """It runs what Yosys synthesizes."""
    with VirtualBoard(learning=PAIRS, baud=BAUD, target="ice40", netlist=True) as virtual:
        yield virtual


@pytest.fixture(scope="module")
def neuron_board():
    with VirtualBoard(learning=NEURON, baud=BAUD) as virtual:
        yield virtual


def samples(count, inputs=21, seed=0):
    rng = np.random.default_rng(seed)
    return random_signs(rng, count, inputs), rng.choice([1, -1], count)


def assert_holds(board, core, x, y):
    """Two bits saturate, so the order of the samples matters too."""
    network = train(x, y, "hebb", core.get("pairs"), counter_bits=2).network
    unlimited = train(x, y, "hebb", core.get("pairs")).network
    asked = np.concatenate([x, samples(40, seed=9)[0]])
    expected = plain_predict(network, asked)
    assert (expected != plain_predict(unlimited, asked)).any()
    np.testing.assert_array_equal(board.predict(asked), expected)
    return network


@pytest.mark.parametrize("rate", [0, 0.005])
@pytest.mark.parametrize(("name", "core"), [("neuron_board", NEURON), ("pairs_board", PAIRS)])
def test_each_sample_is_learned_once_and_in_order(name, core, rate, request, monkeypatch):
    virtual, (x, y) = request.getfixturevalue(name), samples(60)
    for noise in virtual._faults:
        monkeypatch.setattr(noise, "_rate", rate)
    with Board(virtual.port, baud=BAUD, timeout=60) as board:
        board.learn(x, y)
        assert (min(virtual.faults) > 0) == (rate > 0)
        assert_holds(board, core, x, y)


def test_the_board_holds_the_network_that_train_gives(pairs_board):
    x, y = samples(50)
    with Board(pairs_board.port, baud=BAUD, timeout=60) as board:
        assert board.identify().learning == PAIRS | {"k": 0.5}
        for _ in range(2):
            board.learn(x, y > 0)
            network = assert_holds(board, PAIRS, x, y)
        board.load(network)
        with pytest.raises(BoardError, match="cannot load a network and has not learned this one"):
            board.load(random_network((21, 6, 1)))

        board.clear()
        with pytest.raises(BoardError, match="has not learned this one"):
            board.load(network)
        labels = np.repeat([1, -1, 1], 10)
        for first in range(0, 30, 5):
            board.learn(x[first : first + 5], labels[first : first + 5], keep=True)
            if first % 10:
                board.next_pair()
        grouped = train(x[:30], labels, "hebb", 3, counter_bits=2, label_model="grouped").network
        np.testing.assert_array_equal(board.predict(x), plain_predict(grouped, x))


def test_a_dropped_sample_is_an_error(pairs_board):
    x, y = samples(100)
    with Board(pairs_board.port, baud=BAUD, timeout=60) as board:
        with pytest.raises(InputError, match="drops all beyond 30; use fewer, or build it with"):
            board.learn(x, y)
        board.clear()
        board.learn(x[:30], y[:30], keep=True)
        assert not board.identify().dropped
        with pytest.raises(BoardError, match="has dropped samples, since a pair takes at most 30"):
            board.learn(x[:1], y[:1], keep=True)
        assert board.identify().dropped


def test_a_reset_is_noticed(pairs_board):
    x, y = samples(20)
    with Board(pairs_board.port, baud=BAUD, timeout=60) as board:
        after_bytes(pairs_board, 200, lambda slots: [RESET, *slots])
        with pytest.raises(BoardError, match=r"as after a reset.*; teach it from the start"):
            board.learn(x, y)
        board.learn(x, y)
        after_bytes(pairs_board, 30, lambda slots: [RESET, *slots])
        for use in (lambda: board.predict(x), lambda: board.learn(x, y, keep=True)):
            with pytest.raises(BoardError, match="has forgotten its samples"):
                use()
    with Board(pairs_board.port, baud=BAUD, timeout=60) as board:
        with pytest.raises(BoardError, match="has learned nothing since it was started or reset"):
            board.predict(x)


@pytest.mark.parametrize("keep", [False, True])
def test_samples_that_do_not_suit_the_core(pairs_board, keep):
    x, y = samples(3)
    cases = [
        (x[:, 1:], y, "takes 21 inputs, but each row has 20"),
        (x, y[1:], "one label for each of 3 samples"),
        (x, [0, 1, 2], "tells two classes apart, but y has 3"),
        (x[:0], y[:0], "at least one sample"),
        (3 * x, y, "must be"),
    ]
    with Board(pairs_board.port, baud=BAUD, timeout=60) as board:
        for rows, labels, message in cases:
            with pytest.raises(InputError, match=message):
                board.learn(rows, labels, keep=keep)


def test_a_network_board_refuses_samples():
    with connected(random_network((21, 1)), simulator="amaranth") as (_, board):
        for use in (lambda: board.learn(*samples(3)), board.clear, lambda: check_learning(board)):
            with pytest.raises(BoardError, match="holds a network, and cannot learn; give it a"):
                use()


def test_the_commands_teach_ask_and_check_a_board(pairs_board, cli, tmp_path):
    x, y = samples(40)
    rows = [
        ",".join(map(str, [*row, "ab"[label > 0]]))
        for row, label in zip(x, y.tolist(), strict=True)
    ]
    (tmp_path / "rows.csv").write_text("\n".join(rows))
    (tmp_path / "narrow.csv").write_text("\n".join(row.partition(",")[2] for row in rows))
    (tmp_path / "three.csv").write_text("\n".join([*rows, rows[0][:-1] + "c"]))
    link = "--port", pairs_board.port, "--baud", BAUD, "--timeout", 60

    cli("train", "rows.csv", "-o", "net.json", *link, "--json").json()
    expected = train(x, y, "hebb", 3, counter_bits=2).network
    assert Network.load(tmp_path / "net.json").layers == expected.layers
    answers = cli("predict", "net.json", "rows.csv", *link, "--json").json()["predictions"]
    assert answers == ["ab"[bit > 0] for bit in plain_predict(expected, x).ravel().tolist()]

    for command, message in [
        ("train narrow.csv -o other.json", "gives 20 bits, but the board's learning core takes 21"),
        ("train rows.csv -o other.json --pairs 4", "learning core decides --pairs; leave it out"),
        ("train rows.csv -o other.json --hidden 4", "learning core decides --hidden"),
        ("train three.csv -o other.json", "tells two classes apart, but three.csv has 3"),
        ("cosim --learning --inputs 22", "built with --inputs 21, not --inputs 22"),
    ]:
        assert message in cli(*command.split(), *link).refusal()
    report = cli("cosim", "--learning", "--pairs", 3, *link, "--json").json()
    assert (report["passed"], report["saturated"], report["group_sizes"]) == (True, True, 30)
    assert "threshnet train DATA" in cli("predict", "net.json", "rows.csv", *link).refusal()


def test_the_check_finds_counters_that_saturate_early(neuron_board, monkeypatch):
    wider = Description.of_learning(LearningOptions(inputs=21, counter_bits=3), gap=20)
    monkeypatch.setattr(Description, "decode", lambda _: wider)
    with Board(neuron_board.port, baud=BAUD, timeout=60) as board:
        result = check_learning(board)
    assert not result.passed
    assert result.first_mismatches[0].what == "output"


def test_a_bitstream_for_the_icebreaker(tmp_path):
    result = build_learning("icebreaker", tmp_path, **SMALL)
    assert result.bitstream.stat().st_size > 100_000
    assert (result.arch, result.network_hash, result.cycles_per_vector) == ("learning", None, 22)
    assert result.fmax_mhz > 12
    dry = build_learning("icebreaker", None, dry_run=True, **SMALL)
    assert (dry.cells, dry.ram_blocks) == (pytest.approx(result.cells, rel=0.1), result.ram_blocks)


def test_a_core_that_cannot_fit_is_refused_before_synthesis(tmp_path):
    with pytest.raises(DoesNotFitError, match=r"does not fit icebreaker: .* and 6\d RAM blocks"):
        build_learning("icebreaker", tmp_path / "out", inputs=1024, pairs=32)
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="a board's learning core takes no `stream_width`"):
        build_learning("icebreaker", tmp_path, inputs=8, stream_width=16)
