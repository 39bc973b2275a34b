"""`patterns`: each kind beside plain numpy, the fast path, the search, and what is refused."""

import pickle
from unittest import mock

import numpy as np
import pytest

from threshnet.sim import (
    InputError,
    Layer,
    Network,
    ThreshnetError,
    capacity,
    random_samples,
    success_curve,
    train,
)
from threshnet.sim.montecarlo.patterns import PatternSource
from threshnet.sim.rules.hebb import Hebb

N, P, TRIALS = 31, 12, 4000
TABLE = np.random.default_rng(1).random((40, N)) < np.linspace(0.2, 0.7, N)


@pytest.fixture(autouse=True)
def _rows():
    rows = np.column_stack([TABLE, np.arange(len(TABLE)) % 3])
    np.savetxt("a+b.csv", np.vstack([rows, rows[:5]]), "%d", ",")


def signs(condition):
    return np.where(condition, 1, -1)


def numpy_inputs(rng, kind):
    uniform = rng.random((TRIALS, P, N))
    if kind == "sparse:0.3":
        return signs(uniform.argsort() < 9)
    if kind == "correlated:0.6":
        return signs(uniform < 0.8).cumprod(axis=1) * rng.choice([-1, 1], (TRIALS, 1, N))
    if kind == "rows:a+b.csv":
        return signs(TABLE[rng.random((TRIALS, len(TABLE))).argsort()[:, :P]])
    return signs(uniform < {"fair": 0.5, "biased:0.3": 0.3}[kind])


def answers(weights, x):
    return signs(np.einsum("tn,tpn->tp", weights, x) > 0)


def assert_close(measured, values):
    assert abs(measured - values.mean()) <= 4 * values.std() * (2 / TRIALS) ** 0.5


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [
        *(
            (kind, "fair")
            for kind in ("biased:0.3", "sparse:0.3", "correlated:0.6", "rows:a+b.csv")
        ),
        *((kind, "unbalanced:0.2") for kind in ("fair", "biased:0.3", "rows:a+b.csv")),
        *((kind, "teacher:0.1") for kind in ("fair", "biased:0.3", "correlated:0.6")),
        ("sparse:0.3", "teacher:0"),
    ],
)
def test_each_kind_matches_plain_numpy(inputs, labels):
    rng = np.random.default_rng(2)
    x, teacher = numpy_inputs(rng, inputs), rng.choice([-1, 1], (TRIALS, N))
    kind, _, chance = labels.partition(":")
    y = signs(rng.random((TRIALS, P)) < float(chance or 0.5))
    if kind == "teacher":
        y = -y * answers(teacher, x)
    weights = signs(np.einsum("tp,tpn->tn", y, x) > 0)
    errors = (answers(weights, x) != y).mean(axis=1)

    (point,) = success_curve(N, samples=[P], trials=TRIALS, patterns=f"{inputs}+{labels}").curve
    assert_close(point.mean_error, errors)
    assert_close(point.success, errors == 0)
    assert point.exact_mean_error is None
    if kind == "teacher":
        x = numpy_inputs(rng, inputs)
        assert_close(point.fresh_error, (answers(weights, x) != answers(teacher, x)).mean(axis=1))
    else:
        assert point.fresh_error is None


def test_hebb_fails_with_a_tenth_of_the_inputs_on():
    half, tenth = (
        success_curve(255, samples=[20], trials=1000, patterns=f"biased:{chance}").curve[0]
        for chance in (0.5, 0.1)
    )
    assert half == success_curve(255, samples=[20], trials=1000).curve[0]
    assert half.success > 0.93
    assert tenth.success < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"patterns": "biased:0.4+teacher:0.1", "margin": 3},
        {"patterns": "correlated:0.5+teacher", "input_flips": 0.1, "weight_flips": 0.1},
        {"patterns": "teacher:0.2", "pairs": 4, "margin": 2},
        {"patterns": "sparse:0.4+unbalanced:0.3", "pairs": 4},
        {"patterns": "rows:a+b.csv", "pairs": 3, "rule": "hebb-positive"},
    ],
)
def test_the_fast_path_equals_the_slow_one(options):
    options = {"samples": [8, 40], "trials": 20, "per_trial": True, **options}
    with mock.patch.object(Hebb, "fit", side_effect=AssertionError):
        fast = success_curve(N, threads=2, **options)
    with mock.patch.object(Hebb, "trial_kernel", return_value=None):
        assert success_curve(N, threads=1, **options) == fast


