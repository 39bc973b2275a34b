"""Whether there is a capacity to search for: some labels are stored at any size."""

import math
from fractions import Fraction

from ..distribution import Distribution
from ..errors import InputError, argument
from ..rules.rule import as_written
from ..theory import counting_bound
from ..theory.binomial import at_most, entropy
from .experiment import MAX_SAMPLES, Experiment

# Patterns that succeed at so many times the limit for fair labels may have no capacity.
# The clipped-Hebb neuron stores a teacher's labels again from about 20 times.
_PAST_FAIR_LABELS = 32
_DEVIATIONS = 4


def is_lopsided(experiment: Experiment) -> bool:
    """Whether epsilon covers all samples that have the rarer of two independent labels."""
    return not experiment.setup.groups and _slack(experiment) >= 0


def _slack(experiment: Experiment) -> Fraction:
    chance = as_written(experiment.patterns.label_value)
    return as_written(experiment.setup.epsilon) - min(chance, 1 - chance)


def ceiling(experiment: Experiment) -> int:
    """The most samples to try, where the patterns may be stored at any size."""
    setup, slack = experiment.setup, _slack(experiment)
    if not experiment.patterns.function and not is_lopsided(experiment):
        return MAX_SAMPLES
    bits = counting_bound(setup.inputs, setup.pairs, free_rows=setup.free_rows)
    past_fair = _PAST_FAIR_LABELS * bits / max(1 - entropy(setup.epsilon), 1e-12)
    # From this size on, the rarer label's count stays within epsilon.
    steady = _DEVIATIONS**2 * setup.epsilon / slack**2 if slack > 0 else 0
    return math.ceil(max(past_fair, steady))


def check_success_ends(experiment: Experiment) -> None:
    """Refuse labels that one network gets right within epsilon, however many there are."""
    setup, patterns = experiment.setup, experiment.patterns
    if patterns.function:  # Nothing is known of its labels, so the search has a ceiling instead.
        return
    chance = as_written(patterns.label_value)
    if patterns.has_teacher:
        error, network = chance, "the teacher itself"
    else:
        error, network = min(chance, 1 - chance), "always giving the commoner label"
        if setup.is_neuron:  # With no threshold, the most that it can do is to make weights alike.
            minority = Fraction(_rarest_answer(patterns.distribution(setup), setup.inputs))
            error, network = error + minority * (1 - 2 * error), "a row of equal weights"
    if error <= as_written(setup.epsilon):
        aside = " before any margin or fault" * bool(setup.margin or setup.faults)
        raise InputError(
            f"the patterns {patterns} have no capacity to search for: at any size, {network} has "
            f"a mean error of {float(error):.3g}{aside}, which is within epsilon = "
            f"{setup.epsilon:g}; measure chosen sizes with {curve_argument()}"
        )


def _rarest_answer(distribution: Distribution, inputs: int) -> float:
    """The chance of the rarer answer of N-1 whose weights are all +1."""
    if distribution.kind == "sparse":
        return 0.0
    chance = distribution.input_chance if distribution.kind == "biased" else 0.5
    return float(at_most(inputs // 2, inputs, max(chance, 1 - chance))) if chance != 0.5 else 0.5


def curve_argument() -> str:
    return argument("success_curve", flag="--samples")


def lasting_success(experiment: Experiment, eta: float) -> float:
    """The chance of success that remains however many samples there are.

    An overloaded network answers -1 always, which suffices when few groups are positive. Where
    most are, a rule may do as well by answering +1.
    """
    groups = experiment.setup.groups
    if groups is None:
        return 0.0
    positive = experiment.patterns.label_value
    allowed, rarer = experiment.setup.allowed_errors(groups), min(positive, 1 - positive)
    chance = float(at_most(allowed, groups, rarer))
    if chance >= 1 - eta - 1e-12:
        raise InputError(
            f"the capacity is unbounded: with grouped labels and L = {groups:,}, always answering "
            f"{'+1' if positive > 0.5 else '-1'} succeeds with chance {chance:.3g} at any size, "
            f"which meets 1 - eta = {1 - eta:g}; "
            f"lower {argument('eta')}, add pairs, or use {argument('label_model', 'independent')}"
        )
    return chance
