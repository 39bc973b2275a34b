"""Kraaijveld and Duin's learning rule: a sigmoid network, trained one pattern at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, argument, check_below, check_integer
from ..kernels.backprop import Training, final_weights, learn
from ..kernels.runtime.threads import check_threads
from ..kernels.trials.draws import stream_words
from ..limits import MAX_SEED
from ..rules.rule import check_options, option
from ..theory.bounds import weight_count

MAX_INPUTS = 10_000
MAX_HIDDEN = 10_000
MAX_WEIGHTS = 1_000_000
MAX_UPDATES = 10**12
# Training is in float32, where products of a few such numbers must stay finite.
MAX_MAGNITUDE = 1e9

_WEIGHT_STREAM = 8


@dataclass(frozen=True)
class Backprop:
    """Logistic units with biases, squared error, targets 0 and 1, and patterns in cyclic order.

    Every training starts from the same weights. It has learned once all its outputs are on the
    right side of 0.5. That is checked after the fewest whole sweeps that make 200 updates, again
    at that interval, and after the last update; never before the first.
    With `hidden` 0 the network is one unit, a linear classifier.
    """

    inputs: int
    hidden: int = option(100, check_integer, 0, MAX_HIDDEN)
    init_range: float = option(0.01, check_below, MAX_MAGNITUDE)
    init_seed: int = option(0, check_integer, 0, MAX_SEED)
    learning_rate: float = option(0.1, check_below, MAX_MAGNITUDE)
    momentum: float = option(0.0, check_below, 1)
    updates: int = option(100_000, check_integer, 1, MAX_UPDATES)

    def __post_init__(self) -> None:
        inputs = check_integer("the number of inputs", self.inputs, 1, MAX_INPUTS)
        object.__setattr__(self, "inputs", inputs)
        check_options(self)
        if self.learning_rate == 0:
            raise InputError(f"{argument('learning_rate')} must be above 0")
        if self.weight_count > MAX_WEIGHTS:
            raise InputError(
                f"{self.inputs:,} inputs and {self.hidden:,} hidden units make "
                f"{self.weight_count:,} weights, past the limit of {MAX_WEIGHTS:,}; use fewer"
            )

    @property
    def weight_count(self) -> int:
        """The paper's W, biases included."""
        return weight_count(self.inputs, self.hidden)

    def initial_weights(self) -> NDArray[np.float64]:
        """The starting weights, unit by unit with the output unit last. Each bias comes first."""
        words = stream_words(self.init_seed, 0, _WEIGHT_STREAM, self.weight_count)
        return ((words >> 11).astype(np.float64) * 2.0**-52 - 1) * self.init_range

    def learns(self, points: ArrayLike, labels: ArrayLike, threads: int = 1) -> NDArray[np.bool_]:
        """Whether each job is learned, from (jobs, m, inputs) points and (jobs, m) labels of +-1.

        A job's outcome depends neither on the other jobs nor on `threads`.
        """
        x, y = self._checked_jobs(points, labels)
        return learn(self._training(), x, y, check_threads(threads))

    def final_weights(self, points: ArrayLike, labels: ArrayLike) -> NDArray[np.float64]:
        """The weights with which one job ends, in the order of `initial_weights`."""
        x, y = self._checked_jobs(np.asarray(points)[None], np.asarray(labels)[None])
        return final_weights(self._training(), x[0], y[0])

    def seconds(self) -> float:
        """About how long one core takes for each of many trainings that use all their updates."""
        # Nanoseconds an update, fitted on a Zen 5 core with AVX-512.
        per_unit = (0.2 + 0.045 * self.inputs) * (2 if self.momentum else 1)
        return self.updates * 1e-9 * (1 + max(self.hidden, 1) * per_unit)

    def _training(self) -> Training:
        weights = self.initial_weights()
        return Training(self.hidden, weights, self.learning_rate, self.momentum, self.updates)

    def _checked_jobs(
        self, points: ArrayLike, labels: ArrayLike
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        x, y = np.asarray(points), np.asarray(labels)
        if x.ndim != 3 or x.shape[1] == 0 or x.shape[2] != self.inputs or y.shape != x.shape[:2]:
            raise InputError(
                f"points must have the shape (jobs, m, {self.inputs}) and labels (jobs, m), "
                f"with m at least 1, not {x.shape} and {y.shape}"
            )
        if x.dtype.kind not in "iuf" or not (
            -MAX_MAGNITUDE <= float(x.min(initial=0)) <= float(x.max(initial=0)) <= MAX_MAGNITUDE
        ):
            raise InputError(
                f"points must be numbers from {-MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}; "
                "scale the data down, and leave out missing values"
            )
        if y.dtype.kind not in "iuf" or not (np.abs(y) == 1).all():
            raise InputError("labels must be +1 or -1")
        return np.ascontiguousarray(x, np.float32), np.ascontiguousarray(y, np.float32)
