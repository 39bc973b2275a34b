"""The inputs that a network takes: bits or integers, each once or twice."""

import math

import numpy as np

from ...sim import Network
from ...sim.encoding.encoders import Range
from ...sim.model.bits import random_signs
from ...sim.model.network import Integers, bit_count, copies_of

_COUNTLESS_BITS = 62


def has_plain_layers(network: Network) -> bool:
    """Whether every layer is fully connected and takes bits."""
    return not any(layer.convolution or layer.input_range for layer in network.layers)


def products(network: Network) -> int:
    """The model's work for one vector."""
    places = [each.convolution.positions if each.convolution else () for each in network.layers]
    return sum(
        math.prod(n) * each.weights.size for n, each in zip(places, network.layers, strict=True)
    )


def input_ends(network: Network) -> Range:
    return network.layers[0].input_range or (-1, 1)


def input_values(network: Network) -> Integers:
    """Every value of one input, from the lowest."""
    if ends := network.layers[0].input_range:
        return np.arange(ends[0], ends[1] + 1, dtype=np.int32)
    return np.array([-1, 1], np.int8)


def possible_inputs(network: Network) -> float:
    """How many different vectors there are, or infinity if no run could hold them."""
    values, free = len(input_values(network)), bit_count(network)
    return values**free if free * math.log2(values) <= _COUNTLESS_BITS else math.inf


def every_input(network: Network) -> Integers:
    """Count through them all, with the first input changing fastest."""
    values, free = input_values(network), bit_count(network)
    digits = np.indices([len(values)] * free).reshape(free, -1)[::-1].T
    return values[digits].repeat(copies_of(network), axis=1)


def random_vectors(network: Network, count: int, rng: np.random.Generator) -> Integers:
    """Fair bits, or integers that are spread evenly over their range."""
    shape, ends = (count, bit_count(network)), network.layers[0].input_range
    free = rng.integers(*ends, shape, np.int32, True) if ends else random_signs(rng, *shape)
    return free.repeat(copies_of(network), axis=1)
