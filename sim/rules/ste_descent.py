"""One run of `ste`: the float model, its descent, and the network of integers that it gives."""

import math
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..encoding import Bit, Encoding
from ..kernels.runtime.floats import Floats
from ..kernels.runtime.threefry import RULE_STREAM
from ..kernels.search.adam import MEAN_DECAY, SQUARE_DECAY, adam_step
from ..kernels.trials.draws import stream_words
from ..model.bits import CHUNK_ENTRIES, unpack
from ..model.layer import Layer
from ..model.network import Network
from ..words import Packed, repeat_bits, slices
from .rule import Samples, Setup

Reals = NDArray[np.float64]

# Added to a field's variance, so that a constant field or a batch of one divides by no zero.
VARIANCE_FLOOR = 1.0
# Inputs are multiples of one over this, so that sums of them are exact.
INPUT_STEPS = 8
# A hidden unit's sign is given the slope of a triangle that ends this far from 0.
SLOPE_REACH = 1.5

# One bit fewer than float32's mantissa has, which leaves room for rounding each term up.
_EXACT_BITS = 23
_FINEST_EXPONENT = -40
_GAIN_PACE = 0.2
_MOST_LOG_GAIN = 3
_CHECKPOINTS = 20
_CHECKED_ROWS = 1 << 14
_STEPS_A_NOTE = 200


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


class _Activations(NamedTuple):
    """What a hidden layer keeps of a batch for the backward pass."""

    inputs: Floats
    normalised: Floats
    deviation: Floats
    activation: Floats


class Model:
    """The float model behind a network of this `shape`. Only the weights' signs enter a field.

    It sees +-1 inputs less their `centre`. A hidden unit fires if
    (field - mean) / deviation + bias > 0. The logits are scale * field + bias, with one scale for
    all; a single logit stands against a fixed 0. With 2 `copies`, the first layer's weights may
    also be 0.
    """

    def __init__(
        self, shape: tuple[int, ...], centre: Floats, rng: np.random.Generator, copies: int = 1
    ) -> None:
        self.centre, self.copies = centre, copies
        self.weights: list[Parameter] = []
        for inputs, units in pairwise(shape):
            spread, decay, gap = _LATENT[1 if self.weights else copies]
            values = rng.uniform(-spread, spread, (units, inputs))
            self.weights.append(Parameter(values, 1, decay, gap))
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
            passes.append(_Activations(x, fields, deviation, activation))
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


def fold(model: Model, patterns: Packed) -> Network:
    """The model as a network, with batch norm's means and deviations taken over `patterns`.

    The patterns have each bit once. Two copies of the inputs double the first layer's fields.
    """
    layers, copies = [], model.copies
    encoding = Encoding([Bit()] * len(model.centre), copies=copies) if copies > 1 else None
    patterns = repeat_bits(patterns, len(model.centre), copies)
    for weights, bias in zip(model.weights[:-1], model.biases[:-1], strict=True):
        signs = _binary(weights.signs, copies)
        mean, variance = _field_moments(Layer(signs, np.zeros(len(signs))), patterns)
        cuts = mean - bias.values * np.sqrt(variance + copies**2 * VARIANCE_FLOOR)
        layers.append(_cut_layer(signs, cuts))
        patterns, copies = layers[-1].fire(patterns), 1

    signs = model.weights[-1].signs
    offsets = model.biases[-1].values.astype(np.float64) / model.scale
    if not layers:  # Otherwise batch norm has removed the centre, along with the mean.
        offsets -= signs @ model.centre
    signs, offsets = _binary(signs, copies), copies * offsets
    if len(signs) == 1:
        return Network([*layers, _cut_layer(signs, -offsets)], encoding=encoding)
    thresholds, tie_order = _split_offsets(offsets, signs.shape[1])
    layers.append(Layer(signs, thresholds))
    return Network(layers, "argmax", encoding=encoding, tie_order=tie_order)


def _binary(signs: Floats, copies: int) -> Floats:
    """A weight of +-1 for each copy of each input. A sign of 0 becomes +1 and -1."""
    if copies == 1:
        return signs
    pairs = np.stack([signs >= 0, signs > 0], axis=2).reshape(len(signs), -1)
    return np.where(pairs, np.float32(1), np.float32(-1))


