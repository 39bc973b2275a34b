"""The Hebbian networks of Ji and Psaltis: their windows, mean errors and asymptotic capacities.

The paper gives limits for large N, but the mean errors here are exact at every size. K counts the
inputs that agree with their weights, so that the field is 2K - N. rho is the correlation of a
weight with a stored sample's input times its label.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import argument, check_between
from ..limits import MAX_INPUTS, MAX_UNITS
from ..words import slices
from .binomial import Counts, Floats, at_least, at_most, masses
from .bounds import check_count, check_tolerance

# Sums over a binomial stop this many deviations from its mean. A tiny result needs a longer reach,
# and what the longest leaves out is too small for a float.
_USUAL_REACH, _LONGEST_REACH = 8.5, 39.0
_LEFT_OUT = 1e-11
# A smooth sum takes only terms _SPACING deviations apart, provided that three interleaved parts of
# it then agree to within _AGREEMENT.
_SPACING, _AGREEMENT = 0.38, 1e-6
_MASSES_AT_ONCE = 1 << 15


def window(inputs: int, group_size: int, k: float = 0.5) -> tuple[int, int]:
    """The thresholds (a, b) of a pair of hidden units, which responds to a < field <= b.

    Parameters
    ----------
    inputs, group_size, k : int, int, float
        N, the number M of samples that the pair stores, and the window's relative half-width.

    Returns
    -------
    a, b : int
        1 - k and 1 + k times a stored sample's mean field N sqrt(2 / (pi M)), rounded down. b is at
        most N.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Ji and Psaltis (1991), eq. 8.
    """
    inputs, group_size = check_count("inputs", inputs), check_count("group_size", group_size)
    k = check_between(argument("k"), k, 0, 1)
    mean_field = inputs * math.sqrt(2 / (math.pi * group_size))
    return math.floor((1 - k) * mean_field), min(inputs, math.floor((1 + k) * mean_field))


def next_window_moves(inputs: int, group_size: int, k: float) -> list[int]:
    """The next few group sizes at which an end of the window passes a possible field."""
    sizes = set()
    for factor, end in zip((1 - k, 1 + k), window(inputs, group_size, k), strict=True):
        field = end - (inputs + end) % 2
        for level in (field, field - 2):
            if level > 0:
                sizes.add(math.floor(2 / math.pi * (factor * inputs / level) ** 2) + 1)
    return sorted(sizes)


def majority_bias(group_size: int) -> float:
    """rho(M) = C(2j, j) / 4^j with j = M // 2: a fair sign's correlation with a vote of M."""
    j = group_size // 2
    if j < 500:
        return math.comb(2 * j, j) / (1 << 2 * j)
    series = 1 - 1 / (8 * j) + 1 / (128 * j**2) + 5 / (1024 * j**3) - 21 / (32768 * j**4)
    return series / math.sqrt(math.pi * j)


def majority_mean(group_size: int) -> float:
    """The mean of a vote of M fair signs, in which a tie becomes -1."""
    return 0.0 if group_size % 2 else -majority_bias(group_size)


def neuron_mean_error(inputs: int, samples: int) -> float:
    """The exact mean training error of N-1 with clipped Hebbian weights, on random samples.

    Parameters
    ----------
    inputs, samples : int
        N, at most 2^20, and P.

    Returns
    -------
    float
        Pr(2K < N) + Pr(2K = N) / 2, where K ~ Bin(N, (1 + rho) / 2), rho = C(2j, j) / 4^j and j =
        floor(P / 2).

    Raises
    ------
    InputError
        If an argument is out of range.

    Examples
    --------
    >>> round(neuron_mean_error(3, 3), 5)
    0.15625
    """
    inputs, samples = check_count("inputs", inputs, 1, MAX_INPUTS), check_count("samples", samples)
    return float(neuron_error_at(inputs, np.array([majority_bias(samples)]))[0])


