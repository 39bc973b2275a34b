# amaranth: UnusedElaboratable=no
"""The components as a user's own Amaranth design meets them."""

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.hdl import Module
from amaranth.lib import fifo, wiring
from amaranth.sim import Simulator

from threshnet import hdl
from threshnet.hdl import CombinationalCore, PipelinedCore, Popcount, ThresholdLayer, ThresholdUnit
from threshnet.sim import InputError, Layer, Network

from ..reference import plain_predict, random_network, random_signs
from .helpers import as_number, evaluate


@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 63, 64, 65, 200])
def test_popcount(width):
    rng = np.random.default_rng(width)
    values = [as_number(rng.permutation(np.arange(width) < ones)) for ones in range(width + 1)]
    assert evaluate(Popcount(width), values) == list(range(width + 1))


@pytest.mark.parametrize("threshold", range(-6, 6))
def test_a_unit_fires_when_its_field_exceeds_the_threshold(threshold):
    weights = [1, -1, -1, 1, 1]
    fields = [
        sum(w if value >> i & 1 else -w for i, w in enumerate(weights)) for value in range(32)
    ]
    unit = ThresholdUnit(weights, threshold)
    assert evaluate(unit, range(32)) == [field > threshold for field in fields]


@pytest.mark.parametrize("inputs", [63, 64, 65, 256, 4096])
def test_the_largest_sums_do_not_overflow(inputs):
    weights = random_signs(np.random.default_rng(inputs), inputs)
    assert evaluate(ThresholdUnit(weights, 1), [as_number(weights), as_number(-weights)]) == [1, 0]


def test_fan_in_4096_converts():
    text = rtlil.convert(PipelinedCore(random_network((4096, 1))))
    assert "width 4096 input" in text


def test_layer():
    network = random_network((20, 7))
    x = random_signs(np.random.default_rng(0), 100, 20)
    outputs = evaluate(ThresholdLayer(network.layers[0]), map(as_number, x))
    assert outputs == [as_number(row) for row in plain_predict(network, x)]


@pytest.mark.parametrize(("inputs", "size"), [(63, 1), (64, 2)])
def test_scores_are_whole_bytes_in_twos_complement(inputs, size):
    weights = np.ones((2, inputs))
    network = Network([Layer(weights, [-inputs - 1, inputs])], "scores")
    outputs = evaluate(CombinationalCore(network), [0, (1 << inputs) - 1])
    scores = [np.frombuffer(y.to_bytes(2 * size, "little"), f"<i{size}").tolist() for y in outputs]
    assert scores == [[1, -2 * inputs], [2 * inputs + 1, 0]]


@pytest.mark.parametrize(("tie_order", "winner"), [(None, 0), ([3, 4, 0, 1, 2], 4)])
def test_ties(tie_order, winner):
    network = Network([Layer(np.ones((5, 3)), [0, 0, 0, 2, 0])], "argmax", tie_order=tie_order)
    assert evaluate(CombinationalCore(network), range(8)) == [winner] * 8


def test_a_pipelined_core_connects_to_amaranth_streams():
    network = random_network((21, 6, 4), "argmax")
    x = random_signs(np.random.default_rng(0), 60, 21)
    m = Module()
    m.submodules.core = core = PipelinedCore(network, sideband=6)
    m.submodules.queue = queue = fifo.SyncFIFO(width=8, depth=2)
    wiring.connect(m, core.o, queue.w_stream)
    received = []

    async def send(context):
        context.set(core.i.valid, 1)
        for number, row in enumerate(x):
            context.set(core.i.payload, number << 21 | as_number(row))
            await context.tick().until(core.i.ready)
        context.set(core.i.valid, 0)

    async def receive(context):
        while len(received) < len(x):
            await context.tick().repeat(1 + len(received) % 7)
            context.set(queue.r_en, 1)
            received.extend(await context.tick().sample(queue.r_data).until(queue.r_rdy))
            context.set(queue.r_en, 0)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send)
    simulator.add_testbench(receive)
    simulator.run_until(1e-3)
    assert received == [n << 2 | index for n, index in enumerate(plain_predict(network, x))]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Popcount(0), "a popcount's width must be an integer from 1 to 32,768, not 0"),
        (lambda: ThresholdUnit([1, 0]), "weights must be +1 or -1, but weight 1 of unit 0 is 0"),
        (
            lambda: Popcount(3, target="xilinx"),
            "`target` must be one of generic, ice40, ecp5, gowin, not 'xilinx'",
        ),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(InputError) as refusal:
        make()
    assert str(refusal.value) == message


@pytest.mark.parametrize(
    "function",
    [
        *(hdl.CombinationalCore, hdl.PipelinedCore, hdl.FoldedCore, hdl.load_image),
        *(hdl.estimate, hdl.measure, hdl.cosimulate, hdl.prove, hdl.SimulatorBackend().load),
        lambda network: hdl.export(network, "unwritten"),
        lambda network: hdl.export_image(network, "unwritten"),
        lambda network: hdl.check_backend(network, hdl.SimulatorBackend()),
        lambda network: hdl.cosimulate(network, verilog="unread.v"),
    ],
)
def test_a_path_is_not_taken_for_a_network(function):
    with pytest.raises(InputError, match=r"^the network must be a Network, not 'net\.json'; "):
        function("net.json")
