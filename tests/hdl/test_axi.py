"""The exported Verilog against an AXI4-Stream client that threshnet did not write."""

from pathlib import Path

import pytest
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from threshnet.hdl import export

from ..reference import random_network

pytestmark = pytest.mark.icarus

CLIENT_TESTS = 6


def run_client(folder, network, edit=lambda text: text, only=None, **options):
    """Returns how many of the client's tests ran, and how many failed."""
    network.save(folder / "net.json")
    verilog = export(network, folder, **options).verilog
    verilog.write_text(edit(verilog.read_text()))
    runner = get_runner("icarus")
    runner.build(
        sources=[verilog], hdl_toplevel="threshnet", build_dir=folder, timescale=("1ns", "1ps")
    )
    results = folder / "results.xml"
    try:
        runner.test(
            test_module="tests.hdl.axi_client",
            hdl_toplevel="threshnet",
            extra_env={"NETWORK": str(folder / "net.json")},
            testcase=only,
            results_xml=str(results),
        )
    except SystemExit:  # The runner's way of saying that a test failed.
        assert Path(results).exists()
    return get_results(results)


@pytest.mark.parametrize("arch", ["pipelined", "folded"])
@pytest.mark.parametrize(
    ("output", "stream_width"), [("bits", None), ("bits", 8), ("scores", 16), ("argmax", 24)]
)
def test_the_stream_rules(tmp_path, arch, output, stream_width):
    network = random_network((37, 7, 9), output)
    outcome = run_client(tmp_path, network, arch=arch, stream_width=stream_width)
    assert outcome == (CLIENT_TESTS, 0)


def test_the_client_notices_a_core_that_ignores_back_pressure(tmp_path):
    def deaf(text):
        return text.replace(".o_ready(m_axis_tready)", ".o_ready(1'b1)")

    only = ["flat_out", "a_long_stall_loses_nothing"]
    assert run_client(tmp_path, random_network((37, 9)), deaf, only) == (2, 1)
