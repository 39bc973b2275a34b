from contextlib import suppress

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, ndtr
from scipy.stats import binom

from threshnet.sim import InputError, fit_transition, success_curve
from threshnet.sim.montecarlo.scaling_law import ScalingLaw

LOADS = np.linspace(0.5, 0.95, 16)


def normal(n, load):
    return ndtr(-2 * (load - 0.7 - 2 / n) * n**0.5 + 0.5)


def counts(chance=normal, sizes=(100, 200, 400, 800), loads=LOADS, trials=300, seed=0):
    n, load = (each.ravel() for each in np.meshgrid(sizes, loads))
    return n, load, np.random.default_rng(seed).binomial(trials, chance(n, load)), trials


@pytest.mark.parametrize("sizes", [(100, 200, 400, 800), (100, 300, 900)])
def test_the_interval_holds_a_known_critical_load_about_95_times_in_100(sizes):
    fits = []
    for seed in range(60):
        with suppress(InputError):
            fits.append(fit_transition(*counts(sizes=sizes, seed=seed), resamples=200, seed=seed))
    assert len(fits) >= 57
    assert np.mean([low < 0.7 < high for low, high in (x.interval for x in fits)]) >= 0.88
    assert np.mean([low < 2 < high for low, high in (x.exponent_interval for x in fits)]) >= 0.88
    # Nor is it wider than the estimates' own scatter calls for.
    width = np.mean([np.diff(x.interval) for x in fits])
    assert width == pytest.approx(3.92 * np.std([x.critical_load for x in fits]), rel=0.25)
    assert 0.4 < np.mean([x.p_value for x in fits]) < 0.6


def test_the_fit_is_the_likeliest_of_the_documented_law():
    n, load, won, trials = counts()

    def chances(critical, exponent, shift, level, slope, below, above):
        x = slope * (load - critical - shift / n) * n ** (1 / exponent) - level
        bend = np.where(x > 0, above, below)
        reach = np.abs(bend * x)
        return expit(-np.sign(x) * np.where(bend > 0, np.expm1(reach), np.log1p(reach)) / abs(bend))

    def cost(guess):
        p = np.clip(chances(*guess), 1e-6, 1 - 1e-6)
        return -2 * binom.logpmf(won, trials, p).sum() + guess[5] ** 2 + guess[6] ** 2

    best = minimize(cost, [0.7, 2, 2, 0.8, 3, 0.15, 0.15], method="BFGS").x
    found = fit_transition(n, load, won, trials, resamples=200)
    assert found.critical_load == pytest.approx(best[0], abs=2e-4)
    assert found.exponent == pytest.approx(best[1], abs=5e-3)
    fitted = chances(*best)[np.lexsort((load, n))]
    assert [point.fitted for point in found.points] == pytest.approx(fitted, abs=1e-3)
    by_scaled_load = sorted(found.points, key=lambda point: point.scaled_load)
    assert (np.diff([point.fitted for point in by_scaled_load]) <= 0).all()
    assert found.degrees_of_freedom == 64 - 7


def test_the_allowed_errors_take_the_teeth_out_of_jagged_curves():
    n, load, _, _ = counts()
    samples = np.rint(n * load)
    left = samples * 29 % 100 / 100
    assert (samples * 0.29 % 1 > 0.999).any()
    won = np.random.default_rng(0).binomial(2000, normal(n, load + 3 * left / n))
    with pytest.raises(InputError, match="do not collapse"):
        fit_transition(n, load, won, 2000, resamples=200)
    found = fit_transition(n, load, won, 2000, resamples=200, allowed_errors=samples * 0.29)
    assert found.interval[0] < 0.7 < found.interval[1] < found.interval[0] + 0.01
    assert found.degrees_of_freedom == 64 - 8
    by_scaled_load = sorted(found.points, key=lambda point: point.scaled_load)
    assert (np.diff([point.fitted for point in by_scaled_load]) <= 0).all()
    with pytest.raises(InputError, match="allowed_errors must be at least 0"):
        fit_transition(n, load, won, 2000, allowed_errors=-1)


