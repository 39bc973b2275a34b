"""Bounds on the VC dimension of d-h-1 networks of threshold units with real weights and biases.

The equations are numbered as in Kraaijveld and Duin, ICPR 1994. h = 0 is a single unit.
"""

import math

from .arguments import check_count


def weight_count(inputs: int, hidden: int) -> int:
    """W, the number of weights and biases."""
    return hidden * (inputs + 2) + 1 if hidden else inputs + 1


def baum_lower_bound(inputs: int, hidden: int, *, rough: bool = False) -> int:
    """Eq. 1 (Baum, 1988): 2 floor(h / 2) d, since each two hidden units pick out d points.

    The `rough` form is eq. 2, W - 2h. It is larger by 1 for even h, and by d + 1 for odd h or 0.
    """
    inputs, hidden = _checked_shape(inputs, hidden)
    return weight_count(inputs, hidden) - 2 * hidden if rough else 2 * (hidden // 2) * inputs


def baum_haussler_upper_bound(inputs: int, hidden: int) -> float:
    """Eq. 3 (Baum and Haussler, 1989): 2 W log2(e (h + 1))."""
    inputs, hidden = _checked_shape(inputs, hidden)
    return 2 * weight_count(inputs, hidden) * math.log2(math.e * (hidden + 1))


def real_weight_bounds(inputs: int, hidden: int) -> dict[str, int]:
    """All four, with the upper bound rounded down as in the paper's tables."""
    return {
        "weights": weight_count(inputs, hidden),
        "baum_lower": baum_lower_bound(inputs, hidden),
        "baum_lower_rough": baum_lower_bound(inputs, hidden, rough=True),
        "baum_haussler_upper": math.floor(baum_haussler_upper_bound(inputs, hidden)),
    }


def _checked_shape(inputs: int, hidden: int) -> tuple[int, int]:
    return check_count("inputs", inputs), check_count("the number of hidden units", hidden, 0)
