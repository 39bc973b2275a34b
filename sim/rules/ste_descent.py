"""One run of `ste`: its batches, its schedule, and the best network so far."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.runtime.floats import Floats
from ..kernels.runtime.threefry import RULE_STREAM
from ..kernels.search.products import INPUT_STEPS, Batch
from ..kernels.search.signals import centre_and_drop
from ..kernels.trials.draws import stream_words
from ..model.bits import CHUNK_ENTRIES
from ..model.network import Network
from ..words import read_only, slices, unpack_signs
from .rule import Patterns, Samples, Setup
from .ste_folding import fold
from .ste_model import Model

_CHECKPOINTS = 20
_CHECKED_ROWS = 1 << 14
_STEPS_A_NOTE = 200
# With convolutions, this share of each label is spread over all classes. That curbs overfitting
# better than dropout does.
_SMOOTHING = 0.1


def generator(setup: Setup) -> np.random.Generator:
    return np.random.default_rng(stream_words(setup.seed, setup.trial, RULE_STREAM, 4))


class Descent:
    """One training, on samples that stay packed.

    Attributes
    ----------
    best
        Of the networks folded at the checkpoints, the latest with the fewest errors.
    epochs
        How many have been begun.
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
        centre, spread = _centre_and_spread(self._checked.patterns, setup)
        self._model = Model(setup, centre, self._rng, spread)
        self._output_labels = np.arange(setup.classes) if setup.classes > 2 else np.ones(1)
        self._fewest_errors = math.inf
        self.epochs, self.hurried = 0, False

    @property
    def has_stored(self) -> bool:
        """Whether `best` is known to be within epsilon on all samples."""
        allowed = self._setup.allowed_errors(len(self._samples))
        return self._checked is self._samples and self._fewest_errors <= allowed

    def run(
        self, batches: int, epochs: int, learning_rate: float, dropout: float, shift: int
    ) -> Iterator[str]:
        """Train, and yield a note for the user after each epoch and within a long one."""
        done, checkpoints = 0.0, 0
        for epoch in range(epochs):
            self.epochs = epoch + 1
            # Even batches, since a short last one would give batch norm poor statistics.
            order = np.array_split(self._rng.permutation(len(self._samples)), batches)
            for batch, rows in enumerate(order, start=1):
                self._model.find_gradients(*self._batch(rows, dropout, shift))
                self._model.step(learning_rate * (1 + math.cos(math.pi * done)) / 2)
                done = self._share_done((epoch * batches + batch) / (epochs * batches))
                if int(done * _CHECKPOINTS) > checkpoints:
                    checkpoints = int(done * _CHECKPOINTS)
                    self._keep_if_best()
                if done == 1 or batch == batches or batch % _STEPS_A_NOTE == 0:
                    yield f"epoch {epoch + 1:,} of {epochs:,}{self._errors_note()}"
                if done == 1:
                    return

    def _batch(self, rows: NDArray[np.int64], dropout: float, shift: int) -> tuple[Batch, Floats]:
        """The centred inputs, with dropped ones at 0, and the outputs wanted."""
        values = _values(self._samples.patterns[rows], self._setup)
        if shift and (picture := self._setup.picture):
            moves = self._rng.integers(-shift, shift, (len(rows), 2), endpoint=True)
            values = picture.shifted(values, moves)
        x, count = np.empty(values.shape, self._model.centre.dtype), values.size // 4 + 1
        words = self._rng.bit_generator.random_raw(count) if dropout else np.zeros(count, np.uint64)
        draws = words.view(np.uint16)[: x.size].reshape(x.shape)
        centre_and_drop(read_only(values), self._model.centre, draws, int(dropout * (1 << 16)), x)
        wanted = (self._samples.labels[rows, None] == self._output_labels).astype(np.float32)
        if self._setup.conv:
            wanted += _SMOOTHING * (1 / self._setup.classes - wanted)
        return x, wanted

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
        errors = self._checked.errors(network, self._setup.margin)
        if errors <= self._fewest_errors:
            self.best, self._fewest_errors = network, errors

    def _errors_note(self) -> str:
        share = self._fewest_errors / len(self._checked)
        return f", {share:.2%} wrong at best" if math.isfinite(share) else ""


def _values(patterns: Patterns, setup: Setup) -> NDArray[Any]:
    return patterns if setup.input_range else unpack_signs(patterns, setup.inputs)


def _centre_and_spread(patterns: Patterns, setup: Setup) -> tuple[Batch, float]:
    """Each input's mean, on the grid that the model asks for, and how far integers lie from it."""
    if setup.is_neuron:  # N-1 has no threshold that could take up the shift.
        return np.zeros(setup.inputs, np.float32), 1
    total, squares = np.zeros((2, setup.inputs), np.int64)
    for part in slices(len(patterns), CHUNK_ENTRIES // setup.inputs):
        values = _values(patterns[part], setup)
        total += values.sum(axis=0, dtype=np.int64)
        if setup.input_range:
            squares += np.square(values, dtype=np.int64).sum(axis=0)
    means = total / len(patterns)
    spread = math.sqrt(max(float(np.mean(squares / len(patterns) - means**2)), 1))
    if setup.conv and (picture := setup.picture):  # A unit treats every pixel alike.
        by_channel = means.reshape(picture.axes).mean(axis=(1, 2), keepdims=True)
        means = np.broadcast_to(by_channel, picture.axes).ravel()
    # The products of a dense layer are exact for integers only in double precision.
    kind = np.float64 if setup.input_range and not setup.conv else np.float32
    return (np.rint(means * INPUT_STEPS) / INPUT_STEPS).astype(kind), spread
