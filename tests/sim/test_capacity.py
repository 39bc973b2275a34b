import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

from threshnet.sim import (
    InputError,
    capacity,
    placeholder_network,
    random_samples,
    success_curve,
    train,
)
from threshnet.sim.rules import Rule
from threshnet.sim.rules.registry import RULES

from ..oracles import ORACLES


@pytest.mark.parametrize(
    "row",
    ORACLES["n1"] + ORACLES["n2l1"],
    ids=lambda row: "-".join(f"{key}{row[key]}" for key in "NLM" if key in row),
)
def test_monte_carlo_meets_the_oracle(row):
    samples = row["M"] * row.get("L", 1)
    trials = 40_000 if samples < 100 else 3000
    (point,) = success_curve(
        row["N"], row.get("L"), samples=[samples], k=row.get("k", 0.5), trials=trials
    ).curve
    assert point.trials == trials
    assert point.exact_mean_error == pytest.approx(row["expected_error"], rel=1e-9)
    assert point.stderr < 0.005
    assert abs(point.mean_error - row["expected_error"]) <= 4 * point.stderr
    if "p_zero_error" in row:
        chance = float(Fraction(row["p_zero_error"]))
        assert abs(point.success - chance) <= 4 * math.sqrt(chance * (1 - chance) / trials)


@pytest.mark.parametrize(("pairs", "label_model"), [(None, "independent"), (4, "grouped")])
def test_a_point_summarises_training_on_its_random_samples(pairs, label_model):
    (point,) = success_curve(40, pairs, samples=[100], epsilon=0.29, trials=80, seed=9).curve
    draws = (random_samples(40, 100, groups=pairs, seed=9, trial=trial) for trial in range(80))
    errors = np.array([train(*xy, "hebb", pairs, label_model=label_model).errors for xy in draws])
    assert 29 in errors, "0.29 * 100 is just under 29 as a float"
    assert point.success == np.mean(errors <= 29)
    assert point.mean_error == pytest.approx(errors.mean() / 100)
    assert point.stderr == pytest.approx(errors.std(ddof=1) / 100 / math.sqrt(80))


@pytest.mark.parametrize(
    ("inputs", "pairs", "options", "about"),
    [
        (63, None, {}, 8),
        (1023, None, {}, 73),
        (1023, 16, {}, 192),
        (1023, 4, {"label_model": "independent"}, 64),
        (1023, 4, {"rule": "hebb-positive"}, 116),
    ],
)
def test_known_capacities(inputs, pairs, options, about):
    result = capacity(inputs, pairs, trials=2000, **options)
    low, high = result.interval
    assert result.capacity == pytest.approx(about, rel=0.13)
    assert low <= result.capacity <= high <= low + 0.25 * about
    passing = [point.samples for point in result.curve if point.success >= 0.9]
    assert max(passing) == result.capacity
    assert result.label_model == ("grouped" if pairs and not options else "independent")
    assert all((point.exact_mean_error is None) == bool(options) for point in result.curve)


def test_trials_go_to_the_transition():
    result = capacity(1023, trials=4000)
    assert max(point.trials for point in result.curve) == 4000
    for point in result.curve:
        if not 0.6 < point.samples / result.capacity < 1.4:
            assert point.trials == 250


def test_threads_change_nothing_but_the_seed_does():
    one, two = (capacity(255, 4, trials=1000, threads=threads) for threads in (1, 2))
    assert one == two
    assert capacity(255, 4, trials=1000, seed=1).curve != one.curve


def test_a_search_point_can_be_measured_again():
    point = capacity(255, trials=500).curve[8]
    assert success_curve(255, samples=[point.samples], trials=point.trials).curve == (point,)


def test_a_dip_is_passed_and_reported():
    result = capacity(1023, 8, k=0.25, trials=2000)
    assert (result.capacity, result.dips) == (32, (8,))


def test_success_that_returns_when_a_threshold_moves_is_found():
    options = {"k": 0.3, "epsilon": 0.4, "trials": 2000}
    every_size = success_curve(31, 4, samples=range(4, 200, 4), seed=1, **options).curve
    passing = [point.samples for point in every_size if point.success >= 0.6]
    assert 40 not in passing
    assert capacity(31, 4, eta=0.4, **options).capacity == max(passing) == 48


def test_capacity_zero():
    result = capacity(63, 64, trials=500)
    assert (result.capacity, result.interval, result.dips) == (0, (0, 0), ())


@pytest.mark.parametrize(("pairs", "shape"), [(None, (9, 1)), (1, (9, 2, 1)), (3, (9, 6, 1))])
def test_a_placeholder_has_the_shape_of_the_trials(pairs, shape):
    assert placeholder_network(9, pairs).shape == shape


