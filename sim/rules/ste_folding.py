"""From a trained float model to a network of integers that gives the same answers."""

import numpy as np
from numpy.typing import NDArray

from ..bits import CHUNK_ENTRIES, Packed
from ..layer import Layer
from ..network import Network
from .ste_model import VARIANCE_FLOOR, Model

Reals = NDArray[np.float64]


def fold(model: Model, patterns: Packed) -> Network:
    """The model as a network, with batch norm's means and deviations taken over `patterns`."""
    layers = []
    for weights, bias in zip(model.weights[:-1], model.biases[:-1], strict=True):
        mean, variance = _field_moments(Layer(weights.signs, np.zeros(len(bias.values))), patterns)
        cuts = mean - bias.values * np.sqrt(variance + VARIANCE_FLOOR)
        layers.append(_cut_layer(weights.signs, cuts))
        patterns = layers[-1].fire(patterns)

    signs = model.weights[-1].signs
    offsets = model.biases[-1].values.astype(np.float64) / model.scale
    if not layers:  # Otherwise batch norm has removed the centre, along with the mean.
        offsets -= signs @ model.centre
    if len(signs) == 1:
        return Network([*layers, _cut_layer(signs, -offsets)])
    thresholds, tie_order = _split_offsets(offsets, signs.shape[1])
    return Network([*layers, Layer(signs, thresholds)], "argmax", tie_order=tie_order)


def _field_moments(layer: Layer, patterns: Packed) -> tuple[Reals, Reals]:
    total, squares = np.zeros((2, layer.units), np.int64)
    rows = max(1, CHUNK_ENTRIES // layer.units)
    for start in range(0, len(patterns), rows):
        fields = layer.fields(patterns[start : start + rows]).astype(np.int64)
        total += fields.sum(axis=0)
        squares += np.square(fields).sum(axis=0)
    mean = total / len(patterns)
    return mean, squares / len(patterns) - mean**2


def _cut_layer(signs: NDArray[np.float32], cuts: Reals) -> Layer:
    """An integer exceeds a real number exactly when it exceeds that number's floor."""
    inputs = signs.shape[1]
    return Layer(signs, np.clip(np.floor(cuts), -inputs - 1, inputs))


def _split_offsets(offsets: Reals, inputs: int) -> tuple[Reals, list[int]]:
    """Thresholds and a tie order whose argmax is that of field + offset.

    The fractions decide only between equal integer scores, so their order says all.
    """
    whole = np.floor(offsets)
    tie_order = np.argsort(whole - offsets, kind="stable").tolist()
    if np.abs(whole).max() > inputs:
        # A common shift changes no answer, and a class still out of range could never win.
        whole = np.maximum(whole - whole.max() + inputs + 1, -inputs)
    return -whole, tie_order
