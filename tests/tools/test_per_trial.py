"""Each trial's errors and sweeps, in results and in a study."""

import csv

import numpy as np
import pytest

from threshnet.sim import InputError, Layer, Network, capacity, random_samples, success_curve
from threshnet.tools import sweep


def point_of(inputs, pairs=None, *, size, **options):
    return success_curve(inputs, pairs, samples=[size], per_trial=True, **options).curve[0]


def test_errors_stand_in_the_order_of_the_trials_through_a_search():
    result = capacity(63, trials=200, per_trial=True, threads=3)
    for point in result.curve:
        drawn = (random_samples(63, point.samples, trial=trial) for trial in range(point.trials))
        expected = [((x @ np.where(y.astype(int) @ x > 0, 1, -1)) * y < 0).sum() for x, y in drawn]
        assert list(point.trial_errors) == expected
        assert (point.trial_sweeps, point.sweep_budget) == (None, None)


@pytest.mark.parametrize(("rule", "size"), [("sbpi", 22), ("bp", 24)])
def test_a_trial_needs_exactly_the_sweeps_that_it_reports(rule, size):
    # Both budgets of bp lie past 800, so that its attempts have the same lengths.
    options = {"size": size, "rule": rule, "trials": 24}
    long, short = (point_of(31, sweeps=sweeps, **options) for sweeps in (900, 800))
    assert long == point_of(31, sweeps=900, threads=3, **options)
    assert (long.sweep_budget, short.sweep_budget) == (900, 800)
    assert 0 < long.success < 1
    for errors, sweeps in zip(long.trial_errors, long.trial_sweeps, strict=True):
        assert sweeps == 900 if errors else sweeps <= 900
    assert list(short.trial_sweeps) == [min(sweeps, 800) for sweeps in long.trial_sweeps]


def test_sbpi_fails_with_one_sweep_fewer():
    options = {"size": 40, "rule": "sbpi", "trials": 1}
    (made,) = point_of(101, **options).trial_sweeps
    assert [point_of(101, sweeps=n, **options).success for n in (made - 1, made)] == [0, 1]


def test_the_rules_own_budget_is_recorded_for_each_size():
    result = success_curve(2001, samples=[1, 600], rule="bp", trials=1)
    small, large = result.curve
    assert (result.sweeps, small.trial_errors, small.trial_sweeps) == (None, None, None)
    assert large.sweep_budget < small.sweep_budget == 200 * 2001
    hopeless = point_of(11, size=40, rule="bp", trials=2)
    assert hopeless.trial_sweeps == (hopeless.sweep_budget,) * 2 == (2200, 2200)


def test_anneal_and_ste_count_their_sweeps_and_exact_has_none():
    anneal = point_of(15, 2, size=90, rule="anneal", sweeps=30, trials=1)
    assert 20 <= anneal.trial_sweeps[0] <= anneal.sweep_budget == 30
    ste = point_of(15, size=2, rule="ste", trials=1)
    assert 0 < ste.trial_sweeps[0] < ste.sweep_budget == 2000
    exact = point_of(5, size=2, rule="exact", trials=1)
    assert (exact.trial_sweeps, exact.sweep_budget) == (None, None)


def test_a_users_function_is_scored_with_the_margin():
    def hebb(x, y, rng):
        return Network([Layer([np.where(y @ x > 0, 1, -1)], [0])])

    options = {"size": 9, "trials": 10, "margin": 6}
    assert point_of(31, rule=hebb, **options) == point_of(31, **options)


def test_too_many_trials_are_refused_before_any_runs(tmp_path):
    for attempt in (
        lambda: success_curve(7, samples=[1, 2], trials=2_000_001, per_trial=True),
        lambda: capacity(7, trials=1_000_001, per_trial=True),
        lambda: sweep({"inputs": 7, "seed": range(101)}, tmp_path, per_trial=True),
    ):
        with pytest.raises(InputError, match="keeps at most 4,000,000 trials"):
            attempt()


def test_the_command_prints_them(cli):
    flags = "capacity --inputs 31 --samples 14 --rule sbpi --sweeps 9 --trials 3 --margin 3"
    point = point_of(31, size=14, rule="sbpi", sweeps=9, trials=3, margin=3)
    (shown,) = cli(*flags.split(), "--per-trial", "--json").json()["curve"]
    assert shown["trial_errors"] == list(point.trial_errors)
    text = cli(*flags.split(), "--per-trial").stdout
    assert "margin 3" in text
    assert f"at most 9, at 14 samples: {' '.join(map(str, point.trial_sweeps))}\n" in text


def test_a_study_gains_and_drops_its_trials_in_one_folder(tmp_path, no_plots):
    study = {"inputs": 31, "rule": ["hebb", "sbpi"], "margin": [0, 3], "samples": 14, "trials": 5}
    plain = sweep(study, tmp_path / "a")
    table = plain.results.read_bytes()
    assert plain.per_trial is None
    assert not (tmp_path / "a/trials.csv").exists()
    full = sweep(study, tmp_path / "a", per_trial=True)
    assert full.results.read_bytes() == table
    expected = []
    for rule in study["rule"]:
        for margin in study["margin"]:
            point = point_of(31, size=14, rule=rule, margin=margin, trials=5)
            for trial, errors in enumerate(point.trial_errors):
                swept = (point.trial_sweeps[trial], 10_000) if rule == "sbpi" else ("", "")
                expected.append([str(x) for x in (rule, margin, 14, trial, errors, *swept)])
    header, *rows = csv.reader(full.per_trial.read_text().splitlines())
    assert " ".join(header) == "rule margin samples trial trial_errors trial_sweeps sweep_budget"
    assert rows == expected

    sweep(study, tmp_path / "b", per_trial=True)
    again = sweep(study, tmp_path / "b")
    assert (again.computed, again.results.read_bytes()) == (0, table)
    with pytest.raises(InputError, match=r"no key of a study; give .*per_trial"):
        sweep(study | {"per_trial": True}, tmp_path / "c")
