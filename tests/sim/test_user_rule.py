import json
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import (
    InputError,
    Layer,
    Network,
    ThreshnetError,
    ThresholdClassifier,
    capacity,
    random_samples,
    shatter,
    success_curve,
    train,
    train_file,
)
from threshnet.tools.cli import run

FAULTS = {"weight_flips": 0.03, "stuck_at_0": 0.02, "input_flips": 0.02, "epsilon": 0.1}


def neuron(weights, threshold=0, **options):
    return Network([Layer([weights], [threshold])], **options)


def hebb(x, y, rng):
    x *= y[:, None]  # In place, which must not reach the scoring.
    y[:] = 1
    return neuron(np.where(x.T @ y > 0, 1, -1))


def hebb_pairs(x, y, rng, pairs):
    """The construction of Ji and Psaltis, for grouped labels and k = 0.5."""
    rows, thresholds = [], []
    for xs, ys in zip(np.split(x, pairs), np.split(y, pairs), strict=True):
        rows += 2 * [np.where(xs.T @ ys > 0, 1, -1)]
        mean = x.shape[1] * np.sqrt(2 / (np.pi * len(xs)))
        thresholds += [ys[0] * min(int(each * mean), x.shape[1]) for each in (0.5, 1.5)]
    return Network([Layer(rows, thresholds), Layer([[1, -1] * pairs], [0])])


def guess(x, y, rng):
    return neuron(rng.choice([-1, 1], x.shape[1]))


def measured(result):
    return [replace(point, exact_mean_error=None) for point in result.curve]


@pytest.mark.parametrize("options", [{}, FAULTS])
@pytest.mark.parametrize("inputs", [63, 70])
def test_hebb_as_a_function_gives_the_built_in_curve(inputs, options):
    curve = partial(success_curve, inputs, samples=[4, 9, 16, 300], trials=60, seed=3, **options)
    assert measured(curve(rule=hebb)) == measured(curve())
    assert 0 < curve().curve[1].success < 1


def leaning(rng, samples, inputs):
    return rng.choice([-1, 1], (samples, inputs), p=[0.4, 0.6]), rng.choice([-1, 1], samples)


@pytest.mark.parametrize(
    "options",
    [{"margin": 6}, {"patterns": "biased:0.4+teacher:0.1"}, {"patterns": leaning}],
)
def test_so_it_does_with_a_margin_and_other_patterns(options):
    curve = partial(success_curve, 63, samples=[12], trials=30, per_trial=True, **options)
    assert measured(curve(rule=hebb)) == measured(curve())


def test_a_backend_recalls_its_networks():
    class Contrary:
        def load(self, network):
            self.network = network

        def predict(self, x):
            return -self.network.predict(x)

    curve = partial(success_curve, 15, samples=[8], trials=10, rule=hebb, per_trial=True)
    right, wrong = (curve(backend=each).curve[0].trial_errors for each in (None, Contrary()))
    assert [8 - errors for errors in right] == list(wrong)


@pytest.mark.parametrize("options", [{}, FAULTS])
def test_so_do_hebbian_pairs(options):
    curve = partial(success_curve, 255, 3, samples=[6, 15, 30], trials=60, **options)
    own = curve(rule=partial(hebb_pairs, pairs=3), label_model="grouped")
    assert measured(own) == measured(curve())
    assert own.rule == f"{__name__}:hebb_pairs(pairs=3)"


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.1}])
def test_a_search_finds_what_it_finds_for_the_built_in_rule(options):
    options = {"inputs": 127, "trials": 100} | options
    own, ours = capacity(rule=hebb, **options), capacity(**options)
    assert abs(own.capacity - ours.capacity) <= ours.capacity // 10


def test_a_search_finds_a_rule_that_fails_on_few_samples():
    def late(x, y, rng):
        return hebb(x, y if len(y) >= 40 else -y, rng)

    options = {"inputs": 127, "epsilon": 0.15, "trials": 30}
    assert 40 <= capacity(rule=late, **options).capacity <= capacity(**options).interval[1]


def test_shatter_and_its_recheck():
    own = shatter(9, rule=lambda x, y, rng: hebb(x, y, rng), subsets=20)
    assert replace(own, rule="hebb") == shatter(9, rule="hebb", subsets=20)
    assert own.recheck()


def test_products_do_not_overflow():
    fit = train([[1]] * 200, [1] * 200, lambda x, y, rng: neuron(np.sign(x.T @ y)))
    assert fit.errors == 0


def test_the_generator_follows_the_seed_and_the_trial():
    def draws(**options):
        seen = []
        rule = lambda x, y, rng: seen.append(rng.random()) or guess(x, y, rng)  # noqa: E731
        success_curve(9, rule=rule, **options)
        return seen

    first = draws(samples=[2, 3], trials=4, threads=1)
    assert len({*first, *draws(samples=[2, 3], trials=4, seed=1)}) == 16
    assert draws(samples=[3], trials=2, threads=3) == first[4:6]


def test_an_unknown_cost_means_few_trials_and_progress_after_each():
    notes = []
    assert success_curve(9, samples=[2], rule=guess, progress=notes.append).curve[0].trials == 200
    assert len(notes) == 200


