"""The inputs that a network takes: bits or integers, each once or twice."""

import math

import numpy as np

from ...sim import Layer, Network
from ...sim.model.bits import random_signs
from ...sim.model.layer import fields_per_unit
from ...sim.model.network import Integers, bit_count, copies_of

_COUNTLESS_BITS = 62
# In products. Each value that a layer takes or gives costs as much as so many of them.
_WORK, _VALUE_WORK = 1 << 32, 100


def is_dense_on_bits(*layers: Layer) -> bool:
    """Whether every one of `layers` is fully connected and takes bits."""
    return not any(layer.convolution or layer.input_range for layer in layers)


def affordable(network: Network, fewest: int, most: int, share: float = 1) -> int:
    """How many vectors the model can try in a `share` of about a second, within limits.

    A convolution takes far more work than its weights suggest. Dense layers on bits get `most`.
    """
    if is_dense_on_bits(*network.layers):
        return most
    work = _VALUE_WORK * sum(network.shape)
    work += sum(layer.weights.size * fields_per_unit(layer) for layer in network.layers)
    return max(fewest, min(most, int(share * _WORK / work)))


def input_values(network: Network) -> Integers:
    """Every value of one input, from the lowest."""
    if ends := network.layers[0].input_range:
        return np.arange(ends[0], ends[1] + 1, dtype=np.int32)
    return np.array([-1, 1], np.int8)


def possible_inputs(network: Network) -> float:
    return row_count(len(input_values(network)), bit_count(network))


def every_input(network: Network) -> Integers:
    return every_row(input_values(network), bit_count(network)).repeat(copies_of(network), axis=1)


def row_count(values: int, length: int) -> float:
    """How many rows so many `values` make, or infinity if no run could hold them."""
    return values**length if length * math.log2(values) <= _COUNTLESS_BITS else math.inf


def every_row(values: Integers, length: int) -> Integers:
    """Count through them all, with the first entry changing fastest."""
    return values[np.indices([len(values)] * length).reshape(length, -1)[::-1].T]


def random_vectors(network: Network, count: int, rng: np.random.Generator) -> Integers:
    """Fair bits for dense layers on bits. Otherwise every second vector has a texture of its own.

    That is a brightness, a contrast that may push values to the ends of their range, and in an
    image blocks of some size. A trained network sees little in even noise.
    """
    copies, shape = copies_of(network), network.layers[0].convolution
    if is_dense_on_bits(*network.layers):
        return random_signs(rng, count, bit_count(network)).repeat(copies, axis=1)
    levels = rng.random((count, network.inputs), np.float32)
    for row in levels[1::2]:
        if shape:
            height, width, channels = shape.image
            axes = (1, 2) if shape.channels_first else (0, 1)
            image = row.reshape((channels, height, width) if shape.channels_first else shape.image)
            blocks = image
            for axis in axes:
                places = np.arange(image.shape[axis])
                blocks = blocks.take(places - places % rng.integers(1, len(places) // 4 + 2), axis)
            image += rng.choice([0.7, 0.9, 1]) * (blocks - image)
        row[:] = (row - rng.uniform(0.2, 0.8)) * rng.choice([0.25, 1, 2, 8]) + rng.random()
    values = input_values(network)
    chosen = (levels[:, ::copies] * len(values)).astype(np.int32).clip(0, len(values) - 1)
    return np.repeat(values[chosen], copies, axis=1)
