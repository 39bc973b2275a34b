"""Proofs of cores that take raw columns."""

from dataclasses import replace

import pytest

from threshnet.hdl import export, prove
from threshnet.sim import Layer
from threshnet.sim.encoding import Encoding, Threshold

from .raw_networks import INTEGERS, MIXED, behind

NETWORK = behind(replace(MIXED, copies=2), units=2)


@pytest.mark.parametrize(
    ("network", "options", "has_comparators", "is_covered"),
    [
        (NETWORK, {"raw": 6}, True, True),
        (behind(INTEGERS, units=1), {"raw": "s9:1/8", "arch": "pipelined"}, True, True),
        (behind(MIXED, units=1), {"raw": 6, "arch": "folded"}, True, True),
        (NETWORK, {"raw": 6, "arch": "pipelined", "stream_width": 8}, True, False),
        (NETWORK, {"raw": 6, "loadable": True, "stream_width": 8}, False, False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot be sent")
def test_a_proof_says_how_much_of_the_stage_it_covers(
    network, options, has_comparators, is_covered
):
    proof = prove(network, **options)
    assert proof.proved, proof.statement
    assert ("Every code of every raw column" in proof.statement) == has_comparators
    assert ("encoding" not in proof.left_out) == is_covered
    assert ("NOT proved: that the raw stage" not in proof.statement) == is_covered


@pytest.mark.parametrize("arch", ["combinational", "pipelined"])
def test_a_level_that_is_off_by_one_is_named(tmp_path, arch):
    one, other = (behind(Encoding([Threshold(3), Threshold(at)])) for at in (-70_000, -70_001))
    proof = prove(one, verilog=export(other, tmp_path, raw="s18", arch=arch).verilog)
    assert not proof.proved
    assert "the code -70001 of column 2 is not encoded as in the network" in proof.statement


def test_a_wrong_weight_behind_the_comparators_is_refuted(tmp_path):
    (layer,) = NETWORK.layers
    weights = layer.weights.copy()
    weights[1, 2] *= -1
    other = NETWORK.replace(layers=[Layer(weights, layer.thresholds)])
    proof = prove(NETWORK, verilog=export(other, tmp_path, raw=6, arch="combinational").verilog)
    assert (proof.verdict, proof.unit) == ("refuted", 1)


def test_comparators_that_are_wired_to_other_bits_are_not_proved(tmp_path):
    verilog = export(NETWORK, tmp_path, raw=6, arch="combinational").verilog
    text = verilog.read_text()
    verilog.write_text(text.replace(".codes(x)", ".codes({x[0], x[47:1]})"))
    assert text != verilog.read_text()
    assert "comparators does not read x" in prove(NETWORK, verilog=verilog).statement


def test_a_status_pin_that_follows_an_input_is_not_proved(tmp_path):
    network = behind(Encoding([Threshold(3)]), units=1)
    verilog = export(network, tmp_path, raw=4, loadable=True, status_pins=True).verilog
    assert prove(network, verilog=verilog).proved
    text = verilog.read_text().replace("output loading;", "output loading; wire inner;", 1)
    head, end, rest = text.partition("endmodule")
    head = head.replace("(loading)", "(inner)") + "assign loading = inner | s_axis_load_tvalid;\n"
    verilog.write_text(head + end + rest)
    assert "loading depends on s_axis_load_tvalid" in prove(network, verilog=verilog).statement
