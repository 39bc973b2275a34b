"""Trials of one rule on one network: their samples, their cost and their tallies."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, argument, check_integer, quote
from ..model.backend import Backend, predict_each
from ..model.bits import unpack
from ..model.network import Network
from ..rules import Resources, Rule, Samples, Setup
from ..rules.rule import TrialKernel
from ..words import WORD_BITS, Signs, word_count
from .patterns import FAIR_PATTERNS, PatternFunction, PatternSource, UserDraws

if TYPE_CHECKING:
    from ..kernels.trials import Draws

MAX_SAMPLES = 100_000_000
MAX_TRIALS = 100_000_000
# For all sizes together, where each trial's outcome is kept.
MAX_KEPT_TRIALS = 4_000_000
MAX_WORK = 5 * 10**13
MAX_SAMPLE_BITS = 1 << 30

USUAL_TRIALS = (10_000, 5_000, 2_000, 1_000, 500, 200)
# For rules whose trials can take seconds: just enough to show clearly a success rate of 0.9.
_FEWEST_SEARCHES = 70
_USUAL_WORK = 4 * 10**11
_BATCH_TRIALS, _BATCH_WORK = 1 << 17, 10**11
# What each thread may hold in memory, where trials do not run in a kernel.
_TRIALS_AT_ONCE, _BITS_AT_ONCE = 256, 1 << 23


def first_trial(samples: int) -> int:
    """The number of a size's first trial. Sizes share no trials, so they are independent."""
    return samples << 32


def checked_sizes(samples: Iterable[int] | int, most: int) -> list[int]:
    """The distinct numbers of samples, in order."""
    name = argument("samples")
    if isinstance(samples, str | bytes):
        raise InputError(f"{name} must be a list of sizes, not {quote(samples)}")
    given = samples if isinstance(samples, Iterable) else [samples]
    if sizes := sorted({check_integer(name, size, 1, most) for size in given}):
        return sizes
    raise InputError(f"{name} must list at least one size")


def random_samples(
    inputs: int,
    samples: int,
    *,
    groups: int | None = None,
    seed: int = 0,
    trial: int = 0,
    patterns: str | PatternFunction = "fair",
    pairs: int | None = None,
    free_rows: bool = False,
) -> tuple[Signs, Signs]:
    """Draw the random patterns and labels of one trial of `capacity` at this size.

    Parameters
    ----------
    inputs, samples : int
        The width of a pattern, and how many to draw.
    groups : int, optional
        Make this many equal runs of samples, each with one label. By default each has its own.
    seed, trial : int
        The measurement's seed, and which of its trials to draw.
    patterns, pairs, free_rows
        As for `capacity`. The last two only give a teacher its shape.

    Returns
    -------
    x, y : arrays of +-1, with the shapes (samples, inputs) and (samples,)
        They are int8, in which a product such as `x.T @ y` overflows: use `astype(int)` first.

    Raises
    ------
    InputError
        If a size is out of range, or `groups` does not divide `samples`.

    Examples
    --------
    >>> x, y = random_samples(63, 10)
    >>> x.shape, y.shape
    ((10, 63), (10,))
    """
    from ..kernels.trials import Draws

    fair, source = Draws(inputs, samples, seed, groups), PatternSource.of(patterns)
    if fair.inputs * fair.samples > MAX_SAMPLE_BITS:
        raise InputError(f"inputs times samples must be at most {MAX_SAMPLE_BITS:,}; draw fewer")
    if groups and source.labels_each_sample:
        raise InputError(f"the patterns {source} label each sample; leave out {argument('groups')}")
    setup = Setup(inputs, pairs, free_rows=free_rows, seed=seed)
    source.check(setup)
    number = first_trial(fair.samples) + check_integer(argument("trial"), trial, 0, MAX_TRIALS - 1)
    x, y = _draws(source, setup, fair.samples, groups).samples_of(number)
    return unpack(x, fair.inputs), y


def _draws(
    patterns: PatternSource, setup: Setup, samples: int, groups: int | None
) -> "Draws | UserDraws":
    from ..kernels.trials import Draws

    if patterns.function:
        return UserDraws(patterns.function, setup.inputs, samples, setup.seed)
    patterns.check_samples(samples)
    return Draws(setup.inputs, samples, setup.seed, groups, patterns.distribution(setup))