def _field_moments(layer: Layer, patterns: Packed) -> tuple[Reals, Reals]:
    total, squares = np.zeros((2, layer.units), np.int64)
    for part in slices(len(patterns), CHUNK_ENTRIES // layer.units):
        fields = layer.fields(patterns[part]).astype(np.int64)
        total += fields.sum(axis=0)
        squares += np.square(fields).sum(axis=0)
    mean = total / len(patterns)
    return mean, squares / len(patterns) - mean**2


def _cut_layer(signs: NDArray[np.float32], cuts: Reals) -> Layer:
    """A layer from real thresholds. An integer field exceeds one when it exceeds its floor."""
    inputs = signs.shape[1]
    return Layer(signs, np.clip(np.floor(cuts), -inputs - 1, inputs))


def _split_offsets(offsets: Reals, inputs: int) -> tuple[Reals, list[int]]:
    """Thresholds and a tie order whose argmax is that of field + offset.

    The fractions decide only between equal integer scores, so only their order matters.
    """
    whole = np.floor(offsets)
    tie_order = np.argsort(whole - offsets, kind="stable").tolist()
    if np.abs(whole).max() > inputs:
        # A common shift changes no answer, and a class still out of range could never win.
        whole = np.maximum(whole - whole.max() + inputs + 1, -inputs)
    return -whole, tie_order


def generator(setup: Setup) -> np.random.Generator:
    return np.random.default_rng(stream_words(setup.seed, setup.trial, RULE_STREAM, 4))


class Descent:
    """One training, on samples that stay packed.

    Attributes
    ----------
    best
        Of the networks folded at the checkpoints, the latest with the fewest errors.
    hurried
        Whether the time limit has changed the schedule.
    """

    best: Network

    def __init__(self, samples: Samples, setup: Setup, time_limit: float) -> None:
        self._started = time.monotonic()
        self._samples, self._setup, self._time_limit = samples, setup, time_limit
        self._rng = generator(setup)
        self._checked = samples
        if len(samples) > _CHECKED_ROWS:
            rows = self._rng.choice(len(samples), _CHECKED_ROWS, replace=False)
            self._checked = samples.take(rows)
        centre = np.zeros(setup.inputs, np.float32)
        if not setup.is_neuron:  # N-1 has no threshold that could take up the shift.
            centre = _input_means(self._checked.patterns, setup.inputs)
        self._model = Model(setup.shape, centre, self._rng, setup.copies or 1)
        self._output_labels = np.arange(setup.classes) if setup.classes > 2 else np.ones(1)
        self._fewest_errors = math.inf
        self.hurried = False

    @property
    def has_stored(self) -> bool:
        """Whether `best` is known to be within epsilon on all samples."""
        allowed = self._setup.allowed_errors(len(self._samples))
        return self._checked is self._samples and self._fewest_errors <= allowed

    def run(self, batches: int, epochs: int, learning_rate: float, dropout: float) -> Iterator[str]:
        """Train, and yield a note for the user after each epoch and within a long one."""
        done, checkpoints = 0.0, 0
        for epoch in range(epochs):
            # Even batches, since a short last one would give batch norm poor statistics.
            order = np.array_split(self._rng.permutation(len(self._samples)), batches)
            for batch, rows in enumerate(order, start=1):
                self._model.find_gradients(*self._batch(rows, dropout))
                self._model.step(learning_rate * (1 + math.cos(math.pi * done)) / 2)
                done = self._share_done((epoch * batches + batch) / (epochs * batches))
                if int(done * _CHECKPOINTS) > checkpoints:
                    checkpoints = int(done * _CHECKPOINTS)
                    self._keep_if_best()
                if done == 1 or batch == batches or batch % _STEPS_A_NOTE == 0:
                    yield f"epoch {epoch + 1:,} of {epochs:,}{self._errors_note()}"
                if done == 1:
                    return

    def _batch(self, rows: NDArray[np.int64], dropout: float) -> tuple[Floats, Floats]:
        """The centred inputs, with dropped ones at 0, and the outputs wanted."""
        x = unpack(self._samples.patterns[rows], self._setup.inputs).astype(np.float32)
        x -= self._model.centre
        if dropout:
            words = self._rng.bit_generator.random_raw(x.size // 4 + 1)
            x *= words.view(np.uint16)[: x.size].reshape(x.shape) >= int(dropout * (1 << 16))
        return x, (self._samples.labels[rows, None] == self._output_labels).astype(np.float32)

    def _share_done(self, by_steps: float) -> float:
        """How far the schedule has come, from 0 to 1.

        In the second half of its time, a late run follows the clock, so that it still settles.
        A run that is on course to finish in time is left alone, and so is repeatable.
        """
        by_clock = min(2 * (time.monotonic() - self._started) / self._time_limit - 1, 1)
        self.hurried |= by_clock > by_steps
        return max(by_clock, by_steps)

    def _keep_if_best(self) -> None:
        network = fold(self._model, self._checked.patterns)
        errors = self._checked.errors(network)
        if errors <= self._fewest_errors:
            self.best, self._fewest_errors = network, errors

    def _errors_note(self) -> str:
        share = self._fewest_errors / len(self._checked)
        return f", {share:.2%} wrong at best" if math.isfinite(share) else ""


def _input_means(patterns: Packed, inputs: int) -> Floats:
    """Each input's mean, on the grid that the model asks for."""
    total = np.zeros(inputs, np.int64)
    for part in slices(len(patterns), CHUNK_ENTRIES // inputs):
        total += unpack(patterns[part], inputs).sum(axis=0)
    return (np.rint(total * INPUT_STEPS / len(patterns)) / INPUT_STEPS).astype(np.float32)
