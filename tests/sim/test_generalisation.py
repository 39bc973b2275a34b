from itertools import product

import numpy as np
import pytest

from threshnet.sim import InputError, unpack
from threshnet.sim.montecarlo import OverlappingClasses, generalisation, generalisation_curve
from threshnet.sim.montecarlo.generalisation import draw_samples

SMALL = OverlappingClasses(7, 3, 0.625)


def joint_law(classes):
    """Every input, and its chance together with the label +1 and with -1."""
    x = np.array(list(product((-1, 1), repeat=classes.inputs)))
    agree = np.where(np.arange(classes.inputs) < classes.informative, classes.agreement, 0.5)
    return x, *(np.where(x == y, agree, 1 - agree).prod(axis=1) / 2 for y in (1, -1))


@pytest.mark.parametrize("classes", [SMALL, OverlappingClasses(6, 4, 0.7)])
def test_errors_against_every_network_on_every_input(classes):
    x, positive, negative = joint_law(classes)
    errors = np.where(x @ x.T > 0, negative, positive).sum(axis=1)
    assert [classes.true_error(weights) for weights in x] == pytest.approx(errors)
    assert classes.best_error == pytest.approx(errors.min())
    assert classes.bayes_error == pytest.approx(np.minimum(positive, negative).sum())
    assert classes.best_error > classes.bayes_error + 0.02


@pytest.mark.parametrize("classes", [OverlappingClasses(), OverlappingClasses(130, 70, 0.7)])
def test_samples_follow_the_law(classes):
    drawn = draw_samples(classes, 40_000, 0, 0)
    agrees = unpack(drawn.patterns, classes.inputs) == drawn.labels[:, None]
    expected = np.where(np.arange(classes.inputs) < classes.informative, classes.agreement, 0.5)
    assert agrees.mean(axis=0) == pytest.approx(expected, abs=0.011)
    assert (
        abs(np.corrcoef(np.c_[agrees, drawn.labels].T) - np.eye(classes.inputs + 1)).max() < 0.025
    )


def test_mean_errors_against_every_training_set():
    classes = OverlappingClasses(3, 1, 0.75)
    x, positive, negative = joint_law(classes)
    true_errors = np.where(x @ x.T > 0, negative, positive).sum(axis=1)
    train = true = 0
    # With three inputs and three samples nothing ties, so the labels may all be +1.
    for rows in map(list, product(range(8), repeat=3)):
        chance, weights = (2 * positive[rows]).prod(), np.sign(x[rows].sum(axis=0))
        train += chance * np.mean(x[rows] @ weights < 0)
        true += chance * true_errors[(x == weights).all(axis=1)][0]
    (point,) = generalisation_curve(classes, samples=[3], trials=1500).curve
    assert point.train_error == pytest.approx(train, abs=4 * point.train_stderr)
    assert point.true_error == pytest.approx(true, abs=4 * point.true_stderr)


def test_memorisation_gives_way_to_generalisation():
    result = generalisation_curve(SMALL, tolerance=0.3, trials=20)
    first, *_, before, last = result.curve
    assert before.samples < result.sample_bound < last.samples
    assert (first.train_error, first.success, first.below_bayes, first.bound) == (0, 1, 1, 1)
    assert first.true_error > result.best_error + 0.03
    assert last.train_error == pytest.approx(result.best_error, abs=0.01)
    assert last.true_error == pytest.approx(result.best_error)
    assert (last.success, result.holds) == (0, True)
    assert last.bound < 1e-6
    assert generalisation_curve(SMALL, tolerance=0.3, trials=20, samples=[1]).curve == (first,)


def test_a_false_bound_is_noticed(monkeypatch):
    monkeypatch.setattr(generalisation, "deviation_bound", lambda *_: 0.1)
    assert not generalisation_curve(samples=[7], trials=20).holds


def test_a_better_rule_memorises_more():
    hebb, exact = (
        generalisation_curve(SMALL, samples=[15], trials=40, rule=rule).curve[0]
        for rule in ("hebb", "exact")
    )
    assert exact.train_error < hebb.train_error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 0.3}, "`tolerance` must be below the best error, 0.2515, not 0.3"),
        ({"tolerance": 0.001}, "is too far to train up to; give `samples`"),
        ({"samples": "7"}, "`samples` must be a list of sizes, not '7'"),
        ({"samples": []}, "at least one size"),
        ({"samples": [10**9]}, "`samples` must be an integer from 1 to"),
        ({"samples": [10**6], "trials": 10**6}, "past the limit of 5e"),
        ({"rule": "hebb-positive"}, "does not build N-1"),
        ({"classes": 63}, "`classes` must be an OverlappingClasses"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        generalisation_curve(**options)


@pytest.mark.parametrize("arguments", [(5, 6), (5, 3, 0.5), (5, 3, 1), (0,)])
def test_impossible_classes(arguments):
    with pytest.raises(InputError, match="must be"):
        OverlappingClasses(*arguments)
