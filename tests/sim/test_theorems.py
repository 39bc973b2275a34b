import math
from fractions import Fraction
from functools import partial
from itertools import accumulate

import pytest

from threshnet.sim import InputError, theory
from threshnet.sim.theory.bounds import construction_bound, printed_counting_bound

from ..oracles import ORACLES


def subsets(n):
    """S(n, j) for every j."""
    return list(accumulate(math.comb(n, j) for j in range(n + 1)))


def exact_sauer(samples, chance, errors):
    sums = subsets(samples)
    needed = Fraction(chance) * 2**samples
    return next(d for d, count in enumerate(sums) if count * sums[errors] >= needed)


@pytest.mark.parametrize("oracle", ORACLES["A"])
def test_the_constant(oracle):
    tolerance = oracle["eps_prime"]
    assert theory.sample_bound_constant(tolerance) == pytest.approx(oracle["A"], rel=1e-9)
    assert theory.universal_sample_bound(1e9, tolerance) == pytest.approx(1e9 * oracle["A"])


@pytest.mark.parametrize("tolerance", [1e-100, 1e-6, 0.5, 1])
def test_the_constant_is_the_larger_root(tolerance):
    root = theory.sample_bound_constant(tolerance)
    assert math.log(2 * root) + 1 == pytest.approx(tolerance**2 * root / 8, rel=1e-13)
    assert root > 8 / tolerance**2


@pytest.mark.parametrize("dimension", [0, 1, 7, 99, 100, 2000])
def test_h_against_integers(dimension):
    for samples in (1, 50, 1000 * dimension + 1, 1120 * dimension + 400, 10**7):
        growth = math.log(6 * (2 * samples) ** dimension) - math.log(math.factorial(dimension))
        expected = min(0, growth - samples / 128) if 2 * samples > dimension else 0
        assert theory.log_deviation_bound(samples, dimension, 0.25) == pytest.approx(expected, 1e-9)
        assert theory.deviation_bound(samples, dimension, 0.25) == pytest.approx(math.exp(expected))


@pytest.mark.parametrize("dimension", [10**9, 10**18])
def test_h_stays_smooth_and_sharp_at_a_huge_dimension(dimension):
    bound = theory.universal_sample_bound(dimension, 0.25)
    before, after = round(bound * (1 - 1e-8)), round(bound * (1 + 1e-8))
    assert theory.deviation_bound(before, dimension, 0.25) == 1
    assert theory.deviation_bound(after, dimension, 0.25) < 1e-30
    low, high = before, after
    while high - low > 1:
        middle = (low + high) // 2
        falling = theory.log_deviation_bound(middle, dimension, 0.25) < 0
        low, high = (low, middle) if falling else (middle, high)
    # One more sample changes ln h by its derivative, though its terms are 1e10 and more.
    here, there = (theory.log_deviation_bound(high + more, dimension, 0.25) for more in (0, 1))
    assert there - here == pytest.approx(dimension / high - 1 / 128, rel=1e-9)


@pytest.mark.parametrize("oracle", ORACLES["n1_limit"])
def test_the_neurons_limit(oracle):
    inputs, tolerance = 10**6, oracle["eps_prime"]
    limit = theory.asymptotic_neuron_capacity(inputs, tolerance)
    short = theory.asymptotic_neuron_capacity(inputs, tolerance, short_form=True)
    assert limit == pytest.approx(inputs * oracle["M_over_N"], rel=1e-9)
    assert short == pytest.approx(inputs * oracle["small_eps_form"], rel=1e-9)
    assert theory.neuron_mean_error(inputs, round(limit)) == pytest.approx(0.5 - tolerance, 1e-4)


def test_the_ends_of_the_neurons_limit():
    assert theory.asymptotic_neuron_capacity(9, 0.5) == 0
    assert theory.asymptotic_neuron_capacity(9, 1e-20) == pytest.approx(9e40 / math.pi**2)


def test_the_exact_error_of_pairs_nears_theorem_3():
    """Twice the formula is too much for many pairs, though not for few."""

    def error(pairs, multiple):
        samples = multiple * theory.asymptotic_pair_capacity(100_001, pairs)
        return theory.pair_mean_error(100_001, pairs, round(samples / pairs) | 1, 0.5)

    assert error(64, 2) < 0.25 < error(10**6, 2)
    assert error(10**6, 1) < 0.25


