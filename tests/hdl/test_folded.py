import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl import cosimulate, export
from threshnet.hdl.cores.folded import core
from threshnet.hdl.cores.folded.cost import folded_cost
from threshnet.hdl.cores.folded.plan import FoldedPlan
from threshnet.hdl.cores.folded.search import plan_size, variants
from threshnet.sim import InputError, Layer, Network

from ..reference import random_network
from .helpers import awkward_networks, folded_plan, folded_task, paired_network

SHAPE = (61, 17, 7, 3)
MNIST = random_network((784, 64, 64, 64, 10), "argmax")


def check_plan(network, plan, monkeypatch, vectors=4, **options):
    """Co-simulate `plan` in place of the one that the search would pick."""
    monkeypatch.setattr(core, "plan_folded", lambda *_, **__: plan)
    result = cosimulate(network, arch="folded", vectors=vectors, **options)
    assert (result.first_mismatches, result.faults) == ((), ()), plan
    assert (result.passed, result.layers_compared) == (True, True)
    assert result.latency == plan.latency
    assert result.cycles_per_vector == (plan.cycles_per_vector if result.vectors > 2 else None)


@pytest.mark.parametrize("lanes", [1, 2, 3, 4, 5, 7, 8, 16, 17])
def test_lanes_that_divide_a_layer_or_do_not(lanes, monkeypatch):
    """The widths, the kind of output, the beat and the variant take turns."""
    kinds = list(product([None, 8, 24], ["bits", "scores", "argmax"]))
    for width in range(8 + 8 * (lanes % 2), 72, 16):
        turn = lanes + width // 8
        stream_width, output = kinds[turn % len(kinds)]
        network = random_network(SHAPE, output, seed=turn)
        plans = list(variants(folded_task(network, stream_width=stream_width), lanes, width))
        check_plan(network, plans[lanes % len(plans)], monkeypatch, stream_width=stream_width)


def test_cycles_follow_from_the_folding():
    # Four lanes of 16 bits read 5 x 4, 2 x 2 and 1 x 1 words. Each layer then drains for 5 clocks.
    plan = FoldedPlan(folded_task(random_network(SHAPE)), 4, 16, 3, "register")
    assert (plan.cycles_per_vector, plan.latency) == (25 + 15, 41)


@pytest.mark.parametrize(
    ("simulator", "examples"),
    [("amaranth", 14), pytest.param("icarus", 4, marks=pytest.mark.icarus)],
)
def test_awkward_networks_agree(simulator, examples, monkeypatch):
    @settings(max_examples=examples)
    @given(awkward_networks(), st.sampled_from([None, 8, 16, 24]), st.booleans(), st.data())
    def check(network, stream_width, loadable, data):
        taps = 1 if loadable else data.draw(st.sampled_from([1, 2, 4]))
        task = folded_task(network, stream_width=stream_width, loadable=loadable, taps=taps)
        lanes = data.draw(st.integers(1, max(task.rows)))
        width = data.draw(st.sampled_from([8, 16, 24, 40]))
        plans = list(variants(task, lanes, width)) or list(variants(task, 1, 8))
        options = {"simulator": simulator, "stream_width": stream_width, "loadable": loadable}
        check_plan(network, data.draw(st.sampled_from(plans)), monkeypatch, 20, **options)

    check()


@pytest.mark.parametrize(("lanes", "width"), [(1, 8), (2, 264)])
def test_banked_memories_and_wide_lanes(lanes, width, monkeypatch):
    network = random_network((520, 17) if width == 8 else (520, 3), "scores")
    task = folded_task(network, loadable=True, stream_width=8)
    plan = list(variants(task, lanes, width))[-1]
    assert len(plan.memories["weights"].banks) > 1 or plan.count_stages == 3
    check_plan(network, plan, monkeypatch, 3, loadable=True, stream_width=8)


@pytest.mark.parametrize(
    ("simulator", "target"),
    [
        pytest.param("icarus", "ice40", marks=pytest.mark.icarus),
        pytest.param("icarus", "gowin", marks=pytest.mark.icarus),
        pytest.param("verilator", "ecp5", marks=pytest.mark.verilator),
    ],
)
def test_primitives(simulator, target):
    network = random_network(SHAPE, "argmax", tie_order=[2, 0, 1])
    options = {"target": target, "cycles": 40, "stream_width": 16, "loadable": True}
    result = cosimulate(network, arch="folded", simulator=simulator, vectors=40, **options)
    assert result.passed
    assert result.cycles_per_vector <= 40
    assert result.vectors_after_loads == (40, 10)


@pytest.mark.parametrize("lanes", [1, 2, 3, 5])
@pytest.mark.parametrize("order", [None, [3, 1, 4, 0, 2]])
def test_ties_among_the_lowest_scores(lanes, order, monkeypatch):
    """Every score is the same and negative, so a lane without a unit would win if it could."""
    network = Network([Layer(np.ones((5, 3)), [3] * 5)], "argmax", tie_order=order)
    check_plan(network, next(variants(folded_task(network), lanes, 8)), monkeypatch, 8)


