"""Bounds on the VC dimension of an architecture, whatever rule trains it."""

import math
from bisect import bisect_left
from decimal import Decimal, localcontext

from ..errors import InputError, check_real
from .arguments import check_count
from .logs import LOG_TWO, PRECISE, log_subsets

MAX_SAUER_SAMPLES = 10**12
# More than the logarithms' rounding error, so that rounding can only weaken a lower bound.
_SLACK = Decimal("1e-10")


def counting_bound(inputs: int, pairs: int | None = None, *, free_rows: bool = False) -> float:
    """An upper bound on the VC dimension: log2 of the number of distinct networks.

    This is the counting argument of Ji and Psaltis, with both thresholds of a pair counted.
    A field has the parity of N, so a threshold in [-N, N] cuts it in only N + 1 ways.
    """
    inputs, pairs = _checked_shape(inputs, pairs, free_rows)
    if pairs is None:
        return inputs
    return pairs * ((2 if free_rows else 1) * inputs + 2 * math.log2(inputs + 1))


def printed_counting_bound(inputs: int, pairs: int | None = None, free_rows: bool = False) -> float:
    """W + L log2(2N), as in section 3.2.2 of Ji and Psaltis, with W the weights that are free.

    It counts L thresholds where there are 2L, and small networks compute more functions than it
    allows. It is here for comparison; `counting_bound` is the one that holds.
    """
    inputs, pairs = _checked_shape(inputs, pairs, free_rows)
    if pairs is None:
        return inputs
    return pairs * ((2 if free_rows else 1) * inputs + math.log2(2 * inputs))


def construction_bound(inputs: int, pairs: int) -> int:
    """A lower bound on the VC dimension of N-2L-1: min(L, 2^N), with one pair for each point."""
    inputs, pairs = check_count("inputs", inputs), check_count("pairs", pairs)
    return min(pairs, 1 << min(inputs, pairs.bit_length()))


def sauer_bound(samples: int, chance: float, *, errors: int = 0) -> int:
    """A lower bound on the VC dimension, from what some rule is known to store.

    The rule must make at most `errors` errors, with at least this `chance`, on P `samples` with
    independent fair labels. By Sauer's lemma the architecture gives them at most S(P, d)
    labellings, each within reach of S(P, errors) others, so S(P, d) S(P, errors) >= chance 2^P.
    The result is the least such d.
    """
    samples = check_count("samples", samples, 0, MAX_SAUER_SAMPLES)
    errors = check_count("errors", errors, 0, samples)
    chance = check_real("the chance", chance, 0, 1)
    if not chance:
        return 0
    if chance == 1 and not errors:
        return samples
    with localcontext(PRECISE):
        everything = samples * LOG_TWO
        if chance > 0.5 and not errors:
            # Count the labellings that may be missed, since a chance near 1 drowns in the slack.
            spare = Decimal(1 - chance).ln() + everything + _SLACK
            return bisect_left(
                range(samples), True, key=lambda d: log_subsets(samples, samples - d - 1) <= spare
            )
        needed = Decimal(chance).ln() + everything - log_subsets(samples, errors) - _SLACK
        return bisect_left(range(samples), needed, key=lambda d: log_subsets(samples, d))


def _checked_shape(inputs: int, pairs: int | None, free_rows: bool) -> tuple[int, int | None]:
    if free_rows and pairs is None:
        raise InputError("free rows are those of N-2L-1; give pairs")
    return check_count("inputs", inputs), None if pairs is None else check_count("pairs", pairs)
