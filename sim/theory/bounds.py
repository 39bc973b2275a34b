"""Bounds that hold for an architecture, whatever rule trains it."""

import math


def counting_bound(inputs: int, pairs: int | None = None, free_rows: bool = False) -> float:
    """An upper bound on the VC dimension: log2 of the number of distinct networks.

    This is the counting argument of Ji and Psaltis, with both thresholds of a pair counted.
    A field has the parity of N, so a threshold in [-N, N] cuts it in only N + 1 ways.
    """
    if pairs is None:
        return inputs
    return pairs * ((1 + free_rows) * inputs + 2 * math.log2(inputs + 1))