def neuron_error_at(inputs: int, correlations: Floats) -> Floats:
    """The mean error of N-1 for each rho in `correlations`."""
    agree = (1 + correlations) / 2
    return (at_most((inputs - 1) // 2, inputs, agree) + at_most(inputs // 2, inputs, agree)) / 2


def pair_mean_error(inputs: int, pairs: int, group_size: int, k: float = 0.5) -> float:
    """The exact mean training error of the Hebbian N-2L-1 network, on random samples.

    Each pair stores one group of samples, which share a fair label.

    Parameters
    ----------
    inputs, pairs, group_size, k : int, int, int, float
        N and L, each at most 2^20, and the M and k of `window`.

    Returns
    -------
    float
        The chance that a stored sample's own pair and the L - 1 others sum to the wrong sign.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Ji and Psaltis (1991), eqs. 7 and 8, define the network.
    """
    inputs = check_count("inputs", inputs, 1, MAX_INPUTS)
    pairs = check_count("pairs", pairs, 1, MAX_UNITS)
    group_size = check_count("group_size", group_size)
    edges, rho = window(inputs, group_size, k), np.array([majority_bias(group_size)])
    return PairModel(inputs, pairs, edges, majority_mean(group_size), rho, np.ones(1)).mean_error()


@dataclass(frozen=True)
class PairModel:
    """N-2L-1 with weights of any mean. The fractions `shares` of the samples have each rho."""

    inputs: int
    pairs: int
    window: tuple[int, int]
    mean_weight: float
    correlations: Floats
    shares: Floats
    reach: float = _USUAL_REACH

    def mean_error(self) -> float:
        error = self._error_within_reach()
        needed = math.sqrt(-2 * (math.log(_LEFT_OUT) + math.log(error))) if error else math.inf
        if needed <= self.reach:
            return error
        return replace(self, reach=min(needed, _LONGEST_REACH))._error_within_reach()

    def _error_within_reach(self) -> float:
        inputs, mean_weight = self.inputs, self.mean_weight
        if not mean_weight:
            return float(self._errors_given(np.array([inputs]))[0])
        # With biased weights, the pairs are independent only given the sample's number of +1
        # inputs. The terms vary smoothly with that number, so a few of them give the whole sum.
        # It takes more where pairs are many, or where nearly all weights are equal.
        ones, chances = masses(inputs, 0.5, self.reach)
        errors = np.full(len(ones), np.nan)
        stride = max(1, int(_SPACING * math.sqrt(inputs * max(0.0, 1 - mean_weight**2)) / 2))
        while True:
            new = stride * np.flatnonzero(np.isnan(errors[::stride]))
            errors[new] = self._errors_given(ones[new])
            terms = errors[::stride] * chances[::stride]
            thirds = [terms[first::3].sum() for first in range(3)]
            if stride == 1 or np.ptp(thirds) <= _AGREEMENT * min(thirds):
                return float(terms.sum() / chances[::stride].sum())
            stride //= 2

    def _errors_given(self, ones: Counts) -> Floats:
        """The error for each number of +1 inputs."""
        # A sample's rho in another pair, in its own positive pair, and in its own negative pair.
        rhos = np.concatenate([[0.0], self.correlations, -self.correlations])[:, None]
        width = self.reach * (len(rhos) * math.sqrt(self.inputs) + math.sqrt(self.pairs))
        parts = slices(len(ones), int(_MASSES_AT_ONCE / width))
        return np.concatenate([self._errors(*self._tails(ones[part], rhos)) for part in parts])

    def _tails(self, ones: Counts, rhos: Floats) -> tuple[Floats, Floats]:
        """Pr(K <= cut) and Pr(K > cut) as (cuts, rhos, ones), each summed from its own end."""
        (a, b), mean = self.window, self.mean_weight
        # A negative pair responds when K is above the first cut but not the second, and a
        # positive pair likewise for the other two.
        cuts = (self.inputs + np.array([-b, -a, a, b])) // 2
        first, first_masses = masses(ones, 0.5 + (rhos + mean) / 2, self.reach)
        second, second_masses = masses(self.inputs - ones, 0.5 + (rhos - mean) / 2, self.reach)
        laws, length = first.shape[:-1], first.shape[-1]
        below, above = np.zeros((2, *laws, length + 1))
        np.cumsum(first_masses, axis=-1, out=below[..., 1:])
        np.cumsum(first_masses[..., ::-1], axis=-1, out=above[..., -2::-1])
        places = (cuts[:, None, None, None] + 1 - first[..., :1] - second).clip(0, length)
        places += np.arange(0, below.size, length + 1).reshape(*laws, 1)
        return (
            np.einsum("...i,...i", below.take(places), second_masses),
            np.einsum("...i,...i", above.take(places), second_masses),
        )

    def _errors(self, below: Floats, above: Floats) -> Floats:
        shares = self.shares
        positive, negative = slice(1, 1 + len(shares)), slice(1 + len(shares), None)
        positive_miss = (shares @ (below[2, positive] + above[3, positive]))[:, None]
        negative_miss = (shares @ (below[0, negative] + above[1, negative]))[:, None]
        up = np.maximum(above[2, 0] - above[3, 0], 0) / 2
        down = np.maximum(below[1, 0] - below[0, 0], 0) / 2

        # The other L - 1 pairs add D = ups - downs, in units of 2, and a sum of 0 gives -1.
        active, weights = masses(self.pairs - 1, up + down, self.reach)
        share = np.divide(up, up + down, out=np.full_like(up, 0.5), where=up + down > 0)[:, None]
        wrong = (
            (1 - positive_miss) * at_most((active - 1) // 2, active, share)  # D <= -1
            + positive_miss * at_most(active // 2, active, share)  # D <= 0
            + (1 - negative_miss) * at_least((active + 3) // 2, active, share)  # D >= 2
            + negative_miss * at_least(active // 2 + 1, active, share)  # D >= 1
        )
        return np.asarray((weights * wrong).sum(axis=1) / 2)


def asymptotic_neuron_capacity(inputs: int, tolerance: float, *, short_form: bool = False) -> float:
    """The number of samples at which the error of Hebbian N-1 reaches 1/2 - tau, for large N.

    Parameters
    ----------
    inputs, tolerance : int, float
        N, and tau up to 1/2. There the result is 0: without errors, capacity grows slower than N.
    short_form : bool
        Give the paper's N / (pi tau)^2 instead. It is the limit for small tau only: 2% too high at
        0.1, and 3.6 times too high at 0.49.

    Returns
    -------
    float
        2N / (pi Qinv(1/2 - tau)^2), where Q is the upper tail of the standard normal.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Ji and Psaltis (1991), Theorem 4, has the short form. The other is derived by us.
    """
    inputs, tolerance = check_count("inputs", inputs), check_tolerance(tolerance, 0.5)
    if short_form:
        return inputs / (math.pi * tolerance) ** 2
    from scipy.special import erfinv

    # Qinv(1/2 - tau) = sqrt(2) erfinv(2 tau), which loses nothing to the subtraction.
    return inputs / (math.pi * float(erfinv(2 * tolerance)) ** 2)


def asymptotic_pair_capacity(inputs: int, pairs: int, k: float = 0.5) -> float:
    """The capacity of the Hebbian N-2L-1 network at any error below 1/2, to leading order in L.

    Real networks approach it far too slowly to be sized by it.

    Parameters
    ----------
    inputs, pairs, k : int, int, float
        N, L of at least 2, and the k of `window`.

    Returns
    -------
    float
        (1 - k)^2 N L / (pi ln L). The denominator is rebuilt by us.

    Raises
    ------
    InputError
        If an argument is out of range.

    References
    ----------
    Ji and Psaltis (1991), Theorem 3. Our copy shows only its numerator, and the order W / ln L.
    """
    inputs, pairs = check_count("inputs", inputs), check_count("pairs", pairs, 2)
    k = check_between(argument("k"), k, 0, 1)
    return (1 - k) ** 2 * inputs * pairs / (math.pi * math.log(pairs))
