"""The binomial law, with small tails kept to full relative precision.

scipy is imported on first use, so that loading a network does not wait for it.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def at_most(count: ArrayLike, draws: ArrayLike, chance: float | Floats) -> Floats:
    """Pr(Bin(draws, chance) <= count), element by element."""
    from scipy.special import betaincc

    k, n = np.broadcast_arrays(np.asarray(count, float), np.asarray(draws, float))
    inside = (k >= 0) & (k < n)
    tail = betaincc(np.where(inside, k + 1, 1.0), np.where(inside, n - k, 1.0), chance)
    return np.where(inside, tail, k >= n)


def at_least(count: ArrayLike, draws: ArrayLike, chance: float) -> Floats:
    """Pr(Bin(draws, chance) >= count), element by element."""
    return at_most(np.subtract(draws, count), draws, 1 - chance)


def masses(draws: int, chance: float, deviations: float) -> tuple[NDArray[np.int64], Floats]:
    """The counts near the mean, in order, and their probabilities.

    By Bernstein's inequality, less than 2 exp(-deviations^2 / 2) is left out.
    """
    if not 0 < chance < 1:
        return np.array([draws if chance >= 1 else 0]), np.ones(1)
    mean, skew = draws * chance, deviations**2 / 6
    reach = skew + math.sqrt(skew**2 + deviations**2 * mean * (1 - chance))
    counts = np.arange(max(0, math.floor(mean - reach)), min(draws, math.ceil(mean + reach)) + 1)
    # Ratios of neighbours avoid the cancellation between large log-factorials.
    ratios = (draws - counts[:-1]) / counts[1:] * (chance / (1 - chance))
    peak = int(np.count_nonzero(ratios > 1))
    weights = np.concatenate(
        [np.cumprod(1 / ratios[:peak][::-1])[::-1], [1.0], np.cumprod(ratios[peak:])]
    )
    return counts, weights / weights.sum()


def lower_limit(successes: int, trials: int, risk: float) -> float:
    """Clopper and Pearson's limit, which exceeds the true chance of success with at most `risk`."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, risk)) if successes else 0.0


def confidence_interval(successes: int, trials: int, level: float) -> tuple[float, float]:
    """Clopper and Pearson's two-sided interval for a chance of success."""
    risk = (1 - level) / 2
    return lower_limit(successes, trials, risk), 1 - lower_limit(trials - successes, trials, risk)