def check_kept(trials: int) -> None:
    """Refuse to list more trials' outcomes than memory and a file can reasonably hold."""
    if trials > MAX_KEPT_TRIALS:
        raise InputError(
            f"{argument('per_trial')} keeps at most {MAX_KEPT_TRIALS:,} trials in all, and this "
            f"may take {trials:,}; lower {argument('trials')}, or leave it out"
        )


class TrialBatch(NamedTuple):
    """Each trial's errors. A rule that sweeps adds each one's sweeps, and the largest budget.

    With a teacher, each trial is also tested on as many fresh samples as it was trained on.
    `fresh_errors` is the sum of those errors, in which the margin plays no part.
    """

    errors: NDArray[np.int64]
    sweeps: Sequence[int] = ()
    budget: int = 0
    fresh_errors: int = 0


@dataclass
class TrialTally:
    """How many trials at one size have ended with each number of errors.

    `errors` and `sweeps` list the trials in order, but only with `per_trial`.
    """

    samples: int
    allowed_errors: int
    counts: Counter[int] = field(default_factory=Counter)
    per_trial: bool = False
    errors: list[int] = field(default_factory=list)
    sweeps: list[int] = field(default_factory=list)
    budget: int = 0
    fresh_errors: int = 0

    def add(self, batch: TrialBatch) -> None:
        if self.samples < len(batch.errors):  # Counting is quicker than sorting.
            counts = np.bincount(batch.errors)
            (values,) = counts.nonzero()
            counts = counts[values]
        else:
            values, counts = np.unique(batch.errors, return_counts=True)
        self.counts.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        self.budget = max(self.budget, batch.budget)
        self.fresh_errors += batch.fresh_errors
        if self.per_trial:
            self.errors += batch.errors.tolist()
            self.sweeps += batch.sweeps

    @property
    def trials(self) -> int:
        return self.counts.total()

    @property
    def successes(self) -> int:
        return sum(n for errors, n in self.counts.items() if errors <= self.allowed_errors)


