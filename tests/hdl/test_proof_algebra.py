"""The half of a proof by parts that needs no Yosys: plans against weights."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings

from threshnet.hdl.cores.unrolled.plan import plan_network
from threshnet.hdl.lib.graph import FALSE, TRUE, Adder, Comparator, LayerPlan, Term
from threshnet.hdl.proof.algebra import Equations, check_plans
from threshnet.hdl.proof.circuit import ProofGapError
from threshnet.sim import Layer, Network

from ..reference import plain_trace, random_network, random_signs
from .helpers import awkward_networks, changed, paired_network

targets = pytest.mark.parametrize("target", ["generic", "ice40"])


def plans_of(network, target):
    return [netlist.plan for netlist in plan_network(network, target)]


def accepted(network, plans):
    try:
        check_plans(network, plans)
    except ProofGapError:
        return False
    return True


@targets
@settings(max_examples=100)
@given(network=awkward_networks(most_inputs=70))
def test_awkward_plans_add_up(target, network):
    check_plans(network, plans_of(network, target))


@targets
@pytest.mark.parametrize("rows", [1, 4])
def test_every_threshold_adds_up(target, rows):
    """Those near the ends saturate, and are built with trees of ORs."""
    weights = random_signs(np.random.default_rng(rows), rows, 70)
    ors = 0
    for threshold in range(-71, 71, 2):
        network = Network([Layer(weights, [threshold] * rows)])
        plans = plans_of(network, target)
        check_plans(network, plans)
        ors += sum("_any" in part.name for part in plans[0].parts)
    assert ors or rows > 1


@targets
def test_pairs_and_wide_units_add_up(target):
    for network in (paired_network(64, 6), random_network((4096, 2), "scores")):
        check_plans(network, plans_of(network, target))


@targets
@pytest.mark.parametrize("output", ["bits", "scores"])
def test_any_other_weight_or_threshold_is_refused(target, output):
    network = random_network((19, 9, 3), output, seed=1)
    plans = plans_of(network, target)
    for index, layer in enumerate(network.layers):
        changes = [{"move": 2}, {"move": -2}, *({"flip": i} for i in range(layer.inputs))]
        for unit, change in product(range(layer.units), changes):
            with pytest.raises(ProofGapError) as caught:
                check_plans(changed(network, index, unit, **change), plans)
            assert (caught.value.layer, caught.value.unit) == (index, unit)


def test_units_are_left_out_only_if_they_cancel_or_are_constant():
    rows = random_signs(np.random.default_rng(0), 3, 12)[[0, 0, 1, 2]]
    network = Network([Layer(rows, [0, 1, 12, 0]), Layer([[1, -1, 1, 1]], [-1])])
    plans = plans_of(network, "ice40")
    assert plans[0].outputs[:3] == ((FALSE,),) * 3
    check_plans(network, plans)
    for index, unit, change in [(0, 1, {"move": 1}), (0, 2, {"move": -1}), (1, 0, {"flip": 0})]:
        assert not accepted(changed(network, index, unit, **change), plans)


def mutations(plan, rng):
    """The plan with one thing changed, in every part and output."""

    def other_terms(terms):
        for place, (literal, column) in enumerate(terms):
            others = [literal ^ 1, int(rng.integers(0, literal + 1))]
            for new in [[], [Term(literal, column + 1)], *([Term(x, column)] for x in others)]:
                yield (*terms[:place], *new, *terms[place + 1 :])

    for place, part in enumerate(plan.parts):
        changes = [{"terms": terms} for terms in other_terms(part.terms)]
        if isinstance(part, Adder):
            changes += [{"outputs": terms} for terms in other_terms(part.outputs)]
            changes.append({"constant": part.constant ^ 1 << part.outputs[0].column})
        else:
            changes += [{"ignored": terms} for terms in other_terms(part.ignored)]
            changes += [{"bound": part.bound + step} for step in (-4, -1, 1, 4)]
            changes.append({"below": not part.below})
        for change in changes:
            parts = (*plan.parts[:place], replace(part, **change), *plan.parts[place + 1 :])
            yield replace(plan, parts=parts)
    for unit, bits in enumerate(plan.outputs):
        for literal in (FALSE, TRUE, bits[-1] ^ 1, plan.outputs[unit - 1][-1]):
            outputs = (*plan.outputs[:unit], (*bits[:-1], literal), *plan.outputs[unit + 1 :])
            yield replace(plan, outputs=outputs)


def run_plan(plan, x):
    nets = dict(enumerate([np.zeros(len(x), np.int64), *(x.T > 0).astype(np.int64)]))

    def total(terms):
        return sum((nets[literal >> 1] ^ literal & 1) << column for literal, column in terms)

    for part in plan.parts:
        if isinstance(part, Comparator):
            nets[part.output >> 1] = 1 * ((total(part.terms) >= part.bound) != part.below)
            continue
        left = total(part.terms) + part.constant
        for literal, column in reversed(part.outputs):
            nets[literal >> 1] = 1 * (left >= 1 << column)
            left = left - (nets[literal >> 1] << column)
    units = [total(map(Term, bits, range(len(bits)))) for bits in plan.outputs]
    return np.column_stack(units)


@targets
@pytest.mark.parametrize("output", ["bits", "scores"])
@pytest.mark.parametrize("thresholds", [[0, 2, -3], [-10, 8], [-10], [7]])
def test_a_changed_plan_passes_only_if_it_is_still_right(target, output, thresholds):
    rng = np.random.default_rng(len(thresholds))
    network = Network([Layer(random_signs(rng, len(thresholds), 10), thresholds)], output)
    (plan,) = plans_of(network, target)
    x = np.array(list(product([-1, 1], repeat=10)))
    (values,) = plain_trace(network, x)
    expected = values > 0 if output == "bits" else values % (1 << len(plan.outputs[0]))
    refused = 0
    for mutant in mutations(plan, rng):
        if accepted(network, [mutant]):
            np.testing.assert_array_equal(run_plan(mutant, x), expected)
        else:
            refused += 1
    assert refused > 20


def test_a_carry_that_can_be_set_is_not_taken_for_overflow():
    network = Network([Layer([[1, 1, 1]], [-2])])
    adder = Adder("count_add0", (Term(2, 0), Term(4, 0), Term(6, 0)), 0, (Term(8, 0), Term(10, 1)))

    def plan(*terms):
        return [LayerPlan(3, (adder, Comparator("unit0", terms, 1, False, 12)), ((12,),))]

    assert accepted(network, plan(*adder.outputs))
    assert not accepted(network, plan(adder.outputs[0]))


def test_equations_are_exact():
    equations = Equations()
    equations.add({2: 3, 1: -1})
    equations.add({2: 1, 1: 1, 0: -1})
    assert equations.reduce({2: 1, 3: 1}) == {0: Fraction(1, 4), 3: 1}
