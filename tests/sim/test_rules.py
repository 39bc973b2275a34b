import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import InputError, pack, train
from threshnet.sim.kernels.trials import Draws
from threshnet.sim.rules import Rule, Samples, Settings, choose_rule, problem

from ..oracles import EXAMPLE, example_truth_table, signs
from ..reference import plain_predict, random_signs


def plain_hidden_layer(x, y, pairs, k, positive_only):
    inputs = x.shape[1]
    share = min(max(math.floor(pairs * (y > 0).sum() / len(y) + 0.5), 1), pairs - 1)
    weights, thresholds = [], []
    for label, count in [(1, pairs)] if positive_only else [(1, share), (-1, pairs - share)]:
        own = x[y == label].astype(int)
        for j in range(count):
            group = own[j * len(own) // count : (j + 1) * len(own) // count]
            weights += 2 * [np.where(label * group.sum(axis=0) > 0, 1, -1).tolist()]
            if not len(group):
                thresholds += [inputs, inputs]
                continue
            mean = inputs * math.sqrt(2 / (math.pi * len(group)))
            a, b = math.floor((1 - k) * mean), min(inputs, math.floor((1 + k) * mean))
            thresholds += [a, inputs] if positive_only else [label * a, label * b]
    return weights, thresholds


@st.composite
def labelled_samples(draw):
    y = np.array(draw(st.lists(st.sampled_from([-1, 1]), min_size=1, max_size=40)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return random_signs(rng, len(y), draw(st.sampled_from([1, 2, 7, 63, 64, 65, 130]))), y


def assert_scored(fit, x, y):
    errors = (plain_predict(fit.network, x)[:, 0] != y).sum()
    assert (fit.errors, fit.samples) == (errors, len(y))
    failure = "impossible" if fit.contradictions else "unsolved"
    assert fit.status == (failure if errors else "solved")


@given(labelled_samples())
def test_neuron_is_clipped_hebb(samples):
    x, y = samples
    fit = train(x, y, "hebb")
    (layer,) = fit.network.layers
    assert layer.weights.tolist() == [np.where(y @ x > 0, 1, -1).tolist()]
    assert layer.thresholds.tolist() == [0]
    assert_scored(fit, x, y)


@given(labelled_samples(), st.integers(2, 9), st.sampled_from([0.1, 0.5, 0.9]), st.booleans())
def test_pairs_follow_the_plain_statement(samples, pairs, k, positive_only):
    x, y = samples
    fit = train(x, y, "hebb-positive" if positive_only else "hebb", pairs, k=k)
    hidden, output = fit.network.layers
    expected = plain_hidden_layer(x, y, pairs, k, positive_only)
    assert (hidden.weights.tolist(), hidden.thresholds.tolist()) == expected
    assert (output.weights.tolist(), output.thresholds.tolist()) == ([[1, -1] * pairs], [0])
    assert_scored(fit, x, y)


def test_grouped_example_gives_its_weights_thresholds_and_truth_table():
    x = [signs(sample) for group in EXAMPLE["groups"] for sample in group]
    y = np.repeat(EXAMPLE["labels"], EXAMPLE["M"])
    fit = train(x, y, pairs=EXAMPLE["L"], k=EXAMPLE["k"], label_model="grouped")
    hidden = fit.network.layers[0]
    rows = [signs(row) for row in EXAMPLE["weights"]]
    assert hidden.weights[0::2].tolist() == hidden.weights[1::2].tolist() == rows
    assert hidden.thresholds[0::2].tolist() == EXAMPLE["t_plus"]
    assert hidden.thresholds[1::2].tolist() == EXAMPLE["t_minus"]
    assert (fit.errors, fit.status) == (EXAMPLE["training_errors"], "unsolved")
    inputs, outputs = example_truth_table()
    np.testing.assert_array_equal(fit.network.predict(inputs), outputs)
    assert fit.network.provenance == {
        "rule": "hebb",
        "pairs": 2,
        "k": 0.4,
        "label_model": "grouped",
        "samples": 4,
    }


@pytest.mark.parametrize(
    ("name", "inputs", "pairs", "samples", "label_model"),
    [
        ("hebb", 64, None, 30, "independent"),
        ("hebb", 65, 4, 24, "grouped"),
        ("hebb", 31, 1, 9, "grouped"),
        ("hebb", 63, 5, 33, "independent"),
        ("hebb", 9, 8, 5, "independent"),
        ("hebb-positive", 130, 3, 70, "independent"),
        ("hebb-positive", 20, 1, 7, "independent"),
        ("hebb-positive", 40, 4, 20, "grouped"),
    ],
)
def test_fused_trials_equal_fitting_each_trial(name, inputs, pairs, samples, label_model):
    settings = Settings(inputs, pairs, 0.4 if pairs else 0.5, label_model, seed=5)
    rule, draws = choose_rule(name, settings), Draws(inputs, samples, 5, settings.groups)
    fused = rule.trial_errors(draws, settings, range(3, 43), 2)
    assert len(set(fused)) > 1
    np.testing.assert_array_equal(fused, Rule.trial_errors(rule, draws, settings, range(3, 43), 1))


def test_every_spelling_of_bits_gives_one_network():
    rng = np.random.default_rng(0)
    x, y = random_signs(rng, 12, 20), random_signs(rng, 12)
    expected = train(x, y, pairs=np.int8(3)).network
    assert train(x > 0, y > 0, pairs=3).network == expected
    assert train((x > 0).astype(float), (y[:, None] > 0).astype(int), pairs=3).network == expected


@pytest.mark.parametrize("hashes_collide", [False, True])
@pytest.mark.parametrize("classes", [1, 2, 4096])
@pytest.mark.parametrize("inputs", [3, 52, 53, 64, 200])
def test_contradictions_are_counted_exactly(monkeypatch, inputs, classes, hashes_collide):
    monkeypatch.setattr(problem, "CHUNK_ENTRIES", 100)
    if hashes_collide:
        monkeypatch.setattr(problem, "_hashes", lambda patterns: patterns[:, 0] & np.uint64(3))
    rng = np.random.default_rng(6)
    x = random_signs(rng, 90, inputs)[rng.integers(0, 90, 200)]
    y = rng.choice([0, classes // 2, classes - 1], 200)
    right = sum(max(Counter(y[(x == row).all(axis=1)]).values()) for row in np.unique(x, axis=0))
    assert problem.count_contradictions(Samples(pack(x), y)) == 200 - right


def test_memory_follows_the_data():
    x = np.ones((40_000, 1000), np.int8)
    train(x[:2], [1, 1], "hebb")
    tracemalloc.start()
    fit = train(x, x[:, 0], "hebb")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.errors == 0
    assert peak < x.nbytes / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [1, -1]}, "y must hold one label for each of 4 samples, not the shape (2,)"),
        (
            {"y": [1, 2.5, 1, 1]},
            "y must hold +-1, 0/1, bool or class indices below 4,096, but y[1] is 2.5",
        ),
        ({"y": list("abab")}, "y must hold +-1, 0/1, bool or class indices, not <U1"),
        ({"y": [1, 0, 1, -1]}, "y[1] is 0 but y[3] is -1; use +-1 or indices from 0, not both"),
        ({"x": np.ones((0, 3))}, "x must hold at least one sample and input, not the shape (0, 3)"),
        (
            {"rule": "hebbian"},
            "the rule must be one of hebb, hebb-positive, sbpi, bp, anneal, exact, ste, "
            "not 'hebbian'",
        ),
        ({"k": 1}, "k must be above 0 and below 1, not 1"),
        (
            {"k": 0.3, "pairs": 2},
            "--k sets the window of a Hebbian pair; leave it out, or use hebb with --pairs",
        ),
        (
            {"k": 0.3, "rule": "hebb"},
            "--k sets the window of a Hebbian pair; leave it out, or give --pairs",
        ),
        ({"free_rows": "no", "pairs": 2}, "free_rows must be True or False, not 'no'"),
        ({"pairs": 0}, "pairs must be an integer from 1 to 524,288, not 0"),
        (
            {"rule": "hebb-positive"},
            "hebb-positive builds N-2L-1; give --pairs, or use the rule hebb",
        ),
        (
            {"rule": "hebb", "pairs": 1},
            "hebb needs a pair for each of the two labels; "
            "use 2 or more pairs, or the rule hebb-positive",
        ),
        ({"label_model": "grouped"}, "grouped labels need pairs, one for each group; give --pairs"),
        (
            {"label_model": "grouped", "pairs": 3},
            "4 samples do not make 3 equal groups; use a multiple of 3, or independent labels",
        ),
        (
            {"label_model": "grouped", "pairs": 2},
            "samples 2 to 3, counted from 0, form a group but differ in label; "
            "reorder them, or use independent labels",
        ),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError) as caught:
        train(**{"x": np.ones((4, 3)), "y": [1, 1, 1, -1], **changes})
    assert str(caught.value) == message
