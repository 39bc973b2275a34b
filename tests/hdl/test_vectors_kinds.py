"""Vectors for integer inputs, convolutions and class scales. Faults are tried in plain numpy."""

import numpy as np
import pytest
from hypothesis import given, settings

from threshnet.hdl.design.coverage import count_coverage
from threshnet.hdl.design.inputs import random_vectors
from threshnet.hdl.design.vectors import choose_vectors
from threshnet.sim import Convolution, Layer, Network, Window

from ..sim.plain_layers import networks, plain_fields, plain_trace, random_layer, windows_of


def with_weights(layer, weights):
    kind = {"input_range": layer.input_range, "convolution": layer.convolution}
    return Layer(weights, np.zeros(len(weights), int), **kind)


def fully_tested(network, x):
    """For each unit that gives a bit, whether every flip and both threshold moves change one."""
    verdicts, hidden = [], network.layers[: None if network.output == "bits" else -1]
    for layer, inputs in zip(hidden, [x, *plain_trace(network, x)], strict=False):
        step, flips = 1 if layer.input_range else 2, 1 - 2 * np.eye(layer.fan_in, dtype=int)
        for weights, threshold in zip(layer.weights, layer.thresholds, strict=True):
            fields = plain_fields(with_weights(layer, [weights, *(weights * flips)]), inputs)
            own = fields[..., :1]
            faulty = np.concatenate([fields[..., 1:], own - step, own + step], axis=2)
            verdicts.append(((faulty > threshold) != (own > threshold)).any(axis=(0, 1)).all())
    return verdicts


def image_network(input_range, channels_first=False):
    rng = np.random.default_rng(1)
    first = Convolution((7, 6, 2), Window(3, padding=1), Window(2, 2, (0, 0, 1, 0)), channels_first)
    second = Convolution((4, 3, 6), Window(2, padding=(1, 0, 0, 0)))
    return Network(
        [
            random_layer(rng, 6, 18, input_range=input_range, convolution=first),
            random_layer(rng, 5, 24, convolution=second),
            random_layer(rng, 5, 40),
        ]
    )


def integer_network(input_range):
    rng = np.random.default_rng(2)
    return Network([random_layer(rng, 15, 30, input_range=input_range), random_layer(rng, 3, 15)])


@settings(max_examples=15)
@given(networks(counts=(1, 2, 3, 4)))
def test_the_reported_coverage_is_true(network):
    x = choose_vectors(network, 12, seed=0)
    network.predict(x)  # It would refuse a value out of range.
    counts, tested = count_coverage(network, x), fully_tested(network, x)
    assert (counts["units"], counts["units_fully_tested"]) == (len(tested), sum(tested))
    layers = zip(network.layers, plain_trace(network, x), strict=True)
    both = np.hstack([np.ptp(bits.reshape(-1, layer.units), axis=0) for layer, bits in layers])
    assert counts["units_in_both_states"] == np.count_nonzero(both[: len(tested)])


@pytest.mark.parametrize(
    "network", [integer_network((-32768, 32767)), image_network((0, 4095), True)], ids=repr
)
def test_every_fault_is_exposed_where_random_vectors_would_not_do(network):
    x = choose_vectors(network, None, seed=0)
    assert all(fully_tested(network, x))
    assert not all(fully_tested(network, random_vectors(network, len(x), np.random.default_rng(0))))


def test_each_place_of_a_pool_decides_on_the_threshold_at_each_border():
    network = image_network((-2000, 2000))
    layer, x = network.layers[0], choose_vectors(network, None, seed=0)
    shape = layer.convolution
    patches = windows_of(x.reshape(-1, *shape.image), shape.kernel, 0).reshape(-1, 7, 6, 18)
    pools = windows_of(patches @ layer.weights.T - layer.thresholds, shape.pool, -(10**9))
    highest = np.sort(pools.reshape(len(x), 4, 3, 4, -1), axis=3)[:, :, :, -2:]
    for score in (0, 1):
        is_alone = (highest[:, :, :, 1] == score) & (highest[:, :, :, 0] <= 0)
        decides = ((pools == score) & is_alone[:, :, :, None, None]).any(axis=(0, 5))
        seen = decides.transpose(0, 2, 1, 3).reshape(8, 6)[:7]
        for rows in ([0], [2, 4], [1, 3, 5], [6]):
            assert all(seen[np.ix_(rows, each)].any() for each in ([0], [2, 4], [1, 3], [5]))


def test_the_first_layer_gets_its_least_and_greatest_fields():
    network = integer_network((3, 900))
    fields = plain_fields(network.layers[0], choose_vectors(network, None, seed=0))[:, 0]
    weights = network.layers[0].weights.astype(int)
    assert fields.max(axis=0).tolist() == np.maximum(3 * weights, 900 * weights).sum(1).tolist()
    assert fields.min(axis=0).tolist() == np.minimum(3 * weights, 900 * weights).sum(1).tolist()


def test_each_scaled_class_wins_and_loses_a_close_race():
    weights = np.random.default_rng(3).choice([-1, 1], (4, 20))
    scales = np.array([700, -450, 1000, 333])
    layer = Layer(weights, [0] * 4, input_range=(-30000, 30000))
    network = Network([layer], "argmax", scales=scales, biases=[10**6, 5, -(10**7), 0])
    (scores,) = plain_trace(network, choose_vectors(network, None, seed=0))
    pairs = scores.argsort(axis=1)[:, -2:]
    margins = np.ptp(np.take_along_axis(scores, pairs, 1), axis=1)
    close = pairs[margins <= abs(scales)[pairs].sum(axis=1)]
    assert set(close[:, 0]) == set(close[:, 1]) == {0, 1, 2, 3}