@dataclass(frozen=True)
class Coin(Rule):
    """Errs on every sample or on none, with a known chance, and gives the search no hint."""

    name = "coin"
    builds = ("neuron",)

    chance: Callable[[int], float]

    def fit(self, samples, setup):
        raise AssertionError("the fused path needs no fit")

    def trial_kernel(self, setup):
        def errors(draws, trials, threads):
            rng = np.random.default_rng([setup.seed, trials.start])
            return draws.samples * (rng.random(len(trials)) >= self.chance(draws.samples))

        return errors


@pytest.mark.parametrize(
    ("chance", "epsilon", "truth"),
    [
        (lambda size: 0.9 ** ((size / 300.5) ** 6), 0, 300),
        (lambda size: 0.9 ** (size / 40.5), 0, 40),
        (lambda size: 0.9 ** ((size / 20.5) ** 4) * (1 if size % 2 else 0.7), 0, 19),
        (lambda size: 0.9 ** ((size / (70.5 if size < 100 else 104.5)) ** 12), 0.01, 104),
    ],
    ids=["steep", "shallow", "odd sizes only", "returns with one error allowed"],
)
def test_interval_covers_a_known_capacity(monkeypatch, chance, epsilon, truth):
    monkeypatch.setitem(RULES, "coin", Coin(chance))
    results = [capacity(8, rule="coin", epsilon=epsilon, trials=1000, seed=s) for s in range(40)]
    assert sum(low <= truth <= high for low, high in (r.interval for r in results)) >= 38
    assert np.median([r.capacity for r in results]) == pytest.approx(truth, rel=0.1)
    assert np.median([r.interval[1] - r.interval[0] for r in results]) < 0.8 * truth


def test_interval_covers_an_enumerated_capacity():
    # For N = 3, no error has the chances 11/16, 17/32 and 281/1024 at 2, 3 and 4 samples.
    results = [capacity(3, eta=0.47, trials=400, seed=seed) for seed in range(40)]
    assert {result.capacity for result in results} == {2, 3}
    assert sum(low <= 3 <= high for low, high in (r.interval for r in results)) >= 38


def test_a_rule_that_never_fails_meets_the_limit(monkeypatch):
    monkeypatch.setitem(RULES, "coin", Coin(lambda size: 1))
    with pytest.raises(InputError, match="past the limit of 100,000,000 samples"):
        capacity(8, rule="coin", trials=100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"pairs": 1, "eta": 0.5},
            "the capacity is unbounded: with grouped labels and L = 1, always answering -1 "
            "succeeds with chance 0.5 at any size, which meets 1 - eta = 0.5; "
            "lower `eta`, add pairs, or use `label_model='independent'`",
        ),
        (
            {"pairs": 4, "epsilon": 0.25, "eta": 0.7},
            "the capacity is unbounded: with grouped labels and L = 4, always answering -1 "
            "succeeds with chance 0.312 at any size, which meets 1 - eta = 0.3; "
            "lower `eta`, add pairs, or use `label_model='independent'`",
        ),
        (
            {"epsilon": 0.5},
            "`epsilon` must be at least 0 and below 0.5, which guessing achieves, not 0.5",
        ),
        ({"eta": 0}, "`eta` must be above 0 and below 1, not 0"),
        ({"eta": math.nan}, "`eta` must be above 0 and below 1, not nan"),
        (
            {"eta": 1e-9},
            "`eta=1e-09` needs more than 100,000,000 trials at each size; choose one nearer 0.1",
        ),
        (
            {"eta": 0.99, "trials": 100},
            "with eta 0.99, 100 trials cannot show that a size fails; "
            "use at least 952, or a smaller `eta`",
        ),
        (
            {"epsilon": 0.49999},
            "the capacity is near or past the limit of 100,000,000 samples; "
            "lower `epsilon` or `eta`, or use a smaller network",
        ),
        (
            {"inputs": 10**6, "epsilon": 0.3},
            "this search would pass the limit of 5e+13 operations at one size, which allows "
            "249,984 samples; lower `trials` or `epsilon`, or use a smaller network",
        ),
        ({"k": 0.3}, "hebb uses `k` only for N-2L-1; leave it out, or give `pairs`"),
        ({"label_model": ""}, "`label_model` must be one of grouped, independent, not ''"),
        ({"inputs": 0}, "`inputs` must be an integer from 1 to 1,048,576, not 0"),
        ({"trials": 0}, "`trials` must be an integer from 1 to 100,000,000, not 0"),
    ],
)
def test_refused_searches(options, message):
    with pytest.raises(InputError) as caught:
        capacity(**{"inputs": 63, **options})
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "`samples` must list at least one size"),
        (
            [8, 10],
            "10 samples do not make 4 equal groups; use a multiple of 4, or independent labels",
        ),
        (
            [10**8],
            "200 trials of 100,000,000 samples take 2.3e+14 operations, about 38 minutes of one "
            "core, past the limit of 5e+13; lower `trials` or `samples`",
        ),
    ],
)
def test_refused_sizes(samples, message):
    with pytest.raises(InputError) as caught:
        success_curve(10_000, 4, samples=samples)
    assert str(caught.value) == message
