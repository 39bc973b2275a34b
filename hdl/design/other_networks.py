"""Other networks for a loadable core: they have its outline, and nothing else in common."""

import numpy as np
from numpy.typing import ArrayLike

from ...sim import Layer, Network
from ...sim.encoding.encoders import Range
from ...sim.limits import MAX_BIAS, MAX_REACH, MAX_SCALE
from ...sim.model.bits import pack
from ...sim.model.network import Integers
from ..lib.outline import Outline
from .inputs import random_vectors

_SAMPLES = 8


def with_weights(layer: Layer, weights: ArrayLike, thresholds: ArrayLike) -> Layer:
    """A layer of the same kind and size."""
    return Layer(weights, thresholds, input_range=layer.input_range, convolution=layer.convolution)


def another_network(network: Network, rng: np.random.Generator) -> Network:
    """Random weights, and thresholds that fields often cross. Integers fill all of their bits."""
    layers = []
    for layer in network.layers:
        weights = 2 * rng.integers(0, 2, layer.weights.shape, dtype=np.int8) - 1
        spread = int(layer.fan_in**0.5)
        thresholds = rng.integers(-spread, spread, layer.units)
        ends = _widest_range(layer)
        layers.append(Layer(weights, thresholds, input_range=ends, convolution=layer.convolution))
    order = rng.permutation(network.shape[-1]) if network.output == "argmax" else None
    other = Network(layers, network.output, tie_order=order)
    if Outline.of(network).is_plain:
        return other

    # Integers and pools move the fields far from 0, so the thresholds follow them.
    x = random_vectors(other, _SAMPLES, rng)
    for index, layer in enumerate(layers):
        fields = layer.fields(x if layer.input_range else pack(x))
        by_unit = fields.reshape(-1, layer.units)
        middles = np.median(by_unit, axis=0).astype(int) - rng.integers(0, 2, layer.units)
        layers[index] = with_weights(layer, layer.weights, middles)
        x = np.where(by_unit > middles, 1, -1).reshape(fields.shape)
    if not network.scales:
        return other.replace(layers=layers)

    most, classes = _largest_scale(network), len(network.scales)
    scales = rng.integers(most // 4, most, classes) * rng.choice([-1, 1], classes)
    scales[rng.integers(classes)] = most  # So that they need as many bytes.
    # Each class gets a chance to win.
    biases = rng.integers(-most, most, classes) - scales * np.median(fields, axis=0).astype(int)
    return _scaled(other.replace(layers=layers), scales, biases, network)


def awkward(network: Network, rng: np.random.Generator) -> Network:
    """Give some units a threshold from their whole range, and make others twins, which tie.

    Twin classes with scales tie too, or differ by 1, and some biases are as large as can be.
    """
    layers = []
    for layer in network.layers:
        chances, units = rng.random(layer.units), layer.units
        anywhere = rng.integers(-layer.reach - 1, layer.reach + 1, units)
        thresholds = np.where(chances < 0.2, anywhere, layer.thresholds)
        rows = np.where(chances > 0.7, rng.integers(units), np.arange(units))
        layers.append(with_weights(layer, layer.weights[rows], thresholds[rows]))
    if not (network.scales and network.biases):
        return network.replace(layers=layers)
    twins = (np.arange(0, len(network.scales), units)[:, None] + rows).ravel()
    scales, biases = np.array(network.scales)[twins], np.array(network.biases)[twins]
    biases += rng.integers(-1, 2, len(biases)) + rng.choice([0, MAX_BIAS, -MAX_BIAS]) // 2
    scales[twins == twins[np.abs(scales).argmax()]] = -_largest_scale(network)
    return _scaled(
        network.replace(layers=layers, scales=None, biases=None), scales, biases, network
    )


def _widest_range(layer: Layer) -> Range | None:
    ends = layer.takes.ends
    fits = layer.input_range and layer.fan_in * max(map(abs, ends)) <= MAX_REACH
    return ends if fits else layer.input_range


def _largest_scale(network: Network) -> int:
    return min(MAX_SCALE, (1 << 8 * Outline.of(network).scale_bytes - 1) - 1)


def _scaled(network: Network, scales: Integers, biases: Integers, model: Network) -> Network:
    """Scale the classes. The biases move together to fit the outline of `model`, or are clipped."""
    most = min(MAX_BIAS, (1 << 16 * Outline.of(model).scale_bytes - 1) - 1)
    shift = max(0, biases.max() - most) + min(0, biases.min() + most)
    *hidden, last = network.layers
    layers = [*hidden, with_weights(last, last.weights, np.zeros(last.units))]
    return network.replace(layers=layers, scales=scales, biases=(biases - shift).clip(-most, most))
