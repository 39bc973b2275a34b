import os
import re
import shlex
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from threshnet.hdl.cores.folded.image import network_hash
from threshnet.sim import InputError

from ..boards import stub_tools
from ..reference import random_network

NETWORK = random_network((16, 4, 1))


@pytest.fixture
def build(cli, tmp_path, monkeypatch):
    NETWORK.save("net.json")

    def run(*arguments, **tools):
        stub_tools.install(tmp_path / "tools", monkeypatch, **tools)
        return cli("build", "net.json", "-o", "my out", *arguments)

    return run


def test_boards_lists_chip_size_and_clock(cli):
    rows = [line.split() for line in cli("boards").stdout.splitlines()]
    assert ["icebreaker", "iCE40UP5K", "5,280", "30", "+", "4", "SPRAM", "12", "yes"] in rows
    assert ["icesugar", "iCE40UP5K", "5,280", "30", "+", "4", "SPRAM", "12", "no"] in rows
    assert ["arty_a7", "xc7a35ti", "100", "Vivado"] in rows
    boards = {board["name"]: board for board in cli("boards", "--json").json()["boards"]}
    assert (boards["ulx3s"]["chip"], boards["ulx3s"]["built"]) == ("LFE5U-85F", True)
    assert boards["arty_a7"]["cells"] is None


def test_build_reports_what_the_tools_found(build):
    flags = "--board", "iCEstick", "--loadable", "--cycles", 50, "--baud", 1_000_000
    result = build(*flags, "--json", YOSYS="echo Stub 9.9").json()
    assert Path(result["bitstream"]) == Path("my out/threshnet_top.bin")
    assert Path(result["bitstream"]).read_text() == "bits\n"
    expected = {"cells": 9, "ram_blocks": 0, "fmax_mhz": 50, "clock_mhz": 12, "baud": 1_000_000}
    expected |= {"arch": "folded", "loadable": True, "network_hash": network_hash(NETWORK)}
    assert {key: result[key] for key in expected} == expected
    assert result["cycles_per_vector"] <= 50
    assert (result["board"]["cells"], result["tools"]["yosys"]) == (1280, "9.9")
    text = build(*flags).stdout
    assert "Cells: 9 of 1,280\nRAM blocks: 0 of 16\nTiming met: Fmax 50.0 MHz, clock 12 MHz" in text


@pytest.mark.parametrize("flags", [[], ["--loadable", "--cycles", 50], ["--raw", "s8"]], ids=str)
def test_the_command_that_build_offers_starts_a_board_with_its_core(build, cli, monkeypatch, flags):
    built = build("--board", "icestick", *flags, "--json").json()
    offered = build("--board", "icestick", *flags).stdout.splitlines()[-1]
    top = MagicMock(side_effect=InputError("far enough"))
    monkeypatch.setattr("threshnet.boards.virtual.board.BoardTop", top)
    monkeypatch.setattr("threshnet.boards.virtual.board.check_simulator", MagicMock())
    monkeypatch.setattr("signal.signal", lambda *_: None)
    cli(*shlex.split(offered.partition(": threshnet ")[2]))
    (cargo,) = top.call_args.args
    assert cargo.core.cycles_per_vector == built["cycles_per_vector"]
    assert ("--loadable" in offered) == built["loadable"]


def test_a_misfit_and_a_missed_clock_end_with_status_1(build):
    missed = build("--board", "icestick", "--cycles", 50, NEXTPNR_ICE40=stub_tools.routes(5))
    random_network((784, 128, 10)).save("net.json")
    misfit = build("--board", "icestick", "--json")
    for outcome, words in ((missed, "timing failed"), (misfit, "does not fit icestick")):
        assert (outcome.status, outcome.stdout) == (1, "")
        (line,) = outcome.stderr.splitlines()
        assert words in line


def test_bad_input_gets_one_line(build):
    assert "did you mean icestick" in build("--board", "icestik").refusal()
    assert "only Vivado makes one" in build("--board", "arty_a7", "--program").refusal()
    Path("broken.py").write_text("class Mine(:\n")
    assert "SyntaxError" in build("--board", "broken.py:Mine").refusal()
    assert not Path("my out").exists()
    Path("my out").write_text("a file")
    assert "is not a folder" in build("--board", "icestick").refusal()


def test_a_users_own_board(build):
    Path("mine.py").write_text(
        "from amaranth_boards.tinyfpga_bx import TinyFPGABXPlatform\n"
        "from amaranth_boards.resources import UARTResource\n"
        "class Mine(TinyFPGABXPlatform):\n"
        "    resources = [*TinyFPGABXPlatform.resources, UARTResource(0, rx='A1', tx='A2')]\n"
    )
    result = build("--board", "mine.py:Mine", "--json").json()
    assert (result["board"]["name"], result["clock_mhz"]) == ("Mine", 16)
    assert "set_io uart_0__rx__io A1" in Path("my out/threshnet_top.pcf").read_text()


def test_a_vendors_board_gets_a_whole_project(build):
    result = build("--board", "arty_a7", "--json", YOSYS="exit 1").json()
    assert (result["bitstream"], result["cells"], result["clock_mhz"]) == (None, None, 100)
    assert "vivado" in Path(result["script"]).read_text()
    script = Path("my out/threshnet_top.tcl").read_text()
    for name in ("threshnet_board.v", "threshnet_top.v", "threshnet_top.xdc"):
        assert name in script
        assert Path("my out", name).stat().st_size
    assert "SB_LUT4" not in Path("my out/threshnet_board.v").read_text()
    assert "cd 'my out' && sh build_threshnet_top.sh" in build("--board", "arty_a7").stdout
    assert "AMARANTH_USE_YOSYS" not in os.environ


def test_a_dry_run_needs_no_folder_and_ends_with_status_1_if_nothing_fits(cli):
    NETWORK.save("net.json")
    text = cli("build", "net.json", "--board", "icestick", "--dry-run").stdout
    assert re.search(r"Cells: about \d+ of 1,280\nRAM blocks: 0 of 16\nLink: 115200 baud", text)
    assert "--baud 3000000" in text
    assert [path.name for path in Path().iterdir()] == ["net.json"]
    assert "give -o DIR" in cli("build", "net.json", "--board", "icestick").refusal()
    random_network((784, 128, 10)).save("net.json")
    assert cli("build", "net.json", "--board", "icestick", "--dry-run").status == 1


def test_programming_the_sram_says_how_to_write_the_flash(build):
    packs = "echo bits > threshnet_top.bit"
    tools = {"NEXTPNR_ECP5": stub_tools.routes(50), "ECPPACK": packs, "OPENFPGALOADER": "true"}
    assert build("--board", "ulx3s", "--program", **tools).stdout.splitlines()[-2:] == [
        "Programmed the chip's SRAM, which loses the design when the power goes",
        "To keep it, write the flash: openFPGALoader -b ulx3s -f 'my out/threshnet_top.bit'",
    ]
