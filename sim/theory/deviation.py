"""Theorem 1 of Ji and Psaltis: how many samples make training error a guide to true error.

`dimension` is the VC dimension d, or any upper bound on it, and `tolerance` is the paper's e'.
"""

import math
from decimal import Decimal, localcontext

from .arguments import check_count, check_tolerance
from .logs import PRECISE, log_factorial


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
