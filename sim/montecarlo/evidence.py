"""What a measurement shows about the VC dimension.

Faults leave the argument whole. A damaged network is still one of the architecture, and flipped
inputs are still fair points that are independent of the labels: they are the points it fits.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..theory import counting_bound, sample_bound_constant, sauer_bound
from ..theory.binomial import lower_limit
from ..theory.bounds import construction_bound
from .experiment import Experiment, Tally
from .results import Bounds
from .search import CONFIDENCE

# The exact mean error holds to 1e-9, and a guarantee must not rest on its last digits.
_ROUNDING = 1e-9


class _Evidence(NamedTuple):
    """Ordered so that the greatest is the highest bound, and of equal ones the surest."""

    dimension: int
    confidence: float
    samples: int
    chance: float


def vc_bounds(
    experiment: Experiment, tallies: Iterable[Tally], looks: int, capacity: int | None = None
) -> Bounds:
    """The bounds of the architecture, and the best that Sauer's lemma draws from `tallies`.

    `looks` is how many tallies might have been offered. They share the risk, so that the
    confidence holds however these were chosen.
    """
    settings = experiment.settings
    independent = settings.groups is None
    best = _best(experiment, tallies, (1 - CONFIDENCE) / looks) if independent else None
    constant = ratio = None
    if independent and capacity is not None:
        constant = sample_bound_constant(0.5 - settings.epsilon)
        ratio = capacity / constant
    pairs = settings.pairs
    return Bounds(
        counting=math.floor(counting_bound(settings.inputs, pairs, free_rows=settings.free_rows)),
        construction=construction_bound(settings.inputs, pairs) if pairs else None,
        sauer=best.dimension if best else None,
        sauer_confidence=best.confidence if best else None,
        sauer_samples=best.samples if best else None,
        sauer_chance=best.chance if best else None,
        asymptotic_a=constant,
        asymptotic_c_over_a=ratio,
    )


def _best(experiment: Experiment, tallies: Iterable[Tally], risk: float) -> _Evidence | None:
    best = _Evidence(0, 0.0, 0, 0.0)
    for tally in sorted(tallies, key=lambda tally: tally.samples, reverse=True):
        if tally.samples >= best.dimension:
            best = max(best, *_evidence(experiment, tally, risk))
    return best if best.dimension else None


def _evidence(experiment: Experiment, tally: Tally, risk: float) -> Iterator[_Evidence]:
    samples, allowed = tally.samples, tally.allowed_errors
    chances = {CONFIDENCE: lower_limit(tally.successes, tally.trials, risk)}
    mean_error = experiment.rule.exact_mean_error(experiment.settings, samples)
    if mean_error is not None:
        # Markov's inequality, on the number of errors.
        chances[1.0] = max(0.0, 1 - samples * mean_error / (allowed + 1) - _ROUNDING)
    for confidence, chance in chances.items():
        yield _Evidence(sauer_bound(samples, chance, errors=allowed), confidence, samples, chance)