@pytest.mark.parametrize("oracle", ORACLES["function_counts"])
def test_counting_bounds_against_enumeration(oracle):
    inputs = oracle["N"]
    assert 2 ** theory.counting_bound(inputs, 1) >= oracle["shared"]
    assert 2 ** theory.counting_bound(inputs, 1, free_rows=True) >= oracle["unshared"]
    for free_rows, key in ((False, "printed_bound_W_eq_N"), (True, "printed_bound_W_eq_2N")):
        assert round(2 ** printed_counting_bound(inputs, 1, free_rows)) == oracle[key]


def test_the_papers_count_holds_wherever_ours_does():
    for inputs in (*range(1, 40), 10**6):
        for pairs in (1, 2, 1000):
            papers = printed_counting_bound(inputs, pairs, free_rows=True)
            assert papers >= theory.counting_bound(inputs, pairs)


def test_a_pair_for_each_point():
    shapes = [(3, 7), (3, 8), (3, 9), (1, 5), (10**18, 4)]
    assert [construction_bound(*shape) for shape in shapes] == [7, 8, 8, 2, 4]


@pytest.mark.parametrize("samples", [0, 1, 2, 5, 16, 73, 99, 200, 1001])
def test_sauer_against_integers(samples):
    for chance in (0, 1e-300, 0.001, 0.25, 0.5, 0.75, 0.8, 1 - 2**-50, 1):
        for errors in {0, min(1, samples), samples // 10, samples // 3, samples // 2, samples}:
            expected = exact_sauer(samples, chance, errors)
            assert theory.sauer_bound(samples, chance, errors=errors) == expected


def test_sauer_at_huge_sizes():
    assert theory.sauer_bound(2 * 10**9 + 1, 0.5) == 10**9
    one_deviation = (1 + math.erf(0.5**0.5)) / 2
    assert theory.sauer_bound(4 * 10**10, one_deviation) == pytest.approx(2e10 + 1e5, abs=1)
    # The two entropies add up to one bit.
    share = theory.sauer_bound(10**12, 0.9, errors=10**11) / 1e12
    entropies = [-p * math.log2(p) - (1 - p) * math.log2(1 - p) for p in (share, 0.1)]
    assert sum(entropies) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (theory.deviation_bound, (0, 5, 0.1), "`samples` must be an integer from 1"),
        (theory.deviation_bound, (9, 2.5, 0.1), "`dimension` must be an integer from 0"),
        (theory.sample_bound_constant, (0,), "`tolerance` must be a number from 1e-100 to 1,"),
        (theory.sample_bound_constant, (math.nan,), "not nan"),
        (theory.sample_bound_constant, (10**400,), "`tolerance` must be"),
        (theory.asymptotic_neuron_capacity, (9, 0.6), "to 0.5, not 0.6"),
        (theory.asymptotic_pair_capacity, (9, 1), "`pairs` must be an integer from 2"),
        (theory.asymptotic_pair_capacity, (9, 2, 1), "`k` must be above 0 and below 1"),
        (partial(theory.counting_bound, free_rows=True), (9,), "free rows are those of N-2L-1"),
        (theory.sauer_bound, (9, 1.5), "`chance` must be a number from 0 to 1"),
        (
            partial(theory.sauer_bound, errors=10),
            (9, 0.5),
            "`errors` must be an integer from 0 to 9",
        ),
        (theory.sauer_bound, (10**13, 0.5), "to 1,000,000,000,000, not"),
        (theory.window, (0, 0, math.nan), "`inputs` must be an integer from 1"),
        (theory.window, (10, 0), "`group_size` must be an integer from 1"),
        (theory.window, (10, 5, -3), "`k` must be above 0 and below 1, not -3"),
        (theory.window, (10, 5, 10**400), "`k` must be above 0 and below 1"),
        (theory.neuron_mean_error, (9, -1), "`samples` must be an integer from 1"),
        (theory.neuron_mean_error, (10**9, 5), "`inputs` must be an integer from 1 to 1,048,576"),
        (theory.pair_mean_error, (9, 0, 3), "`pairs` must be an integer from 1"),
        (theory.pair_mean_error, (9, 2, 2.5), "`group_size` must be an integer"),
        (theory.pair_mean_error, (9, 2, 3, True), "`k` must be above 0 and below 1, not True"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
