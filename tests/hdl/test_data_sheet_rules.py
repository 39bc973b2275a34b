"""A core that breaks one promise of its data sheet fails every check, which names the promise."""

import re
import zlib
from functools import cache, partial

import numpy as np
import pytest

from threshnet.hdl import (
    ToolError,
    cosimulate,
    cosimulate_learning,
    export,
    export_learning,
    load_image,
)
from threshnet.hdl.buses import axi
from threshnet.hdl.cosim import bench
from threshnet.hdl.design import load_checks
from threshnet.hdl.design.feed import Feed
from threshnet.sim import Layer, Network

from ..reference import random_network
from .helpers import VERILATOR, run_icarus

NETWORK = random_network((20, 7, 4), "argmax")
CORES = {
    "pipelined": {},
    "folded": {"arch": "folded"},
    "loadable": {"loadable": True},
    "learning": {"inputs": 20, "pairs": 2, "counter_bits": 3, "max_group": 6},
}
NO_RESET = r"assign rst = .*", "assign rst = 1'b0;"
IN_RESET = "a reset must hold tready and tvalid at 0"
# Each has a core, an edit of its Verilog, and what must be said of it.
EDITS = {
    "pipelined without reset": ("pipelined", NO_RESET, IN_RESET),
    "folded without reset": ("folded", NO_RESET, IN_RESET),
    "early tlast ignored": (
        "pipelined",
        (r"i_payload\[8\] \| position\[2\]", "position[2]"),
        "an early tlast ends the vector",
    ),
    "CRC never checked": ("loadable", (r"crc == 32'\w+", "1'b1"), "with a wrong CRC is refused"),
}
SUBTLER_EDITS = {
    "one bit of the CRC unchecked": (
        "loadable",
        (r"crc == (32'\w+)", r"((crc ^ \1) & ~32'h200) == 0"),
        "with a wrong CRC is refused",
    ),
    "a beat outlives a reset": (
        "pipelined",
        ("position <= ", "if (!rst) position <= "),
        "a reset drops every vector under way (reset in mid-vector)",
    ),
    "a reset does not forget": (
        "learning",
        ("dropped <= ", "if (!rst) dropped <= "),
        "broken rule: a reset drops",
    ),
    "a flag is not connected": ("learning", (r"\.dropped\(dropped\)", ".dropped()"), "dropped"),
    "tready follows tvalid": (
        "pipelined",
        (
            r"(threshnet__gather gather [^;]*)s_axis_tready",
            r"wire free; assign s_axis_tready = free & s_axis_tvalid; \1free",
        ),
        "an output followed an input port within a clock",
    ),
    "an image is taken slowly": (
        "loadable",
        (
            r"(threshnet__core core [^;]*)s_axis_load_tready([^;]*)s_axis_load_tvalid",
            r"wire free; reg odd = 0; always @(posedge aclk) odd <= !odd;"
            r"assign s_axis_load_tready = free & odd; \1free\2s_axis_load_tvalid & (odd | !free)",
        ),
        "at a byte a clock",
    ),
    "a result times out": (
        "folded",
        (
            r"(threshnet__core core [^;]*)m_axis_tready",
            r"reg [7:0] age = 0; always @(posedge aclk) age <= m_axis_tready ? 0 : age + 1;"
            r"\1m_axis_tready | &age",
        ),
        "a stalled core keeps every vector and result (long stall)",
    ),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def write(core):
        writer = export_learning if core == "learning" else partial(export, NETWORK)
        return writer(tmp_path_factory.mktemp(core), stream_width=8, **CORES[core])

    return write


def edited(export, folder, edit):
    text, count = re.subn(*edit, export.verilog.read_text())
    assert count == 1
    (folder / "edited.v").write_text(text)
    return folder / "edited.v"


def complaints(core, verilog, **options):
    check = cosimulate_learning if core == "learning" else partial(cosimulate, NETWORK)
    result = check(verilog=verilog, **options)
    assert not result.passed
    return "\n".join(map(str, result.faults + result.first_mismatches))


@pytest.mark.icarus
@pytest.mark.parametrize("name", EDITS | SUBTLER_EDITS)
def test_cosim_and_the_testbench_name_the_broken_rule(exported, tmp_path, name):
    core, edit, rule = (EDITS | SUBTLER_EDITS)[name]
    verilog = edited(exported(core), tmp_path, edit)
    assert rule in complaints(core, verilog)
    for flags in ([], ["-DPORTS_ONLY"]):
        run = run_icarus(exported(core).testbench, verilog, flags=flags, is_broken=True)
        assert (run.returncode, rule in run.stdout, "PASS" in run.stdout) == (1, True, False)


@pytest.mark.parametrize("simulator", [VERILATOR])
@pytest.mark.parametrize("name", ["folded without reset", "CRC never checked"])
def test_verilator_names_it_too(exported, tmp_path, name, simulator):
    core, edit, rule = EDITS[name]
    assert rule in complaints(core, edited(exported(core), tmp_path, edit), simulator=simulator)


@pytest.mark.icarus
@pytest.mark.parametrize("name", EDITS)
def test_verilog_from_elsewhere_is_put_through_the_same(exported, tmp_path, name):
    """It need not hold tready at 0 during a reset, so what the reset fails to drop must show."""
    core, edit, rule = EDITS[name]
    verilog = edited(exported(core), tmp_path, edit)
    verilog.write_text(verilog.read_text().replace("// threshnet:", "//"))
    said = complaints(core, verilog, stream_width=8, **CORES[core])
    assert ("a reset drops every vector" if edit == NO_RESET else rule) in said


@pytest.mark.icarus
def test_verilog_from_elsewhere_may_do_what_axi_allows(exported, tmp_path):
    verilog = edited(exported("pipelined"), tmp_path, SUBTLER_EDITS["tready follows tvalid"][1])
    verilog.write_text(verilog.read_text().replace("// threshnet:", "//"))
    assert cosimulate(NETWORK, verilog=verilog, stream_width=8).passed


@pytest.mark.icarus
def test_a_file_is_held_to_the_timing_in_its_header(exported, tmp_path):
    deeper = export(NETWORK, tmp_path / "deeper", stream_width=8, pipeline_depth=20)
    verilog = edited(deeper, tmp_path, ('"latency": 21', '"latency": 20'))
    assert complaints("pipelined", verilog) == "the latency should be 20 clocks, but is 21"
    said = run_icarus(
        exported("pipelined").testbench, deeper.verilog, flags=["-DPORTS_ONLY"]
    ).stdout
    assert re.match(r"the latency should be \d+ clocks, but is 21\nFAIL", said)


@pytest.mark.icarus
def test_a_file_seen_only_at_its_ports_gets_a_longer_run(tmp_path):
    network = random_network((16, 1), "scores")
    core = export(network, tmp_path, arch="combinational")
    usual = cosimulate(network, verilog=core.verilog)
    core.verilog.write_text(core.verilog.read_text().replace("// threshnet:", "//"))
    longer = cosimulate(network, verilog=core.verilog, arch="combinational")
    assert (usual.passed, longer.passed) == (True, True)
    assert [each.checks[0].cases for each in (usual, longer)] == [1, 96]


# A vote among three bits, behind ports that the test fills in.
VOTE = """module threshnet(
  input aclk, aresetn, input [7:0] s_axis_tdata, input s_axis_tvalid, s_axis_tlast, m_axis_tready,
  output s_axis_tready, m_axis_tvalid, m_axis_tlast, output [7:0] m_axis_tdata
);
  wire [8:0] answer = {s_axis_tlast, 7'b0, s_axis_tdata[0] + s_axis_tdata[1] + s_axis_tdata[2] > 1};
  reg [8:0] held = 0, idle = 0;
  reg full = 0;
  always @(posedge aclk) begin
    idle <= s_axis_tvalid || m_axis_tvalid ? 0 : idle + 1;
    if (s_axis_tvalid && s_axis_tready) {full, held} <= {1'b1, answer};
    else if (m_axis_tready || !aresetn) full <= 0;
  end
  assign {s_axis_tready, m_axis_tvalid, m_axis_tlast, m_axis_tdata} = {%s};
endmodule
"""


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("outputs", "fault"),
    [
        ("m_axis_tready, s_axis_tvalid, answer", None),
        ("!full || m_axis_tready, full, held", None),
        ("!full || m_axis_tready, full || &idle, held", "no vector had asked for"),
    ],
    ids=["no buffer", "a beat outranks the reset", "a result out of nowhere"],
)
def test_a_core_written_by_someone_else(tmp_path, outputs, fault):
    (tmp_path / "vote.v").write_text(VOTE % outputs)
    result = cosimulate(Network([Layer([[1, 1, 1]], [0])]), verilog=tmp_path / "vote.v")
    assert result.passed == (not fault)
    assert not fault or fault in result.faults[0]


