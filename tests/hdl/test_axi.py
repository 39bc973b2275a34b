"""The exported Verilog against an AXI4-Stream client that threshnet did not write."""

import numpy as np
import pytest

from threshnet.hdl import ToolError, export, export_learning
from threshnet.hdl.toolchain.programs import run_tool
from threshnet.sim import train

from ..reference import random_network, random_signs
from .cocotb_runs import run_cocotb

pytestmark = pytest.mark.icarus

STREAM_RULES = [
    "flat_out",
    "gaps_and_back_pressure",
    "a_long_stall_loses_nothing",
    "an_early_tlast_misaligns_nothing",
    "reset_in_mid_vector",
]


def run_client(network, verilog, tests):
    """Returns how many of the client's `tests` ran, and how many failed."""
    network.save(path := verilog.with_name("net.json"))
    return run_cocotb("axi_client", verilog, {"NETWORK": str(path)}, tests)


def assert_no_output_follows_an_input(verilog):
    """In the gates, every path from an input port to an output port meets a flip-flop."""
    commands = [
        f"read_verilog {verilog.name}",
        *("hierarchy -top threshnet", "proc", "flatten", "memory -nomap -nordff"),
        *("simplemap", "splitnets -ports", "opt_clean -purge"),
        "select -assert-none i:* %co*:-$_DFF_P_:-$mem_v2[WR_CLK,WR_EN,WR_ADDR,WR_DATA] o:* %i",
    ]
    run_tool("yosys", ["-p", "; ".join(commands)], verilog.parent, task="tracing")


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ("bits", {}),
        ("scores", {"stream_width": 8, "pipeline_depth": 1}),
        ("bits", {"arch": "folded"}),
        ("scores", {"arch": "folded", "stream_width": 24}),
        ("argmax", {"arch": "folded", "stream_width": 8, "loadable": True}),
    ],
    ids=str,
)
def test_the_stream_rules(tmp_path, output, options):
    network = random_network((37, 7, 9), output)
    verilog = export(network, tmp_path, **options).verilog
    tests = STREAM_RULES + ["loading"] * ("loadable" in options)
    assert run_client(network, verilog, tests) == (len(tests), 0)
    assert_no_output_follows_an_input(verilog)


@pytest.mark.parametrize("pairs", [None, 4])
def test_a_learning_core_takes_a_group_as_a_packet(tmp_path, pairs):
    x, y = random_signs(np.random.default_rng(0), 4, 3, 37), np.array([1, -1, -1, 1])
    np.savez(tmp_path / "samples.npz", x=x, y=y)
    settings = {"label_model": "grouped"} if pairs else {}
    fit = train(np.concatenate(x), y.repeat(3), "hebb", pairs, counter_bits=2, **settings)
    verilog = export_learning(tmp_path, inputs=37, pairs=pairs, counter_bits=2).verilog
    assert run_client(fit.network, verilog, ["learning"]) == (1, 0)
    assert_no_output_follows_an_input(verilog)


def test_the_checks_notice_a_core_that_only_passes_tready_on(tmp_path):
    network = random_network((37, 9))
    verilog = export(network, tmp_path).verilog
    text = verilog.read_text().replace(".o_ready(m_axis_tready)", ".o_ready(1'b1)")
    text = text.replace(".i_ready(s_axis_tready)", ".i_ready()")
    passing = "assign s_axis_tready = m_axis_tready & aresetn;\nendmodule"
    verilog.write_text(text.replace("endmodule", passing, 1))
    assert run_client(network, verilog, ["a_long_stall_loses_nothing"]) == (1, 1)
    with pytest.raises(ToolError, match="selection is not empty"):
        assert_no_output_follows_an_input(verilog)
