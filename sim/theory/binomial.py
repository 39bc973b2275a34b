"""The binomial distribution, with small tails kept to full relative precision.

scipy is imported on first use, so that loading a network does not wait for it.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

_LEAST_DIVISOR = 1e-300


def at_most(count: ArrayLike, draws: ArrayLike, chance: float | Floats) -> Floats:
    """Pr(Bin(draws, chance) <= count), element by element."""
    from scipy.special import betaincc

    if isinstance(count, int) and isinstance(draws, int) and 0 <= count < draws:
        # numpy would take longer to look for the edges of one count than scipy takes for its tail.
        return np.asarray(betaincc(float(count + 1), float(draws - count), chance))
    k, n = np.asarray(count, float), np.asarray(draws, float)
    inside = (k >= 0) & (k < n)
    tail = betaincc(np.where(inside, k + 1, 1.0), np.where(inside, n - k, 1.0), chance)
    return np.where(inside, tail, k >= n)


def at_least(count: ArrayLike, draws: ArrayLike, chance: float | Floats) -> Floats:
    """Pr(Bin(draws, chance) >= count), element by element."""
    return at_most(np.subtract(draws, count), draws, 1 - chance)


def masses(draws: ArrayLike, chance: ArrayLike, deviations: float) -> tuple[Counts, Floats]:
    """The counts near the mean and their probabilities, in order along a new last axis.

    By Bernstein's inequality, less than 2 exp(-deviations^2 / 2) is left out. Several distributions
    are padded to one length with counts of probability 0.
    """
    n, p = np.asarray(draws)[..., None], np.clip(chance, 0.0, 1.0)[..., None]
    mode, skew = np.minimum(np.floor((n + 1) * p), n), deviations**2 / 6
    reach = math.ceil(skew + math.sqrt(skew**2 + deviations**2 * (n * p * (1 - p)).max())) + 1
    below, above = int(min(reach, mode.max())), int(min(reach, (n - mode).max()))

    # Ratios of neighbours avoid the cancellation between large log-factorials.
    def side(length: int, ahead: Floats, forth: Floats, back: Floats) -> Floats:
        steps = np.arange(length, dtype=np.float64)
        ratios = np.maximum(ahead - steps, 0) / (n - ahead + 1 + steps)
        return np.cumprod(ratios * (forth / np.maximum(back, _LEAST_DIVISOR)), axis=-1)

    lower, upper = side(below, mode, 1 - p, p), side(above, n - mode, p, 1 - p)
    weights = np.concatenate([lower[..., ::-1], np.ones_like(mode), upper], axis=-1)
    weights /= weights.sum(axis=-1, keepdims=True)
    return mode.astype(np.int64) + np.arange(-below, above + 1), weights


def lower_limit(successes: int, trials: int, risk: float) -> float:
    """Clopper and Pearson's lower limit on a chance of success. `risk` bounds its error rate."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, risk)) if successes else 0.0


def confidence_interval(successes: int, trials: int, level: float) -> tuple[float, float]:
    """Clopper and Pearson's two-sided interval for a chance of success."""
    risk = (1 - level) / 2
    return lower_limit(successes, trials, risk), 1 - lower_limit(trials - successes, trials, risk)


def entropy(chance: float) -> float:
    """The bits in one toss of a coin with this chance."""
    return -sum(p * math.log2(p) for p in (chance, 1 - chance) if p)
