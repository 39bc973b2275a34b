"""Whole Monte Carlo trials, drawing included: beside plain numpy, and on two threads."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import unpack
from ...sim.kernels.trials import Draws, neuron_errors, pair_errors
from ...sim.theory.window import window
from . import plain
from .results import OURS, Comparison
from .timing import Contender, best_rates

_WINDOW_WIDTH = 0.5
_CHECKED_TRIALS = 4
# threshnet runs this many times numpy's trials, so that both are timed for about as long.
_MORE_TRIALS = 100


class Case(NamedTuple):
    inputs: int
    samples: int
    pairs: int | None
    numpy_trials: int

    def __str__(self) -> str:
        size = self.samples // (self.pairs or 1)
        return f"N = {self.inputs:,}{f', L = {self.pairs}' if self.pairs else ''}, M = {size:,}"

    def draws(self, seed: int) -> Draws:
        return Draws(self.inputs, self.samples, seed, self.pairs)

    def errors(self, seed: int, trials: int, threads: int) -> NDArray[np.int64]:
        """threshnet's error counts."""
        if self.pairs is None:
            return neuron_errors(self.draws(seed), range(trials), threads)
        return pair_errors(self.draws(seed), self.pairs, self._window, range(trials), threads)

    def plain_errors(self, x: plain.Floats, y: plain.Floats) -> int:
        if self.pairs is None:
            return plain.neuron_errors(x, y)
        return plain.pair_errors(x, y, self.pairs, *self._window(self.samples // self.pairs))

    def run_numpy(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        for _ in range(self.numpy_trials):
            self.plain_errors(*plain.random_samples(rng, self.inputs, self.samples, self.pairs))

    def _window(self, size: int) -> tuple[int, int]:
        return window(self.inputs, size, _WINDOW_WIDTH)


CASES = (Case(1023, 101, None, 100), Case(1023, 10_001, None, 1), Case(1023, 32 * 15, 32, 15))


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    for case in CASES:
        trials = case.numpy_trials * _MORE_TRIALS
        contenders = {
            OURS: Contender(partial(case.errors, seed, trials, 1), trials),
            "numpy": Contender(partial(case.run_numpy, seed), case.numpy_trials),
        }
        rates = best_rates(contenders, quick)
        ratio = rates[OURS] / rates["numpy"]
        yield Comparison(str(case), "trials/s", rates, "numpy", ratio, _agrees(case, seed))


def run_on_threads(seed: int, quick: bool) -> Iterator[Comparison]:
    for case in CASES:
        trials = case.numpy_trials * _MORE_TRIALS * (1 if quick else 10)
        one, two = (Contender(partial(case.errors, seed, trials, n), trials) for n in (1, 2))
        rates = best_rates({"2 threads": two, "1 thread": one}, quick, time.perf_counter)
        ratio = rates["2 threads"] / rates["1 thread"]
        agrees = np.array_equal(case.errors(seed, trials, 1), case.errors(seed, trials, 2))
        yield Comparison(str(case), "trials/s", rates, "1 thread", ratio, agrees)


def _agrees(case: Case, seed: int) -> bool:
    """numpy is timed on its own generator, so its answers are checked on threshnet's draws."""
    draws = case.draws(seed)
    expected = [
        case.plain_errors(
            unpack(draws.patterns(trial), case.inputs).astype(np.float32),
            draws.labels(trial).astype(np.float32),
        )
        for trial in range(_CHECKED_TRIALS)
    ]
    return np.array_equal(case.errors(seed, _CHECKED_TRIALS, 1), expected)
