"""The range of fields to which a hidden pair responds."""

import math

from ..errors import check_between
from .arguments import check_count


def window(inputs: int, group_size: int, k: float = 0.5) -> tuple[int, int]:
    """The integers (a, b) for which a pair that stores M samples responds to a < field <= b.

    Ji and Psaltis, eq. 8: (1 - k) and (1 + k) times a stored sample's mean field, rounded down.
    """
    inputs, group_size = check_count("inputs", inputs), check_count("the group size", group_size)
    k = check_between("k", k, 0, 1)
    mean_field = inputs * math.sqrt(2 / (math.pi * group_size))
    return math.floor((1 - k) * mean_field), min(inputs, math.floor((1 + k) * mean_field))


def next_window_moves(inputs: int, group_size: int, k: float) -> list[int]:
    """The next few group sizes at which rounding takes an end of the window past a field."""
    sizes = set()
    for factor, end in zip((1 - k, 1 + k), window(inputs, group_size, k), strict=True):
        field = end - (inputs + end) % 2
        for level in (field, field - 2):
            if level > 0:
                sizes.add(math.floor(2 / math.pi * (factor * inputs / level) ** 2) + 1)
    return sorted(sizes)
