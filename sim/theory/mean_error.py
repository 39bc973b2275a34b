"""The expected fraction of its own random samples that a Hebbian network gets wrong.

Ji and Psaltis give limits for large N. These formulas hold at every size. Throughout, K counts
the inputs that agree with their weights, so that the field is 2K - N.
"""

import math

import numpy as np

from .binomial import Floats, at_least, at_most, masses
from .window import window

# Sums over a binomial stop this many deviations out. The short reach leaves out 1e-26, which
# only a tiny result can feel; the long one leaves out less than a float can hold.
_SHORT_REACH, _LONG_REACH, _TINY = 11.0, 39.0, 1e-13
# The variance of a weight in a group of two, the least that perfect hardware gives.
_SMOOTH_VARIANCE = 0.75

# The sum of two independent binomials, each as (draws, chance).
Sum = tuple[tuple[int, float], tuple[int, float]]


def majority_bias(group_size: int) -> float:
    """rho(M) = C(2j, j) / 4^j with j = M // 2: a fair sign's correlation with a vote of M."""
    j = group_size // 2
    if j < 500:
        return math.comb(2 * j, j) / (1 << 2 * j)
    series = 1 - 1 / (8 * j) + 1 / (128 * j**2) + 5 / (1024 * j**3) - 21 / (32768 * j**4)
    return series / math.sqrt(math.pi * j)


def neuron_mean_error(inputs: int, samples: int) -> float:
    """For the clipped-Hebb neuron: Pr(2K < N) + Pr(2K = N) / 2, with K ~ Bin(N, (1 + rho) / 2)."""
    return float(neuron_error_at(inputs, np.array([majority_bias(samples)]))[0])


def neuron_error_at(inputs: int, correlations: Floats) -> Floats:
    """The same for each rho: the mean of a weight times a sample's input and label."""
    agree = (1 + correlations) / 2
    return (at_most((inputs - 1) // 2, inputs, agree) + at_most(inputs // 2, inputs, agree)) / 2


def pair_mean_error(inputs: int, pairs: int, group_size: int, k: float) -> float:
    """For N-2L-1 built by eqs. 7 and 8 from L groups that each share a fair label."""
    rho = majority_bias(group_size)
    # Tied weights become -1.
    mean_weight = 0.0 if group_size % 2 else -rho
    return pair_error_at(inputs, pairs, group_size, k, mean_weight, np.array([rho]), np.ones(1))


def pair_error_at(
    inputs: int,
    pairs: int,
    group_size: int,
    k: float,
    mean_weight: float,
    correlations: Floats,
    shares: Floats,
) -> float:
    """The same for weights of any mean, where these shares of the samples have each rho."""
    own = correlations, shares / shares.sum()
    error = _PairModel(inputs, pairs, group_size, k, _SHORT_REACH).mean_error(mean_weight, *own)
    if error < _TINY:
        return _PairModel(inputs, pairs, group_size, k, _LONG_REACH).mean_error(mean_weight, *own)
    return error


class _PairModel:
    def __init__(self, inputs: int, pairs: int, group_size: int, k: float, reach: float) -> None:
        self._inputs, self._pairs, self._reach = inputs, pairs, reach
        a, b = window(inputs, group_size, k)
        # A pair responds when low < K <= high.
        self._positive = ((inputs + a) // 2, (inputs + b) // 2)
        self._negative = ((inputs - b) // 2, (inputs - a) // 2)

    def mean_error(self, mean_weight: float, correlations: Floats, shares: Floats) -> float:
        inputs = self._inputs

        def given(ones: int) -> float:
            def law(rho: float) -> Sum:
                at_one, at_minus_one = (
                    0.5 + (rho + bias) / 2 for bias in (mean_weight, -mean_weight)
                )
                return (ones, at_one), (inputs - ones, at_minus_one)

            misses = [
                (
                    self._outside(law(rho), *self._positive),
                    self._outside(law(-rho), *self._negative),
                )
                for rho in correlations.tolist()
            ]
            positive_miss, negative_miss = (shares @ np.array(misses)).tolist()
            return self._error(positive_miss, negative_miss, other=law(0.0))

        if not mean_weight:
            return given(inputs)
        # With biased weights, the pairs are independent only given the sample's number of +1
        # inputs. The terms vary smoothly over a deviation of that number, and four of them to a
        # deviation give the whole sum to rounding error, in O(sqrt N) time. Where nearly all
        # weights are equal, though, a term changes faster.
        sharpness = min(1.0, math.sqrt(max(0.0, 1 - mean_weight**2) / _SMOOTH_VARIANCE))
        stride = max(1, int(math.isqrt(inputs) // 8 * sharpness))
        counts, weights = (part[::stride] for part in masses(inputs, 0.5, self._reach))
        return float(np.average([given(ones) for ones in counts.tolist()], weights=weights))

    def _error(self, positive_miss: float, negative_miss: float, other: Sum) -> float:
        """The error, given how often a sample's own pair misses it, and K's law in any other."""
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
