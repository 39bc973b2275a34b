"""The files around an exported core."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from threshnet.hdl import cosimulate, estimate, export, export_learning, measure, prove
from threshnet.hdl.design.export import listed_files
from threshnet.hdl.design.learning import LearningDesign, learning_options
from threshnet.hdl.design.network import NetworkDesign
from threshnet.hdl.lib.options import options_for
from threshnet.sim import InputError

from ..reference import random_network
from .raw_networks import MIXED, behind

NETWORK = random_network((13, 4, 3))
# Its weights take block RAM, two bytes a word.
IN_RAM, IN_RAM_OPTIONS = random_network((64, 12, 2)), {"stream_width": 8, "cycles": 90}
SDC_CLOCKS = [
    "create_clock -name aclk -period 20 [get_ports {aclk}]",
    "create_clock -name spi_sck -period 100 [get_ports {spi_sck}]",
]
SDC_GROUPS = (
    "set_clock_groups -asynchronous -group [get_clocks {aclk}] -group [get_clocks {spi_sck}]"
)


def design(network=NETWORK, **options):
    return NetworkDesign(network, options_for(network, **options))


def fusesoc(folder, core, *arguments):
    pytest.importorskip("fusesoc")
    (folder / "fusesoc.conf").write_text(f"[main]\ncache_root = {folder / 'cache'}\n")
    command = [sys.executable, "-m", "fusesoc.main", "--config", "fusesoc.conf"]
    command += ["--cores-root", "rtl", "run", *arguments, core]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return run.returncode, run.stdout + run.stderr


def flip_last_bit(path):
    words = path.read_text().split()
    words[-1] = f"{int(words[-1], 16) ^ 1:0{len(words[-1])}x}"
    path.write_text("\n".join(words) + "\n")


def test_another_export_removes_only_what_the_first_one_wrote(tmp_path):
    other = export(NETWORK, tmp_path, name="net2", loadable=True).files
    assert export(NETWORK, tmp_path, name="net", loadable=True, readmemh=True).image.exists()
    (mine := tmp_path / "net_top.v").write_text("mine")
    again = export(NETWORK, tmp_path, name="net", arch="combinational")
    assert set(tmp_path.iterdir()) == {*again.files, *other, mine}
    assert again.image is None
    # This one is not the export's, so it stays.
    (bitstream := tmp_path / "net.bin").write_bytes(b"mine")
    export(NETWORK, tmp_path, name="net", arch="combinational")
    assert bitstream.exists()


@pytest.mark.parametrize("suffix", [".core", "_driver.c"])
def test_a_users_file_with_an_exports_name_is_kept(tmp_path, suffix):
    (mine := tmp_path / f"threshnet{suffix}").write_text("# Mine, for threshnet.v")
    with pytest.warns(UserWarning, match=f"{mine.name} is not from threshnet"):
        assert mine not in export(NETWORK, tmp_path, bus="spi").files
    sheet = tmp_path / "threshnet.md"
    assert listed_files(sheet) == set(tmp_path.iterdir()) - {mine, sheet}
    assert mine.read_text() == "# Mine, for threshnet.v"


def test_a_data_sheet_for_registers_has_the_steps_that_its_core_needs():
    text = design(behind(MIXED), loadable=True, raw=14, bus="spi").datasheet()
    assert all(words in text for words in ("to `LOAD_LAST`", "only `RESET` helps"))
    assert "one a clock" not in text
    assert "LOAD" not in design(bus="spi").datasheet()
    for pairs in (None, 2):
        options = learning_options({"inputs": 8, "pairs": pairs, "bus": "wishbone"})
        text = LearningDesign(options).datasheet()
        assert ("write `OPERATION`" in text, "also closes the pair" in text) == (True, bool(pairs))


def test_the_data_sheet_has_the_size_the_files_and_the_versions(tmp_path):
    options = {**IN_RAM_OPTIONS, "loadable": True, "readmemh": True}
    done, size = export(IN_RAM, tmp_path, **options), estimate(IN_RAM, **options)
    text = done.datasheet.read_text()
    assert f"about {size.cells} logic cells and {size.ram_blocks} RAM blocks" in text
    assert all(f"| `{path.name}` |" in text for path in done.files if path != done.datasheet)
    assert f"Amaranth {metadata.version('amaranth')} and its Yosys 0." in text


def test_a_learning_cores_data_sheet_has_its_size(tmp_path):
    # docs/measurements.md has this core: 217 cells and 4 blocks.
    text = export_learning(tmp_path, inputs=256, target="ice40").datasheet.read_text()
    cells = re.search(r"about (\d+) logic cells and 4 RAM blocks on an iCE40 \|", text)[1]
    assert int(cells) == pytest.approx(217, rel=0.1)


@pytest.mark.icarus
def test_fusesoc_passes_a_core_and_fails_a_broken_one(tmp_path):
    # YAML takes a bare `no` for false.
    done = export(NETWORK, tmp_path / "rtl", name="no", target="ice40", readmemh=True)
    status, log = fusesoc(tmp_path, "::no", "--target", "sim")
    assert (status, "PASS" in log) == (0, True)
    text = done.verilog.read_text()
    done.verilog.write_text(re.sub(r"(assign m_axis_tdata = )", r"\1~", text))
    status, log = fusesoc(tmp_path, "::no", "--target", "sim")
    assert (status != 0, "FAIL" in log) == (True, True)


@pytest.mark.verilator
def test_another_fusesoc_core_depends_on_it(tmp_path):
    export(NETWORK, tmp_path / "rtl", name="net", target="gowin")
    (tmp_path / "rtl" / "user.core").write_text(
        "CAPI=2:\nname: ::user:0\nfilesets: {ours: {depend: ['::net']}}\ntargets:\n"
        "  default: {filesets: [ours], toplevel: net, flow: lint, flow_options: {tool: verilator}}"
    )
    assert fusesoc(tmp_path, "::user", "--flag", "lut_model")[0] == 0
    assert fusesoc(tmp_path, "::net", "--target", "lint")[0] == 0


@pytest.mark.icarus
def test_the_testbench_notices_any_change_to_a_file_of_weights(tmp_path):
    export(IN_RAM, tmp_path, name="net", readmemh=True, loadable=True, **IN_RAM_OPTIONS)
    subprocess.run(["iverilog", "-o", "tb", "net_tb.v", "net.v"], cwd=tmp_path, check=True)
    *others, last = sorted(tmp_path.glob("*.hex"))
    assert others
    for spoil in (flip_last_bit, lambda file: file.write_text(""), Path.unlink):
        spoil(last)
        run = subprocess.run(["vvp", "-n", "tb"], cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode != 0
        assert re.findall(r"(\S+) has changed, or is not", run.stdout) == [last.name]


@pytest.mark.icarus
def test_cosim_and_the_proof_find_the_files_beside_the_verilog(tmp_path):
    assert cosimulate(NETWORK, readmemh=True, simulator="icarus", vectors=8).passed
    verilog = export(NETWORK, tmp_path, readmemh=True).verilog
    assert cosimulate(NETWORK, verilog=verilog, vectors=8).passed
    assert prove(NETWORK, verilog=verilog).proved
    (file,) = tmp_path.glob("*.hex")
    file.write_text(re.sub(r"\w", "0", file.read_text()))
    assert not cosimulate(NETWORK, verilog=verilog, vectors=8).passed
    lines = file.read_text().splitlines(keepends=True)
    for kept in (len(lines) - 1, 0):
        file.write_text("".join(lines[:kept]))
        with pytest.raises(InputError, match=f"{file.name} has {kept} of the {len(lines)} words"):
            cosimulate(NETWORK, verilog=verilog)
    file.unlink()
    with pytest.raises(InputError, match=f"{file.name}: No such file.*keep the two together"):
        cosimulate(NETWORK, verilog=verilog)


def test_a_generic_core_takes_the_ram_that_was_estimated():
    options = {**IN_RAM_OPTIONS, "loadable": True, "readmemh": True}
    measured, estimated = measure(IN_RAM, **options), estimate(IN_RAM, **options)
    assert measured.ram_blocks == estimated.ram_blocks
    assert measured.cells == pytest.approx(estimated.cells, rel=0.15)


@pytest.mark.parametrize(
    "make",
    [
        lambda: design(IN_RAM, loadable=True, bus="spi", **IN_RAM_OPTIONS),
        lambda: design(behind(MIXED), loadable=True, raw=14, stream_width=8),
        lambda: design(random_network((20, 3), "argmax"), stream_width=8),
        lambda: LearningDesign(learning_options({"inputs": 100, "pairs": 40, "counter_bits": 3})),
    ],
    ids=["folded", "raw", "pipelined", "learning"],
)
def test_modules_have_comments_and_quartus_gets_whole_words(make):
    text = make().verilog()
    assert re.findall(r"(?m)^(?!// [A-Z].*\.$).*\nmodule (\w+)", text) == []
    assert re.findall(r"block_ram\w+\[[^ ]*\]\[[\d:]+\] <=", text) == []
    assert text.count("(* ramstyle = ") == len(re.findall(r"reg .* \[\d+:0\];", text))


def interfaces(text):
    """Each port's attributes, which must stand directly before its direction."""
    found = re.findall(r"((?:  \(\* X_.*\n)+)  (?:input|output) .*?(\w+);", text)
    return {port: re.findall(r'"(.*)"', lines) for lines, port in found}


