"""The range of fields to which a hidden pair responds."""

import math


def window(inputs: int, group_size: int, k: float) -> tuple[int, int]:
    """The integers (a, b) for which a pair that stores M samples responds to a < field <= b.

    Ji and Psaltis, eq. 8: (1 - k) and (1 + k) times a stored sample's mean field, rounded down.
    """
    mean_field = inputs * math.sqrt(2 / (math.pi * group_size))
    return math.floor((1 - k) * mean_field), min(inputs, math.floor((1 + k) * mean_field))
