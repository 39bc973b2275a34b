"""Bounds that hold for any learning rule: on the VC dimension, and on generalisation.

They subtract logarithms as large as 1e20 and need the difference to many places. So logarithms are
decimals, combined in the context `_PRECISE`.
"""

import math
from bisect import bisect_left
from decimal import Context, Decimal, localcontext
from functools import lru_cache

import numpy as np

from ..errors import InputError, argument, check_integer, check_real

_PRECISE = Context(prec=45)
_LOG_TWO = _PRECISE.ln(2)

MAX_COUNT = 10**24
MIN_TOLERANCE = 1e-100
MAX_SAUER_SAMPLES = 10**12

# More than the logarithms' rounding error, so that rounding can only weaken a lower bound.
_SLACK = Decimal("1e-10")

_STIRLING_FROM = 100  # From here on, three terms of the series are good to 1e-17.
_DEVIATIONS = 10


def counting_bound(inputs: int, pairs: int | None = None, *, free_rows: bool = False) -> float:
    """An upper bound on the VC dimension: log2 of the number of distinct networks.

    A field has the parity of N, so a threshold in [-N, N] can cut it in only N + 1 ways.

    Parameters
    ----------
    inputs, pairs : int
        N and L. Without `pairs` the network is N-1.
    free_rows : bool
        Whether the two units of a pair have a row each. It needs `pairs`.

    Returns
    -------
    float
        N for N-1. For N-2L-1, NL + 2L log2(N + 1), and NL more with free rows.

    Raises
    ------
    InputError
        If a size is out of range, or `free_rows` is set without `pairs`.

    References
    ----------
    Ji and Psaltis (1991), section 3.2.2, but counting a shared row once, and both thresholds.
    """
    inputs, pairs = _checked_shape(inputs, pairs, free_rows)
    if pairs is None:
        return inputs
    return pairs * ((2 if free_rows else 1) * inputs + 2 * math.log2(inputs + 1))


def printed_counting_bound(inputs: int, pairs: int | None = None, free_rows: bool = False) -> float:
    """W + L log2(2N), as Ji and Psaltis print it. Only for comparison with `counting_bound`.

    Their W counts all 2NL weights, which is what `free_rows` gives; otherwise W is NL. With their
    W it is never below the `counting_bound` of their network, whose pairs share a row.
    """
    inputs, pairs = _checked_shape(inputs, pairs, free_rows)
    if pairs is None:
        return inputs
    return pairs * ((2 if free_rows else 1) * inputs + math.log2(2 * inputs))


def construction_bound(inputs: int, pairs: int) -> int:
    """A lower bound on the VC dimension of N-2L-1: min(L, 2^N), by a pair for each pattern."""
    inputs, pairs = check_count("inputs", inputs), check_count("pairs", pairs)
    return min(pairs, 1 << min(inputs, pairs.bit_length()))


def sauer_bound(samples: int, chance: float, *, errors: int = 0) -> int:
    """A lower bound on the VC dimension, from what some learning rule is known to store.

    Let S(P, j) = C(P, 0) + ... + C(P, j). By Sauer's lemma the architecture gives P patterns at
    most S(P, d) labellings, and each lies within `errors` of S(P, errors) labellings.

    Parameters
    ----------
    samples, chance, errors : int, float, int
        With at least this chance, the rule makes at most `errors` errors on P samples with
        independent fair labels. P is at most 1e12.

    Returns
    -------
    int
        The least d with S(P, d) S(P, errors) >= chance 2^P.

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> sauer_bound(73, 0.8)
    40
    """
    samples = check_count("samples", samples, 0, MAX_SAUER_SAMPLES)
    errors = check_count("errors", errors, 0, samples)
    chance = check_real(argument("chance"), chance, 0, 1)
    if not chance:
        return 0
    if chance == 1 and not errors:
        return samples
    with localcontext(_PRECISE):
        everything = samples * _LOG_TWO
        if chance > 0.5 and not errors:
            # Count the labellings that may be missed, since _SLACK would swamp a chance near 1.
            spare = Decimal(1 - chance).ln() + everything + _SLACK
            return bisect_left(
                range(samples), True, key=lambda d: _log_subsets(samples, samples - d - 1) <= spare
            )
        needed = Decimal(chance).ln() + everything - _log_subsets(samples, errors) - _SLACK
        return bisect_left(range(samples), needed, key=lambda d: _log_subsets(samples, d))


def weight_count(inputs: int, hidden: int) -> int:
    """W, the number of weights and biases."""
    return hidden * (inputs + 2) + 1 if hidden else inputs + 1


