"""What surrounds a core takes every kind of network."""

import numpy as np
import pytest
from hypothesis import given, settings

from threshnet.hdl import check_backend
from threshnet.hdl.design.feed import Feed
from threshnet.hdl.design.other_networks import another_network, awkward
from threshnet.hdl.lib.outline import Outline
from threshnet.sim import Layer, Network
from threshnet.sim.model.backend import ModelBackend

from ..sim.plain_layers import networks


def taking(input_range, inputs=3):
    return Network([Layer([[1] * inputs], [0], input_range=input_range)])


@settings(max_examples=40)
@given(networks())
def test_other_networks_keep_the_outline_and_differ(network):
    rng = np.random.default_rng(0)
    other = another_network(network, rng)
    assert Outline.of(network) == Outline.of(other) == Outline.of(awkward(other, rng))
    assert other != network or sum(layer.weights.size for layer in network.layers) < 8


@pytest.mark.parametrize("scale", [3, 1 << 20])
def test_other_networks_keep_the_size_of_scales(scale):
    network = Network(
        [Layer([[1, 1], [1, -1]], [0, 0])], "argmax", scales=[scale, 1], biases=[0, 0]
    )
    for rng in map(np.random.default_rng, range(20)):
        other = another_network(network, rng)
        assert Outline.of(network) == Outline.of(other) == Outline.of(awkward(other, rng))


@pytest.mark.parametrize(
    ("input_range", "row", "length", "expected"),
    [
        (None, [1, 1, 1], 2, [1, 1, -1]),
        ((0, 7), [7, 7, 7], 5, [7, 3, 0]),
        ((-4, 3), [-1, -1, -1], 5, [-1, 3, 0]),
        ((-4, 2), [-1, -1, -1], 5, [-1, 0, 0]),  # Its low bits alone would be 3.
    ],
)
def test_a_short_vector_is_filled_with_0_bits(input_range, row, length, expected):
    feed = Feed(taking(input_range))
    assert feed.can_end_early
    assert feed.cut(np.array([row]), length).tolist() == [expected]


@pytest.mark.parametrize("input_range", [(3, 9), (-7, -2)])
def test_no_vector_ends_early_if_0_is_out_of_range(input_range):
    assert not Feed(taking(input_range)).can_end_early


def test_few_integers_get_every_input():
    x = Feed(taking((3, 9))).chosen(None, 0)
    assert len(x) == len(np.unique(x, axis=0)) == 7**3
    assert check_backend(taking((3, 9)), ModelBackend()).exhaustive


@settings(max_examples=15)
@given(networks(counts=(1, 2, 3, 8)))
def test_any_network_can_be_checked_on_a_backend(network):
    assert check_backend(network, ModelBackend(), vectors=6).passed
