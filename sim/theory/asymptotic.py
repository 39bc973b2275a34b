"""Theorems 3 and 4 of Ji and Psaltis: the Hebbian capacities of very large networks."""

import math

from ..errors import check_between
from .arguments import check_count, check_tolerance


def asymptotic_neuron_capacity(inputs: int, tolerance: float, *, short_form: bool = False) -> float:
    """Theorem 4: the samples at which the error of N-1 reaches 1/2 - e, as N grows.

    That is 2N / (pi Qinv(1/2 - e)^2). The paper's `short_form`, N / (pi e)^2, is its limit for
    small e. At e = 1/2 the result is 0: without errors, capacity grows more slowly than N.
    """
    inputs, tolerance = check_count("inputs", inputs), check_tolerance(tolerance, 0.5)
    if short_form:
        return inputs / (math.pi * tolerance) ** 2
    from scipy.special import erfinv

    # Qinv(1/2 - e) = sqrt(2) erfinv(2e), which loses nothing to the subtraction.
    return inputs / (math.pi * float(erfinv(2 * tolerance)) ** 2)


def asymptotic_pair_capacity(inputs: int, pairs: int, k: float = 0.5) -> float:
    """Theorem 3: (1 - k)^2 N L / (pi ln L), for N-2L-1 at any error between 0 and 1/2.

    This is the leading order in L only, and is approached far too slowly to size a network by.
    """
    inputs, pairs = check_count("inputs", inputs), check_count("pairs", pairs, 2)
    return (1 - check_between("k", k, 0, 1)) ** 2 * inputs * pairs / (math.pi * math.log(pairs))
