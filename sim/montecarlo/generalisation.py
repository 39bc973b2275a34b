"""The experiment behind Theorem 2 and Figure 1 of Ji and Psaltis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, argument, check_between, check_field, check_integer, quote
from ..limits import MAX_INPUTS
from ..model.bits import pack
from ..progress import Progress
from ..rules import Rule, Samples, Setup, choose_rule, given_options
from ..theory import deviation_bound, universal_sample_bound
from ..theory.binomial import Floats, at_most, confidence_interval, lower_limit, masses
from ..theory.bounds import check_tolerance
from .experiment import MAX_SAMPLE_BITS, MAX_WORK, checked_sizes, first_trial

# A trial takes one numbered draw for each binary digit of a chance, and a float has 53.
_DRAWS_PER_TRIAL = 64
_DEVIATIONS = 39.0
MAX_TRIALS = 1_000_000
_MOST_TRIALS, _FEWEST_TRIALS, _USUAL_BITS = 400, 10, 1 << 28
# These trials do not run in a kernel, so each bit and each trial cost this much more.
_WORK_PER_BIT, _WORK_PER_TRIAL = 100, 3 * 10**7
_RISK = 1e-3


@dataclass(frozen=True)
class OverlappingClasses:
    """Two equally likely classes, whose inputs are independent given the class.

    The Bayes classifier ignores the inputs that carry no information. A weight of +-1 cannot, so
    the best N-1 network is worse.

    Parameters
    ----------
    inputs, informative : int
        The number of inputs, and how many of the first ones depend on the class. The rest are fair.
    agreement : float
        The chance that an informative input equals the label, above 0.5 and below 1.

    Raises
    ------
    InputError
        If a parameter is out of range.
    """

    inputs: int = 63
    informative: int = 21
    agreement: float = 0.625

    def __post_init__(self) -> None:
        check_field(self, "inputs", check_integer, 1, MAX_INPUTS)
        check_field(self, "informative", check_integer, 1, self.inputs)
        check_field(self, "agreement", check_between, 0.5, 1)

    @property
    def bayes_error(self) -> float:
        """The paper's P_be: the error of a majority vote of the informative inputs."""
        voters = self.informative
        return float(at_most([(voters - 1) // 2, voters // 2], voters, self.agreement).mean())

    @property
    def best_error(self) -> float:
        """The paper's P_eo: the least error of N-1, with +1 on every informative input."""
        return _error_with(self, self.informative)

    def true_error(self, weights: ArrayLike) -> float:
        """The chance that the N-1 network with these weights misclassifies a new sample."""
        row = np.ravel(weights)
        if len(row) != self.inputs or not np.isin(row, (-1, 1)).all():
            raise InputError(f"weights must be {self.inputs:,} values, each +1 or -1")
        return _error_with(self, int(np.count_nonzero(row[: self.informative] > 0)))


def _error_with(classes: OverlappingClasses, right: int) -> float:
    """The true error when `right` of the informative inputs have the weight +1."""
    # The law of the number of inputs that push the field towards the label.
    fewest, law = 0, np.ones(1)
    for draws, chance in (
        (right, classes.agreement),
        (classes.informative - right, 1 - classes.agreement),
        (classes.inputs - classes.informative, 0.5),
    ):
        counts, weights = masses(draws, chance, _DEVIATIONS)
        fewest, law = fewest + int(counts[0]), np.convolve(law, weights)
    margins = 2 * (fewest + np.arange(len(law))) - classes.inputs
    # A field of 0 gives -1, which is wrong for one class of the two.
    return float(law[margins < 0].sum() + law[margins == 0].sum() / 2)


def draw_samples(classes: OverlappingClasses, samples: int, seed: int, first: int) -> Samples:
    """Draw samples of the two classes, using the numbered draws from `first` on."""
    from ..kernels.runtime.threefry import PATTERN_STREAM
    from ..kernels.trials.draws import Draws, biased_words
    from ..kernels.trials.sampler import digit_draws

    fair, labels = Draws(classes.inputs, samples, seed).samples_of(first)
    digits = digit_draws(classes.agreement, PATTERN_STREAM)
    # Here each digit has the patterns of a later trial, the last digit those of the next.
    digits[:, 1], digits[:, 2] = range(len(digits), 0, -1), PATTERN_STREAM
    agrees = biased_words(seed, first, digits, fair.size).reshape(fair.shape)
    informative = pack(np.arange(classes.inputs)[None] < classes.informative)
    signal = np.where(labels[:, None] > 0, agrees, ~agrees)
    return Samples(signal & informative | fair & ~informative, labels)


@dataclass(frozen=True)
class GeneralisationPoint:
    """The trials at one number of samples.

    Attributes
    ----------
    train_error, true_error
        Means over the trials. Each trained network's true error is exact.
    train_stderr, true_stderr
        Their standard errors, or None for a single trial.
    success, success_interval
        The fraction of trials with a training error of at most epsilon, and its 95% interval.
    below_bayes
        The fraction with a training error below the Bayes error less the tolerance.
    bound
        h(2M; N, tolerance), which by inequalities 4 and 5 neither chance exceeds.
    holds
        False if the trials show, at the level 0.001, that the chance of success exceeds `bound`.
    """

    samples: int
    trials: int
    train_error: float
    train_stderr: float | None
    true_error: float
    true_stderr: float | None
    success: float
    success_interval: tuple[float, float]
    below_bayes: float
    bound: float
    holds: bool


@dataclass(frozen=True)
class Generalisation:
    """Training and true error against the number of samples, beside Theorem 2's bound.

    Attributes
    ----------
    curve : tuple of GeneralisationPoint
        The trials at each size, in order of samples.
    bayes_error, best_error : float
        The least error of any classifier, and of N-1.
    epsilon : float
        `best_error` less `tolerance`. A training error this low shows memorisation.
    sample_bound : float
        The universal sample bound A d, taking the counting bound N for the VC dimension d.
    classes, rule, seed, tolerance
        As given to `generalisation_curve`.
    """

    classes: OverlappingClasses
    rule: str
    seed: int
    tolerance: float
    bayes_error: float
    best_error: float
    epsilon: float
    sample_bound: float
    curve: tuple[GeneralisationPoint, ...]

    @property
    def holds(self) -> bool:
        """Whether inequality 4 stood at every size."""
        return all(point.holds for point in self.curve)


def generalisation_curve(
    classes: OverlappingClasses | None = None,
    *,
    samples: Iterable[int] | None = None,
    tolerance: float = 0.1,
    rule: str = "hebb",
    sweeps: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Generalisation:
    """Train N-1 on more and more samples of two classes, until it can no longer memorise them.

    Parameters
    ----------
    classes : OverlappingClasses, optional
        Where the samples come from. By default `OverlappingClasses()`.
    samples : iterable of int, optional
        By default 1, 3, 7, 15 and so on, up to the first past the universal sample bound.
    tolerance : float
        How far below the best error a training error must lie to count as memorisation: the tau of
        `threshnet.sim.theory`. It is above 0 and below the best error.
    rule, sweeps, seed, progress
        As for `train`.
    trials : int, optional
        At each size. By default 400, falling to 10 for large sizes.

    Returns
    -------
    Generalisation

    Raises
    ------
    InputError
        If an argument is out of range, or the trials would take too long.
    """
    classes = OverlappingClasses() if classes is None else classes
    if not isinstance(classes, OverlappingClasses):
        raise InputError(
            f"{argument('classes')} must be an OverlappingClasses, not {quote(classes)}"
        )
    best_error = classes.best_error
    if (tolerance := check_tolerance(tolerance)) >= best_error:
        raise InputError(
            f"{argument('tolerance')} must be below the best error, {best_error:.4g}, "
            f"not {tolerance:g}; lower it, or let the classes overlap more"
        )
    setup = Setup(classes.inputs, seed=seed)
    chosen = choose_rule(rule, setup, **given_options({"sweeps": sweeps}))
    most = MAX_SAMPLE_BITS // (classes.inputs + 64)
    sample_bound = universal_sample_bound(classes.inputs, tolerance)
    if samples is None and 2 * sample_bound > most:
        raise InputError(
            f"the universal sample bound, {sample_bound:.3g}, is too far to train up to; "
            f"give {argument('samples')}, or a larger {argument('tolerance')}"
        )
    # Odd sizes, since a tied Hebbian weight becomes -1, which these classes would punish.
    doubling = ((1 << power) - 1 for power in range(1, math.ceil(sample_bound).bit_length() + 1))
    sizes = checked_sizes(doubling if samples is None else samples, most)
    if trials is not None:
        trials = check_integer(argument("trials"), trials, 1, MAX_TRIALS)
    plan = [(size, _trial_count(classes, size, chosen.work(setup, size), trials)) for size in sizes]
    errors = partial(_errors, classes, chosen, setup, progress or (lambda _: None))
    return Generalisation(
        classes=classes,
        rule=chosen.name,
        seed=setup.seed,
        tolerance=tolerance,
        bayes_error=classes.bayes_error,
        best_error=best_error,
        epsilon=best_error - tolerance,
        sample_bound=sample_bound,
        curve=tuple(
            _curve_point(classes, tolerance, size, errors(size, count)) for size, count in plan
        ),
    )


def _trial_count(classes: OverlappingClasses, size: int, training: int, trials: int | None) -> int:
    """The trials to run at this size, of which each trains for the work `training`."""
    bits = size * (classes.inputs + 64)
    count = trials or min(_MOST_TRIALS, max(_FEWEST_TRIALS, _USUAL_BITS // bits))
    digits = classes.agreement.as_integer_ratio()[1].bit_length() - 1
    drawing = bits * (_WORK_PER_BIT + 2 * digits)
    if (work := count * (_WORK_PER_TRIAL + drawing + training)) > MAX_WORK:
        raise InputError(
            f"{count:,} trials of {size:,} samples take {work:.1e} operations, past the "
            f"limit of {MAX_WORK:.0e}; lower {argument('trials')} or {argument('samples')}"
        )
    return count


def _errors(
    classes: OverlappingClasses, rule: Rule, setup: Setup, report: Progress, size: int, trials: int
) -> Floats:
    """The trials' training errors and their true errors, as two rows."""
    errors, true_error = np.empty((2, trials)), cache(partial(_error_with, classes))
    for trial in range(trials):
        report(f"{size:,} samples, {trial:,} trials done")
        first = first_trial(size) + trial * _DRAWS_PER_TRIAL
        drawn = draw_samples(classes, size, setup.seed, first)
        network = rule.fit(drawn, replace(setup, trial=first))
        right = np.count_nonzero(network.layers[0].weights[0, : classes.informative] > 0)
        errors[:, trial] = drawn.errors(network) / size, true_error(int(right))
    return errors


def _curve_point(
    classes: OverlappingClasses, tolerance: float, samples: int, errors: Floats
) -> GeneralisationPoint:
    (train, true), trials = errors, errors.shape[1]
    successes = int(np.count_nonzero(train <= classes.best_error - tolerance))
    bound = deviation_bound(samples, classes.inputs, tolerance)
    return GeneralisationPoint(
        samples=samples,
        trials=trials,
        train_error=float(train.mean()),
        train_stderr=_stderr(train),
        true_error=float(true.mean()),
        true_stderr=_stderr(true),
        success=successes / trials,
        success_interval=confidence_interval(successes, trials, 0.95),
        below_bayes=float(np.mean(train < classes.bayes_error - tolerance)),
        bound=bound,
        holds=lower_limit(successes, trials, _RISK) <= bound,
    )


def _stderr(values: Floats) -> float | None:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None
