"""Proofs of real Verilog, and of Verilog that has been tampered with."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings

from threshnet.hdl import ToolError, prove
from threshnet.hdl.cores.unrolled.plan import plan_network
from threshnet.hdl.design.network import NetworkDesign
from threshnet.hdl.design.vectors import choose_vectors
from threshnet.hdl.lib.options import CoreOptions
from threshnet.hdl.proof import check
from threshnet.hdl.proof.check import compare
from threshnet.hdl.proof.circuit import Gate, ProofGapError, flatten
from threshnet.hdl.proof.parts import check_layer, check_result
from threshnet.hdl.proof.yosys import YosysJob
from threshnet.sim import InputError, Layer, Network

from ..reference import random_network
from ..sim.plain_layers import plain_predict
from .helpers import as_number, awkward_networks, changed

# With these seeds, each change below alters some answer.
SMALL = random_network((9, 5, 3), "argmax", seed=26, tie_order=[2, 0, 1])
LARGE = random_network((64, 9, 5), "argmax", seed=1, tie_order=[3, 1, 4, 0, 2])
MAJORITY = Network([Layer([[1] * 15], [0])])


@cache
def exported(network, target="generic", arch="combinational"):
    options = CoreOptions(arch=arch, target=target)
    return NetworkDesign(network, options).verilog()


def edited(text, pattern, replacement):
    result = re.sub(pattern, replacement, text, count=1)
    assert result != text
    return result


def module(body, inputs=15):
    return f"module threshnet(input [{inputs - 1}:0] x, output y);\n{body}\nendmodule\n"


def counting(answer, inputs=15):
    total = " + ".join(f"x[{position}]" for position in range(inputs))
    return module(f"wire [7:0] count = {total}; assign y = {answer};", inputs)


@pytest.fixture
def prove_text(tmp_path):
    def run(network, text, **options):
        (tmp_path / "a design; b.v").write_text(text)
        return prove(network, verilog=tmp_path / "a design; b.v", **options)

    return run


@pytest.fixture
def parts_only(monkeypatch):
    monkeypatch.setattr(check, "SAT_SIZES", ())
    monkeypatch.setattr(check, "MOST_WEIGHTS_TO_RETRY", 0)
    monkeypatch.setattr(check, "EXHAUSTIVE_INPUTS", 0)


def assert_differs(proof, network):
    assert (proof.proved, proof.verdict) == (False, "refuted")
    example = proof.counterexample
    assert example.expected == tuple(np.ravel(plain_predict(network, [example.x])))
    assert example.actual != example.expected
    (bits,) = network.layers[0].takes.encode([example.x])
    assert f"for x = {len(bits)}'h{as_number(bits):x}" in proof.statement


@pytest.mark.parametrize("target", ["generic", "ice40", "ecp5", "gowin"])
def test_every_target_is_proved_both_ways(prove_text, target):
    small = prove(SMALL, target=target, name="design_1")
    assert (small.proved, small.method, small.parts) == (True, "sat", 0)
    assert "For all 2^9 values of x, the combinational module design_1 " in small.statement
    assert (f"models of the {target} primitives" in small.statement) == (target != "generic")
    large = prove_text(LARGE, exported(LARGE, target))
    assert (large.proved, large.method, large.matches) == (True, "parts", 4)
    assert large.options == CoreOptions(arch="combinational", target=target)
    assert f"Each of its {large.parts} adders" in large.statement


@pytest.mark.parametrize("output", ["bits", "scores"])
def test_the_solver_knows_the_other_outputs(output):
    rows = random_network((7, 3)).layers[0].weights
    proof = prove(Network([Layer(rows, [-8, 1, 7])], output))
    assert (proof.proved, proof.method) == (True, "sat")


@pytest.mark.parametrize("target", ["generic", "ice40"])
def test_awkward_networks_are_proved_by_parts(parts_only, target):
    @settings(max_examples=4)
    @given(awkward_networks())
    def run(network):
        proof = prove(network, target=target)
        assert (proof.proved, proof.method) == (True, "parts"), proof.statement

    run()


def test_a_solver_out_of_time_proves_nothing(monkeypatch, prove_text):
    monkeypatch.setattr(check, "SAT_TIMEOUT", 0)
    monkeypatch.setattr(check, "FOREIGN_SAT_TIMEOUT", 0)
    proof = prove_text(SMALL, exported(SMALL))
    assert (proof.proved, proof.method) == (True, "parts")
    proof = prove_text(MAJORITY, counting("count > 7"))
    assert (proof.proved, proof.counterexample) == (False, None)
    assert proof.verdict == "exhausted"
    assert proof.statement.startswith("Not proved: the SAT solver did not finish in 0 s")


@pytest.mark.parametrize(("network", "method"), [(SMALL, "sat"), (LARGE, "parts")])
@pytest.mark.parametrize(
    ("layer", "unit", "change"), [(0, 2, {"flip": 5}), (0, 4, {"move": 2}), (1, 1, {"move": -1})]
)
def test_another_weight_or_threshold_fails(prove_text, network, method, layer, unit, change):
    other = changed(network, layer, unit, **change)
    proof = prove_text(other, exported(network, "ice40"))
    assert_differs(proof, other)
    assert (proof.method, proof.layer, proof.unit) == (method, layer, unit)
    assert proof.counterexample.actual == tuple(plain_predict(network, [proof.counterexample.x]))


@pytest.mark.parametrize("network", [SMALL, LARGE])
def test_another_tie_order_fails(prove_text, network):
    other = network.replace(tie_order=network.tie_order[::-1])
    assert_differs(prove_text(other, exported(network)), other)


@pytest.mark.parametrize(
    ("target", "pattern", "replacement", "part"),
    [
        ("generic", r"(assign shared_add0 = \S+) \+", r"\1 -", "shared_add0"),
        ("generic", r"(assign unit0_compare0 = \S+ +)(>=|<)", r"\1==", "unit0_compare0"),
        ("generic", r"(round2_match0_upset = \S+) >", r"\1 >=", "round2_match0"),
        ("generic", r"(round0_match1_unit = \w+ \?) 3'h0", r"\1 3'h1", "round0_match1"),
        ("generic", r"\.x\(layer0_out\)", ".x({layer0_out[7:0], layer0_out[8]})", None),
        (
            "ice40",
            r"16'h(\w+)(\)\s+\) shared_add0_1_lut)",
            r"16'h\1 ^ 16'h4000\2",
            "shared_add0",
        ),
    ],
)
def test_edited_verilog_fails(parts_only, prove_text, target, pattern, replacement, part):
    proof = prove_text(LARGE, edited(exported(LARGE, target), pattern, replacement))
    assert_differs(proof, LARGE)
    assert proof.part == part or part is None


@pytest.mark.parametrize(("target", "output"), [("generic", "scores"), ("ice40", "argmax")])
def test_a_changed_gate_passes_only_if_the_design_is_still_right(tmp_path, target, output):
    network = random_network((8, 4, 3), output, seed=2)
    design = YosysJob(exported(network, target), CoreOptions(target=target), tmp_path)
    circuit = flatten(design.read(), "\\threshnet")
    plans = [netlist.plan for netlist in plan_network(network, target)]
    x, rng = choose_vectors(network, None, 0), np.random.default_rng(0)

    def passes(candidate):
        wires = candidate.inputs
        try:
            for index, plan in enumerate(plans):
                wires, _ = check_layer(candidate, index, plan, wires)
            check_result(candidate, network, wires)
        except ProofGapError:
            return False
        return True

    assert passes(circuit)
    wrong = 0
    for wire, (table, inputs) in circuit.gates.items():
        flipped = Gate(table ^ 1 << int(rng.integers(1 << len(inputs))), inputs)
        rewired = Gate(table, (*inputs[:-1], int(rng.choice(circuit.inputs))))
        for gate in (flipped, rewired):
            mutant = replace(circuit, gates={**circuit.gates, wire: gate})
            if compare(mutant, network, x).counterexample:
                wrong += 1
                assert not passes(mutant)
    assert wrong > 100


def test_a_score_must_keep_its_sign(prove_text):
    network = random_network((20, 3), "scores")
    text = exported(network)
    assert prove_text(network, text).method == "parts"
    proof = prove_text(network, edited(text, r"assign y = \{ layer0_\w+\[20\]", "assign y = {1'b0"))
    assert_differs(proof, network)
    assert "y[23] is not wired" in proof.statement


RARE = 0x9E3779B97F4A7C15


@pytest.mark.parametrize(
    ("signal", "reason"),
    [
        ("shared_add3", "part shared_add3 of layer 0 reads a signal that the plan does not give"),
        ("unit2_compare0", "part unit2_compare0 of layer 0 reads a signal"),
    ],
)
def test_a_fault_on_one_input_in_2_to_the_64_is_not_proved(parts_only, prove_text, signal, reason):
    fault = rf"assign {signal} = (\1) ^ (x == 64'h{RARE:x});"
    proof = prove_text(LARGE, edited(exported(LARGE), rf"assign {signal} = (.*);", fault))
    assert (proof.proved, proof.part, proof.counterexample) == (False, signal, None)
    assert proof.verdict == "undecided"
    assert proof.statement.startswith(f"Not proved: {reason}")


def test_the_solver_finds_a_rare_fault_that_stopped_a_proof_by_parts(prove_text):
    network = random_network((16, 3))
    fault = r"assign unit1_compare0 = (\1) ^ (x == 16'h9e37);"
    proof = prove_text(network, edited(exported(network), r"assign unit1_compare0 = (.*);", fault))
    assert_differs(proof, network)
    assert (as_number(proof.counterexample.x), proof.layer, proof.unit) == (0x9E37, 0, 1)


def test_verilog_from_elsewhere(prove_text):
    proof = prove_text(MAJORITY, counting("count > 7"))
    assert (proof.proved, proof.method) == (True, "sat")
    assert_differs(prove_text(MAJORITY, counting("count > 8")), MAJORITY)
    wide = Network([Layer([[1] * 20], [0])])
    rare = prove_text(wide, counting("count > 10 && x != 20'h5bd7f", 20))
    assert (rare.method, as_number(rare.counterexample.x)) == ("sat", 0x5BD7F)


def test_few_inputs_are_all_tried(prove_text):
    network = Network([Layer([[1] * 12], [0])])
    proof = prove_text(network, counting("count > 6", 12))
    assert (proof.proved, proof.method) == (True, "simulation")
    assert_differs(prove_text(network, counting("count > 6 && x != 12'hbd7", 12)), network)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("", "y is read, but nothing drives it"),
        ("wire [1:0] open; assign y = 1 | open[1];", "open[1] is read, but nothing drives it"),
        ("assign y = x[0] | ~x[0] | 1'bx;", "the logic reads a constant X or Z"),
        ("assign y = x[0] ? 1'b1 : 1'bz;", "the logic reads a constant X or Z"),
        ("assign y = 1; assign y = 0;", "y has a second driver"),
        ("assign y = 1; assign x[3] = 0;", "x[3] has a second driver"),
        ("assign y = y | 1;", "y is on a loop"),
        ("wire a, b; assign a = b; assign b = a; assign y = 1;", "is on a loop"),
        ("reg r = 1; always @(posedge x[0]) r <= 1; assign y = r;", "a register, latch or memory"),
        ("reg r; always @* if (x[0]) r = 1; assign y = r;", "a variable that is not set"),
        ("reg r, t; always @* begin r = t | 1; t = x[0]; end assign y = r;", "that is not set"),
        ("wire [3:0] q = x[3:0] / x[7:4]; assign y = 1 | q[0];", "a $div cell"),
    ],
)
def test_only_plain_logic_is_proved(prove_text, body, reason):
    """Most of these would become the right constant 1 in synthesis."""
    proof = prove_text(Network([Layer([[1] * 15], [-16])]), module(body))
    assert (proof.proved, proof.method) == (False, "structure")
    assert reason in proof.statement


def test_an_x_in_a_lut_fails(prove_text):
    proof = prove_text(SMALL, edited(exported(SMALL, "ice40"), r"16'h\w", "16'hx"))
    assert (proof.proved, proof.method) == (False, "structure")


def test_refusals(prove_text):
    with pytest.raises(InputError, match=r"\[1:0\] y; for a clocked core, give `arch`$"):
        prove_text(SMALL, edited(exported(SMALL, arch="pipelined"), "// threshnet: ", "//"))
    with pytest.raises(
        InputError, match=r"has 250,500; .* to prove the rules of the streams alone"
    ):
        prove(random_network((501, 500)), arch="pipelined")
    with pytest.raises(InputError, match=r"use a smaller network$"):
        prove(random_network((4096, 2049)))
    with pytest.raises(InputError, match=r"just the ports input \[14:0\] x and output \[0:0\] y"):
        prove_text(MAJORITY, counting("count > 7", 14))
    with pytest.raises(ToolError, match=r"^reading the Verilog failed: .*syntax error"):
        prove_text(MAJORITY, module("assign y = ;"))