def test_the_critical_load_need_not_be_among_the_measured_ones():
    def drifting(n, load):
        return ndtr(8 - 2 * (load - 0.7) * n**0.5)

    curves = counts(drifting, (1000, 1400, 2000, 2800), np.linspace(0.76, 0.87, 23), 5000)
    low, high = fit_transition(*curves, resamples=200).interval
    assert low < 0.7 < high < 0.73


def test_the_derivatives_are_those_of_the_chances():
    which, loads = np.repeat(np.arange(3), 5), np.tile(np.linspace(0.6, 0.8, 5), 3)
    law = ScalingLaw(np.array([-1.0, 0.2, 0.8]), which, loads, np.ones(15), np.cos(loads * 99))
    fits, steps = np.array([[0.71, 3, 0.6, 0.4, -0.3, 0.5, 0.2, 0.7]]), 1e-6 * np.eye(8)
    numerical = (law.chances(fits + steps) - law.chances(fits - steps)) / 2e-6
    assert law._evaluate(fits)[1][0] == pytest.approx(numerical, rel=1e-4, abs=1e-8)


def test_the_seed_decides_the_interval_and_the_order_of_points_nothing():
    n, load, won, trials = counts(sizes=(100, 300, 900))
    first = fit_transition(n, load, won, trials, resamples=200)
    assert first == fit_transition(n[::-1], load[::-1], won[::-1], trials, resamples=200)
    other = fit_transition(n, load, won, trials, resamples=200, seed=1)
    assert other.critical_load == first.critical_load
    assert other.interval != first.interval


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ({"sizes": (100, 800)}, "at least three sizes, not 2"),
        ({"sizes": (100, 130, 170)}, "too close together"),
        ({"sizes": (100, 102, 800)}, "too close together"),
        ({"loads": LOADS[LOADS < 0.75]}, "N = 100 does not span.*measure higher loads"),
        ({"loads": LOADS[LOADS > 0.72]}, "does not span.*measure lower loads"),
        ({"sizes": (100, 400, 90000)}, "fewer than two loads .* N = 90000.* from 0.68 to 0.74"),
        ({"chance": lambda n, x: ndtr(20 * (0.7 - x))}, "does not clearly sharpen"),
        ({"chance": lambda n, x: ndtr(300 * (0.7 - x) / n**0.5)}, "does not clearly sharpen"),
        ({"chance": lambda n, x: normal(n, x + 0.02 * (n == 200))}, "do not collapse"),
        (
            {"chance": lambda n, x: ndtr(15 - 8 * (x - 0.3) * n**0.28), "trials": 5000},
            "measure larger N",
        ),
        (
            {
                "chance": lambda n, x: ndtr(0.2 * (0.7 - x) * n**0.5),
                "sizes": (100, 121, 146, 200),
                "loads": np.linspace(0.1, 1.4, 16),
                "trials": 1000,
            },
            "too uncertain",
        ),
    ],
)
def test_data_that_cannot_carry_a_fit_are_refused(curves, message):
    with pytest.raises(InputError, match=message):
        fit_transition(*counts(**curves), resamples=200)


def test_hebbs_curves_are_refused_on_their_numbers_alone():
    points = [
        (n, point.load, point.success * point.trials, point.trials)
        for n in (255, 511, 1023)
        for point in success_curve(n, load=np.arange(0.06, 0.22, 0.008), trials=300).curve
    ]
    with pytest.raises(InputError, match="its limit would lie far from there"):
        fit_transition(*zip(*points, strict=True), resamples=200)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([1, 2], [1, 2, 3], 1, 1), "one number for every point"),
        (("many", 1, 1, 1), "one number for every point"),
        (([], [], [], []), "three sizes, not 0"),
        ((0, 1, 1, 1), "above 0"),
        ((1, np.nan, 1, 1), "finite"),
        ((1, 1, 0.5, 10), "counts, not fractions"),
        ((1, 1, 11, 10), "from 0 to trials"),
        ((9, [0.5, 0.6, 0.5], 1, 2), "load 0.5 at N = 9 is given twice"),
    ],
)
def test_bad_numbers_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        fit_transition(*columns)