def test_a_run_that_ends_early_does_not_pass(monkeypatch):
    whole_run = bench.whole_run
    monkeypatch.setattr(bench, "whole_run", lambda scenes, idle: whole_run(scenes[:1], idle))
    with pytest.raises(ToolError, match="ended after 1 of"):
        cosimulate(NETWORK, vectors=3)


def miswired(monkeypatch, rewire):
    """Let `rewire` override wires of the top module, for Amaranth's simulator."""
    elaborate = axi._AxiTop.elaborate

    def faulty(top, platform):
        m = elaborate(top, platform)
        m.d.comb += rewire(top, top._core)
        return m

    monkeypatch.setattr(axi._AxiTop, "elaborate", faulty)


@pytest.mark.parametrize(
    ("rewire", "rule"),
    [
        (lambda top, core: top.s_axis_tready.eq(1), IN_RESET),
        (lambda top, core: core.o.ready.eq(1), "withdrawn or changed"),
        (lambda top, core: top.s_axis_tready.eq(core.i.ready & top.s_axis_tvalid), "followed"),
        (lambda top, core: top.s_axis_tready.eq(0), "no vector had asked for"),
        (lambda top, core: top.s_axis_load_tready.eq(0), "stopped taking its input"),
        (lambda top, core: top.s_axis_load_tready.eq(core.load.loading & core.load.loaded), "byte"),
        (lambda top, core: top.m_axis_tvalid.eq(0), "a vector gave no result"),
        (lambda top, core: core.i.payload.last.eq(0), "an early tlast ends the vector"),
        (lambda top, core: top.loading.eq(0), "loaded or loading"),
        (lambda top, core: top.loaded.eq(~core.load.loading), "loaded or loading"),
    ],
)
def test_amaranths_driver_watches_the_same_rules(monkeypatch, rewire, rule):
    miswired(monkeypatch, rewire)
    result = cosimulate(NETWORK, vectors=4, loadable=True, status_pins=True, stream_width=8)
    assert rule in result.faults[0]