def test_vivados_attributes():
    streams = design(loadable=True, status_pins=True)
    ports = interfaces(streams.verilog())
    assert set(streams.bus.top.signature.members) - set(ports) == {"loaded", "loading"}
    assert ports["s_axis_load_tlast"] == ["xilinx.com:interface:axis:1.0 s_axis_load TLAST"]
    assert ports["aclk"][1].endswith("aresetn, ASSOCIATED_BUSIF s_axis:m_axis:s_axis_load")
    lite = design(bus="axi-lite")
    ports = interfaces(lite.verilog())
    assert set(lite.bus.top.signature.members) == set(ports)
    assert ports["aclk"][1].endswith("ASSOCIATED_BUSIF s_axi")
    assert ports["s_axi_awaddr"] == [
        "xilinx.com:interface:aximm:1.0 s_axi AWADDR",
        "XIL_INTERFACENAME s_axi, PROTOCOL AXI4LITE",
    ]
    assert ports["irq"] == [
        "xilinx.com:signal:interrupt:1.0 irq INTERRUPT",
        "XIL_INTERFACENAME irq, SENSITIVITY LEVEL_HIGH",
    ]


def test_spis_synchroniser_keeps_its_attribute():
    assert re.search(r'\(\* ASYNC_REG = "TRUE" \*\)\s+reg ', design(bus="spi").verilog())


@pytest.mark.parametrize(
    ("target", "form", "lines"),
    [
        ("ice40", "pcf", ["set_frequency aclk 50", "set_frequency spi_sck 10"]),
        ("ecp5", "lpf", ['FREQUENCY PORT "aclk" 50 MHZ;', 'FREQUENCY PORT "spi_sck" 10 MHZ;']),
        ("gowin", "sdc", SDC_CLOCKS),  # nextpnr refuses clock groups.
        ("generic", "sdc", [*SDC_CLOCKS, SDC_GROUPS]),
    ],
)
def test_spis_constraints_have_both_clocks(target, form, lines):
    text = design(bus="spi", target=target).render("constraints", form=form)
    assert re.findall(r"(?m)^\w.*", text) == lines
