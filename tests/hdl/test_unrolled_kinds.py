# amaranth: UnusedElaboratable=no
"""Integer inputs and class scales in the unrolled cores, and the refusal of convolutions."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl import (
    CombinationalCore,
    PipelinedCore,
    ThresholdLayer,
    cosimulate,
    estimate,
    export,
    measure,
    prove,
)
from threshnet.hdl.cores.unrolled.layer import signed_digits
from threshnet.hdl.cores.unrolled.plan import can_unroll, distinct_weights, plan_network
from threshnet.hdl.cores.unrolled.pruning import prune
from threshnet.hdl.lib.ports import from_integers, to_integers
from threshnet.hdl.proof.algebra import check_plans
from threshnet.sim import Convolution, InputError, Layer, Network, Window
from threshnet.sim.encoding import Encoding
from threshnet.sim.encoding.encoders import plain_encoder
from threshnet.sim.limits import MAX_BIAS, MAX_SCALE
from threshnet.sim.model.network import copies_of
from threshnet.sim.model.ports import layer_field, result_field

from ..reference import random_signs
from ..sim.plain_layers import RANGES, plain_predict, plain_trace, random_inputs, random_layer
from .helpers import evaluate
from .test_plan import lut_count, run_netlist

targets = pytest.mark.parametrize("target", ["generic", "ice40"])


@st.composite
def dense_networks(draw, most_inputs=20):
    """Integers, copies, shared rows, extreme thresholds, and scales of any size are all likely."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    ends = draw(st.sampled_from([None, (-1, 0), (0, 100), (-3, 4), *RANGES]))
    columns, copies = draw(st.integers(1, most_inputs)), draw(st.sampled_from([1, 1, 2]))
    encoding = Encoding([plain_encoder(ends)] * columns, copies=copies)
    inputs, layers = columns * copies, []
    for _ in range(draw(st.integers(1, 2))):
        units = draw(st.integers(1, 7))
        rows = random_signs(rng, draw(st.integers(1, units)), inputs)
        weights = rows[rng.integers(0, len(rows), units)] * random_signs(rng, units, 1)
        least, most = np.sort(np.multiply.outer(ends or (-1, 1), weights), axis=0).sum(axis=2)
        near = rng.integers(-1, 9, units)
        choices = [rng.integers(least, most), (least + most) // 2, least + near, most - 1 - near]
        thresholds = np.choose(rng.integers(0, 4, units), choices).clip(least - 1, most)
        layers.append(Layer(weights, thresholds, input_range=ends))
        inputs, ends = units, None
    output, options = draw(st.sampled_from(["bits", "scores", "argmax", "argmax"])), {}
    if output == "argmax":
        options["tie_order"] = rng.permutation(units)
        if sizes := draw(
            st.sampled_from([None, (0, 0), (2, 9), (999, 9999), (MAX_SCALE, MAX_BIAS)])
        ):
            for name, most in zip(("scales", "biases"), sizes, strict=True):
                options[name] = rng.integers(-2 * most, 2 * most + 1, units).clip(-most, most)
            layers[-1] = Layer(weights, [0] * units, input_range=layers[-1].input_range)
    return Network(layers, output, encoding=encoding, **options)


def inputs_for(network, count):
    """Random inputs, and others at and near the corner where each unit's field is greatest."""
    rng, first = np.random.default_rng(0), network.layers[0]
    low, high = first.input_range or (-1, 1)
    corners = np.where(np.vstack([first.weights, -first.weights]) > 0, high, low).repeat(4, axis=0)
    if first.input_range:
        moves = rng.integers(-4, 5, corners.shape) * (rng.random(corners.shape) < 2 / first.inputs)
        corners = (corners + moves).clip(low, high)
    copies = copies_of(network)
    return np.vstack([random_inputs(rng, first, count), corners])[:, ::copies].repeat(copies, 1)


def planned_layers(network, target, x):
    values = network.layers[0].takes.encode(x)
    for index, netlist in enumerate(plan_network(network, target)):
        values = run_netlist(netlist, values, layer_field(network, index).signed)
        yield values


@targets
@settings(max_examples=60)
@given(network=dense_networks())
def test_plans_compute_the_network_and_add_up(target, network):
    x = inputs_for(network, 60)
    layers = planned_layers(network, target, x), plain_trace(network, x), prune(network)
    for values, expected, pruned in zip(*layers, strict=True):
        np.testing.assert_array_equal(values[:, ~pruned.dropped], expected[:, ~pruned.dropped])
    check_plans(network, [netlist.plan for netlist in plan_network(network, target)])


@targets
@pytest.mark.parametrize("ends", [(1, 5), (-3, 2), (-4, -1)])
def test_every_threshold_holds_for_all_that_the_bits_can_hold(target, ends):
    blank = Layer([[1, -1, 1], [1, 1, 1]], [0, 0], input_range=ends)
    x = blank.takes.decode(np.array(list(product([0, 1], repeat=9))))
    for threshold in range(-blank.reach - 1, blank.reach + 1):
        network = Network([Layer(blank.weights, [threshold] * 2, input_range=ends)])
        (values,) = planned_layers(network, target, x)
        np.testing.assert_array_equal(values, plain_predict(network, x))


@settings(max_examples=12)
@given(network=dense_networks(most_inputs=5))
def test_the_combinational_core_computes_the_network(network):
    x, result = inputs_for(network, 10), result_field(network)
    y = evaluate(CombinationalCore(network), to_integers(network.layers[0].takes.encode(x)))
    expected = plain_predict(network, x).reshape(len(x), -1)
    np.testing.assert_array_equal(result.decode(from_integers(y, result.bits)), expected)


def test_a_threshold_layer_takes_integers():
    layer = Layer([[1, -1], [1, 1]], [0, -3], input_range=(-8, 7))
    # The inputs are (3, 2), (-1, -2), (-2, -1) and (-8, 7).
    assert evaluate(ThresholdLayer(layer), [0x23, 0xEF, 0xFE, 0x78]) == [0b11, 0b01, 0b00, 0b10]


def test_a_scale_takes_few_additions():
    for number in range(-300, 300):
        digits = signed_digits(number)
        assert sum(digit << column for column, digit in digits) == number
        assert len(digits) == (3 * abs(number) ^ abs(number)).bit_count()  # The known minimum.


def test_a_class_with_the_scale_0_costs_nothing():
    rows = random_signs(np.random.default_rng(0), 2, 30)
    both = Network([Layer(rows, [0, 0])], "argmax", scales=[5, 0], biases=[1, 2])
    alone = Network([Layer(rows[:1], [0])], "argmax", scales=[5], biases=[1])
    assert lut_count(both) == lut_count(alone)


def test_rows_of_integers_share_adders():
    layer = random_layer(np.random.default_rng(1), 17, 16, input_range=(0, 255))
    assert lut_count(Network([layer])) < 0.55 * 16 * 17 * 8


def test_the_limit_counts_every_bit_that_is_added():
    weights = random_signs(np.random.default_rng(0), 63, 500)
    assert can_unroll(Network([Layer(weights, [0] * 63, input_range=(0, 127))]))
    with pytest.raises(InputError, match="has 252,000, counting each bit of an integer as one; u"):
        CombinationalCore(Network([Layer(weights, [0] * 63, input_range=(0, 255))]))
    scaled = Network([Layer(weights[:2], [0, 0])], "argmax", scales=[4, 21], biases=[0, 0])
    assert distinct_weights(scaled) == 2 * 500 + 2 * 9


@pytest.mark.parametrize("arch", ["combinational", "pipelined"])
def test_a_convolution_is_refused_with_the_option_that_works(tmp_path, arch):
    layer = Layer([[1, -1]], [0], convolution=Convolution((1, 4, 1), Window((1, 2))))
    network = Network([layer])
    assert not can_unroll(network)
    for refused in (
        lambda: ThresholdLayer(layer),
        lambda: CombinationalCore(network),
        lambda: PipelinedCore(network),
        lambda: export(network, tmp_path / "rtl", arch=arch),
        *(partial(each, network, arch=arch) for each in (estimate, measure, cosimulate, prove)),
    ):
        with pytest.raises(InputError, match=r"^[^\n]* convolution; use `arch='folded'`[^\n]*$"):
            refused()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{"arch": "combinational"}, {"stream_width": 8}])
def test_exported_cores_cosimulate(options):
    rng = np.random.default_rng(0)
    layers = [
        random_layer(rng, 5, 3, input_range=(-300, 900)),
        Layer(random_signs(rng, 3, 5), [0] * 3),
    ]
    network = Network(layers, "argmax", scales=[-MAX_SCALE, 0, 77], biases=[5, 1, -9])
    assert cosimulate(network, vectors=40, **options).passed
