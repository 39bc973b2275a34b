"""Proofs of clocked cores, and of such cores with a fault put in."""

import re
from functools import cache
from importlib import resources

import numpy as np
import pytest

from threshnet.hdl import prove, prove_learning
from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.hdl.design.learning import LearningDesign
from threshnet.hdl.design.network import NetworkDesign
from threshnet.hdl.lib.options import CoreOptions
from threshnet.hdl.proof import streams
from threshnet.sim import Layer, Network

from ..reference import plain_predict, random_network
from .helpers import changed
from .test_proof import assert_differs, edited

NETWORK = random_network((20, 5, 3), "argmax", seed=1)
OPTIONS = {
    "pipelined": CoreOptions(stream_width=8),
    "folded": CoreOptions(arch="folded", stream_width=8, loadable=True),
}


@cache
def exported(kind):
    if kind == "learning":
        return LearningDesign(LearningOptions(inputs=20, pairs=2, max_group=3)).verilog()
    return NetworkDesign(NETWORK, OPTIONS[kind]).verilog()


@pytest.fixture
def prove_edit(tmp_path):
    def run(kind, *edit, network=NETWORK):
        (path := tmp_path / "core.v").write_text(
            edited(exported(kind), *edit) if edit else exported(kind)
        )
        return prove_learning(verilog=path) if kind == "learning" else prove(network, verilog=path)

    return run


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (NETWORK, {"stream_width": 8, "name": "core"}),
        (NETWORK, {"stream_width": 32, "pipeline_depth": 1, "target": "gowin", "name": "ports"}),
        (random_network((9, 3), "scores"), {"pipeline_depth": 12, "target": "ice40"}),
        (Network([Layer([[1], [1]], [0, 1])]), {}),
    ],
)
def test_a_pipelined_core_is_proved(network, options):
    proof = prove(network, arch="pipelined", **options)
    assert (proof.proved, proof.verdict, proof.method) == (True, "proved", "parts"), proof.statement
    assert {"answers", "delivery", "order"} <= set(proof.claims)
    assert (proof.left_out, "NOT" in proof.statement) == ((), False)
    if depth := options.get("pipeline_depth"):
        assert f"once through {depth} register" in proof.statement


@pytest.mark.parametrize(("kind", "third"), [("folded", "loading"), ("learning", "learning")])
def test_the_other_cores_say_that_only_their_streams_are_proved(prove_edit, kind, third):
    proof = prove_edit(kind)
    assert (proof.proved, proof.method) == (True, "induction"), proof.statement
    assert proof.left_out == ("answers", "delivery", third)
    assert not set(proof.claims) & set(proof.left_out)
    assert "NOT proved: that each result is the network's answer" in proof.statement


def test_no_rule_is_lost_between_the_verilog_and_its_words():
    source = (resources.files("threshnet.hdl.proof") / "rules.v").read_text()
    assert set(re.findall(r"wire broken_(\w+) =", source)) == set(streams.RULES)


def test_long_vectors_are_proved():
    """The model checker must not need to step through the 128 beats, nor through a computation."""
    network = random_network((1024, 1))
    for arch in ("pipelined", "folded"):
        assert prove(network, arch=arch, stream_width=8).proved


def test_another_weight_fails_across_the_registers(prove_edit):
    other = changed(NETWORK, 0, 2, flip=5)
    proof = prove_edit("pipelined", network=other)
    assert_differs(proof, other)
    assert (proof.layer, proof.unit) == (0, 2)


@pytest.mark.parametrize(
    ("pattern", "replacement", "reason"),
    [
        (r"advance \? (\S+) : stage\d+_score0;", r"\1;", "_score0[4], which does not simply take"),
        (r"(assign winner = \w+ \? \S+ :) \S+;", r"\1 {1'b0, scores[2]};", "registers, where"),
        (r"(\? )(sideband_stage1)( : sideband_stage2)", r"\1~\2\3", "not pass tlast on unchanged"),
    ],
)
def test_a_fault_in_a_pipeline_register_is_refuted(prove_edit, pattern, replacement, reason):
    proof = prove_edit("pipelined", pattern, replacement)
    assert (proof.proved, proof.verdict, proof.method) == (False, "refuted", "structure")
    assert reason in proof.statement


