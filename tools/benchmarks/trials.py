"""Whole Monte Carlo trials, drawing included: beside plain numpy, and on two threads."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import unpack
from ...sim.kernels.trials import Draws, neuron_errors, pair_errors
from ...sim.kernels.trials.faults import mask_words
from ...sim.model.faults import Faults
from ...sim.theory.hebbian import window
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


class FaultyNeuron(NamedTuple):
    """N-1 with every kind of fault at once."""

    case: Case
    counter_bits: int
    chance: float

    def __str__(self) -> str:
        return f"{self.case}, B = {self.counter_bits}, faults {self.chance:g}"

    @property
    def chances(self) -> tuple[float, float, float, float]:
        return Faults(*4 * [self.chance]).mask_chances

    def errors(self, seed: int, trials: int) -> NDArray[np.int64]:
        draws = self.case.draws(seed)
        return neuron_errors(draws, range(trials), 1, self.counter_bits, self.chances)

    def plain_errors(self, x: plain.Floats, y: plain.Floats, masks: list[NDArray[np.bool_]]) -> int:
        flips, zeros, ones, noise = masks
        top, counts = 1 << (self.counter_bits - 1), np.zeros(x.shape[1], np.float32)
        for vote in x * y[:, None]:
            counts += vote
            np.minimum(np.maximum(counts, 1 - top, out=counts), top, out=counts)
        weights = np.where(((counts > 0) ^ flips | ones) & ~zeros, np.float32(1), np.float32(-1))
        return int(np.count_nonzero((np.where(noise, -x, x) @ weights.ravel() > 0) != (y > 0)))

    def run_numpy(self, seed: int) -> None:
        rng, (inputs, samples, _, trials) = np.random.default_rng(seed), self.case
        for _ in range(trials):
            masks = [
                rng.random((rows, inputs), np.float32) < chance
                for rows, chance in zip((1, 1, 1, samples), self.chances, strict=True)
            ]
            self.plain_errors(*plain.random_samples(rng, inputs, samples, None), masks)

    def agrees(self, seed: int) -> bool:
        draws, (inputs, samples, *_) = self.case.draws(seed), self.case
        expected = []
        for trial in range(_CHECKED_TRIALS):
            patterns = draws.patterns(trial)
            words = patterns.shape[1]
            masks = [
                unpack(
                    mask_words(seed, trial, kind, chance, rows * words).reshape(rows, -1), inputs
                )
                > 0
                for kind, (rows, chance) in enumerate(
                    zip((1, 1, 1, samples), self.chances, strict=True)
                )
            ]
            x, y = unpack(patterns, inputs), draws.labels(trial)
            expected.append(self.plain_errors(x.astype(np.float32), y.astype(np.float32), masks))
        return np.array_equal(self.errors(seed, _CHECKED_TRIALS), expected)


FAULTY = FaultyNeuron(Case(1023, 101, None, 30), counter_bits=4, chance=0.01)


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
    trials = FAULTY.case.numpy_trials * _MORE_TRIALS
    contenders = {
        OURS: Contender(partial(FAULTY.errors, seed, trials), trials),
        "numpy": Contender(partial(FAULTY.run_numpy, seed), FAULTY.case.numpy_trials),
    }
    rates = best_rates(contenders, quick)
    ratio = rates[OURS] / rates["numpy"]
    yield Comparison(str(FAULTY), "trials/s", rates, "numpy", ratio, FAULTY.agrees(seed))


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
