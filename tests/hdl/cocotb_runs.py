"""Starts Icarus with one of this folder's cocotb clients."""

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner


def run_cocotb(client, verilog, environment, tests=None):
    """Returns how many of the client's `tests` ran, and how many failed."""
    folder, runner = verilog.parent, get_runner("icarus")
    runner.build(
        sources=[verilog], hdl_toplevel="threshnet", build_dir=folder, timescale=("1ns", "1ps")
    )
    results = folder / "results.xml"
    try:
        runner.test(
            test_module=f"tests.hdl.{client}",
            hdl_toplevel="threshnet",
            # By default cocotb would rewrite the assertions of every library, for seconds.
            extra_env={**environment, "COCOTB_REWRITE_ASSERTION_FILES": f"{client}.py"},
            testcase=tests,
            results_xml=str(results),
        )
    except SystemExit:  # The runner's way of saying that a test failed.
        assert results.exists()
    return get_results(results)
