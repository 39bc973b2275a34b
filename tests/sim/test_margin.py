"""Margins, against their definition in plain numpy."""

from itertools import product

import numpy as np
import pytest

from threshnet.hdl import SimulatorBackend
from threshnet.sim import InputError, Layer, Network, capacity, random_samples, success_curve
from threshnet.sim.kernels.trials import Draws
from threshnet.sim.model.bits import pack
from threshnet.sim.model.faults import Faults
from threshnet.sim.montecarlo.experiment import Experiment
from threshnet.sim.rules import Resources, Samples, Setup, choose_rule
from threshnet.sim.rules.searching import Problem


def neuron_misses(weights, x, y, margin):
    """For each row of weights, how many samples are wrong or too near the threshold."""
    fields = weights.astype(int) @ x.T.astype(int)
    return (((fields > 0) != (y > 0)) | (y * fields < margin)).sum(axis=-1)


def network_misses(network, x, y, margin):
    """Move each hidden field either way by just under the margin, in every combination."""
    hidden, output = network.layers
    fields, inputs = x.astype(int) @ hidden.weights.T.astype(int), network.inputs
    moves = np.array(list(product((0.25 - margin, margin - 0.25), repeat=hidden.units)))
    moved = np.clip(fields + moves[:, None] * (margin > 0), -inputs, inputs)
    votes = np.where(moved > hidden.thresholds, 1, -1) @ output.weights[0].astype(int)
    return int(((votes > output.thresholds[0]) != (y > 0)).any(axis=0).sum())


def trial_errors(inputs, pairs=None, *, samples, **options):
    (point,) = success_curve(inputs, pairs, samples=[samples], per_trial=True, **options).curve
    return list(point.trial_errors)


@pytest.mark.parametrize("margin", range(5))
def test_a_hidden_layer_must_survive_any_smaller_change_of_its_fields(margin):
    rng = np.random.default_rng(margin)
    for inputs in (5, 6, 7, 8) * 3:
        hidden = Layer(rng.choice([-1, 1], (5, inputs)), rng.integers(-inputs - 1, inputs + 1, 5))
        network = Network([hidden, Layer(rng.choice([-1, 1], (1, 5)), rng.integers(-2, 2, 1))])
        x, y = rng.choice([-1, 1], (200, inputs)), rng.choice([-1, 1], 200)
        assert Samples(pack(x), y).errors(network, margin) == network_misses(network, x, y, margin)


@pytest.mark.parametrize(("inputs", "margin"), list(product((31, 70), (0, 1, 2, 3, 8, 31))))
def test_the_hebbian_neuron_is_scored_with_the_margin(inputs, margin):
    drawn = [random_samples(inputs, 13, trial=trial) for trial in range(20)]
    expected = [neuron_misses(np.sign(y.astype(int) @ x), x, y, margin) for x, y in drawn]
    assert trial_errors(inputs, samples=13, trials=20, margin=margin) == expected


@pytest.mark.parametrize("margin", [1, 2, 5])
@pytest.mark.parametrize(
    ("name", "inputs", "samples", "options"),
    [
        ("hebb", 64, 20, {"faults": Faults(weight_flips=0.05, input_flips=0.05)}),
        ("hebb", 63, 30, {"pairs": 10, "label_model": "grouped"}),
        ("hebb", 40, 21, {"pairs": 3}),
        ("hebb", 12, 5, {"pairs": 9}),
        ("hebb-positive", 21, 9, {"pairs": 3}),
    ],
)
def test_the_hebbian_kernels_agree_with_scoring_the_network(name, inputs, samples, options, margin):
    setup = Setup(inputs, margin=margin, **options)
    rule, draws = choose_rule(name, setup), Draws(inputs, samples, 0, setup.groups)
    slow = Experiment(rule, setup, Resources.checked(1)).recall_errors(draws, range(25))
    assert rule.trial_kernel(setup)(draws, range(25), 1).tolist() == slow.errors.tolist()


