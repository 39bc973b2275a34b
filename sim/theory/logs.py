"""Logarithms of counts that no float can hold.

The bounds subtract logarithms as large as 1e20 and need the difference to many places, so these
are decimals, to be combined under `PRECISE`.
"""

import math
from decimal import Context, Decimal, localcontext
from functools import lru_cache

import numpy as np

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
