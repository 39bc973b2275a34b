import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from threshnet.sim.theory import counting_bound, neuron_mean_error, pair_mean_error, window
from threshnet.sim.theory.binomial import at_least, at_most, confidence_interval, masses
from threshnet.sim.theory.hebbian import majority_bias

from ..oracles import ORACLES


@pytest.mark.parametrize("row", ORACLES["n1"], ids="N{0[N]}-M{0[M]}".format)
def test_neuron_oracle(row):
    exact = neuron_mean_error(row["N"], row["M"])
    assert exact == pytest.approx(row["expected_error"], rel=1e-9, abs=0)


@pytest.mark.parametrize("row", ORACLES["n2l1"], ids="N{0[N]}-L{0[L]}-M{0[M]}".format)
def test_pair_oracle(row):
    assert window(row["N"], row["M"], row["k"]) == (row["a"], row["b"])
    exact = pair_mean_error(row["N"], row["L"], row["M"], row["k"])
    assert exact == pytest.approx(row["expected_error"], rel=1e-9, abs=0)


@pytest.mark.parametrize("size", [1, 2, 3, 998, 999, 1000, 1001, 20_000])
def test_majority_bias_on_both_sides_of_its_series(size):
    exact = Fraction(math.comb(size - 1, (size - 1) // 2), 2 ** (size - 1))
    assert majority_bias(size) == pytest.approx(float(exact), rel=1e-14)


def plain_even_error(inputs, pairs, size, k):
    """Every term of every sum, by convolution."""
    a, b = window(inputs, size, k)
    rho, field = majority_bias(size), 2 * np.arange(inputs + 1) - inputs
    positive, negative = (a < field) & (field <= b), (-b < field) & (field <= -a)
    total, difference = 0, np.arange(1 - pairs, pairs)
    for n in range(inputs + 1):
        own_plus, own_minus, other = (
            np.convolve(
                binom.pmf(np.arange(n + 1), n, p),
                binom.pmf(np.arange(inputs - n + 1), inputs - n, q),
            )
            for p, q in [(0.5, 0.5 + rho), (0.5 - rho, 0.5), (0.5 - rho / 2, 0.5 + rho / 2)]
        )
        up, down, law = other[positive].sum() / 2, other[negative].sum() / 2, np.ones(1)
        for _ in range(pairs - 1):
            law = np.convolve(law, [down, 1 - up - down, up])
        total += binom.pmf(n, inputs, 0.5) * (
            own_plus[positive].sum() * law[difference <= -1].sum()
            + own_plus[~positive].sum() * law[difference <= 0].sum()
            + own_minus[negative].sum() * law[difference >= 2].sum()
            + own_minus[~negative].sum() * law[difference >= 1].sum()
        )
    return total / 2


@pytest.mark.parametrize("case", [(300, 40, 2, 0.5), (1024, 3, 2, 0.5), (601, 9, 4, 0.3)])
def test_even_groups_lose_nothing_by_skipping_terms(case):
    assert pair_mean_error(*case) == pytest.approx(plain_even_error(*case), rel=1e-10, abs=0)


def test_large_sizes_are_near_their_limits():
    even, odd = (pair_mean_error(100_000, 16, size, 0.5) for size in (2000, 2001))
    assert even == pytest.approx(odd, rel=0.02)
    gaussian = math.erfc(math.sqrt(10**6 / (math.pi * 10**7))) / 2
    assert neuron_mean_error(10**6, 10**7) == pytest.approx(gaussian, rel=1e-6)


def test_counting_bound_covers_the_enumerated_functions():
    assert counting_bound(255) == 255
    assert counting_bound(255, 4) == 4 * 255 + 8 * 8
    # One pair on five inputs computes 321 different functions.
    assert 2 ** counting_bound(5, 1) >= 321


def test_masses_of_several_laws_at_once():
    draws, chance = np.array([0, 1, 7, 900]), np.array([[0], [1e-320], [0.3], [1 - 1e-9], [1]])
    counts, chances = masses(draws, chance, 39)
    expected = np.exp(binom.logpmf(counts, draws[:, None], chance[..., None]))
    np.testing.assert_allclose(chances, expected, rtol=1e-9, atol=1e-300)


def test_binomial_helpers_equal_scipy_stats():
    counts = np.arange(-2, 43)
    np.testing.assert_allclose(at_most(counts, 40, 0.2), binom.cdf(counts, 40, 0.2), rtol=1e-12)
    np.testing.assert_allclose(at_least(counts, 40, 0.2), binom.sf(counts - 1, 40, 0.2), rtol=1e-12)
    near, chances = masses(10**6, 0.3, 11)
    np.testing.assert_allclose(chances, binom.pmf(near, 10**6, 0.3), rtol=1e-10)
    for successes in (0, 1, 17, 50):
        expected = tuple(binomtest(successes, 50).proportion_ci(0.95))
        assert confidence_interval(successes, 50, 0.95) == pytest.approx(expected)