@pytest.mark.parametrize(("inputs", "samples"), [(3, 12), (4, 12), (10, 7), (11, 7)])
def test_exact_finds_the_fewest_misses_of_all_neurons(inputs, samples):
    """The smallest have patterns with both labels, which may then both miss."""
    everyone = np.array(list(product((-1, 1), repeat=inputs)))
    drawn = [random_samples(inputs, samples, trial=trial) for trial in range(8)]
    for margin in range(inputs + 1):
        fewest = [neuron_misses(everyone, x, y, margin).min() for x, y in drawn]
        assert (
            trial_errors(inputs, samples=samples, trials=8, rule="exact", margin=margin) == fewest
        )


def test_exact_takes_the_widest_margin_of_the_widest_neuron():
    x = np.array([[1] * 32, [-1] * 32, [-1] + [1] * 31])
    samples, setup = (
        Samples(pack(x), np.array([1, -1, 1], np.int8)),
        Setup(32, margin=32, epsilon=0.4),
    )
    network = choose_rule("exact", setup).fit(Samples(pack(-x), samples.labels), setup)
    assert neuron_misses(network.layers[0].weights, -x, samples.labels, 32) == 1


@pytest.mark.parametrize("name", ["sbpi", "bp"])
@pytest.mark.parametrize("shape", [{}, {"pairs": 3}, {"pairs": 2, "free_rows": True}])
def test_a_search_counts_exactly_the_samples_that_miss(name, shape):
    for inputs, margin in product((6, 20, 21), range(1, 5)):
        x, y = random_samples(inputs, 60, seed=margin)
        setup = Setup(inputs, margin=margin, **shape)
        *_, best = choose_rule(name, setup, sweeps=30).search(
            Problem.of(Samples(pack(x), y), setup)
        )
        network = best.build()
        if shape:
            assert best.cost == network_misses(network, x, y, margin)
        else:
            assert best.cost == neuron_misses(network.layers[0].weights[0], x, y, margin)


@pytest.mark.parametrize("name", ["sbpi", "bp"])
@pytest.mark.parametrize(
    ("inputs", "pairs", "size"), [(101, None, 30), (100, None, 30), (101, 3, 50)]
)
def test_aiming_for_the_margin_beats_being_scored_with_it(name, inputs, pairs, size):
    options = {"rule": name, "sweeps": 300, "margin": 5}
    aimed = trial_errors(inputs, pairs, samples=size, trials=10, **options)
    setup = Setup(inputs, pairs)
    drawn = [random_samples(inputs, size, trial=trial) for trial in range(10)]
    samples = [Samples(pack(x), y) for x, y in drawn]
    rule = choose_rule(name, setup, sweeps=300)
    scored = [each.errors(rule.fit(each, setup), 5) for each in samples]
    assert aimed.count(0) >= 9
    assert min(scored) > 0


def test_a_margin_lowers_the_capacity_and_leaves_out_the_formula():
    plain, wide = (capacity(255, trials=200, margin=margin) for margin in (0, 16))
    assert 0 < wide.capacity < plain.capacity
    assert (plain.margin, wide.margin) == (0, 16)
    assert {point.exact_mean_error for point in wide.curve} == {None}
    assert wide.bounds["sauer_confidence"] == 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": -1}, "margin.* from 0 to 5"),
        ({"margin": 6}, "margin.* from 0 to 5"),
        ({"margin": 0.5}, "margin.* from 0 to 5"),
        ({"margin": 2, "pairs": 2, "rule": "anneal"}, "anneal cannot aim for"),
        ({"margin": 2, "pairs": 1, "rule": "exact"}, "only for N-1; use the rule bp"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        success_curve(5, samples=[2], trials=1, **options)


def test_a_circuit_and_a_deeper_network_are_refused():
    core = SimulatorBackend("amaranth", arch="folded", loadable=True)
    with core, pytest.raises(InputError, match="answers but no fields"):
        success_curve(5, samples=[2], margin=1, backend=core)
    deep = Network([Layer([[1]], [0])] * 3)
    with pytest.raises(InputError, match="at most one hidden layer"):
        Samples(pack([[1]]), np.array([1])).errors(deep, 1)
