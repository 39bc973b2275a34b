"""Convolutions, integer inputs and class scales in the folded core."""

import struct
import zlib
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl import export, load_image
from threshnet.hdl.cores.folded.plan import FoldedPlan
from threshnet.hdl.cores.folded.search import _choices, plan_size, variants
from threshnet.hdl.lib.options import options_for
from threshnet.sim import Convolution, Layer, Network, Window

from ..sim.plain_layers import networks, random_layer
from .helpers import folded_plan, folded_task, lint
from .test_folded import check_plan

MOST_CYCLES, MOST_BITS = 1000, 500


@st.composite
def planned(draw):
    """A network, its options, and any of its plans that is quick to simulate."""
    small = networks(counts=(1, 2, 3, 4, 6, 9)).filter(lambda n: n.layers[0].takes.bits < MOST_BITS)
    network = draw(small)
    options = {"stream_width": draw(st.sampled_from([None, 8, 24, 1024]))}
    options["loadable"] = draw(st.booleans())
    task = folded_task(network, 1 if options["loadable"] else draw(st.integers(1, 2)), **options)
    task = task if task.can_share_rows else folded_task(network, **options)
    lanes, width = draw(st.integers(1, max(task.rows))), draw(st.sampled_from([8, 16, 24, 40]))
    slices = draw(st.sampled_from([1, 2, 8])) if task.scans[0].is_integer else 1
    return network, draw(st.sampled_from(list(variants(task, lanes, width, slices)))), options


@pytest.mark.icarus
def test_any_plan_of_any_network_agrees(monkeypatch):
    @settings(max_examples=10)
    @given(planned().filter(lambda case: case[1].cycles_per_vector < MOST_CYCLES))
    def check(case):
        network, plan, options = case
        check_plan(network, plan, monkeypatch, 3, simulator="icarus", **options)

    check()


def stack(image, *layers, output="bits", input_range=None, first=False, **more):
    """Layers of (units, kernel, pool), or of so many fully connected units."""
    rng, built = np.random.default_rng(0), []
    for units, *windows in ((each,) if isinstance(each, int) else each for each in layers):
        kind = {} if built else {"input_range": input_range}
        if windows:
            kind["convolution"] = shape = Convolution(image, *windows, first and not built)
        fan_in = shape.fan_in if windows else int(np.prod(image))
        built.append(random_layer(rng, units, fan_in, **kind))
        image = (*shape.pooled, units) if windows else (1, 1, units)
    if "scales" in more:
        built[-1] = Layer(built[-1].weights, 0 * built[-1].thresholds, **kind)
    return Network(built, output, **more)


HALVE, SAME = Window(2, stride=2), Window(3, padding=1)
CASES = {
    # The network, and the lanes, width and slices to compute it with.
    "channels that the lanes do not divide": (
        stack((6, 5, 1), (5, Window(3), None), (7, Window(2), HALVE), 3),
        (3, 16, 1),
    ),
    "padded bits": (stack((3, 4, 3), (2, SAME, None), (3, SAME, HALVE), 2), (2, 8, 1)),
    "planes of padded signed integers": (
        stack((3, 3, 2), (3, SAME, None), 2, input_range=(-16, 15), first=True),
        (3, 16, 8),
    ),
    "an image of scores, from pools that overlap and stand out": (
        stack((4, 4, 2), (3, Window(2), Window(3, 1, 1)), output="scores", input_range=(0, 6)),
        (2, 8, 2),
    ),
    "an image of classes with scales": (
        stack(
            (3, 3, 3),
            (2, Window(2), Window((2, 1))),
            output="argmax",
            scales=[-3, 5, 0, 4],
            biases=[1, -2, 3, 0],
            tie_order=[3, 1, 0, 2],
        ),
        (2, 8, 1),
    ),
    "the widest scales": (
        stack(
            (1, 1, 9),
            3,
            output="argmax",
            input_range=(0, 65535),
            scales=[2**31 - 1, 1 - 2**31, 7],
            biases=[1 - 2**53, 2**53 - 1, 0],
        ),
        (2, 8, 4),
    ),
    "units taken as an image": (
        Network([*stack((1, 1, 9), 12).layers, *stack((2, 3, 2), (2, Window(2), None)).layers]),
        (5, 8, 1),
    ),
}


