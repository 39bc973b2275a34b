import math
import re
import tracemalloc
from collections import Counter
from dataclasses import dataclass, fields
from inspect import signature

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import (
    InputError,
    Layer,
    Network,
    capacity,
    pack,
    random_samples,
    shatter,
    train,
    unpack,
)
from threshnet.sim.errors import arguments_as_flags, check_integer
from threshnet.sim.kernels.trials import Draws
from threshnet.sim.montecarlo.experiment import Experiment
from threshnet.sim.rules import Resources, Rule, Samples, Setup, choose_rule, contradictions
from threshnet.sim.rules.registry import RULES, given_options
from threshnet.sim.rules.rule import MAX_SWEEPS, option
from threshnet.tools import sweep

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
    setup = Setup(inputs, pairs, label_model=label_model, seed=5)
    rule = choose_rule(name, setup, **({"k": 0.4} if pairs else {}))
    draws, trials = Draws(inputs, samples, 5, setup.groups), range(3, 43)
    fused = rule.trial_kernel(setup)(draws, trials, 2)
    assert len(set(fused)) > 1
    fitted = Experiment(rule, setup, Resources.checked(1)).recall_errors(draws, trials).errors
    np.testing.assert_array_equal(fused, fitted)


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
    monkeypatch.setattr(contradictions, "CHUNK_ENTRIES", 100)
    if hashes_collide:
        monkeypatch.setattr(
            contradictions, "_hashes", lambda patterns: patterns[:, 0] & np.uint64(3)
        )
    rng = np.random.default_rng(6)
    x = random_signs(rng, 90, inputs)[rng.integers(0, 90, 200)]
    y = rng.choice([0, classes // 2, classes - 1], 200)
    right = sum(max(Counter(y[(x == row).all(axis=1)]).values()) for row in np.unique(x, axis=0))
    assert contradictions.count_contradictions(Samples(pack(x), y)) == 200 - right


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
            "`rule` must be one of hebb, hebb-positive, sbpi, bp, anneal, exact, ste, "
            "FILE.py:NAME, "
            "not 'hebbian'",
        ),
        ({"k": 1}, "`k` must be above 0 and below 1, not 1"),
        (
            {"k": 0.3, "pairs": 2},
            "bp does not use `k`; leave it out, or use the rule hebb or hebb-positive",
        ),
        (
            {"k": 0.3, "rule": "hebb"},
            "hebb uses `k` only for N-2L-1; leave it out, or give `pairs`",
        ),
        ({"free_rows": "no", "pairs": 2}, "`free_rows` must be true or false, not 'no'"),
        ({"scores": "no"}, "`scores` must be true or false, not 'no'"),
        ({"pairs": 0}, "`pairs` must be an integer from 1 to 524,288, not 0"),
        (
            {"rule": "hebb-positive"},
            "hebb-positive does not build N-1; give `pairs`, "
            "or use the rule hebb, sbpi, bp, exact or ste",
        ),
        (
            {"rule": "hebb", "pairs": 1},
            "hebb needs a pair for each of the two labels; "
            "use 2 or more pairs, or the rule hebb-positive",
        ),
        ({"label_model": "grouped"}, "grouped labels need pairs, one for each group; give `pairs`"),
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


@pytest.mark.parametrize(
    ("options", "in_python", "as_flags"),
    [
        ({"counter_bits": 0}, "`counter_bits` must be", "--counter-bits must be"),
        ({"learning_rate": 1}, "use `learning_rate`; leave", "use --learning-rate; leave"),
        ({"rule": "hebb", "pairs": 2, "free_rows": True}, "`free_rows`;", "--free-rows;"),
    ],
)
def test_a_refusal_spells_an_option_as_the_caller_does(options, in_python, as_flags):
    with pytest.raises(InputError, match=in_python):
        train(np.ones((2, 3)), [1, 1], **options)
    with arguments_as_flags(), pytest.raises(InputError, match=as_flags):
        train(np.ones((2, 3)), [1, 1], **options)


def test_every_option_is_an_argument_of_train_with_one_default_and_one_check():
    arguments, checks = signature(train).parameters, {}
    for field in (field for rule in RULES.values() for field in fields(rule)):
        assert field.default == arguments[field.name].default
        assert checks.setdefault(field.name, field.metadata) == field.metadata


@dataclass(frozen=True)
class Perceptron(Rule):
    name = "perceptron"
    builds = ("neuron",)

    sweeps: int | None = option(None, check_integer, 1, MAX_SWEEPS)

    def fit(self, samples, setup):
        sums = np.zeros(setup.inputs)
        rows = unpack(samples.patterns, setup.inputs) * samples.labels[:, None]
        for row in [*rows] * (self.sweeps or 2):
            sums += row * (row @ np.where(sums > 0, 1, -1) <= 0)
        return Network([Layer([np.where(sums > 0, 1, -1)], [0])])


def test_a_rule_needs_only_its_class_and_an_entry_in_the_registry(monkeypatch, tmp_path):
    monkeypatch.setitem(RULES, "perceptron", Perceptron())
    x, y = np.eye(9)[:2], [1, -1]
    provenance = train(x, y, "perceptron", sweeps=3).network.provenance
    assert provenance == {"rule": "perceptron", "seed": 0, "sweeps": 3, "samples": 2}
    for options, message in [
        ({"pairs": 2}, "perceptron does not use `pairs`; leave it out, or use the rule hebb, "),
        ({"epochs": 2}, "perceptron does not use `epochs`; leave it out, or use the rule ste"),
        ({"rule": "hebb", "sweeps": 2}, "or use the rule sbpi, bp or perceptron"),
    ]:
        with pytest.raises(InputError, match=message):
            train(x, y, **{"rule": "perceptron"} | options)

    found = capacity(15, rule="perceptron", sweeps=3, eta=0.5, trials=40, weight_flips=0.01)
    assert (found.sweeps, found.k, found.capacity > 1) == (3, None, True)
    assert shatter(5, rule="perceptron", sweeps=3, most=2).settings == {"sweeps": 3}
    study = {"inputs": 9, "pairs": [0, 2], "rule": ["hebb", "perceptron"], "sweeps": 3}
    rows = sweep({**study, "samples": 4, "trials": 2}, tmp_path).rows
    assert [(row["rule"], row["pairs"], row["sweeps"]) for row in rows] == [
        ("hebb", None, None),
        ("perceptron", None, 3),
        ("hebb", 2, None),
    ]


@pytest.mark.parametrize(
    ("inputs", "rule", "options"),
    [
        (64, "hebb-positive", {}),
        (15, "hebb", {"pairs": 2, "free_rows": True}),
        (3, "bp", {"pairs": 1, "k": 0.3}),
    ],
)
def test_a_refusal_suggests_only_rules_that_take_the_request(inputs, rule, options):
    x, y = random_samples(inputs, 4)
    with pytest.raises(InputError, match="or use the rule") as caught:
        train(x, y, rule, **options)
    for other in re.split(", | or ", str(caught.value).split("use the rule ")[1]):
        choose_rule(other, Setup.of(options, inputs=inputs), **given_options(options))


def test_inputs_is_named_only_where_it_is_an_argument():
    with pytest.raises(InputError, match=r"^the number of columns of x must"):
        train(np.ones((1, 2**20 + 1), bool), [1])
    with arguments_as_flags(), pytest.raises(InputError, match=r"^--inputs must"):
        capacity(2**20 + 1)
