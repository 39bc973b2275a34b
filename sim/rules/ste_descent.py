"""One run of `ste`: its batches, its schedule, and the best network so far."""

import math
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..bits import CHUNK_ENTRIES, Packed, unpack
from ..kernels.adam import Floats
from ..kernels.draws import stream_words
from ..kernels.threefry import RULE_STREAM
from ..network import Network
from .rule import Samples, Settings
from .ste import batch_count
from .ste_folding import fold
from .ste_model import INPUT_STEPS, Model

_CHECKPOINTS = 20
_CHECKED_ROWS = 1 << 14
_STEPS_A_NOTE = 200


class Descent:
    """Trains on samples that stay packed. `settings` must have its defaults filled in.

    Attributes
    ----------
    best
        Of the networks folded at the checkpoints, the latest with the fewest errors.
    hurried
        Whether the time limit has changed the schedule.
    """

    best: Network

    def __init__(
        self, samples: Samples, settings: Settings, time_limit: float | None = None
    ) -> None:
        self._started, self._time_limit = time.monotonic(), time_limit or math.inf
        self._samples, self._settings = samples, settings
        entropy = stream_words(settings.seed, settings.trial, RULE_STREAM, 4)
        self._rng = np.random.default_rng(entropy)
        self._checked = samples
        if len(samples) > _CHECKED_ROWS:
            rows = self._rng.choice(len(samples), _CHECKED_ROWS, replace=False)
            self._checked = Samples(samples.patterns[rows], samples.labels[rows])
        centre = np.zeros(settings.inputs, np.float32)
        if not settings.is_neuron:  # Which has no threshold to take up the shift.
            centre = _input_means(self._checked.patterns, settings.inputs)
        self._model = Model(settings.shape, centre, self._rng)
        self._output_labels = np.arange(settings.classes) if settings.classes > 2 else np.ones(1)
        self._fewest_errors = math.inf
        self.hurried = False

    @property
    def has_stored(self) -> bool:
        """Whether `best` is known to be within epsilon on all samples."""
        allowed = self._settings.allowed_errors(len(self._samples))
        return self._checked is self._samples and self._fewest_errors <= allowed

    def run(self) -> Iterator[str]:
        """Train, and yield a note for the user after each epoch and within a long one."""
        epochs, first_rate = self._settings.epochs, self._settings.learning_rate
        assert epochs
        assert first_rate
        batches = batch_count(len(self._samples))
        done, checkpoints = 0.0, 0
        for epoch in range(epochs):
            # Even batches, since a short last one would give batch norm poor statistics.
            order = np.array_split(self._rng.permutation(len(self._samples)), batches)
            for batch, rows in enumerate(order, start=1):
                self._model.find_gradients(*self._batch(rows))
                self._model.step(first_rate * (1 + math.cos(math.pi * done)) / 2)
                done = self._share_done((epoch * batches + batch) / (epochs * batches))
                if int(done * _CHECKPOINTS) > checkpoints:
                    checkpoints = int(done * _CHECKPOINTS)
                    self._keep_if_best()
                if done == 1 or batch == batches or batch % _STEPS_A_NOTE == 0:
                    yield f"epoch {epoch + 1:,} of {epochs:,}{self._errors_note()}"
                if done == 1:
                    return

    def _batch(self, rows: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """The centred inputs, with dropped ones at 0, and the outputs wanted."""
        x = unpack(self._samples.patterns[rows], self._settings.inputs).astype(np.float32)
        x -= self._model.centre
        if dropout := self._settings.dropout:
            words = self._rng.bit_generator.random_raw(x.size // 4 + 1)
            x *= words.view(np.uint16)[: x.size].reshape(x.shape) >= int(dropout * (1 << 16))
        return x, (self._samples.labels[rows, None] == self._output_labels).astype(np.float32)

    def _share_done(self, by_steps: float) -> float:
        """In the second half of its time, a late run follows the clock, so that it still settles.

        A run that is on course to finish in time is left alone, and so repeats.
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
    rows = max(1, CHUNK_ENTRIES // inputs)
    for start in range(0, len(patterns), rows):
        total += unpack(patterns[start : start + rows], inputs).sum(axis=0)
    return (np.rint(total * INPUT_STEPS / len(patterns)) / INPUT_STEPS).astype(np.float32)
