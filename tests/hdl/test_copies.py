"""Cores of networks whose inputs are presented twice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl import SimulatorBackend, cosimulate, estimate, export, measure, prove
from threshnet.hdl.cores.unrolled.plan import plan_network
from threshnet.hdl.design.coverage import count_coverage
from threshnet.hdl.design.vectors import choose_vectors
from threshnet.hdl.proof.algebra import check_plans
from threshnet.hdl.proof.circuit import ProofGapError
from threshnet.sim import InputError, Layer, Network
from threshnet.sim.encoding import Bit, Encoding

from ..reference import doubled_network, plain_predict, plain_trace, random_network, random_signs
from .helpers import ICARUS, awkward_networks, changed, run_icarus
from .test_plan import assert_plan_is_right, targets


def twice(layers, output="bits"):
    return Network(layers, output, encoding=Encoding([Bit()] * (layers[0].inputs // 2), copies=2))


@st.composite
def awkward_doubled_networks(draw):
    """Rows may lose all their weights, and units their twins or just some of their pairs."""
    network = draw(awkward_networks(most_inputs=50))
    rng, (first, *rest) = np.random.default_rng(draw(st.integers(0, 999))), network.layers
    chances = rng.choice(
        draw(st.sampled_from([[0.1], [0.5], [0.9], [0, 0.2, 1]])), (first.units, 1)
    )
    cancels = rng.random(first.weights.shape) < chances
    cancels = cancels[first.distinct_rows.row] if draw(st.booleans()) else cancels
    weights = np.stack([first.weights, np.where(cancels, -1, 1) * first.weights], axis=2)
    thresholds = 2 * first.thresholds + rng.integers(0, 2, first.units)
    most = 2 * first.inputs
    layer = Layer(weights.reshape(first.units, most), thresholds.clip(-most - 1, most))
    return twice([layer, *rest], network.output)


def luts(network):
    return sum(len(netlist.cells) for netlist in plan_network(network, "ice40"))


@targets
@settings(max_examples=100)
@given(network=awkward_doubled_networks())
def test_plans_compute_the_network_and_are_proved(target, network):
    rng = np.random.default_rng(0)
    near = np.repeat(network.layers[0].weights[:, ::2], 60, axis=0)
    x = np.where(rng.random(near.shape) < rng.uniform(-0.1, 1.1, (len(near), 1)), near, -near)
    assert_plan_is_right(network, target, x.repeat(2, axis=1))
    check_plans(network, [netlist.plan for netlist in plan_network(network, target)])


@pytest.mark.parametrize("output", ["bits", "scores"])
def test_the_proof_notices_any_changed_weight(output):
    network = doubled_network((12, 3), 0.4, output)
    plans = [netlist.plan for netlist in plan_network(network, "ice40")]
    others = [changed(network, 0, 1, flip=position) for position in range(network.inputs)]
    for other in [*others, changed(network, 0, 1, move=4)]:
        with pytest.raises(ProofGapError, match="does not add up to unit 1"):
            check_plans(other, plans)


def test_pairs_that_agree_cost_what_single_weights_do_and_those_that_cancel_nothing():
    (layer,) = random_network((40, 12)).layers
    weights = np.hstack([layer.weights.repeat(2, axis=1), np.tile([1, -1], (12, 30))])
    network = twice([Layer(weights, 2 * layer.thresholds)])
    assert luts(network) == luts(Network([layer]))
    sizes = [luts(doubled_network((60, 12), zeros)) for zeros in (0, 0.7, 0.9, 1)]
    assert sizes[0] > sizes[1] > 2 * sizes[2] > sizes[3] == 0


@pytest.mark.parametrize(
    ("simulator", "options"),
    [
        ("amaranth", {"arch": "combinational"}),
        ("amaranth", {"arch": "folded", "stream_width": 8}),
        pytest.param("icarus", {"stream_width": 8, "target": "ice40"}, marks=ICARUS.marks),
        pytest.param("icarus", {"loadable": True, "stream_width": 16}, marks=ICARUS.marks),
    ],
    ids=str,
)
def test_every_core_cosimulates(simulator, options):
    network = doubled_network((15, 5, 3), 0.6, "argmax")
    result = cosimulate(network, simulator=simulator, data=[[1, 0, 0] * 5], **options)
    assert (result.passed, result.layers_compared, result.exhaustive) == (True, True, False)
    assert result.units_fully_tested == result.units - result.constant_units > 0


@pytest.mark.parametrize("zeros", [0.5, 1])
@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
def test_a_backend_takes_each_bit_once_or_twice(output, zeros):
    network, x = (
        doubled_network((9, 3), zeros, output),
        random_signs(np.random.default_rng(0), 9, 9),
    )
    pairs = x.repeat(2, axis=1)
    with SimulatorBackend() as backend:
        backend.load(network)
        for rows in (x, pairs):
            np.testing.assert_array_equal(backend.predict(rows), plain_predict(network, pairs))
        with pytest.raises(InputError, match="inputs 2 and 3 are copies of one bit"):
            backend.predict([[1, 1, 1, 0] + [0] * 14])


@pytest.mark.parametrize("order", [1, -1])
def test_a_loadable_core_takes_networks_of_one_copy_and_of_two(order):
    rng = np.random.default_rng(0)
    doubled, bits = doubled_network((5, 3), 0.5, "scores"), random_signs(rng, 4, 5)
    single, x = random_network((10, 3), "scores"), random_signs(rng, 4, 10)
    jobs = [(doubled, bits), (single, x)][::order]
    expected = [plain_predict(doubled, bits.repeat(2, axis=1)), plain_predict(single, x)][::order]
    with SimulatorBackend(loadable=True) as backend:
        np.testing.assert_array_equal(backend.predict_each(jobs), expected)


def test_the_vectors_expose_every_flipped_weight_and_moved_threshold():
    network = doubled_network((40, 6), 0.7)
    x = choose_vectors(network, None, 0)[:-128]  # Without the random ones.
    (right,), coverage = plain_trace(network, x), count_coverage(network, x)
    assert (
        coverage["units_fully_tested"] == 6 > count_coverage(network, x[:14])["units_fully_tested"]
    )
    for unit in range(6):
        for change in [{"move": -4}, {"move": 4}, *({"flip": each} for each in range(80))]:
            assert (plain_trace(changed(network, 0, unit, **change), x)[0] != right).any()


@pytest.mark.parametrize(
    ("shape", "arch", "method"),
    [
        ((5, 3), "combinational", "sat"),
        ((20, 5, 3), "combinational", "parts"),
        ((20, 3), "pipelined", "parts"),
    ],
)
def test_a_proof_covers_the_vectors_whose_copies_agree(tmp_path, shape, arch, method):
    network = doubled_network(shape, 0.5, "scores")
    verilog = export(network, tmp_path, arch=arch).verilog
    proof = prove(network, verilog=verilog)
    assert (proof.proved, proof.method) == (True, method)
    assert "in which the two copies of each bit agree" in proof.statement
    # With one copy, the same layers have inputs that this core gets wrong.
    assert prove(network.replace(encoding=None), verilog=verilog).verdict == "refuted"


def test_the_data_sheet_says_how_to_drive_the_copies(tmp_path):
    text = export(doubled_network((3, 2), 0.5), tmp_path).datasheet.read_text()
    assert "has 3 bits and takes each twice: drive inputs 2k and\n2k + 1 from bit k" in text
    assert "| 0 to 5, in pairs | 1 to 3 | is 1 or true |" in text


@pytest.mark.icarus
def test_the_data_sheets_wiring_gives_the_networks_answers(tmp_path):
    network = doubled_network((4, 5), 0.3)
    files = export(network, tmp_path, arch="combinational")
    wiring = files.datasheet.read_text().split("```verilog\n")[1].split("```")[0]
    (tmp_path / "top.v").write_text(
        f"module top;\n{wiring}integer n; wire [4:0] y; assign bits = n;\n"
        "threshnet core(.x(vector), .y(y));\n"
        'initial for (n = 0; n < 16; n = n + 1) #1 $display("%0d", y);\nendmodule\n'
    )
    printed = run_icarus(tmp_path / "top.v", files.verilog).stdout
    x = (np.arange(16)[:, None] >> np.arange(4) & 1).repeat(2, axis=1)
    expected = (plain_predict(network, x) > 0) @ (1 << np.arange(5))
    assert list(map(int, printed.split())) == expected.tolist()


def test_the_estimate_is_within_15_percent():
    network, options = doubled_network((60, 12, 3), 0.85, "argmax"), {"stream_width": 8}
    cells = measure(network, target="ice40", **options).cells
    assert estimate(network, target="ice40", **options).cells == pytest.approx(cells, rel=0.15)


@pytest.mark.parametrize(("shape", "zeros"), [((300, 50), 0.4), ((400, 200), 0.9)])
def test_a_sample_stands_for_a_large_layer(shape, zeros):
    network = doubled_network(shape, zeros)
    cells = estimate(network, arch="combinational", target="ice40").cells
    assert cells == pytest.approx(luts(network), rel=0.1)
    assert not estimate(network).exact_latency