@pytest.mark.parametrize("patterns", ["biased:0.3+teacher:0.1", "rows:a+b.csv+unbalanced:0.3"])
def test_random_samples_are_the_trials_own(patterns):
    (point,) = success_curve(N, samples=[P], trials=9, patterns=patterns, per_trial=True).curve
    for trial, errors in enumerate(point.trial_errors):
        x, y = random_samples(N, P, trial=trial, patterns=patterns)
        assert np.count_nonzero(signs(x @ signs(y.astype(int) @ x > 0) > 0) != y) == errors


@pytest.mark.parametrize(("pairs", "free_rows"), [(None, False), (2, False), (1, True)])
def test_the_student_can_equal_its_teacher(pairs, free_rows):
    shape = {"pairs": pairs, "free_rows": free_rows}
    x, y = random_samples(4, 200, patterns="teacher", seed=3, **shape)
    assert len(set(y)) == 2
    assert np.array_equal(train(x, y, rule="exact", **shape).network.predict(x).ravel(), y)


def test_rows_are_distinct_and_lose_their_label():
    x, _ = random_samples(N, 40, patterns="rows:a+b.csv")
    assert sorted(map(tuple, x > 0)) == sorted(map(tuple, TABLE))
    notes = success_curve(N, samples=[3], trials=2, patterns="rows:a+b.csv").notes
    assert "Left out as the label: column 32" in notes
    assert notes[-1].endswith("5 of 45")
    for options, width in [("labelled=False", N + 2), ("label=1, encode='32=skip'", N - 1)]:
        assert PatternSource.of(f"rows:a+b.csv,{options}").width == width
    assert len(pickle.loads(pickle.dumps(PatternSource.of("rows:a+b.csv,points=7"))).rows) == 7


def test_a_name_has_one_spelling():
    assert PatternSource.of(" teacher:0.0 + biased:.10").name == "biased:0.1+teacher"
    assert PatternSource.of("fair+unbalanced:1e-1").name == "unbalanced:0.1"


