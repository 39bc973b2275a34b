"""`capacity` and `success_curve`, and their results. The fields are also the command's JSON."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from ..errors import InputError, argument, check_between, check_integer
from ..model.backend import Backend
from ..progress import WORK_A_SECOND, Progress, duration_text
from ..rules.rule import LabelModel, picked
from ..rules.user import RuleFunction
from ..theory.binomial import confidence_interval
from .arguments import experiment_of
from .experiment import MAX_TRIALS, MAX_WORK, Experiment, TrialTally, check_kept
from .loads import sizes_at
from .pace import paced
from .patterns import PatternFunction
from .search import CONFIDENCE, MAX_LOOKS, CapacitySearch
from .vc_bounds import Bounds, vc_bounds


@dataclass(frozen=True)
class CurvePoint:
    """The trials at one number of samples.

    Attributes
    ----------
    success, success_interval
        The fraction of trials with at most epsilon * samples errors, and its 95% interval.
    mean_error, stderr
        The mean fraction of samples misclassified, and its standard error across trials, which
        is None for a single trial.
    exact_mean_error
        What `mean_error` tends to, or None where no formula is known.
    load
        `samples` for each distinct weight of the first layer.
    sweep_budget
        The most sweeps that a trial was allowed, or None for a rule that makes none.
    trial_errors, trial_sweeps : tuple of int or None
        With `per_trial`, each trial's errors and any sweeps that it made, in order.
    fresh_error
        With a teacher, the mean fraction of fresh inputs on which the network differs from it.
    """

    samples: int
    trials: int
    success: float
    success_interval: tuple[float, float]
    mean_error: float
    stderr: float | None
    exact_mean_error: float | None
    load: float
    sweep_budget: int | None = None
    trial_errors: tuple[int, ...] | None = None
    trial_sweeps: tuple[int, ...] | None = None
    fresh_error: float | None = None


@dataclass(frozen=True)
class SuccessCurve:
    """The chance of storing random samples, measured at several numbers of them.

    Attributes
    ----------
    curve : tuple of CurvePoint
        The trials at each size, in order of samples.
    bounds : Bounds
        What is known of the VC dimension.
    k, sweeps, counter_bits
        The rule's options. Each is None if the rule does not use it; `sweeps` also for the rule's
        own budget, and `counter_bits` for counters that never saturate.
    inputs, pairs, rule, free_rows, label_model, epsilon, margin, seed
        As measured, with the defaults filled in.
    weight_flips, stuck_at_0, stuck_at_1, input_flips : float
        The chances of the faults.
    patterns, notes
        The name of the samples' distribution, and how any file of rows was read.
    """

    inputs: int
    pairs: int | None
    rule: str
    k: float | None
    free_rows: bool
    sweeps: int | None
    label_model: LabelModel
    epsilon: float
    weight_flips: float
    stuck_at_0: float
    stuck_at_1: float
    input_flips: float
    counter_bits: int | None
    seed: int
    bounds: Bounds
    curve: tuple[CurvePoint, ...] = field(repr=False)
    margin: int = field(default=0, kw_only=True)
    patterns: str = field(default="fair", kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Capacity(SuccessCurve):
    """A measured capacity, with every attribute of the `SuccessCurve` that it rests on.

    Attributes
    ----------
    capacity, eta
        The most samples that are stored with a chance of at least 1 - `eta`.
    interval, confidence
        The true capacity lies in the interval, ends included, with at least that chance.
    dips : tuple of int
        The sizes below `capacity` that were tried and clearly failed.
    """

    eta: float
    capacity: int
    interval: tuple[int, int]
    confidence: float
    dips: tuple[int, ...]


def capacity(
    inputs: int,
    pairs: int | None = None,
    *,
    rule: str | RuleFunction | None = None,
    k: float = 0.5,
    free_rows: bool = False,
    sweeps: int | None = None,
    epsilon: float = 0.0,
    margin: int = 0,
    eta: float = 0.1,
    label_model: LabelModel | None = None,
    patterns: str | PatternFunction = "fair",
    weight_flips: float = 0.0,
    stuck_at_0: float = 0.0,
    stuck_at_1: float = 0.0,
    input_flips: float = 0.0,
    counter_bits: int | None = None,
    trials: int | None = None,
    per_trial: bool = False,
    seed: int = 0,
    threads: int | None = None,
    backend: Backend | None = None,
    max_hours: float = 1.0,
    progress: Progress | None = None,
) -> Capacity:
    """Measure how many random samples a rule stores in a network: its statistical capacity.

    That is the largest number of samples of which the rule misclassifies at most the fraction
    `epsilon`, with a chance of at least 1 - `eta` [1]_.

    Parameters
    ----------
    inputs, pairs : int
        N, and L for N-2L-1. Without `pairs` the network is N-1.
    rule, k, free_rows, sweeps, counter_bits
        As for `train`, but the rule is "hebb" by default. Your own must return N-1 or N-2L-1.
    epsilon, eta : float
        The allowed fraction of errors, and the allowed chance of exceeding it.
    margin : int
        A sample is right only if its field is also this far from the threshold. For N-1 that is
        label * field >= margin, so kappa is margin / sqrt(N). docs/capacity.md covers N-2L-1.
    label_model : {"grouped", "independent"}, optional
        By default "grouped" for N-2L-1 under "hebb", as in the paper. It is "independent" for
        all else, and where a teacher or your own function gives the labels.
    patterns : str or callable
        How samples are drawn. Inputs are "fair", "biased:P", "sparse:F", "correlated:C" or
        "rows:FILE", labels may be "unbalanced:P" or "teacher[:NOISE]", and "+" joins one of each.
        Or a function `g(rng, samples, inputs)` that returns x and y of +-1, also as "FILE.py:NAME".
    weight_flips, stuck_at_0, stuck_at_1 : float
        The chance that a stored bit of the first layer's weights is flipped after training, reads
        as -1, or reads as +1. A row that a pair shares is stored once.
    input_flips : float
        The chance that an input bit is flipped at recall.
    trials : int, optional
        The most trials at any one size. A size far from the capacity stops sooner. By default
        10,000, falling to 200 for large networks or your own code, and more if `eta` needs them.
    per_trial : bool
        Keep each trial's errors and sweeps in the points of the curve.
    seed, threads : int
        The seed decides every draw. The threads, by default one for each CPU, change no result.
    backend : Backend, optional
        Recall on this, such as a loadable `hdl.SimulatorBackend` or a `boards.Board`. Every trial's
        network is loaded into it. A sound circuit never changes the result.
    max_hours : float
        With a backend, a few trials are timed first, and a run that would take longer is refused.
    progress : callable, optional
        Called now and then with a line of text.

    Returns
    -------
    Capacity

    Raises
    ------
    InputError
        If an option is wrong or does not suit the rule, or the capacity is past a limit.

    References
    ----------
    .. [1] Ji and Psaltis, NIPS 1991, eq. 2.

    Examples
    --------
    >>> capacity(255, epsilon=0.02, trials=200).capacity
    25
    """
    experiment = experiment_of(locals())
    eta = check_between(argument("eta"), eta, 0, 1)
    trials, max_hours = _checked_limits(trials, max_hours)
    if backend is not None:
        plan = CapacitySearch(experiment, eta, trials).likely_plan()
        experiment = paced(experiment, plan, max_hours)
    search = CapacitySearch(experiment, eta, trials)
    if per_trial:
        check_kept(sum(count for _, count in search.likely_plan()))
    search.run()
    at_capacity = [tally for tally in search.judge.tallies if tally.samples == search.capacity]
    bounds = vc_bounds(experiment, at_capacity, MAX_LOOKS, search.capacity)
    return Capacity(
        **vars(_curve(experiment, search.judge.tallies, bounds)),
        eta=eta,
        capacity=search.capacity,
        interval=search.interval,
        confidence=CONFIDENCE,
        dips=search.dips,
    )


def success_curve(
    inputs: int,
    pairs: int | None = None,
    *,
    samples: Iterable[int] | None = None,
    load: Iterable[float] | float | None = None,
    rule: str | RuleFunction | None = None,
    k: float = 0.5,
    free_rows: bool = False,
    sweeps: int | None = None,
    epsilon: float = 0.0,
    margin: int = 0,
    label_model: LabelModel | None = None,
    patterns: str | PatternFunction = "fair",
    weight_flips: float = 0.0,
    stuck_at_0: float = 0.0,
    stuck_at_1: float = 0.0,
    input_flips: float = 0.0,
    counter_bits: int | None = None,
    trials: int | None = None,
    per_trial: bool = False,
    seed: int = 0,
    threads: int | None = None,
    backend: Backend | None = None,
    max_hours: float = 1.0,
    progress: Progress | None = None,
) -> SuccessCurve:
    """Measure the chance that a rule stores random samples, at given numbers of them.

    Parameters
    ----------
    samples : iterable of int
        The sizes to measure.
    load : float or iterable of float
        In place of `samples`: the sizes as samples for each distinct weight of the first layer.
        Each is rounded to the nearest number of samples that the label model allows, a tie upwards.
    trials : int, optional
        Exactly this many are run at each size. By default as many as take a few seconds.
    inputs, pairs, rule, k, free_rows, sweeps, counter_bits, epsilon, margin, label_model, patterns
        What is measured, as for `capacity`.
    weight_flips, stuck_at_0, stuck_at_1, input_flips
        The faults, as for `capacity`.
    per_trial, seed, threads, backend, max_hours, progress
        How it is measured, as for `capacity`.

    Returns
    -------
    SuccessCurve

    Raises
    ------
    InputError
        If an option is wrong or does not suit the rule, or the trials would take too long.

    Examples
    --------
    >>> [point.success for point in success_curve(63, samples=[1, 200], trials=50).curve]
    [1.0, 0.0]
    """
    experiment = experiment_of(locals())
    if load is not None and samples is None:
        samples = sizes_at(experiment.setup, load)
    elif samples is None or load is not None:
        raise InputError(f"give the sizes by either {argument('samples')} or {argument('load')}")
    tallies = run_sizes(experiment, samples, trials, max_hours)
    return _curve(experiment, tallies, vc_bounds(experiment, tallies, len(tallies)))


def run_sizes(
    experiment: Experiment, samples: Iterable[int], trials: int | None, max_hours: float = 1.0
) -> list[TrialTally]:
    """The trials of `success_curve`. None runs until every size is known to be within limits."""
    trials, max_hours = _checked_limits(trials, max_hours)
    sizes = experiment.checked_sizes(samples)
    plan = [(experiment.new_tally(size), trials or experiment.usual_trials(size)) for size in sizes]
    if experiment.per_trial:
        check_kept(sum(count for _, count in plan))
    for tally, count in plan:
        experiment.setup.check_divisible(tally.samples)
        experiment.rule.check_samples(experiment.setup, tally.samples)
        if (work := count * experiment.work(tally.samples)) > MAX_WORK:
            raise InputError(
                f"{count:,} trials of {tally.samples:,} samples take {work:.1e} operations, about "
                f"{duration_text(work / WORK_A_SECOND)} of one core, past the limit of "
                f"{MAX_WORK:.0e}; lower {argument('trials')} or {argument('samples')}"
            )
    experiment = paced(experiment, [(tally.samples, count) for tally, count in plan], max_hours)
    for tally, count in plan:
        experiment.run(tally, count)
    return [tally for tally, _ in plan]


def _checked_limits(trials: int | None, max_hours: float) -> tuple[int | None, float]:
    if trials is not None:
        trials = check_integer(argument("trials"), trials, 1, MAX_TRIALS)
    return trials, check_between(argument("max_hours"), max_hours, 0, math.inf)


def _curve(experiment: Experiment, tallies: Iterable[TrialTally], bounds: Bounds) -> SuccessCurve:
    rule, setup = experiment.rule, experiment.setup
    options = dict.fromkeys(("k", "sweeps", "counter_bits")) | rule.options(setup.kind)
    ordered = sorted(tallies, key=lambda tally: tally.samples)
    return SuccessCurve(
        **picked(SuccessCurve, vars(setup) | asdict(setup.faults) | options),
        rule=rule.name,
        patterns=experiment.patterns.name,
        notes=experiment.patterns.notes,
        bounds=bounds,
        curve=tuple(curve_point(experiment, tally) for tally in ordered),
    )


def curve_point(experiment: Experiment, tally: TrialTally) -> CurvePoint:
    samples, trials = tally.samples, tally.trials
    total = sum(errors * n for errors, n in tally.counts.items())
    squares = sum(errors**2 * n for errors, n in tally.counts.items())
    stderr = fresh_error = None
    if experiment.patterns.has_teacher:
        fresh_error = tally.fresh_errors / (trials * samples)
    if trials > 1:
        # Across trials: the samples of one trial share their weights, so they are correlated.
        stderr = math.sqrt((trials * squares - total**2) / (trials - 1)) / (trials * samples)
    return CurvePoint(
        samples=samples,
        load=samples / experiment.setup.weights,
        trials=trials,
        success=tally.successes / trials,
        success_interval=confidence_interval(tally.successes, trials, 0.95),
        mean_error=total / (trials * samples),
        stderr=stderr,
        exact_mean_error=experiment.exact_mean_error(samples),
        sweep_budget=tally.budget or None,
        trial_errors=tuple(tally.errors) or None,
        trial_sweeps=tuple(tally.sweeps) or None,
        fresh_error=fresh_error,
    )