@pytest.mark.icarus
@pytest.mark.parametrize("loadable", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_awkward_layers_agree(case, loadable, monkeypatch):
    network, parallelism = CASES[case]
    options = {"loadable": loadable, "stream_width": 8}
    plan = list(variants(folded_task(network, **options), *parallelism))[-loadable]
    check_plan(network, plan, monkeypatch, 6, simulator="icarus", **options)


@pytest.mark.verilator
@pytest.mark.parametrize(("case", "loadable"), list(zip(CASES, cycle([False, True]))))
def test_lint(case, loadable, tmp_path):
    verilog = export(CASES[case][0], tmp_path, arch="folded", loadable=loadable).verilog
    assert lint(verilog) == ""


def test_cycles_follow_from_the_windows():
    network = stack((8, 7, 4), (6, Window(3), HALVE), 5)
    plan = FoldedPlan(folded_task(network), 4, 8, 4, "double")
    # 3 x 2 pixels of 4 windows, 2 groups, 3 runs of 2 steps; then 2 groups of 5 steps. Each layer
    # drains for 9 clocks.
    assert plan.cycles_per_vector == 6 * 4 * 2 * 3 * 2 + 2 * 5 + 2 * 9


def test_ternary_units_share_their_rows():
    first = Layer(
        np.repeat(np.random.default_rng(0).choice([-1, 1], (24, 72)), 2, axis=0),
        [-4, 4] * 24,
        convolution=Convolution((4, 4, 8), Window(3)),
    )
    network = Network([first, Layer(np.ones((1, 192)), [0])])
    assert folded_plan(network, cycles=150).task.rows == (24, 1)


def test_version_2_of_the_image_is_as_documented():
    shape = Convolution((2, 3, 2), Window(2, padding=(0, 1, 0, 0)), Window((1, 3)), True)
    rows = [[1, -1, 1, -1, 1, 1, -1, 1]]
    layers = [Layer(rows, [5], input_range=(0, 7), convolution=shape), Layer([[1], [-1]], [0, 0])]
    image = load_image(Network(layers, "argmax", scales=[3, -1], biases=[-2, 258]))
    sizes = 2, 12, 1, 2
    first = 1, 2, 3, 2, 1, *(2, 2, 1, 1, 0, 1, 0, 0), *(1, 3, 1, 1, 0, 0, 0, 0)
    outline = bytes([2, 1, 3, 2]) + struct.pack("<26I", *sizes, *first, 0)
    body = (
        b"TNLI\x02"
        + struct.pack("<Ii", zlib.crc32(outline), 2 * 5 - 7 * 2)
        + bytes([0b11, 0b01, 0b00, 0b11])
        + struct.pack("<iHhiB", 0, 0, 3, -2, 1)
        + struct.pack("<iHhiB", 0, 1, -1, 258, 0)
    )
    assert image == body + struct.pack("<I", zlib.crc32(body))


@pytest.mark.parametrize("target", ["ice40", "ecp5"])
def test_the_search_skips_plans_only_by_true_bounds(target):
    rng, shape = np.random.default_rng(0), Convolution((40, 40, 3), Window(3))
    second = Convolution((38, 38, 30), Window(5, stride=5))
    layers = [random_layer(rng, 30, 27, input_range=(0, 7), convolution=shape)]
    layers += random_layer(rng, 20, 750, convolution=second), random_layer(rng, 9, 980)
    network = Network(layers, "argmax")
    for choice in _choices(network, options_for(network, target=target))[::11]:
        assert choice.least_size <= min(map(plan_size, variants(*choice[:4])))
