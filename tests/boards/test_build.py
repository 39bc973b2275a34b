"""Real bitstreams, one for each chip family, read back by the family's unpacker."""

import re

import pytest
from amaranth.build import Clock, Pins, Resource
from amaranth_boards.icestick import ICEStickPlatform

from threshnet.boards import Board, TimingError, VirtualBoard, build
from threshnet.boards.bitstream.fit import design_for
from threshnet.boards.link.cargo import network_cargo
from threshnet.boards.link.top import BoardTop, board_verilog
from threshnet.hdl import CoreOptions, check_backend

from ..hdl.helpers import paired_network
from ..reference import random_network
from . import stub_tools
from .real_tools import netlist_in, run_script

NETWORK = paired_network(24, 2)
# The iCEBreaker as the virtual board sees it. Its LED must blink, and it has no reset pin.
ICEBREAKER = """
module threshnet_board(input clk, rst, rx, output tx, led);
  wire clk_pin = clk, rx_pin = rx;
  wire tx_pin, led_pin;
  integer flashes = 0;
  always @(negedge led_pin) flashes = flashes + 1;
  assign tx = tx_pin, led = flashes > 2;
  threshnet_top chip(
    .clk12_0__io(clk_pin), .uart_0__rx__io(rx_pin), .uart_0__tx__io(tx_pin), .led_0__io(led_pin));
endmodule
"""


@pytest.fixture
def built(tmp_path, monkeypatch):
    """Builds with nothing on PATH but tools that fail, and checks what all families share."""
    for name in ("yosys", "nextpnr-ice40", "icepack", "ecppack", "gowin_pack"):
        (tmp_path / name).write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    def run(board, clock_mhz, **clock):
        folder = tmp_path / "a b; $(c)"
        result = build(NETWORK, board, folder, **clock)
        assert (result.arch, result.abandoned, result.ram_blocks) == ("pipelined", (), 0)
        assert result.fmax_mhz >= result.clock_mhz == clock_mhz
        assert f"PASS at {clock_mhz:.2f} MHz" in (folder / "threshnet_top.routing.log").read_text()
        assert "End of script" in (folder / "threshnet_top.synthesis.log").read_text()
        assert len(result.tools) == 3
        assert all(re.search(r"\d\.\d", version) for version in result.tools.values())
        options = CoreOptions(target=result.board.target)
        assert design_for(NETWORK, options).cells == pytest.approx(result.cells, rel=0.25)
        top = BoardTop(network_cargo(NETWORK, options), round(clock_mhz * 1e6 / result.baud))
        assert (folder / "threshnet_board.v").read_text() == board_verilog(top)
        return result

    return run


def test_ice40(built):
    result = built("icestick", 48, clock=48)
    folder = result.bitstream.parent
    run_script("yowasp-iceunpack", result.bitstream.name, "back.asc", folder=folder)
    text = (folder / "back.asc").read_text()
    assert ".device 1k" in text
    # A cell's 20 bits are columns 36 to 45 of two rows of its tile.
    tiles = [tile.split() for tile in re.findall(r"\.logic_tile \d+ \d+\n([01\n]+)", text)]
    cells = [rows[at][36:46] + rows[at + 1][36:46] for rows in tiles for at in range(0, 16, 2)]
    assert sum("1" in cell for cell in cells) == pytest.approx(result.cells, rel=0.02)


@pytest.mark.icarus
def test_the_netlist_that_nextpnr_gets_answers_the_driver(tmp_path, monkeypatch):
    """Pins and power-on reset included. This rate is the virtual board's four clocks a bit."""
    keeps = f"cp threshnet_top.json {tmp_path}; {stub_tools.routes(50)}"
    stub_tools.install(tmp_path / "tools", monkeypatch, NEXTPNR_ICE40=keeps)
    monkeypatch.delenv("YOSYS")
    monkeypatch.setattr("threshnet.boards.bitstream.serial_link._MOST_BLINKS", 1e6)
    baud = build(NETWORK, "icebreaker", tmp_path / "out", baud=3_000_000).baud
    source = ICEBREAKER + netlist_in(tmp_path)
    monkeypatch.setattr("threshnet.boards.virtual.board.board_verilog", lambda _: source)
    with VirtualBoard(NETWORK, simulator="icarus", target="ice40", baud=baud) as virtual:
        with Board(virtual.port, NETWORK, baud=baud, timeout=60) as board:
            result = check_backend(NETWORK, board, vectors=12)
    assert (virtual.led, result.passed, result.vectors) == (True, True, 12)


def test_ecp5(built):
    result = built("ulx3s_12f", 65, clock=65)
    folder = result.bitstream.parent
    run_script("yowasp-ecpunpack", result.bitstream.name, "back.config", folder=folder)
    text = (folder / "back.config").read_text()
    assert ".device LFE5U-12F" in text
    assert "MODE EHXPLLL" in text
    # The ESP32's pins F1 and L2, by Project Trellis's database. An unused pin is pulled down.
    tiles = {tile.partition(":")[0]: tile for tile in text.split(".tile ")}
    assert "PIOB.BASE_TYPE OUTPUT" in tiles["MIB_R27C0"]
    assert "PIOD.PULLMODE UP" in tiles["MIB_R42C0"]
    assert len(re.findall(r"SLICE.\.K.\.INIT", text)) == pytest.approx(result.cells, rel=0.1)


def test_gowin(built):
    result = built("tang_nano_9k", 54, clock=54)
    rows = [row for row in result.bitstream.read_text().split() if set(row) <= {"0", "1"}]
    words = [f"{int(row, 2):0{len(row) // 4}x}" for row in rows[:4]]
    assert words[2:] == ["a5c3", "060000001100481b"]  # The sync word, and the GW1NR-9C's ID.
    assert len(rows) > 712  # The chip's frames.


def test_a_missed_clock_is_a_failure(tmp_path):
    class Overclocked(ICEStickPlatform):
        default_clk = "fast"
        resources = (
            *ICEStickPlatform.resources,
            Resource("fast", 0, Pins("21", dir="i"), Clock(600e6)),
        )

    (tmp_path / "threshnet_top.bin").write_text("stale")
    message = r"reaches [\d.]+ MHz, but the clock of Overclocked is 600 MHz; see .*routing.log; "
    with pytest.raises(TimingError, match=message + "try `pipeline_depth=2`, "):
        build(random_network((8, 1)), Overclocked, tmp_path, pipeline_depth=1)
    assert not list(tmp_path.glob("*.bin"))
