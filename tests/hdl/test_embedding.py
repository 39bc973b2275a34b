"""Several cores at once, inside a user's own design."""

import subprocess

import numpy as np
import pytest
from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, DomainRenamer, Module
from amaranth.sim import Simulator

from threshnet.hdl import (
    FoldedCore,
    LearningCore,
    Operation,
    PipelinedCore,
    export,
    export_learning,
)

from ..manual import ROOT, examples
from ..reference import plain_predict, random_network, random_signs
from .helpers import as_number, paired_network, run_icarus

X = random_signs(np.random.default_rng(0), 12, 8)
NETWORKS = [random_network((8, 5, 4), "argmax", seed) for seed in range(4)]


@pytest.mark.parametrize("kind", [{}, {"async_reset": True}, {"clk_edge": "neg"}], ids=str)
def test_cores_run_in_the_users_clock_domains(kind):
    """The design has no `sync` domain, and its two clocks are unrelated."""
    cores = [*map(PipelinedCore, NETWORKS[:2]), FoldedCore(NETWORKS[2])]
    cores += [FoldedCore(NETWORKS[3], loadable=True), LearningCore(8)]
    # An empty neuron has all weights -1.
    expected = [plain_predict(each, X).tolist() for each in NETWORKS] + [(X.sum(1) < 0).tolist()]
    m, results = Module(), [[] for _ in cores]
    m.domains += [ClockDomain(name, **kind) for name in ("fast", "slow")]
    domains = ["fast", "slow", "fast", "slow", "fast"]
    for core, domain in zip(cores, domains, strict=True):
        m.submodules += DomainRenamer(domain)(core)

    def driver(core, domain, seen):
        async def testbench(context):
            context.set(core.o.ready, 1)
            for x in map(as_number, X):
                is_learning = isinstance(core, LearningCore)
                recall = {"data": x, "operation": Operation.RECALL}
                context.set(core.i.payload, recall if is_learning else x)
                context.set(core.i.valid, 1)
                await context.tick(domain).until(core.i.ready)
                context.set(core.i.valid, 0)
                seen.extend(await context.tick(domain).sample(core.o.payload).until(core.o.valid))

        return testbench

    simulator = Simulator(m)
    simulator.add_clock(1e-8, domain="fast")
    simulator.add_clock(1.7e-8, domain="slow")
    for each in zip(cores, domains, results, strict=True):
        simulator.add_testbench(driver(*each))
    simulator.run_until(1e-5)
    assert results == expected
    # Logic that had stayed in `sync` would bring that domain's clock into the design.
    assert "\\clk\n" not in rtlil.convert(m, ports=[])


BENCH = """
`timescale 1ns / 1ps
`default_nettype none
module bench;
  reg clock = 0, running = 0;
  always #1 clock = !clock;
  initial #8 running = 1;
  initial #200 $finish;
  CORES
endmodule
"""
INSTANCE = """
  wire NAME_valid;
  wire [7:0] NAME_result;
  NAME NAME_instance(
    .aclk(clock), .aresetn(running), .s_axis_tdata(8'dVECTOR), .s_axis_tvalid(running), MORE
    .s_axis_tready(), .s_axis_tlast(1'b0), .m_axis_tdata(NAME_result),
    .m_axis_tvalid(NAME_valid), .m_axis_tready(1'b1), .m_axis_tlast());
  always @(posedge clock) if (NAME_valid) $display("NAME=%0d", NAME_result);
"""


@pytest.mark.icarus
@pytest.mark.verilator
def test_cores_of_any_names_share_a_verilog_design(tmp_path):
    """The later names are what the first core's inner modules might be called."""
    names = {"net": "pipelined", "net_core": "folded", "net_layer0": "pipelined"}
    files = [export_learning(tmp_path, inputs=8, name="net_argmax").verilog]
    expected = {f"net_argmax={int(X[0].sum() < 0)}"}
    instances = INSTANCE.replace("NAME", "net_argmax").replace(
        "MORE", ".s_axis_tuser(3'd0), .dropped(),"
    )
    for (name, arch), network in zip(names.items(), NETWORKS, strict=False):
        files.append(export(network, tmp_path, name=name, arch=arch).verilog)
        expected.add(f"{name}={plain_predict(network, X)[0]}")
        instances += INSTANCE.replace("NAME", name).replace("MORE", "")
    bench = tmp_path / "bench.v"
    bench.write_text(BENCH.replace("CORES", instances.replace("VECTOR", str(as_number(X[0])))))

    assert set(run_icarus(bench, *files).stdout.split()) == expected
    linted = subprocess.run(
        ["verilator", "--lint-only", "--timing", *files, bench], capture_output=True
    )
    assert (linted.returncode, linted.stderr) == (0, b"")


@pytest.mark.icarus
def test_the_manuals_verilog_runs(tmp_path):
    (example,) = (e for e in examples(ROOT / "docs" / "hardware.md") if e.language == "verilog")
    (tmp_path / "top.v").write_text(example.text)
    network = paired_network(31, 2)
    core = export(network, tmp_path, name="classifier", stream_width=32).verilog
    run = run_icarus(tmp_path / "top.v", core)
    x = [[0x1234_5678 >> position & 1 for position in range(31)]]
    assert run.stdout.startswith(f"result {int(plain_predict(network, x)[0, 0] > 0):02x}\n")