@dataclass(frozen=True)
class Experiment:
    """Trials of one rule in one setup. The resources and the backend never change an outcome."""

    rule: Rule
    setup: Setup
    resources: Resources
    backend: Backend | None = None
    per_trial: bool = False
    patterns: PatternSource = FAIR_PATTERNS

    @property
    def is_monotonic(self) -> bool:
        """Whether success only falls as samples are added. Such rules also have slow trials."""
        return self.rule.usual_capacity(self.setup) is not None

    @property
    def step(self) -> int:
        """Every possible number of samples is a multiple of this."""
        return self.setup.groups or 1

    @property
    def most_samples(self) -> int:
        """The largest size. Without a trial kernel, all of a trial's samples are in memory."""
        held, rows = MAX_SAMPLE_BITS // (self.setup.inputs + 64), self.patterns.rows
        if self.patterns.function:
            return max(held // 8, 1)  # Its arrays may have a word for each input.
        most = MAX_SAMPLES if self.rule.trial_kernel(self.setup) else min(held, MAX_SAMPLES)
        return most if rows is None else min(most, len(rows))

    def work(self, samples: int) -> int:
        drawing = self.patterns.distribution(self.setup).work(word_count(self.setup.inputs))
        return self.rule.work(self.setup, samples) + samples * WORD_BITS * drawing

    def exact_mean_error(self, samples: int) -> float | None:
        """The rules' formulas are for fair patterns."""
        return self.rule.exact_mean_error(self.setup, samples) if self.patterns.is_fair else None

    def checked_sizes(self, samples: Iterable[int] | int) -> list[int]:
        sizes, most = checked_sizes(samples, MAX_SAMPLES), self.most_samples
        self.patterns.check_samples(sizes[-1])
        if sizes[-1] > most:
            raise InputError(
                f"{argument('samples')} must be at most {most:,} for {self.setup.inputs:,} inputs"
                f"{self.cost_note(sizes[-1])}; use fewer"
            )
        return sizes

    def cost_note(self, samples: int | None = None) -> str:
        """For a refusal: what one trial takes, by default at the rule's usual capacity."""
        samples = samples or self.rule.usual_capacity(self.setup)
        cost = samples and self.rule.cost_text(self.setup, samples)
        return f", and one trial of {samples:,} would take {cost}" if cost else ""

    def usual_trials(self, samples: int) -> int:
        """As many trials as take a few seconds, within bounds."""
        is_known = self.rule.is_known and not self.patterns.function
        affordable = _USUAL_WORK // self.work(samples) if is_known else 0
        fewest = _FEWEST_SEARCHES if self.is_monotonic else USUAL_TRIALS[-1]
        return next((trials for trials in USUAL_TRIALS if trials <= affordable), fewest)

    def new_tally(self, samples: int) -> TrialTally:
        return TrialTally(samples, self.setup.allowed_errors(samples), per_trial=self.per_trial)

    def trials_at_once(self, samples: int) -> int:
        """How many trials to give `recall_errors`, which holds them all in memory."""
        if not self.rule.is_known and self.backend is None:
            return 1  # Each may be slow, and only between batches is progress shown.
        bits = (self.setup.inputs + 64) * (samples + 2 * self.setup.rows)
        return self.resources.threads * max(1, min(_TRIALS_AT_ONCE, _BITS_AT_ONCE // bits))

    def draws(self, samples: int) -> "Draws | UserDraws":
        return _draws(self.patterns, self.setup, samples, self.setup.groups)

    def run(self, tally: TrialTally, trials: int) -> None:
        """Add trials to a tally until it has this many."""
        setup, threads, first = self.setup, self.resources.threads, first_trial(tally.samples)
        draws = self.draws(tally.samples)
        batch = min(threads * max(1, _BATCH_WORK // self.work(tally.samples)), _BATCH_TRIALS)
        run_some = self.fast_trials
        if self.backend is not None or self.patterns.function or not self.rule.trial_kernel(setup):
            run_some, batch = self.recall_errors, min(batch, self.trials_at_once(tally.samples))
        while (done := tally.trials) < trials:
            self.resources.progress(f"{tally.samples:,} samples, {done:,} trials done")
            tally.add(run_some(draws, range(first + done, first + min(trials, done + batch))))

    def fast_trials(self, draws: "Draws | UserDraws", trials: range) -> TrialBatch:
        """Count each trial's errors in the rule's kernel, which only knows the built-in draws."""
        built_in, threads, fresh_errors = cast("Draws", draws), self.resources.threads, 0
        if self.patterns.has_teacher:
            kernel = cast(TrialKernel, self.rule.trial_kernel(replace(self.setup, margin=0)))
            fresh_errors = int(kernel(replace(built_in, recalls_fresh=True), trials, threads).sum())
        kernel = cast(TrialKernel, self.rule.trial_kernel(self.setup))
        return TrialBatch(kernel(built_in, trials, threads), fresh_errors=fresh_errors)

    def recall_errors(self, draws: "Draws | UserDraws", trials: range) -> TrialBatch:
        """Count each trial's errors step by step: train, apply the faults, and recall."""
        setup, faults = self.setup, self.setup.faults
        # A search that stopped just within epsilon would leave no room for the faults' errors.
        goal = replace(setup, epsilon=0.0) if faults else setup
        jobs = [(Samples(*draws.samples_of(t)), replace(goal, trial=t)) for t in trials]
        fitted = self.rule.fit_many(jobs, self.resources.threads)
        cases, fresh_errors = [], 0
        for trial, (samples, _), fit in zip(trials, jobs, fitted, strict=True):
            patterns = faults.damaged_inputs(samples.patterns, setup.inputs, setup.seed, trial)
            damaged = faults.damaged_network(fit.network, setup.rows, setup.seed, trial)
            cases.append((damaged, Samples(patterns, samples.labels)))
            if self.patterns.has_teacher:
                patterns, labels = cast("Draws", draws).samples_of(trial, fresh=True)
                patterns = faults.damaged_inputs(patterns, setup.inputs, setup.seed, trial)
                fresh_errors += Samples(patterns, labels).errors(damaged)
        sweeps = [fit.sweeps for fit in fitted if fit.sweeps is not None]
        budget = max(fit.budget or 0 for fit in fitted)
        return TrialBatch(self._errors(cases), sweeps, budget, fresh_errors)

    def _errors(self, cases: Sequence[tuple[Network, Samples]]) -> NDArray[np.int64]:
        setup = self.setup
        if self.backend is None:
            return np.array([samples.errors(net, setup.margin) for net, samples in cases], np.int64)
        loads = [(network, unpack(samples.patterns, setup.inputs)) for network, samples in cases]
        wrong = (
            np.count_nonzero(np.ravel(answers) != samples.labels)
            for (_, samples), answers in zip(cases, predict_each(self.backend, loads), strict=True)
        )
        return np.fromiter(wrong, np.int64)
