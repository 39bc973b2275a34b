from fractions import Fraction
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.sim import InputError, capacity, random_samples, success_curve, train

from ..oracles import ORACLES
from ..reference import plain_predict, random_signs


def all_signs(inputs):
    return 2 * (np.arange(1 << inputs)[:, None] >> np.arange(inputs) & 1) - 1


def chance_of_storing(inputs, samples):
    """Exactly: each set of different samples, times the draws that give just that set."""
    table = all_signs(inputs + 1)
    stored = 0
    for size in range(1, min(samples, len(table)) + 1):
        onto = sum((-1) ** k * comb(size, k) * (size - k) ** samples for k in range(size + 1))
        for rows in map(np.array, combinations(table, size)):
            stored += onto * (train(rows[:, 1:], rows[:, 0], "exact").status == "solved")
    return Fraction(stored, len(table) ** samples)


@pytest.mark.parametrize(("inputs", "samples"), [(1, 4), (2, 3), (2, 6), (3, 2), (3, 4), (4, 2)])
def test_the_chance_of_storing_is_exact(inputs, samples):
    known = ORACLES["storable"][inputs - 1]["p_storable_for_P_from_1"][samples - 1]
    assert chance_of_storing(inputs, samples) == Fraction(known)


@pytest.mark.parametrize("row", ORACLES["storable"], ids=lambda row: row["N"])
def test_every_known_chance_by_monte_carlo(row):
    chances = [float(Fraction(text)) for text in row["p_storable_for_P_from_1"]]
    sizes, trials = range(1, len(chances) + 1), 300
    curve = success_curve(row["N"], samples=sizes, rule="exact", trials=trials, threads=1).curve
    for point, chance in zip(curve, chances, strict=True):
        assert abs(point.success - chance) <= 4 * (chance * (1 - chance) / trials) ** 0.5


def samples_with_repeats(rng, inputs, count):
    x = random_signs(rng, count, inputs)[rng.integers(0, count, count)]
    return x, random_signs(rng, count)


def assert_fewest(fit, x, y, fewest):
    assert fit.errors == fewest == np.count_nonzero(plain_predict(fit.network, x)[:, 0] != y)
    assert fit.status == ("impossible" if fewest else "solved")


@settings(max_examples=80)
@given(st.integers(1, 14), st.integers(1, 60), st.integers(0, 999))
def test_the_best_neuron(inputs, count, seed):
    x, y = samples_with_repeats(np.random.default_rng(seed), inputs, count)
    fewest = ((all_signs(inputs) @ x.T > 0) != (y > 0)).sum(axis=1).min()
    assert_fewest(train(x, y, "exact"), x, y, fewest)


@pytest.mark.parametrize(
    ("inputs", "pairs", "free_rows"),
    [(1, 2, False), (4, 1, False), (3, 2, False), (2, 3, False), (4, 1, True), (2, 2, True)],
)
def test_the_best_two_layer_network(inputs, pairs, free_rows):
    rng = np.random.default_rng(inputs)
    for count in (1, 4, 7, 12, 30, 60):
        x, y = samples_with_repeats(rng, inputs, count)
        thresholds = np.arange(-inputs, inputs + 1)
        units = ((all_signs(inputs) @ x.T)[:, None] > thresholds[:, None]).astype(np.int8)
        if free_rows:
            units = units.reshape(1, -1, count)
        options = np.unique((units[:, :, None] - units[:, None]).reshape(-1, count), axis=0)
        sums = np.array([sum(choice) for choice in product(options, repeat=pairs)])
        fit = train(x, y, "exact", pairs, free_rows=free_rows)
        assert_fewest(fit, x, y, ((sums > 0) != (y > 0)).sum(axis=1).min())


def test_a_teacher_among_2_to_the_28_is_found():
    rng = np.random.default_rng(0)
    teacher, x = random_signs(rng, 28), random_signs(rng, 300, 28)
    fit = train(x, x.astype(int) @ teacher > 0, "exact")
    assert fit.network.layers[0].weights.tolist() == [teacher.tolist()]


def test_impossible_names_the_class():
    xor = all_signs(2), [-1, 1, 1, -1]
    assert train(*xor, "exact").reason == (
        "no N-1 network with N = 2 and threshold 0 gets fewer than 1 wrong"
    )
    assert train(*xor, "exact", 1).status == "solved"
    x = all_signs(4)
    assert train(x, x.prod(axis=1), "exact", 1).reason == (
        "no N-2L-1 network with N = 4, L = 1, shared rows and thresholds from -N to N "
        "gets fewer than 2 wrong"
    )


def test_an_unfinished_search_proves_nothing():
    fit = train(*random_samples(32, 200), "exact", time_limit=1e-6)
    assert (fit.status, fit.reason) == ("out of budget", None)


def test_the_true_capacity():
    # The known chances for N = 5 are 0.747 at four samples and 0.529 at five.
    assert capacity(5, rule="exact", eta=0.35, trials=800).interval == (4, 4)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((3, 33), {}, "exact takes at most 32 inputs for this architecture; use the rule bp"),
        ((3, 12), {"pairs": 2}, "exact takes at most 11 inputs for this architecture"),
        ((3, 3), {"pairs": 40}, "exact takes fewer pairs"),
        ((2000, 32), {}, "exact takes at most 931 distinct patterns for this architecture"),
        ((3, 3), {"sweeps": 5}, "exact does not use `sweeps`; leave it out"),
    ],
)
def test_limits(shape, options, message):
    with pytest.raises(InputError, match=f"^{message}"):
        train(*random_samples(*shape[::-1]), "exact", **options)
