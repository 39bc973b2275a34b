"""What theory and a measurement's trials say of an architecture's VC dimension."""

import math
from collections.abc import Iterable
from typing import TypedDict

from ..theory import counting_bound, sample_bound_constant, sauer_bound
from ..theory.binomial import lower_limit
from ..theory.bounds import construction_bound
from .experiment import Experiment, TrialTally
from .search import CONFIDENCE

# The exact mean error holds to 1e-9, and a guarantee must not rest on its last digits.
_ROUNDING = 1e-9


class Bounds(TypedDict):
    """What is known of the architecture's VC dimension. An entry that does not apply is None.

    Attributes
    ----------
    counting
        An upper bound, rounded down.
    construction
        A lower bound for N-2L-1: min(L, 2^N).
    sauer, sauer_confidence
        A lower bound from trials with fair, independent labels, and the chance that it holds.
    sauer_samples, sauer_chance
        The basis of that bound: this many samples are stored with at least this chance.
    asymptotic_a, asymptotic_c_over_a
        The constant A, and the capacity divided by it. Corollary 1 of Ji and Psaltis makes that a
        lower bound only as networks grow without limit.
    """

    counting: int
    construction: int | None
    sauer: int | None
    sauer_confidence: float | None
    sauer_samples: int | None
    sauer_chance: float | None
    asymptotic_a: float | None
    asymptotic_c_over_a: float | None


def vc_bounds(
    experiment: Experiment, tallies: Iterable[TrialTally], looks: int, capacity: int | None = None
) -> Bounds:
    """The bounds of the architecture, and the best that Sauer's lemma draws from `tallies`.

    `looks` is how many tallies might have been offered. They share the risk, so that the
    confidence holds however these were chosen. The argument needs fair labels that are independent
    of the inputs, and holds for any inputs. Faults do not spoil it: a damaged network is still one
    of the architecture.
    """
    setup, pairs = experiment.setup, experiment.setup.pairs
    best = constant = ratio = None
    if setup.groups is None and experiment.patterns.has_fair_labels:
        best = _best_sauer_bound(experiment, tallies, (1 - CONFIDENCE) / looks)
        if capacity is not None:
            constant = sample_bound_constant(0.5 - setup.epsilon)
            ratio = capacity / constant
    sauer, confidence, samples, chance = best or (None, None, None, None)
    return Bounds(
        counting=math.floor(counting_bound(setup.inputs, pairs, free_rows=setup.free_rows)),
        construction=construction_bound(setup.inputs, pairs) if pairs else None,
        sauer=sauer,
        sauer_confidence=confidence,
        sauer_samples=samples,
        sauer_chance=chance,
        asymptotic_a=constant,
        asymptotic_c_over_a=ratio,
    )


def _best_sauer_bound(
    experiment: Experiment, tallies: Iterable[TrialTally], risk: float
) -> tuple[int, float, int, float] | None:
    """The highest and then the surest bound, as (dimension, confidence, samples, chance)."""
    best = (0, 0.0, 0, 0.0)
    for tally in sorted(tallies, key=lambda tally: tally.samples, reverse=True):
        samples, allowed = tally.samples, tally.allowed_errors
        if samples < best[0]:
            break
        chances = {CONFIDENCE: lower_limit(tally.successes, tally.trials, risk)}
        mean_error = experiment.exact_mean_error(samples)
        if mean_error is not None:
            # Markov's inequality, on the number of errors.
            chances[1.0] = max(0.0, 1 - samples * mean_error / (allowed + 1) - _ROUNDING)
        for confidence, chance in chances.items():
            dimension = sauer_bound(samples, chance, errors=allowed)
            best = max(best, (dimension, confidence, samples, chance))
    return best if best[0] else None
