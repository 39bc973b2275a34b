"""The float model that `ste` trains: latent weights, batch norm and a softmax."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.adam import MEAN_DECAY, SQUARE_DECAY, Floats, adam_step

# Added to a field's variance, so that a constant field or a batch of one divides by no zero.
VARIANCE_FLOOR = 1.0
# Inputs are multiples of one over this, so that sums of them are exact.
INPUT_STEPS = 8
# A hidden unit's sign is given the slope of a triangle that ends this far from 0.
SLOPE_REACH = 1.5

# One fewer than float32 has, which leaves room for rounding each term up.
_EXACT_BITS = 23
_FINEST_EXPONENT = -40
_FIRST_WEIGHTS = 0.1
_WEIGHT_DECAY = 0.03
_GAIN_PACE = 0.2
_MOST_LOG_GAIN = 3


class Parameter:
    """An array that Adam moves, with its latest gradient and the signs of its values."""

    def __init__(
        self, values: NDArray[np.floating], bound: float = math.inf, decay: float = 0
    ) -> None:
        self.values = values.astype(np.float32)
        self.signs = np.where(self.values > 0, np.float32(1), np.float32(-1))
        self.gradient = np.zeros_like(self.values)
        self._moments = np.zeros((2, values.size), np.float32)
        self._bound, self._decay = np.float32(bound), decay

    def step(self, rate: float, number: int) -> None:
        """Take the step with this number, counted from 1."""
        debiased = rate * math.sqrt(1 - SQUARE_DECAY**number) / (1 - MEAN_DECAY**number)
        mean, square = self._moments
        values, signs, gradient = self.values.ravel(), self.signs.ravel(), self.gradient.ravel()
        kept = np.float32(1 - rate * self._decay)
        adam_step(values, signs, gradient, mean, square, np.float32(debiased), kept, self._bound)


class _Pass(NamedTuple):
    """What a hidden layer keeps of a batch for the way back."""

    inputs: Floats
    normalised: Floats
    deviation: Floats
    activation: Floats


class Model:
    """Layers of `shape`, which starts with the inputs. Only the weights' signs enter a field.

    It sees +-1 inputs less their `centre`. A hidden unit fires if
    (field - mean) / deviation + bias > 0. The logits are scale * field + bias, with one scale for
    all; a single logit stands against a fixed 0.
    """

    def __init__(self, shape: tuple[int, ...], centre: Floats, rng: np.random.Generator) -> None:
        self.centre = centre
        self.weights = [
            Parameter(
                rng.uniform(-_FIRST_WEIGHTS, _FIRST_WEIGHTS, (units, inputs)), 1, _WEIGHT_DECAY
            )
            for inputs, units in pairwise(shape)
        ]
        self.biases = [Parameter(np.zeros(units)) for units in shape[1:]]
        self.log_gain = Parameter(np.zeros(1), _MOST_LOG_GAIN)
        # N-1 has the threshold 0 under every rule.
        self._moving = self.weights + ([] if shape[1:] == (1,) else self.biases)
        self._steps = 0

    @property
    def scale(self) -> float:
        """What turns the last layer's fields into logits."""
        return math.exp(self.log_gain.values[0]) / math.sqrt(self.weights[-1].values.shape[1])

    def find_gradients(self, x: Floats, targets: Floats) -> None:
        """Set every gradient of the cross-entropy, summed over a batch of centred rows."""
        passes = []
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            fields = x @ weights.signs.T
            fields -= fields.mean(axis=0)
            deviation = np.sqrt(np.square(fields).mean(axis=0) + np.float32(VARIANCE_FLOOR))
            fields /= deviation
            activation = fields + bias.values
            passes.append(_Pass(x, fields, deviation, activation))
            x = (activation > 0).astype(np.float32) * 2 - 1

        scaled = self.scale * (x @ self.weights[-1].signs.T)
        slope = _chances(scaled + self.biases[-1].values) - targets
        self.log_gain.gradient[:] = (slope * scaled).sum()
        self.biases[-1].gradient[:] = slope.sum(axis=0)
        slope = summable(slope * self.scale)
        np.matmul(slope.T, x, out=self.weights[-1].gradient)

        for index, kept in reversed(list(enumerate(passes))):
            slope = slope @ self.weights[index + 1].signs
            slope *= np.maximum(SLOPE_REACH - np.abs(kept.activation), 0) * (2 / SLOPE_REACH**2)
            self.biases[index].gradient[:] = slope.sum(axis=0)
            slope -= slope.mean(axis=0) + kept.normalised * (slope * kept.normalised).mean(axis=0)
            slope = summable(slope / kept.deviation)
            np.matmul(slope.T, kept.inputs, out=self.weights[index].gradient)

    def step(self, rate: float) -> None:
        self._steps += 1
        for parameter in self._moving:
            parameter.step(rate, self._steps)
        self.log_gain.step(rate * _GAIN_PACE, self._steps)


def summable(matrix: Floats) -> Floats:
    """Round to a grid on which products with signs, or with a batch of inputs, are exact.

    They are then the same in whatever order BLAS and its threads add.
    """
    sizes = np.abs(matrix)
    largest = max(sizes.sum(axis=0).max() * 2 * INPUT_STEPS, sizes.sum(axis=1).max())
    grid = np.float32(2.0 ** max(math.frexp(largest)[1] - _EXACT_BITS, _FINEST_EXPONENT))
    rounded: Floats = np.rint(matrix / grid) * grid
    return rounded


def _chances(logits: Floats) -> Floats:
    if logits.shape[1] == 1:
        return np.asarray((1 + np.tanh(logits / 2)) / 2)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Floats = powers / powers.sum(axis=1, keepdims=True)
    return chances
