import math

import pytest
from scipy.stats import binom

from threshnet.sim import capacity, shatter, success_curve

from .test_theorems import exact_sauer


def test_markovs_guarantee_is_certain():
    result = capacity(255, trials=300)
    bounds = result.bounds
    (point,) = (point for point in result.curve if point.samples == result.capacity)
    assert (bounds["sauer_samples"], bounds["sauer_confidence"]) == (result.capacity, 1)
    assert bounds["sauer_chance"] == pytest.approx(1 - point.samples * point.exact_mean_error)
    assert bounds["sauer"] == exact_sauer(point.samples, bounds["sauer_chance"], 0)
    assert bounds["construction"] is None


def test_a_searched_size_shares_its_risk_with_every_look_of_the_search():
    result = capacity(255, 4, label_model="independent", epsilon=0.1, trials=300)
    bounds = result.bounds
    (point,) = (point for point in result.curve if point.samples == result.capacity)
    successes = round(point.success * point.trials)
    risk = binom.sf(successes - 1, point.trials, bounds["sauer_chance"])
    assert (risk, bounds["sauer_confidence"]) == (pytest.approx(0.05 / 5000), 0.95)
    assert bounds["sauer"] == exact_sauer(
        point.samples, bounds["sauer_chance"], point.samples // 10
    )
    constant = bounds["asymptotic_a"]
    assert math.log(2 * constant) + 1 == pytest.approx(0.4**2 * constant / 8)
    assert bounds["asymptotic_c_over_a"] == result.capacity / constant


def test_given_sizes_share_the_risk():
    result = success_curve(255, 4, label_model="independent", samples=[4, 24, 500], trials=100)
    bounds, point = result.bounds, result.curve[1]
    risk = binom.sf(round(100 * point.success) - 1, 100, bounds["sauer_chance"])
    assert (bounds["sauer_samples"], risk) == (24, pytest.approx(0.05 / 3))
    assert bounds["asymptotic_c_over_a"] is None


def test_grouped_labels_show_nothing():
    bounds = capacity(255, 4, trials=300).bounds
    known = {key: value for key, value in bounds.items() if value is not None}
    assert known == {"counting": 1084, "construction": 4}


def test_shatter_gives_the_same_bounds_under_the_same_keys():
    bounds = success_curve(10, 3, samples=[3], trials=1).bounds
    shared = shatter(10, rule="hebb", pairs=3, most=1).bounds
    assert shared == {"counting": 50, "construction": 3}
    assert shared.items() <= bounds.items()


def test_nothing_stored_shows_nothing():
    assert success_curve(15, samples=[500], trials=20).bounds["sauer"] is None


def test_a_capacity_above_the_counting_bound_gives_a_bound_below_it():
    result = capacity(63, epsilon=0.4, trials=300)
    assert result.bounds["sauer"] <= result.bounds["counting"] < result.capacity
