"""Whole Monte Carlo trials, drawing included: beside numpy, step by step, and on two threads."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import unpack
from ...sim.kernels.trials import Draws, neuron_errors, pair_errors
from ...sim.kernels.trials.faults import Chances, mask_words
from ...sim.model.faults import Faults
from ...sim.montecarlo.experiment import Experiment
from ...sim.montecarlo.patterns import PatternSource
from ...sim.rules import Resources, Setup
from ...sim.rules.hebb import Hebb
from ...sim.theory.hebbian import window
from ...sim.words import word_count
from . import plain
from .measuring import OURS, Comparison, Contender, best_rates, faster

_CHECKED_TRIALS = 4
# threshnet runs this many times numpy's trials, so that both are timed for about as long.
_MORE_TRIALS = 100

Masks = list[NDArray[np.bool_]]


class _Setup(NamedTuple):
    """A network and its load. With `counter_bits`, N-1 also has each kind of fault by `chance`."""

    inputs: int
    samples: int
    pairs: int | None
    numpy_trials: int
    counter_bits: int | None = None
    chance: float = 0.0

    def __str__(self) -> str:
        size = self.samples // (self.pairs or 1)
        text = f"N = {self.inputs:,}{f', L = {self.pairs}' if self.pairs else ''}, M = {size:,}"
        return text + f", B = {self.counter_bits}, faults {self.chance:g}" * bool(self.counter_bits)

    def errors(self, seed: int, trials: int, threads: int) -> NDArray[np.int64]:
        """threshnet's error counts."""
        draws = Draws(self.inputs, self.samples, seed, self.pairs)
        if self.pairs is None:
            return neuron_errors(draws, range(trials), threads, self.counter_bits, self._chances)
        return pair_errors(draws, self.pairs, partial(window, self.inputs), range(trials), threads)

    def run_numpy(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        for _ in range(self.numpy_trials):
            masks = [rng.random((rows, self.inputs), np.float32) < p for rows, p in self._masks]
            x, y = plain.random_samples(rng, self.inputs, self.samples, self.pairs)
            self._numpy_errors(x, y, masks)

    def agrees(self, seed: int) -> bool:
        """numpy is timed on its own generator, so its answers are checked on threshnet's draws."""
        draws, words = Draws(self.inputs, self.samples, seed, self.pairs), word_count(self.inputs)
        expected = []
        for trial in range(_CHECKED_TRIALS):
            packed = (
                mask_words(seed, trial, kind, chance, rows * words).reshape(rows, words)
                for kind, (rows, chance) in enumerate(self._masks)
            )
            masks = [unpack(mask, self.inputs) > 0 for mask in packed]
            x, y = unpack(draws.patterns(trial), self.inputs), draws.labels(trial)
            expected.append(self._numpy_errors(x.astype(np.float32), y.astype(np.float32), masks))
        return np.array_equal(self.errors(seed, _CHECKED_TRIALS, 1), expected)

    @property
    def _chances(self) -> Chances:
        return Faults(*4 * [self.chance]).mask_chances

    @property
    def _masks(self) -> list[tuple[int, float]]:
        """The number of rows and the chance of each mask of faults."""
        rows = (1, 1, 1, self.samples)
        return list(zip(rows, self._chances, strict=True)) if self.counter_bits else []

    def _numpy_errors(self, x: plain.Floats, y: plain.Floats, masks: Masks) -> int:
        if self.pairs:
            edges = window(self.inputs, self.samples // self.pairs)
            return plain.pair_errors(x, y, self.pairs, *edges)
        if not self.counter_bits:
            return plain.neuron_errors(x, y)
        flips, zeros, ones, noise = masks
        top, counts = 1 << (self.counter_bits - 1), np.zeros(x.shape[1], np.float32)
        for vote in x * y[:, None]:
            counts += vote
            np.minimum(np.maximum(counts, 1 - top, out=counts), top, out=counts)
        weights = np.where(((counts > 0) ^ flips | ones) & ~zeros, np.float32(1), np.float32(-1))
        return int(np.count_nonzero((np.where(noise, -x, x) @ weights.ravel() > 0) != (y > 0)))


_CASES = (
    _Setup(1023, 101, None, 100),
    _Setup(1023, 10_001, None, 1),
    _Setup(1023, 32 * 15, 32, 15),
)
_FAULTY = _Setup(1023, 101, None, 30, counter_bits=4, chance=0.01)
_PATTERNS = ("biased:0.1", "sparse:0.1", "correlated:0.5", "unbalanced:0.1", "teacher:0.1")
_STEPWISE_TRIALS = 100


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    for case in (*_CASES, _FAULTY):
        trials = case.numpy_trials * _MORE_TRIALS
        ours = Contender(partial(case.errors, seed, trials, 1), trials)
        numpy = Contender(partial(case.run_numpy, seed), case.numpy_trials)
        rates = best_rates({OURS: ours, "numpy": numpy}, quick)
        yield faster(str(case), "trials/s", rates, "numpy", case.agrees(seed))


def run_patterns(seed: int, quick: bool) -> Iterator[Comparison]:
    return (_beside_the_steps(name, seed, quick) for name in _PATTERNS)


def _beside_the_steps(name: str, seed: int, quick: bool) -> Comparison:
    """The trial kernel on other patterns, beside the path that any other rule takes."""
    case, patterns = _CASES[0], PatternSource.of(name)
    setup = Setup(case.inputs, seed=seed)
    experiment = Experiment(Hebb(), setup, Resources.checked(1), patterns=patterns)
    draws, few = experiment.draws(case.samples), range(_STEPWISE_TRIALS)
    many = range(_STEPWISE_TRIALS * 20)
    contenders = {
        OURS: Contender(partial(experiment.fast_trials, draws, many), len(many)),
        "step by step": Contender(partial(experiment.recall_errors, draws, few), len(few)),
    }
    fast, slow = experiment.fast_trials(draws, few), experiment.recall_errors(draws, few)
    agrees = np.array_equal(fast.errors, slow.errors) and fast.fresh_errors == slow.fresh_errors
    return faster(
        f"{case}, {name}", "trials/s", best_rates(contenders, quick), "step by step", agrees
    )


def run_on_threads(seed: int, quick: bool) -> Iterator[Comparison]:
    for case in _CASES:
        trials = case.numpy_trials * _MORE_TRIALS * (1 if quick else 10)
        one, two = (Contender(partial(case.errors, seed, trials, n), trials) for n in (1, 2))
        rates = best_rates({"2 threads": two, "1 thread": one}, quick, time.perf_counter)
        agrees = np.array_equal(case.errors(seed, trials, 1), case.errors(seed, trials, 2))
        yield faster(str(case), "trials/s", rates, "1 thread", agrees)
