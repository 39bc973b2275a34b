"""The expected fraction of its own random samples that a Hebbian network gets wrong.

Ji and Psaltis give limits for large N. These formulas hold at every size. Throughout, K counts
the inputs that agree with their weights, so that the field is 2K - N.
"""

import math

import numpy as np

from .binomial import at_least, at_most, masses
from .window import window

# Sums over a binomial stop this many deviations out. The short reach leaves out 1e-26, which
# only a tiny result can feel; the long one leaves out less than a float can hold.
_SHORT_REACH, _LONG_REACH, _TINY = 11.0, 39.0, 1e-13

# The sum of two independent binomials, each as (draws, chance).
Sum = tuple[tuple[int, float], tuple[int, float]]
_NOTHING = (0, 0.0)


def majority_bias(group_size: int) -> float:
    """rho(M) = C(2j, j) / 4^j with j = M // 2: a fair sign's correlation with a vote of M."""
    j = group_size // 2
    if j < 500:
        return math.comb(2 * j, j) / (1 << 2 * j)
    series = 1 - 1 / (8 * j) + 1 / (128 * j**2) + 5 / (1024 * j**3) - 21 / (32768 * j**4)
    return series / math.sqrt(math.pi * j)


def neuron_mean_error(inputs: int, samples: int) -> float:
    """For the clipped-Hebb neuron: Pr(2K < N) + Pr(2K = N) / 2, with K ~ Bin(N, (1 + rho) / 2)."""
    agree = (1 + majority_bias(samples)) / 2
    return float(at_most([(inputs - 1) // 2, inputs // 2], inputs, agree).mean())


def pair_mean_error(inputs: int, pairs: int, group_size: int, k: float) -> float:
    """For N-2L-1 built by eqs. 7 and 8 from L groups that each share a fair label."""
    error = _PairModel(inputs, pairs, group_size, k, _SHORT_REACH).mean_error()
    if error < _TINY:
        return _PairModel(inputs, pairs, group_size, k, _LONG_REACH).mean_error()
    return error


class _PairModel:
    def __init__(self, inputs: int, pairs: int, group_size: int, k: float, reach: float) -> None:
        self._inputs, self._pairs, self._group_size, self._reach = inputs, pairs, group_size, reach
        a, b = window(inputs, group_size, k)
        # A pair responds when low < K <= high.
        self._positive = ((inputs + a) // 2, (inputs + b) // 2)
        self._negative = ((inputs - b) // 2, (inputs - a) // 2)

    def mean_error(self) -> float:
        inputs, rho = self._inputs, majority_bias(self._group_size)
        if self._group_size % 2:
            return self._error(
                positive=((inputs, (1 + rho) / 2), _NOTHING),
                negative=((inputs, (1 - rho) / 2), _NOTHING),
                other=((inputs, 0.5), _NOTHING),
            )
        # Tied weights become -1, so the pairs are independent only given the sample's number
        # of +1 inputs. The terms vary smoothly over a deviation of that number, and four of
        # them to a deviation give the whole sum to rounding error, in O(sqrt N) time.
        stride = max(1, math.isqrt(inputs) // 8)
        counts, weights = (part[::stride] for part in masses(inputs, 0.5, self._reach))
        errors = [
            self._error(
                positive=((ones, 0.5), (inputs - ones, 0.5 + rho)),
                negative=((ones, 0.5 - rho), (inputs - ones, 0.5)),
                other=((ones, (1 - rho) / 2), (inputs - ones, (1 + rho) / 2)),
            )
            for ones in counts.tolist()
        ]
        return float(np.average(errors, weights=weights))

    def _error(self, positive: Sum, negative: Sum, other: Sum) -> float:
        """The error, given the law of K in the sample's own pair, by label, and in any other."""
        positive_miss = self._outside(positive, *self._positive)
        negative_miss = self._outside(negative, *self._negative)
        below, above = self._tails(other, (*self._negative, *self._positive))
        up, down = max(0.0, above[2] - above[3]) / 2, max(0.0, below[1] - below[0]) / 2

        # The other L - 1 pairs add D = ups - downs, in units of 2, and a sum of 0 gives -1.
        active, weights = masses(self._pairs - 1, up + down, self._reach)
        share = up / (up + down) if up + down else 0.5
        wrong = (
            (1 - positive_miss) * at_most((active - 1) // 2, active, share)  # D <= -1
            + positive_miss * at_most(active // 2, active, share)  # D <= 0
            + (1 - negative_miss) * at_least((active + 3) // 2, active, share)  # D >= 2
            + negative_miss * at_least(active // 2 + 1, active, share)  # D >= 1
        )
        return float(weights @ wrong) / 2

    def _outside(self, law: Sum, low: int, high: int) -> float:
        below, above = self._tails(law, (low, high))
        return below[0] + above[1]

    def _tails(self, law: Sum, cuts: tuple[int, ...]) -> tuple[list[float], list[float]]:
        """Pr(K <= cut) and Pr(K > cut), each summed from its own end."""
        (first, first_masses), (second, second_masses) = (
            masses(draws, chance, self._reach) for draws, chance in law
        )
        below = np.concatenate([[0.0], np.cumsum(first_masses)])
        above = np.concatenate([np.cumsum(first_masses[::-1])[::-1], [0.0]])
        places = np.clip(np.array(cuts)[:, None] - second - first[0] + 1, 0, len(first))
        return (
            (below[places] * second_masses).sum(axis=1).tolist(),
            (above[places] * second_masses).sum(axis=1).tolist(),
        )