def test_bounds_that_need_fair_labels_are_left_out():
    sure = capacity(63, trials=300).bounds
    biased = capacity(63, trials=300, patterns="biased:0.45").bounds
    assert (sure["sauer"] > 0, biased["sauer_confidence"]) == (True, 0.95)
    for patterns in ("unbalanced:0.3", "teacher:0.3", coins):
        bounds = capacity(15, trials=60, patterns=patterns).bounds
        assert {key for key, value in bounds.items() if value is not None} == {"counting"}


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (255, {"patterns": "biased:0.1"}),
        (127, {"patterns": "biased:0.4", "epsilon": 0.1}),
        (63, {"patterns": "correlated:0.9", "epsilon": 0.3}),
        (63, {"patterns": "sparse:0.1", "weight_flips": 0.5}),
        # Success falls near 5 samples, and returns once the teacher is learned.
        (9, {"patterns": "teacher:0.0002"}),
    ],
)
def test_the_search_agrees_with_the_whole_curve(inputs, options):
    low, high = capacity(inputs, trials=1000, **options).interval
    sizes = [*range(1, 30), *range(30, 100, 7), *range(100, 900, 80)]
    curve = success_curve(inputs, samples=sizes, trials=1000, seed=1, **options).curve
    assert low <= max([0, *(point.samples for point in curve if point.success >= 0.88)])
    assert high >= max([0, *(point.samples for point in curve if point.success >= 0.92)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patterns": "teacher"}, "no capacity to search for: .* the teacher itself"),
        ({"patterns": "teacher:0.1", "epsilon": 0.1}, "no capacity"),
        ({"patterns": "unbalanced:0.95", "epsilon": 0.1, "pairs": 4}, "the commoner label"),
        ({"patterns": "biased:0.1+unbalanced:0.05", "epsilon": 0.1}, "a row of equal weights"),
        ({"patterns": "unbalanced:0.01", "pairs": 4}, "unbounded.* -1 succeeds with chance 0.961"),
        ({"patterns": "teacher:0.1", "pairs": 4, "label_model": "grouped"}, "cannot be grouped"),
        ({"patterns": "rows:a+b.csv", "epsilon": 0.45}, "40 distinct rows, too few to find"),
        ({"patterns": "rows:a+b.csv,labelled=false"}, "not 31; give `inputs=33`"),
        ({"patterns": "rows:a+b.csv+teacher"}, "no fresh rows"),
        ({"patterns": "rows:absent.csv"}, "absent.csv"),
        ({"patterns": "rows:a+b.csv,header=2"}, "true or false"),
        ({"patterns": "rows"}, "write rows:FILE"),
        ({"patterns": "sparse:0.01"}, "0 of 31 inputs on"),
        ({"patterns": "sparse:10"}, "the fraction .* above 0 and below 1"),
        ({"patterns": "biased"}, "write biased:NUMBER"),
        ({"patterns": "biased:nan"}, "write biased:NUMBER"),
        ({"patterns": "teacher:0.5"}, "at least 0 and below 0.5"),
        ({"patterns": "biased:0.1+sparse:0.1"}, "at most one kind of inputs"),
        ({"patterns": "baised:0.1"}, "must be fair, biased:P"),
        ({"patterns": 0.1}, "must be fair, biased:P"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        capacity(N, trials=200, **options)


def test_more_samples_than_rows_are_refused():
    with pytest.raises(InputError, match="40 distinct rows, too few for 41 samples"):
        success_curve(N, samples=[3, 41], patterns="rows:a+b.csv")


def coins(rng, samples, inputs):
    return rng.choice([-1.0, 1.0], (samples, inputs)), rng.choice([-1, 1], samples)


def test_a_function_follows_the_seed_and_the_trial():
    options = {"samples": [P], "trials": 300, "patterns": coins, "per_trial": True}
    result = success_curve(N, threads=1, **options)
    assert result.patterns.endswith("test_patterns:coins")
    assert result == success_curve(N, threads=2, **options) != success_curve(N, seed=1, **options)
    (point,), (fair,) = result.curve, success_curve(N, samples=[P], trials=1).curve
    assert abs(point.mean_error - fair.exact_mean_error) < 4 * point.stderr
    x, y = random_samples(N, P, trial=7, patterns=coins)
    assert np.sum(signs(x @ signs(y.astype(int) @ x > 0) > 0) != y) == point.trial_errors[7]
    assert success_curve(N, 2, **options | {"trials": 1}).label_model == "independent"


def test_a_function_that_can_be_learned_has_no_capacity():
    def majority(rng, samples, inputs):
        x, _ = coins(rng, samples, inputs)
        return x, signs(x.sum(axis=1) > 0)

    with pytest.raises(InputError, match="still stored at 288 samples"):
        capacity(9, trials=60, patterns=majority)


def test_nor_have_labels_that_the_ties_of_an_even_neuron_get_right():
    # With 4 inputs, 11 of 16 patterns get -1 from any weights.
    with pytest.raises(InputError, match="may have no capacity"):
        capacity(4, trials=60, epsilon=0.4, patterns="unbalanced:0.01")


def test_nor_have_rare_labels_on_rows_that_one_neuron_answers_alike(tmp_path):
    rows = np.random.default_rng(0).random((2000, 64)) < 0.15
    np.savetxt(tmp_path / "dark.csv", rows, fmt="%d", delimiter=",")
    options = {"patterns": f"rows:{tmp_path}/dark.csv+unbalanced:0.08", "epsilon": 0.1}
    few, many = success_curve(63, samples=[30, 1900], trials=200, **options).curve
    assert few.success < 0.9 < many.success
    with pytest.raises(InputError, match="too few to find a size that clearly fails"):
        capacity(63, trials=200, **options)


def test_a_search_hides_no_failure_of_a_rule():
    def rule(x, y, rng):
        assert len(y) < 50
        return Network([Layer([signs(y @ x > 0)], [0])])

    with pytest.raises(ThreshnetError, match=r"the rule .* failed in trial 0 of 62 samples"):
        capacity(N, trials=60, rule=rule, patterns=coins)


def test_a_search_needs_no_more_samples_than_a_function_has():
    def rows(rng, samples, inputs):
        return signs(rng.choice(TABLE, samples, replace=False)), rng.choice([-1, 1], samples)

    assert 1 <= capacity(N, trials=60, patterns=rows).capacity < 8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x.clip(0), y), r"x with x\[\d, \d+\] = 0.0 .* np.where\(x > 0, 1, -1\)"),
        (lambda x, y: (x, y * np.nan), r"y with y\[0\] = nan"),
        (lambda x, y: (x, y > 0), "y of type bool .* 2 . y - 1"),
        (lambda x, y: (x.T, y), r"x with the shape \(31, 5\) .* \(5, 31\)"),
        (lambda x, y: (x, y[:, None]), r"y with the shape \(5, 1\)"),
        (lambda x, y: ([[1], [1, 1]], y), "x that is no array"),
        (lambda x, _: x, "ndarray .* the two arrays"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_wrong_result_names_its_trial(spoil, message):
    calls = iter(range(9))

    def drawn(*arguments):
        return spoil(*coins(*arguments)) if next(calls) == 2 else coins(*arguments)

    with pytest.raises(ThreshnetError, match=message) as caught:
        success_curve(N, samples=[5], trials=4, patterns=drawn)
    assert "in trial 2 of 5 samples" in str(caught.value)
    assert "\n" not in str(caught.value)
