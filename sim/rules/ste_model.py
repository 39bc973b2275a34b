"""The float model that `ste` trains: its layers, their gradients, and Adam's step."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.runtime.floats import Floats
from ..kernels.search.adam import MEAN_DECAY, SQUARE_DECAY, adam_step
from ..kernels.search.filters import Filters
from .images import LayerSize
from .rule import Setup

# A batch of centred rows.
Batch = NDArray[np.floating[Any]]

# Added to a field's variance, so that a constant field or a batch of one divides by no zero.
VARIANCE_FLOOR = 1.0
# Inputs are multiples of one over this, so that sums of them are exact.
INPUT_STEPS = 8
# A hidden unit's sign is given the slope of a triangle that ends this far from 0.
SLOPE_REACH = 1.5
# The greatest scale of a class, which so takes four bits.
TOP_SCALE = 15

# One bit fewer than float32's mantissa has, which leaves room for rounding each term up.
_EXACT_BITS = 23
_FINEST_EXPONENT = -40
_GAIN_PACE = 0.2
_MOST_LOG_GAIN = 3


class _Latent(NamedTuple):
    """How the real numbers behind weights start, shrink, and are read as signs."""

    spread: float
    decay: float
    gap: float


# By the copies of an input. With two, a strong decay draws into the gap, and so to the weight 0,
# every number that the gradient does not steadily push out of it.
_LATENT = {1: _Latent(0.1, 0.03, 0), 2: _Latent(1, 0.3, 0.5)}


class Parameter:
    """An array that Adam moves, with its latest gradient and the signs of its values.

    A value within the `gap` around 0 has the sign 0.
    """

    def __init__(
        self,
        values: NDArray[np.floating],
        bound: float = math.inf,
        decay: float = 0,
        gap: float = 0,
    ) -> None:
        self.values = values.astype(np.float32)
        self.signs = (self.values > gap).astype(np.float32) - (self.values <= -gap)
        self.gradient = np.zeros_like(self.values)
        self._moments = np.zeros((2, values.size), np.float32)
        self._limits, self._decay = (np.float32(bound), np.float32(gap)), decay

    def step(self, rate: float, number: int) -> None:
        """Take the step with this number, counted from 1."""
        debiased = rate * math.sqrt(1 - SQUARE_DECAY**number) / (1 - MEAN_DECAY**number)
        mean, square = self._moments
        values, signs, gradient = self.values.ravel(), self.signs.ravel(), self.gradient.ravel()
        kept = np.float32(1 - rate * self._decay)
        adam_step(values, signs, gradient, mean, square, np.float32(debiased), kept, *self._limits)


class _Products:
    """What `Filters` does for a convolution, for a dense layer."""

    def fields(self, x: Batch, weights: Floats) -> Floats:
        return np.asarray(x @ weights.T, np.float32)

    def weight_slopes(self, x: Batch, slopes: Floats) -> Batch:
        return slopes.T @ x

    def input_slopes(self, weights: Floats, slopes: Floats) -> Floats:
        return slopes @ weights


class _Activations(NamedTuple):
    """What a hidden layer keeps of a batch for the backward pass."""

    inputs: Batch
    normalised: Floats
    deviation: Floats
    activation: Floats


class Model:
    """The float model behind the network of a `setup`. Only the weights' signs enter a field.

    It sees inputs less their `centre`, which leaves them about as large as `spread`. A hidden unit
    fires if (field - mean) / deviation + bias > 0, where a convolution's field is the greatest in
    its pool. The logits are gain * scale * field + bias, with one gain for all and a whole scale
    for each; a single logit stands against a fixed 0. With two copies, the first layer's weights
    may also be 0.
    """

    def __init__(
        self, setup: Setup, centre: Batch, rng: np.random.Generator, spread: float = 1
    ) -> None:
        self.setup, self.centre = setup, centre
        self._sizes = sizes = setup.sizes
        self.weights: list[Parameter] = []
        for size in sizes:
            start, decay, gap = _LATENT[1 if self.weights else setup.copies or 1]
            values = rng.uniform(-start, start, (size.units, size.fan_in))
            self.weights.append(Parameter(values, 1, decay, gap))
        self.biases = [Parameter(np.zeros(size.units)) for size in sizes]
        self.log_gains = Parameter(np.zeros(sizes[-1].units if setup.scales else 1), _MOST_LOG_GAIN)
        self._sums = list(map(_sums_of, sizes))
        self._usual_field = math.sqrt(sizes[-1].fan_in) * (1 if sizes[1:] else spread)
        # N-1 has the threshold 0 under every rule.
        self._moving = self.weights + ([] if setup.is_neuron else self.biases)
        self._steps = 0

    @property
    def gain(self) -> float:
        """What turns the last layer's scaled fields into logits."""
        top = TOP_SCALE if self.setup.scales else 1
        return math.exp(self.log_gains.values.max()) / self._usual_field / top

    @property
    def scales(self) -> Floats:
        """A whole number for each class, or just one 1."""
        top, logs = TOP_SCALE if self.setup.scales else 1, self.log_gains.values
        return np.asarray(np.rint(top * np.exp(logs - logs.max())).clip(1))

    def find_gradients(self, x: Batch, targets: Floats) -> None:
        """Set every gradient of the cross-entropy, summed over a batch of centred rows."""
        passes = []
        for index, size in enumerate(self._sizes[:-1]):
            fields = self._sums[index].fields(x, self.weights[index].signs)
            fields -= _means(fields, size)
            deviation = np.sqrt(_means(np.square(fields), size) + np.float32(VARIANCE_FLOOR))
            fields /= deviation
            activation = fields + np.tile(self.biases[index].values, size.pools)
            passes.append(_Activations(x, fields, deviation, activation))
            x = (activation > 0).astype(np.float32) * 2 - 1

        factors = self.gain * self.scales
        scaled = factors * self._sums[-1].fields(x, self.weights[-1].signs)
        slope = _chances(scaled + self.biases[-1].values) - targets
        self.log_gains.gradient[:] = (slope * scaled).sum(axis=0 if self.setup.scales else None)
        self.biases[-1].gradient[:] = slope.sum(axis=0)
        slope = summable(slope * factors)
        self.weights[-1].gradient[:] = self._sums[-1].weight_slopes(x, slope)

        for index, kept in reversed(list(enumerate(passes))):
            size = self._sizes[index]
            slope = self._sums[index + 1].input_slopes(self.weights[index + 1].signs, slope)
            slope *= np.maximum(SLOPE_REACH - np.abs(kept.activation), 0) * (2 / SLOPE_REACH**2)
            self.biases[index].gradient[:] = _totals(slope, size)
            slope -= _means(slope, size) + kept.normalised * _means(slope * kept.normalised, size)
            slope /= kept.deviation
            if size.image is None:
                slope = summable(slope)
            self.weights[index].gradient[:] = self._sums[index].weight_slopes(kept.inputs, slope)

    def step(self, rate: float) -> None:
        self._steps += 1
        for parameter in self._moving:
            parameter.step(rate, self._steps)
        self.log_gains.step(rate * _GAIN_PACE, self._steps)


def _totals(values: Floats, size: LayerSize) -> Floats:
    """Each unit's sum over a batch of a layer's outputs."""
    return np.asarray(values.sum(axis=0).reshape(size.pools, size.units).sum(axis=0))


def _means(values: Floats, size: LayerSize) -> Floats:
    """For each of a layer's outputs, the mean of its unit."""
    return np.tile(_totals(values, size) / (len(values) * size.pools), size.pools)


def _sums_of(size: LayerSize) -> Filters | _Products:
    if size.image is None:
        return _Products()
    places = np.arange(math.prod(size.image))
    if size.channels_first:
        return Filters(places.reshape(-1, *size.image[:2]).transpose(1, 2, 0), size.kernel)
    return Filters(places.reshape(size.image), size.kernel)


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