def baum_lower_bound(inputs: int, hidden: int, *, rough: bool = False) -> int:
    """A lower bound on the VC dimension of a network with real weights and one hidden layer.

    Parameters
    ----------
    inputs, hidden : int
        N and h. The network has W = h (N + 2) + 1 weights and biases, or N + 1 if h = 0.
    rough : bool
        Give W - 2h instead, which is larger by 1 for even h, and by N + 1 for odd h or 0.

    Returns
    -------
    int
        2 floor(h / 2) N, since every two hidden units can pick out N points.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Baum (1988), as eqs. 1 and 2 of Kraaijveld and Duin (1994).
    """
    inputs, hidden = check_count("inputs", inputs), check_count("hidden", hidden, 0)
    return weight_count(inputs, hidden) - 2 * hidden if rough else 2 * (hidden // 2) * inputs


def baum_haussler_upper_bound(inputs: int, hidden: int) -> float:
    """An upper bound on the VC dimension of a network with real weights and one hidden layer.

    Parameters
    ----------
    inputs, hidden : int
        N and h, which give W as in `baum_lower_bound`.

    Returns
    -------
    float
        2 W log2(e (h + 1)), where e is Euler's number.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Baum and Haussler (1989), as eq. 3 of Kraaijveld and Duin (1994).
    """
    inputs, hidden = check_count("inputs", inputs), check_count("hidden", hidden, 0)
    return 2 * weight_count(inputs, hidden) * math.log2(math.e * (hidden + 1))


def real_weight_bounds(inputs: int, hidden: int) -> dict[str, int]:
    """W and Baum's three bounds. The upper one is rounded down, as Kraaijveld and Duin print it."""
    return {
        "weights": weight_count(inputs, hidden),
        "baum_lower": baum_lower_bound(inputs, hidden),
        "baum_lower_rough": baum_lower_bound(inputs, hidden, rough=True),
        "baum_haussler_upper": math.floor(baum_haussler_upper_bound(inputs, hidden)),
    }


def log_deviation_bound(samples: int, dimension: int, tolerance: float) -> float:
    """The natural logarithm of `deviation_bound`.

    Parameters
    ----------
    samples, dimension, tolerance
        As for `deviation_bound`.

    Returns
    -------
    float
        ln h(2M; d, tau). It stays finite where h is too small for a float.

    Raises
    ------
    InputError
        If an argument is out of range.
    """
    samples, dimension = check_count("samples", samples), check_count("dimension", dimension, 0)
    tolerance = check_tolerance(tolerance)
    if 2 * samples <= dimension:
        return 0.0
    with localcontext(_PRECISE):
        growth = dimension * Decimal(2 * samples).ln() - _log_factorial(dimension)
        return min(0.0, float(Decimal(6).ln() + growth - Decimal(tolerance) ** 2 * samples / 8))


def deviation_bound(samples: int, dimension: int, tolerance: float) -> float:
    """A bound on the chance that any network's training and true errors differ by more than tau.

    Parameters
    ----------
    samples, dimension, tolerance : int, int, float
        The number M of training samples, the architecture's VC dimension d, and tau.

    Returns
    -------
    float
        h(2M; d, tau) = min(1, 6 (2M)^d exp(-tau^2 M / 8) / d!), or 1 if 2M <= d.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Ji and Psaltis (1991), Theorem 1.
    """
    return math.exp(log_deviation_bound(samples, dimension, tolerance))


def sample_bound_constant(tolerance: float) -> float:
    """The constant A of `universal_sample_bound`.

    Parameters
    ----------
    tolerance : float
        The allowed difference tau between the training error and the true error.

    Returns
    -------
    float
        The larger root of ln(2A) + 1 - tau^2 A / 8 = 0.

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> round(sample_bound_constant(0.1))
    8602
    """
    scale = 8 / check_tolerance(tolerance) ** 2
    # The two roots lie on either side of `scale`, and from there this map climbs to the larger.
    root = scale
    while (better := scale * (math.log(2 * root) + 1)) > root:
        root = better
    return root


def universal_sample_bound(dimension: int, tolerance: float) -> float:
    """The number of samples near which `deviation_bound` falls from 1 to 0.

    Parameters
    ----------
    dimension, tolerance : int, float
        d and tau. The larger d is, the sharper the fall.

    Returns
    -------
    float
        A d, where A is `sample_bound_constant(tolerance)`.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Ji and Psaltis (1991), Theorem 1.
    """
    return sample_bound_constant(tolerance) * check_count("dimension", dimension, 0)


def check_count(name: str, value: object, low: int = 1, high: int = MAX_COUNT) -> int:
    """Return `value` as an int. A whole float will do, since sizes are often written as 1e9."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return check_integer(argument(name), whole, low, high)


def check_tolerance(value: object, most: float = 1.0) -> float:
    return check_real(argument("tolerance"), value, MIN_TOLERANCE, most)


def _checked_shape(inputs: int, pairs: int | None, free_rows: bool) -> tuple[int, int | None]:
    if free_rows and pairs is None:
        raise InputError(f"free rows are those of N-2L-1; give {argument('pairs')}")
    return check_count("inputs", inputs), None if pairs is None else check_count("pairs", pairs)


@lru_cache(maxsize=256)
def _log_factorial(n: int) -> Decimal:
    if n < _STIRLING_FROM:
        return _PRECISE.ln(math.factorial(n))
    rest = math.log(2 * math.pi * n) / 2 + 1 / (12 * n) - 1 / (360 * n**3) + 1 / (1260 * n**5)
    with localcontext(_PRECISE):
        return n * (Decimal(n).ln() - 1) + Decimal(rest)


def _log_subsets(n: int, most: int) -> Decimal:
    """ln S(n, most), where S counts the subsets of n things that have at most `most` members."""
    with localcontext(_PRECISE):
        if most >= n:
            return n * _LOG_TWO
        if 2 * most > n:
            larger = (_log_subsets(n, n - most - 1) - n * _LOG_TWO).exp()
            return n * _LOG_TWO + (1 - larger).ln()
        # Sum downwards from the largest term, in multiples of it, until the rest is negligible.
        reach = _DEVIATIONS * (math.isqrt(n) // 2 + _DEVIATIONS)
        if 2 * most < n:
            reach = min(reach, _DEVIATIONS**2 * n // (2 * (n - 2 * most)) + 1)
        sizes = np.arange(most, max(0, most - reach), -1, dtype=np.float64)
        multiples = float(np.cumprod(sizes / (n - sizes + 1)).sum())
        largest = _log_factorial(n) - _log_factorial(most) - _log_factorial(n - most)
        return largest + Decimal(math.log1p(multiples))
