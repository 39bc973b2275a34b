"""Turning the float model of `ste` into the network of integers that gives the same answers."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..convolution import POOL, Convolution, Window
from ..encoding.encoders import Encoding, plain_encoder
from ..kernels.runtime.floats import Floats
from ..kernels.search.signals import VARIANCE_FLOOR, add_moments
from ..model.bits import CHUNK_ENTRIES
from ..model.layer import Layer
from ..model.network import Network
from ..words import slices
from .rule import Patterns, Setup, with_copies
from .ste_model import Model

Reals = NDArray[np.float64]


def fold(model: Model, patterns: Patterns) -> Network:
    """The model as a network, with batch norm's means and deviations taken over `patterns`.

    The patterns have each input once. Two copies of the inputs double the first layer's fields.
    """
    setup, layers = model.setup, []
    copies, plain = setup.copies or 1, plain_encoder(setup.input_range)
    encoding = Encoding([plain] * setup.inputs, copies=copies) if copies > 1 else None
    patterns = with_copies(patterns, setup.inputs, copies)
    for index, bias in enumerate(model.biases[:-1]):
        layer = _layer(model, index)
        parts = list(slices(len(patterns), CHUNK_ENTRIES // max(layer.inputs, layer.outputs)))
        mean, variance = _field_moments(layer, [patterns[part] for part in parts])
        cuts = mean - bias.values * np.sqrt(variance + copies**2 * VARIANCE_FLOOR)
        layers.append(layer := _cut(layer, cuts))
        patterns, copies = np.concatenate([layer.fire(patterns[part]) for part in parts]), 1

    last, scales = _layer(model, len(layers)), model.scales.astype(np.int64)
    offsets = model.biases[-1].values.astype(np.float64) / model.gain
    if not layers:  # Otherwise batch norm has removed the centre, along with the mean.
        offsets -= scales * (model.weights[-1].signs @ model.centre)
    common = math.gcd(*scales)
    scales, offsets = scales // common, copies * offsets / common
    if last.units == 1:
        return Network([*layers, _cut(last, -offsets)], encoding=encoding)
    biases, tie_order = _split_offsets(offsets, last.reach * int(scales.max()))
    network = Network([*layers, last], "argmax", encoding=encoding, tie_order=tie_order)
    if scales.max() > 1:
        return network.replace(scales=scales.tolist(), biases=biases.astype(np.int64).tolist())
    return network.replace(layers=[*layers, _cut(last, -biases)])


def _layer(model: Model, index: int) -> Layer:
    """One of the model's layers, with thresholds of 0."""
    copies = 1 if index else model.setup.copies or 1
    return layer_of(model.setup, index, _binary(model.weights[index].signs, copies))


def layer_of(setup: Setup, index: int, weights: ArrayLike, thresholds: ArrayLike = 0) -> Layer:
    """A layer of the network that `setup` describes, given a weight for each copy of an input."""
    size, convolution = setup.sizes[index], None
    if size.image:
        image = (*size.image[:2], size.image[2] * (1 if index else setup.copies or 1))
        pool = Window(POOL, stride=POOL)
        convolution = Convolution(image, Window(size.kernel), pool, size.channels_first)
    return Layer(
        weights,
        np.broadcast_to(thresholds, size.units),
        input_range=None if index else setup.input_range,
        convolution=convolution,
    )


def _binary(signs: Floats, copies: int) -> Floats:
    """A weight of +-1 for each copy of each input. A sign of 0 becomes +1 and -1."""
    if copies == 1:
        return signs
    pairs = np.stack([signs >= 0, signs > 0], axis=2).reshape(len(signs), -1)
    return np.where(pairs, np.float32(1), np.float32(-1))


def _field_moments(layer: Layer, parts: list[Patterns]) -> tuple[Reals, Reals]:
    """The mean and the variance of each unit's fields."""
    count, (total, squares) = 0, np.zeros((2, layer.units))
    for part in parts:
        fields = layer.fields(part).reshape(-1, layer.units)
        count += len(fields)
        add_moments(np.ascontiguousarray(fields), total, squares)
    mean = total / count
    # Squares of wide integers are rounded, which may take the difference below 0.
    return mean, np.maximum(squares / count - mean**2, 0)


def _cut(layer: Layer, cuts: Reals) -> Layer:
    """A layer with real thresholds. An integer field exceeds one when it exceeds its floor."""
    thresholds = np.clip(np.floor(cuts), -layer.reach - 1, layer.reach)
    return Layer(
        layer.weights, thresholds, input_range=layer.input_range, convolution=layer.convolution
    )


def _split_offsets(offsets: Reals, reach: int) -> tuple[Reals, list[int]]:
    """Whole biases and a tie order whose argmax is that of score + offset, for scores in +-reach.

    The fractions decide only between equal integer scores, so only their order matters.
    """
    whole = np.floor(offsets)
    tie_order = np.argsort(whole - offsets, kind="stable").tolist()
    if np.abs(whole).max() > reach:
        # A common shift changes no answer, and a class still out of range could never win.
        whole = np.maximum(whole - whole.max() + reach + 1, -reach)
    return whole, tie_order
