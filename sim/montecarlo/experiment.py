"""Trials of one rule on one network: their samples, their cost and their tallies."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import InputError, check_integer, quote
from ..model.backend import Backend
from ..model.bits import unpack
from ..progress import Progress, duration_text
from ..rules import Rule, Settings
from ..theory.binomial import confidence_interval
from ..words import Signs
from .pace import check_duration
from .recall import recall_errors, trials_at_once
from .results import CurvePoint

MAX_SAMPLES = 100_000_000
MAX_TRIALS = 100_000_000
MAX_WORK = 5 * 10**13
MAX_SAMPLE_BITS = 1 << 30

_USUAL_TRIALS = (10_000, 5_000, 2_000, 1_000, 500, 200)
# For rules whose trials can take seconds: just enough to show clearly a success rate of 0.9.
_FEWEST_SEARCHES = 70
_USUAL_WORK = 4 * 10**11
_BATCH_TRIALS, _BATCH_WORK = 1 << 17, 10**11


def first_trial(samples: int) -> int:
    """Each size has trials of its own, so that the points of a curve are independent."""
    return samples << 32


def checked_sizes(samples: Iterable[int] | int, most: int) -> list[int]:
    """The distinct numbers of samples, in order."""
    if isinstance(samples, str | bytes):
        raise InputError(f"samples must be a list of sizes, not {quote(samples)}")
    given = samples if isinstance(samples, Iterable) else [samples]
    if sizes := sorted({check_integer("samples", size, 1, most) for size in given}):
        return sizes
    raise InputError("samples must list at least one size")


def random_samples(
    inputs: int, samples: int, *, groups: int | None = None, seed: int = 0, trial: int = 0
) -> tuple[Signs, Signs]:
    """The inputs and labels, as +-1, that `capacity` draws in one trial at this size.

    With `groups`, each of that many equal runs of samples shares a label.
    """
    from ..kernels.trials import Draws

    draws = Draws(inputs, samples, seed, groups)
    if draws.inputs * draws.samples > MAX_SAMPLE_BITS:
        raise InputError(f"inputs times samples must be at most {MAX_SAMPLE_BITS:,}; draw fewer")
    number = first_trial(draws.samples) + check_integer("trial", trial, 0, MAX_TRIALS - 1)
    return unpack(draws.patterns(number), draws.inputs), draws.labels(number)


@dataclass
class Tally:
    """How many trials at one size have ended with each number of errors."""

    samples: int
    allowed_errors: int
    counts: Counter[int] = field(default_factory=Counter)

    @property
    def trials(self) -> int:
        return self.counts.total()

    @property
    def successes(self) -> int:
        return sum(n for errors, n in self.counts.items() if errors <= self.allowed_errors)


@dataclass(frozen=True)
class Experiment:
    """Everything that decides a trial's outcome, and the threads and the backend that do not."""

    rule: Rule
    settings: Settings
    threads: int
    progress: Progress | None = None
    backend: Backend | None = None
    max_hours: float = 1.0

    @property
    def step(self) -> int:
        """Every possible number of samples is a multiple of this."""
        return self.settings.groups or 1

    @property
    def most_samples(self) -> int:
        """A rule that searches holds all of a trial's samples in memory."""
        held = MAX_SAMPLE_BITS // (self.settings.inputs + 64)
        return min(held, MAX_SAMPLES) if self.rule.is_steady else MAX_SAMPLES

    def work(self, samples: int) -> int:
        return self.rule.work(self.settings, samples)

    def checked_sizes(self, samples: Iterable[int] | int) -> list[int]:
        sizes, most = checked_sizes(samples, MAX_SAMPLES), self.most_samples
        if sizes[-1] > most:
            raise InputError(
                f"samples must be at most {most:,} for {self.settings.inputs:,} inputs"
                f"{self.cost_note(sizes[-1])}; lower --samples"
            )
        return sizes

    def cost_note(self, samples: int | None = None) -> str:
        """For a refusal: what one trial takes, by default at the rule's usual capacity."""
        samples = samples or self.rule.usual_capacity(self.settings)
        cost = samples and self.rule.cost_text(self.settings, samples)
        return f", and one trial of {samples:,} would take {cost}" if cost else ""

    def usual_trials(self, samples: int) -> int:
        """As many trials as take a few seconds, within bounds."""
        affordable = _USUAL_WORK // self.work(samples)
        fewest = _FEWEST_SEARCHES if self.rule.is_steady else _USUAL_TRIALS[-1]
        return next((trials for trials in _USUAL_TRIALS if trials <= affordable), fewest)

    def new_tally(self, samples: int) -> Tally:
        return Tally(samples, self.settings.allowed_errors(samples))

    def paced(self, plan: Sequence[tuple[int, int]]) -> "Experiment":
        """Make sure that a backend can run these (samples, trials), and report the time."""
        if self.backend is None:
            return self
        report = self.progress or (lambda _: None)
        report("preparing and timing the circuit")
        total = duration_text(check_duration(self.backend, self.settings, plan, self.max_hours))
        return replace(self, progress=lambda note: report(f"{note}; about {total} in all"))

    def run(self, tally: Tally, trials: int) -> None:
        """Add trials to a tally until it has this many."""
        from ..kernels.trials import Draws

        settings, first = self.settings, first_trial(tally.samples)
        draws = Draws(settings.inputs, tally.samples, settings.seed, settings.groups)
        batch = self.threads * max(1, _BATCH_WORK // self.work(tally.samples))
        is_fused = self.backend is None and (self.rule.fuses_faults or not settings.faults)
        if not is_fused:
            batch = min(batch, trials_at_once(settings, tally.samples, self.threads))
        while (done := tally.trials) < trials:
            if self.progress:
                self.progress(f"{tally.samples:,} samples, {done:,} trials done")
            numbers = range(first + done, first + min(trials, done + min(batch, _BATCH_TRIALS)))
            if is_fused:
                errors = self.rule.trial_errors(draws, settings, numbers, self.threads)
            else:
                errors = recall_errors(
                    self.rule, draws, settings, numbers, self.threads, self.backend
                )
            values, counts = np.unique(errors, return_counts=True)
            tally.counts.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    def point(self, tally: Tally) -> CurvePoint:
        samples, trials = tally.samples, tally.trials
        total = sum(errors * n for errors, n in tally.counts.items())
        squares = sum(errors**2 * n for errors, n in tally.counts.items())
        stderr = None
        if trials > 1:
            # Across trials: the samples of one trial share their weights, so they are correlated.
            stderr = math.sqrt((trials * squares - total**2) / (trials - 1)) / (trials * samples)
        return CurvePoint(
            samples=samples,
            trials=trials,
            success=tally.successes / trials,
            success_interval=confidence_interval(tally.successes, trials, 0.95),
            mean_error=total / (trials * samples),
            stderr=stderr,
            exact_mean_error=self.rule.exact_mean_error(self.settings, samples),
        )