NO_RESET = r"assign rst = ~ aresetn;", "assign rst = 0;"


@pytest.mark.parametrize(
    ("kind", "edit", "rules"),
    [
        ("pipelined", NO_RESET, "reset"),
        ("pipelined", (r"o_valid = spare_full \|", "o_valid = "), "offer last answer"),
        ("pipelined", (r"o_payload = spare_full \?", "o_payload = 0 ?"), "hold"),
        ("pipelined", (r"i_payload\[8\] \| position", "position"), "last answer lost"),
        ("pipelined", (r"i_ready = running & \w+", "i_ready = running"), "capacity answer"),
        ("pipelined", (r"m_axis_tdata = \{ 6'h00", "m_axis_tdata = { 6'h20"), "padding"),
        ("folded", (r"(beat_number == )2'h2", r"\g<1>2'h1"), "extra"),
        ("folded", (r"(m_axis_tlast = )", r"\1~"), "last"),
        ("folded", (r"\.o_ready\(m_axis_tready\)", ".o_ready(1'b1)"), "offer"),
        ("learning", (r"\.o_ready\(m_axis_tready\)", ".o_ready(1'b0)"), "extra"),
        ("learning", (r"\.hold\(\w+\)", ".hold(1'b0)"), "hold capacity"),
    ],
)
def test_a_fault_in_the_streams_is_refuted(prove_edit, kind, edit, rules):
    proof = prove_edit(kind, *edit)
    assert (proof.proved, proof.verdict) == (False, "refuted"), proof.statement
    assert proof.rule in rules.split()
    assert f"breaks a rule: {streams.RULES[proof.rule]}." in proof.statement
    assert proof.trace[0]["aresetn"] == "0"


def test_a_fault_that_random_traffic_would_miss_is_found_with_its_trace(prove_edit):
    """It flips a result whose beat is one in 2^20."""
    fault = r".i_payload(core_i_payload ^ {1'b0, {20{core_i_payload[19:0] == 20'h9e377}}})"
    proof = prove_edit("pipelined", r"\.i_payload\(core_i_payload\)", fault)
    assert (proof.verdict, proof.rule) == ("refuted", "answer"), proof.statement
    taken = [
        each for each in proof.trace[1:] if each["s_axis_tvalid"] == each["s_axis_tready"] == "1"
    ]
    beats = [int(each["s_axis_tdata"], 16) for each in taken]
    assert any(
        (a, b, c & 15) == (0x77, 0xE3, 9)
        for a, b, c in zip(beats, beats[1:], beats[2:], strict=False)
    )
    x = 2 * (0x9E377 >> np.arange(20) & 1) - 1
    right, flipped = plain_predict(NETWORK, [x, -x])
    assert int(proof.trace[-1]["m_axis_tdata"], 16) == flipped != right


@pytest.mark.parametrize(
    ("pattern", "replacement", "reason"),
    [
        (r"\.clk\(aclk\)", ".clk(aclk & aresetn)", "is not clocked by aclk"),
        ("posedge clk", "negedge clk", "not a plain register on the rising edge of aclk"),
        (
            r"(m_axis_tlast = )",
            r"\1m_axis_tready & ",
            "m_axis_tlast depends on m_axis_tready within",
        ),
        (r"\.o_ready\(m_axis_tready\)", ".o_ready(m_axis_tready & aclk)", "the logic reads aclk"),
    ],
)
def test_only_one_clock_and_registered_outputs_are_proved(prove_edit, pattern, replacement, reason):
    proof = prove_edit("folded", pattern, replacement)
    assert (proof.proved, proof.verdict, proof.method) == (False, "undecided", "structure")
    assert reason in proof.statement


def test_an_induction_out_of_time_proves_nothing(monkeypatch, prove_edit):
    monkeypatch.setattr(streams, "INDUCTION_TIMEOUT", 0)
    proof = prove_edit("learning")
    assert (proof.proved, proof.verdict) == (False, "exhausted")
    assert proof.statement == "Not proved: the induction did not finish in 0 s."
