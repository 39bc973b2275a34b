"""Plans are run here as plain Python, with no Amaranth in between."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl.cores.unrolled.plan import argmax_rounds, plan_network, schedule
from threshnet.hdl.cores.unrolled.pruning import prune
from threshnet.hdl.design.vectors import choose_vectors
from threshnet.hdl.lib.graph import Comparator
from threshnet.sim import Layer, Network

from ..reference import plain_trace, random_network, random_signs
from .helpers import awkward_networks, paired_network


def run_netlist(netlist, x, scores=False):
    nets = dict(enumerate([np.zeros(len(x), np.int64), *(x.T > 0).astype(np.int64)]))

    def value(literal):
        return nets[literal >> 1] ^ literal & 1

    for cell in netlist.cells:
        if isinstance(cell.logic, int):
            row = sum((nets[net] << place for place, net in enumerate(cell.inputs)), nets[0])
            nets[cell.outputs[0]] = cell.logic >> row & 1
            continue
        part = cell.logic
        total = sum(value(literal) << column for literal, column in part.terms)
        if isinstance(part, Comparator):
            nets[part.output >> 1] = ((total >= part.bound) != part.below).astype(np.int64)
        else:
            nets |= {out >> 1: total + part.constant >> column & 1 for out, column in part.outputs}

    def number(bits):
        if not scores:
            return 2 * value(bits[0]) - 1
        unsigned = sum(value(bit) << place for place, bit in enumerate(bits))
        return unsigned - (value(bits[-1]) << len(bits))

    return np.column_stack([number(bits) for bits in netlist.plan.outputs])


def assert_plan_is_right(network, target, x):
    values = x
    netlists = plan_network(network, target)
    for netlist, pruned, expected in zip(
        netlists, prune(network), plain_trace(network, x), strict=True
    ):
        values = run_netlist(netlist, values, pruned.gives_scores)
        np.testing.assert_array_equal(values[:, ~pruned.dropped], expected[:, ~pruned.dropped])


targets = pytest.mark.parametrize("target", ["generic", "ice40"])


@targets
@settings(max_examples=100)
@given(network=awkward_networks(most_inputs=70), seed=st.integers(0, 99))
def test_plans_compute_the_network(target, network, seed):
    rng = np.random.default_rng(seed)
    # Inputs at every distance from each row, so that extreme thresholds are reached too.
    near = np.repeat(network.layers[0].weights, 60, axis=0)
    x = np.where(rng.random(near.shape) < rng.uniform(-0.1, 1.1, (len(near), 1)), near, -near)
    assert_plan_is_right(network, target, x)


@targets
@pytest.mark.parametrize("inputs", [*range(1, 18), 31, 32, 63, 64, 65])
def test_every_threshold_of_a_lone_unit(target, inputs):
    rng = np.random.default_rng(inputs)
    weights = random_signs(rng, 1, inputs)
    ranks = rng.permuted(np.tile(np.arange(inputs), (8 * (inputs + 1), 1)), axis=1)
    x = np.where(ranks < np.arange(len(ranks))[:, None] // 8, weights, -weights)
    for threshold in range(-inputs - 1, inputs + 1):
        assert_plan_is_right(Network([Layer(weights, [threshold])]), target, x)


@targets
@pytest.mark.parametrize("shape", [(1100, 5), (4096, 2), (40, 70)])
def test_wide_layers(target, shape):
    network = random_network(shape)
    assert_plan_is_right(network, target, choose_vectors(network, None, 0))


def lut_count(network):
    return sum(len(netlist.cells) for netlist in plan_network(network, "ice40"))


def test_a_pair_shares_one_count():
    pairs = paired_network(255, 4).layers[0]
    rows_alone = Layer(pairs.weights[::2], pairs.thresholds[::2])
    assert lut_count(Network([pairs])) < 1.1 * lut_count(Network([rows_alone]))


def test_rows_share_adders():
    assert lut_count(random_network((64, 32))) < 0.6 * 64 * 32
    assert lut_count(random_network((64, 1))) < 1.7 * 64


def test_an_extreme_threshold_is_not_counted_out():
    weights = np.ones((1, 256))
    for threshold in (-256, 254):
        assert lut_count(Network([Layer(weights, [threshold])])) == 85  # A tree of 4-input gates.


def test_constant_and_unread_units_cost_nothing():
    rows = random_signs(np.random.default_rng(0), 3, 40)
    hidden = Layer(rows[[0, 1, 1, 2]], [0, 4, 4, 40])
    network = Network([hidden, Layer([[1, 1, -1, -1]], [1])])
    first, _ = prune(network)
    assert first.constant.tolist() == [0, 0, 0, -1]
    assert first.dropped.tolist() == [False, True, True, False]
    assert lut_count(network) == lut_count(Network([Layer(rows[:1], [0])])) + 1


@targets
@pytest.mark.parametrize("depth", [None, 1, 2, 3, 7, 60])
def test_a_schedule_never_reads_from_a_later_stage(target, depth):
    network = random_network((50, 9, 5), "argmax")
    timing = schedule(plan_network(network, target), argmax_rounds(network), depth)
    assert depth in (None, timing.depth)
    previous = 0
    for netlist, stages in zip(plan_network(network, target), timing.layers, strict=True):
        assert stages.first == previous
        stage_of = {}
        for cell, stage in zip(netlist.cells, stages.of_cell, strict=True):
            assert max(stage_of.get(net, previous) for net in cell.inputs) <= stage <= stages.last
            stage_of |= dict.fromkeys(cell.outputs, stage)
        previous = stages.last
    assert previous == timing.argmax.first <= timing.argmax.last < timing.depth