@pytest.mark.parametrize("failure", [ZeroDivisionError("no\nway"), SystemExit(0)])
def test_a_failure_names_the_trial_and_the_line(failure):
    culprit, _ = random_samples(31, 5, trial=7)

    def rule(x, y, rng):
        if (x == culprit).all():
            raise failure
        return hebb(x, y, rng)

    with pytest.raises(ThreshnetError) as caught:
        success_curve(31, samples=[5], rule=rule)
    what, line = type(failure).__name__, rule.__code__.co_firstlineno + 2
    assert re.fullmatch(
        rf"the rule \S+:rule failed in trial 7 of 5 samples: {what}: (no way|0) "
        rf"\({re.escape(__file__)}, line {line}\)",
        str(caught.value),
    )
    assert caught.value.__cause__ is failure


def two_layers(rows, output=(1, -1), threshold=0):
    return Network([Layer(rows, [0, 1]), Layer([output], [threshold])])


@pytest.mark.parametrize(
    ("result", "pairs", "message"),
    [
        (None, None, "None"),
        (np.ones(3), None, "a value of type ndarray"),
        (neuron([1, 1]), None, "a 2-1 network"),
        (neuron([1, 1, 1], 1), None, "an output with the threshold 1"),
        (neuron([1, 1, 1], output="scores"), None, "a network whose output is scores"),
        (Network([Layer([[1] * 3], [0], input_range=(0, 9))]), None, "a network that takes"),
        (two_layers([[1] * 3] * 2), None, "a 3-2-1 network"),
        (neuron([1, 1, 1]), 1, "a 3-1 network"),
        (two_layers([[1] * 3] * 2, output=(1, 1)), 1, "other output weights"),
        (two_layers([[1] * 3] * 2, threshold=-1), 1, "an output with the threshold -1"),
        (two_layers([[1] * 3, [1, 1, -1]]), 1, "a pair with two different rows"),
    ],
)
def test_a_wrong_result(result, pairs, message):
    place = r".* \(.*test_user_rule.py, line \d+\); "
    with pytest.raises(
        ThreshnetError, match=f"returned {message}.* in trial 0 of 2 samples{place[2:]}"
    ):
        success_curve(3, pairs, samples=[2], rule=lambda x, y, rng: result)
    with pytest.raises(ThreshnetError, match=f"returned {message}.* on the labels [-+]{place}"):
        shatter(3, pairs=pairs, rule=lambda x, y, rng: result)


def test_free_rows_may_differ():
    network = two_layers([[1] * 3, [1, 1, -1]])
    assert success_curve(3, 1, samples=[2], free_rows=True, rule=lambda *_: network).free_rows


def test_train_takes_any_network_unless_one_is_asked_for():
    x, y = [[1, 1, 1], [-1, -1, -1], [1, -1, 1]], [1, 1, -1]
    fit = train(x, y, lambda *_: neuron([1, 1, 1], -4, provenance={"errors": 0}))
    # No N-1 network gives opposite patterns one label, but this one does.
    assert (fit.errors, fit.status, fit.contradictions) == (1, "unsolved", 0)
    assert fit.network.provenance == {"rule": f"{__name__}:<lambda>", "seed": 0, "samples": 3}
    deep = two_layers([[1] * 3, [1, 1, -1]], output=(1, 1))
    for asked in ({}, {"hidden": [2]}):
        assert train(x, y, lambda *_: deep, **asked).network.layers == deep.layers
    for asked in ({"hidden": [3]}, {"hidden": []}, {"pairs": 1}):
        with pytest.raises(ThreshnetError, match="returned"):
            train(x, y, lambda *_: deep, **asked)


@pytest.mark.parametrize(
    "option",
    [
        *({name: 3} for name in ("sweeps", "epochs", "counter_bits", "time_limit")),
        {"k": 0.3, "pairs": 2},
        {"input_range": (0, 1)},
        {"image": (1, 2)},
        {"y": [0, 1, 2]},
    ],
)
def test_options_that_it_cannot_use_are_refused(option):
    with pytest.raises(InputError, match=r":hebb (does not use|cannot|tells two)"):
        train(**{"x": [[0, 1], [1, 1], [1, 0]], "y": [0, 1, 1], "rule": hebb} | option)


def write_table():
    x, y = random_samples(9, 40)
    np.savetxt("rows.csv", np.c_[x, y] > 0, "%d", ",")
    return x, y


def test_files_folds_and_the_estimator():
    x, y = write_table()
    own, ours = (train_file("rows.csv", rule=rule, folds=3) for rule in (hebb, "hebb"))
    assert (own.network.layers, own.fold_accuracies) == (ours.network.layers, ours.fold_accuracies)
    assert ThresholdClassifier(rule=hebb).fit(x, y).network_.layers == ours.network.layers


NOISY = """\
import os
from threshnet.sim import Layer, Network
from beside import signs
print("loaded")

def rule(x, y, rng):
    print("by Python")
    os.write(1, b"by another program")
    return Network([Layer([signs(x.T @ y)], [0])])
"""


@pytest.mark.parametrize(
    "command",
    [
        "capacity --inputs 9 --samples 3 --trials 5 --rule own/noisy.py:rule",
        "shatter --inputs 9 --most 2 --recheck --rule own/noisy.py:rule",
        "train rows.csv --folds 2 -o net.json --rule own/noisy.py:rule",
    ],
)
def test_what_a_rule_prints_stays_out_of_the_json(command, capfd):
    write_table()
    Path("own").mkdir()
    Path("own/noisy.py").write_text(NOISY)
    Path("own/beside.py").write_text("def signs(sums): return 2 * (sums > 0) - 1")
    path = list(sys.path)
    assert run([*command.split(), "--json"]) == 0
    out, err = capfd.readouterr()
    assert json.loads(out)["rule"] == "own/noisy.py:rule"
    assert "by Python" in err
    assert "by another program" in err
    assert sys.path == path
