"""Bounds that hold whatever the rule: on the VC dimension, and on the error of generalisation.

The bounds subtract logarithms as large as 1e20 and need the difference to many places, so these
are decimals, to be combined under `PRECISE`.

The equations are numbered as in Kraaijveld and Duin, ICPR 1994. h = 0 is a single unit.

`dimension` is the VC dimension d, or any upper bound on it, and `tolerance` is the paper's e'.
"""

import math
from bisect import bisect_left
from decimal import Context, Decimal, localcontext
from functools import lru_cache

import numpy as np

from ..errors import InputError, check_real
from .arguments import check_count, check_tolerance

PRECISE = Context(prec=45)
LOG_TWO = PRECISE.ln(2)

_STIRLING_FROM = 100  # From here on, three terms of the series are good to 1e-17.
_DEVIATIONS = 10


@lru_cache(maxsize=256)
def log_factorial(n: int) -> Decimal:
    if n < _STIRLING_FROM:
        return PRECISE.ln(math.factorial(n))
    rest = math.log(2 * math.pi * n) / 2 + 1 / (12 * n) - 1 / (360 * n**3) + 1 / (1260 * n**5)
    with localcontext(PRECISE):
        return n * (Decimal(n).ln() - 1) + Decimal(rest)


def log_subsets(n: int, most: int) -> Decimal:
    """ln S(n, most), where S counts the subsets of n things that have at most `most` members."""
    with localcontext(PRECISE):
        if most >= n:
            return n * LOG_TWO
        if 2 * most > n:
            larger = (log_subsets(n, n - most - 1) - n * LOG_TWO).exp()
            return n * LOG_TWO + (1 - larger).ln()
        # Sum down from the largest term, as multiples of it, until the rest cannot be felt.
        reach = _DEVIATIONS * (math.isqrt(n) // 2 + _DEVIATIONS)
        if 2 * most < n:
            reach = min(reach, _DEVIATIONS**2 * n // (2 * (n - 2 * most)) + 1)
        sizes = np.arange(most, max(0, most - reach), -1, dtype=np.float64)
        multiples = float(np.cumprod(sizes / (n - sizes + 1)).sum())
        largest = log_factorial(n) - log_factorial(most) - log_factorial(n - most)
        return largest + Decimal(math.log1p(multiples))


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


def weight_count(inputs: int, hidden: int) -> int:
    """W, the number of weights and biases."""
    return hidden * (inputs + 2) + 1 if hidden else inputs + 1


def baum_lower_bound(inputs: int, hidden: int, *, rough: bool = False) -> int:
    """Eq. 1 (Baum, 1988): 2 floor(h / 2) d, since each two hidden units pick out d points.

    The `rough` form is eq. 2, W - 2h. It is larger by 1 for even h, and by d + 1 for odd h or 0.
    """
    inputs, hidden = _checked_sizes(inputs, hidden)
    return weight_count(inputs, hidden) - 2 * hidden if rough else 2 * (hidden // 2) * inputs


def baum_haussler_upper_bound(inputs: int, hidden: int) -> float:
    """Eq. 3 (Baum and Haussler, 1989): 2 W log2(e (h + 1))."""
    inputs, hidden = _checked_sizes(inputs, hidden)
    return 2 * weight_count(inputs, hidden) * math.log2(math.e * (hidden + 1))


def real_weight_bounds(inputs: int, hidden: int) -> dict[str, int]:
    """All four, with the upper bound rounded down as in the paper's tables."""
    return {
        "weights": weight_count(inputs, hidden),
        "baum_lower": baum_lower_bound(inputs, hidden),
        "baum_lower_rough": baum_lower_bound(inputs, hidden, rough=True),
        "baum_haussler_upper": math.floor(baum_haussler_upper_bound(inputs, hidden)),
    }


def _checked_sizes(inputs: int, hidden: int) -> tuple[int, int]:
    return check_count("inputs", inputs), check_count("the number of hidden units", hidden, 0)


def log_deviation_bound(samples: int, dimension: int, tolerance: float) -> float:
    """ln h(2M; d, e), which stays finite where h is too small for a float."""
    samples, dimension = check_count("samples", samples), check_count("the dimension", dimension, 0)
    tolerance = check_tolerance(tolerance)
    if 2 * samples <= dimension:
        return 0.0
    with localcontext(PRECISE):
        growth = dimension * Decimal(2 * samples).ln() - log_factorial(dimension)
        return min(0.0, float(Decimal(6).ln() + growth - Decimal(tolerance) ** 2 * samples / 8))


def deviation_bound(samples: int, dimension: int, tolerance: float) -> float:
    """h(2M; d, e) = min(1, 6 (2M)^d exp(-e^2 M / 8) / d!), or 1 if 2M <= d.

    It bounds the chance that, on M samples, the training and true errors of any network of the
    architecture differ by more than e.
    """
    return math.exp(log_deviation_bound(samples, dimension, tolerance))


def sample_bound_constant(tolerance: float) -> float:
    """The constant A: the larger root of ln(2A) + 1 - e^2 A / 8 = 0."""
    scale = 8 / check_tolerance(tolerance) ** 2
    # The two roots lie on either side of `scale`, and from there this map climbs to the larger.
    root = scale
    while (better := scale * (math.log(2 * root) + 1)) > root:
        root = better
    return root


def universal_sample_bound(dimension: int, tolerance: float) -> float:
    """A d: the number of samples near which h falls from 1 to 0, the more sharply the larger d."""
    return sample_bound_constant(tolerance) * check_count("the dimension", dimension, 0)