def test_amaranths_driver_sees_a_bad_image_accepted(monkeypatch):
    monkeypatch.setattr(load_checks, "_flipped", lambda image, place: image)
    (fault,) = cosimulate(NETWORK, vectors=4, loadable=True).faults
    assert fault.startswith("broken rule: an image with a wrong CRC is refused (corrupt image); ")
    assert "the core took a beat without having a good image" in fault


@pytest.mark.icarus
def test_the_report_says_which_cases_ran(exported, cli):
    NETWORK.save("net.json")
    arguments = "cosim", "net.json", "--verilog", exported("pipelined").verilog
    checks = {each["name"]: each for each in cli(*arguments, "--json").json()["checks"]}
    assert list(checks) == [
        *("more vectors", "reset in mid-vector", "reset in mid-computation"),
        *("reset with a result waiting", "early tlast", "long stall"),
    ]
    assert all(each["cases"] == each["most"] for each in checks.values())
    assert checks["early tlast"]["cases"] == 2  # After the first beat, and after the second.
    assert "Cases: reset in mid-vector 1 of 4, " in cli(*arguments, "--vectors", 3).stdout
    passed = run_icarus(exported("loadable").testbench, exported("loadable").verilog).stdout
    assert re.match(r"PASS: \d+ vectors\nCases: image cut by a reset 16, corrupt image 36,", passed)


def test_no_case_counts_after_a_failure(monkeypatch):
    miswired(monkeypatch, lambda top, core: top.m_axis_tvalid.eq(0))
    assert {each.cases for each in cosimulate(NETWORK, vectors=4).checks} == {0}


def test_crafted_images():
    image = load_image(NETWORK)
    for bit in range(32):
        wrong = load_checks._with_wrong_residue(image, bit)
        assert zlib.crc32(wrong) ^ zlib.crc32(image) == 1 << bit
    noisy = load_checks._with_noise(Feed(NETWORK), np.random.default_rng(0))
    changed = bytes(a ^ b for a, b in zip(image[:-4], noisy, strict=False))
    # After the header, a row has 4 bytes of threshold and 20 weights, or 6 bytes and 7 weights.
    spare = bytes(14) + 7 * (bytes(6) + b"\xf0") + 4 * (bytes(6) + b"\x80")
    assert any(changed)
    assert not any(a & ~b for a, b in zip(changed, spare, strict=True))
