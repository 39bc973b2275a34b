"""Proofs of cores with integer inputs and class scales."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings

from threshnet.hdl import prove
from threshnet.sim import Layer, Network
from threshnet.sim.encoding import Encoding
from threshnet.sim.encoding.encoders import plain_encoder

from ..reference import random_signs
from ..sim.plain_layers import random_layer
from .helpers import changed
from .test_proof import assert_differs, edited, exported, parts_only, prove_text  # noqa: F401
from .test_proof_algebra import accepted, plans_of
from .test_unrolled_kinds import dense_networks

# ruff: noqa: F811


def classifier(inputs, ends, hidden=5):
    rng = np.random.default_rng(2)
    layers = [random_layer(rng, hidden, inputs, input_range=ends)]
    layers.append(Layer(random_signs(rng, 3, hidden), [0] * 3))
    return Network(layers, "argmax", scales=[7, -11, 6], biases=[3, -4, 0], tie_order=[1, 2, 0])


SMALL, LARGE = classifier(3, (-5, 6)), classifier(9, (0, 255), hidden=7)


@pytest.mark.parametrize(("target", "arch"), [("generic", "pipelined"), ("ecp5", "combinational")])
def test_any_network_is_proved_by_parts(parts_only, target, arch):
    @settings(max_examples=3)
    @given(dense_networks(most_inputs=6))
    def run(network):
        proof = prove(network, target=target, arch=arch)
        assert (proof.proved, proof.method) == (True, "parts"), proof.statement

    run()


def test_the_statement_says_which_inputs_are_covered():
    proof = prove(SMALL)
    assert proof.method == "sat"
    assert "For all 12^3 values of x in which each input lies from -5 to 6, " in proof.statement
    assert "For all 256^9 values of x, " in prove(LARGE).statement


def test_the_solver_excuses_only_what_the_model_refuses(prove_text):
    encoding = Encoding([plain_encoder((1, 5))], copies=2)
    network = Network([Layer([[1, 1]], [6], input_range=(1, 5))], encoding=encoding)
    text = "module threshnet(input [5:0] x, output y); assign y = {}; endmodule"
    assert prove_text(network, text.format("x[5:3] == 4 || x[2:0] == 5")).proved
    assert_differs(prove_text(network, text.format("x[5:3] == 4")), network)


@pytest.mark.parametrize(("network", "method"), [(SMALL, "sat"), (LARGE, "parts")])
def test_another_weight_or_scale_is_refuted(prove_text, network, method):
    others = changed(network, 0, 2, flip=1), network.replace(scales=[7, 11, 6])
    for other, place in zip(others, [(0, 2), (1, 1)], strict=True):
        proof = prove_text(other, exported(network, "ice40"))
        assert_differs(proof, other)
        assert (proof.method, proof.layer, proof.unit) == (method, *place)


@pytest.mark.parametrize("target", ["generic", "ice40"])
def test_a_plan_is_refused_for_any_other_network(target):
    plans, first = plans_of(LARGE, target), LARGE.layers[0]
    assert accepted(LARGE, plans)
    changes = [{"move": 1}, {"move": -1}, *({"flip": i} for i in range(first.inputs))]
    others = [changed(LARGE, 0, unit, **each) for unit, each in product(range(7), changes)]
    for name, step in product(
        ["scales", "biases"], [*np.eye(3, dtype=int), *-np.eye(3, dtype=int)]
    ):
        others.append(LARGE.replace(**{name: getattr(LARGE, name) + step}))
    signed = Layer(first.weights, first.thresholds.clip(-999, 999), input_range=(-128, 127))
    others.append(LARGE.replace(layers=[signed, LARGE.layers[1]]))
    assert not any(accepted(other, plans) for other in others)


@pytest.mark.parametrize(("network", "verdict"), [(LARGE, "refuted"), (SMALL, "undecided")])
def test_a_missing_register_fails(prove_text, network, verdict):
    """Random traffic is judged only if the model takes every vector."""
    text = exported(network, arch="pipelined")
    broken = edited(text, r"advance \? (\S+) : stage\d+_score0;", r"\1;")
    assert prove_text(network, broken).verdict == verdict