@pytest.mark.parametrize(
    ("inputs", "output", "loadable"),
    [
        *((63, "bits", False), (64, "bits", True), (65, "bits", False)),
        *((63, "scores", True), (64, "scores", False), (65, "scores", True)),
    ],
)
def test_extreme_fields_and_thresholds(inputs, output, loadable):
    weights = np.repeat([[1], [1], [1], [-1], [-1], [-1]], inputs, axis=1)
    network = Network([Layer(weights, [-inputs - 1, inputs, inputs - 1] * 2)], output)
    assert cosimulate(network, arch="folded", cycles=20, vectors=4, loadable=loadable).passed


def test_a_pair_is_stored_once_unless_loadable():
    network = paired_network(256, 8)
    shared = folded_plan(network, cycles=300)
    loadable = folded_plan(network, cycles=300, loadable=True)
    assert (shared.task.rows, loadable.task.rows) == ((8, 1), (16, 1))
    assert cosimulate(network, arch="folded", cycles=300, vectors=34).passed


@pytest.mark.parametrize("target", ["generic", "ecp5"])
@pytest.mark.parametrize("stream_width", [None, 8])
def test_more_cycles_never_give_a_larger_core(target, stream_width):
    network, sizes = random_network(SHAPE, "argmax"), []
    for cycles in [*range(24, 60, 3), *range(60, 220, 20)]:
        plan = folded_plan(network, cycles=cycles, target=target, stream_width=stream_width)
        assert plan.cycles_per_vector <= cycles
        sizes.append(plan_size(plan))
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] > 2 * sizes[-1]


@pytest.mark.parametrize(("cycles", "cells", "blocks"), [(300, 4800, 30), (10_000, 800, 16)])
def test_an_mnist_network_is_planned_for_small_chips(cycles, cells, blocks):
    cost = folded_cost(folded_plan(MNIST, cycles=cycles, target="ice40", stream_width=8))
    assert cost.cells <= cells
    assert cost.ram_blocks <= blocks


@pytest.mark.parametrize(
    ("network", "stream_width", "fewest", "advice"),
    [
        (random_network(SHAPE), None, 20, "; use `cycles=20` or `arch='pipelined'`"),
        (
            MNIST,
            8,
            99,
            ", with its 98 input beats; use `cycles=99` "
            "or, except on a board, a wider `stream_width`",
        ),
    ],
)
def test_too_few_cycles_are_refused(network, stream_width, fewest, advice):
    with pytest.raises(InputError) as refusal:
        folded_plan(network, cycles=fewest - 1, stream_width=stream_width)
    assert str(refusal.value) == (
        f"`cycles={fewest - 1}` is too few: a folded core needs {fewest} for this network{advice}"
    )
    nearest = folded_plan(network, cycles=fewest, stream_width=stream_width)
    assert nearest.cycles_per_vector == fewest


@pytest.mark.icarus
def test_a_flipped_bit_in_the_exported_memory_is_named(tmp_path, monkeypatch):
    network = random_network(SHAPE)
    plan = FoldedPlan(folded_task(network), 1, 8, 1, "register")
    monkeypatch.setattr(core, "plan_folded", lambda *_, **__: plan)
    verilog = export(network, tmp_path, arch="folded").verilog
    before, weights = verilog.read_text().split("module threshnet__weights")
    # One lane of 8 bits reads 8 words a row, so word 42 belongs to unit 5.
    weights, count = re.subn(
        r"(block_ram0\[42\] = \d+'h)(\w+)", lambda row: f"{row[1]}{int(row[2], 16) ^ 4:x}", weights
    )
    assert count == 1
    verilog.write_text(f"{before}module threshnet__weights{weights}")
    first = cosimulate(network, verilog=verilog, vectors=40).first_mismatches[0]
    assert (first.layer, first.unit) == (0, 5)


@pytest.mark.icarus
@pytest.mark.parametrize("loadable", [False, True])
def test_synthesis_keeps_memories_that_fill_no_block(loadable, monkeypatch):
    """The weights are 22 words of 72 bits, which is four and a half blocks wide."""
    network = random_network(SHAPE, "scores")
    options = {"target": "ice40", "stream_width": 8, "loadable": loadable}
    plan = FoldedPlan(folded_task(network, **options), 3, 24, 3, "shared")
    monkeypatch.setattr(core, "plan_folded", lambda *_, **__: plan)
    assert cosimulate(network, arch="folded", netlist=True, vectors=3, **options).passed


def test_a_tap_without_a_unit_stays_silent_in_paired_lanes(monkeypatch):
    """Three inputs and the three unequal pairs of weights add up to more than a distance can."""
    rows = Layer([[1, 1, 1], [1, 1, -1]], [0, 0])
    network = Network([rows, Layer([[1, 1], [1, -1]], [0, 0])], "scores")
    plan = next(variants(folded_task(network, taps=2), 2, 8))
    assert plan.is_paired
    check_plan(network, plan, monkeypatch, 8)


def test_a_loader_takes_unequal_pairs_off_each_threshold(monkeypatch):
    network = random_network(SHAPE, "scores")
    plan = next(variants(folded_task(network, loadable=True, stream_width=8), 4, 24))
    assert plan.is_paired
    check_plan(network, plan, monkeypatch, 3, loadable=True, stream_width=8)
