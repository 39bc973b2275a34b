"""A bitstream with SPI on the user's pins."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from threshnet.boards import DoesNotFitError, TimingError, build
from threshnet.hdl.toolchain.programs import cell_models, run_tool
from threshnet.sim import InputError
from threshnet.tools import info

from ..reference import plain_predict, random_network, random_signs
from . import stub_tools
from .real_tools import netlist_in

NETWORK = random_network((24, 5))
PINS = "sck=pmod_0:4,cs=pmod_0:1,mosi=2,miso=47"
# A microcontroller at the iCEBreaker's pins, with SCK a little slower than the clock.
CLIENT = """
`timescale 1ns / 100ps
module client;
  reg clk = 0, sck = 0, cs = 0, mosi = 0;
  wire clk_pin = clk, sck_pin = sck, cs_pin = cs, mosi_pin = mosi;
  wire miso, irq;
  reg [7:0] got;
  threshnet_top chip(.clk12_0__io(clk_pin), .threshnet_sck_0__io(sck_pin),
    .threshnet_cs_0__io(cs_pin), .threshnet_mosi_0__io(mosi_pin), .threshnet_miso_0__io(miso),
    .threshnet_irq_0__io(irq));
  always #41 clk = !clk;
  task octet(input [7:0] out);
    repeat (8) begin
      cs = 0; mosi = out[7]; out = out << 1;
      #43 got = {got[6:0], miso}; sck = 1;
      #43 sck = 0;
    end
  endtask
  task stop; begin #43 cs = 1; #43 $display("%%b %%b %%b", got, miso, irq); end endtask
  initial begin #1 cs = 1; #30000 %s $finish; end
endmodule
"""


def dry(board="icebreaker", network=NETWORK, **options):
    return build(network, board, None, **{"bus": "spi", "pins": PINS, **options}, dry_run=True)


@pytest.mark.icarus
def test_an_icebreaker_answers_on_its_pins(tmp_path, monkeypatch):
    """The whole build is real, and the client drives the netlist that nextpnr was given."""

    def keeping(name, arguments, folder, **options):
        if name == "icepack":
            shutil.copy(folder / "threshnet_top.json", tmp_path)
        return run_tool(name, arguments, folder, **options)

    monkeypatch.setattr("threshnet.boards.bitstream.stages.run_tool", keeping)
    folder = tmp_path / "out"
    result = build(NETWORK, "icebreaker", folder, bus="spi", pins=f"{PINS},irq=pmod_0:7")
    assert result.pins == {"sck": "45", "cs": "4", "mosi": "2", "miso": "47", "irq": "3"}
    constraints = (folder / "threshnet_top.pcf").read_text()
    assert dict(re.findall(r"set_io threshnet_(\w+)_0__io (\w+)", constraints)) == result.pins
    log = (folder / "threshnet_top.routing.log").read_text()
    assert "constraining clock net 'spi_sck' to 12.00 MHz" in log
    assert f"aclk': {result.fmax_mhz:.2f} MHz" in log
    assert dry().cells == pytest.approx(result.cells, rel=0.2)
    assert "INPUT_LAST" in (folder / "threshnet_board.md").read_text()
    assert "threshnet_board_driver.h" in (folder / "threshnet_board_driver.c").read_text()

    x = random_signs(np.random.default_rng(0), 8, 24)
    frames = [[0x84, 2]]  # A result raises the interrupt.
    for *first, last in np.packbits(x > 0, axis=1, bitorder="little"):
        frames += [[0x88, *first], [0x89, last], [3, 0, 0], [0x10, 0, 0], [0x85, 1]]
    steps = "".join("".join(f"octet({each});" for each in frame) + "stop;" for frame in frames)
    (tmp_path / "client.v").write_text(CLIENT % steps + cell_models("ice40") + netlist_in(tmp_path))
    flags = ["-g2012", "-DNO_ICE40_DEFAULT_ASSIGNMENTS", "-s", "client"]
    subprocess.run(["iverilog", *flags, "client.v"], cwd=tmp_path, check=True)
    text = subprocess.check_output(["vvp", "-n", "a.out"], cwd=tmp_path, text=True)
    got, miso, irq = zip(*re.findall(r"(?m)^(\w{8}) (\w) (\w)$", text)[1:], strict=True)
    assert set(miso) == {"z"}
    assert (set(irq[0::5]), set(irq[3::5])) == ({"0"}, {"1"})
    expected = np.packbits(plain_predict(NETWORK, x) > 0, axis=1, bitorder="little").ravel()
    assert len(set(expected)) > 2
    assert [int(each, 2) for each in got[3::5]] == expected.tolist()
    assert result.link_vectors_per_second == pytest.approx(12e6 / 8 / sum(map(len, frames[1:6])))


@pytest.mark.parametrize(
    ("board", "pins", "packer", "suffix"),
    [
        ("ulx3s_12f", "sck=gpio_0:0+,cs=gpio_0:1+,mosi=a9,miso=B9", "ECPPACK", "bit"),
        ("tang_nano_9k", "sck=25,cs=26,mosi=27,miso=28", "GOWIN_PACK", "fs"),
    ],
)
def test_the_other_families_route_on_their_own_clocks(
    board, pins, packer, suffix, tmp_path, monkeypatch
):
    stub_tools.install(tmp_path, monkeypatch, **{packer: f"echo bits > threshnet_top.{suffix}"})
    monkeypatch.delenv("YOSYS")
    result = build(random_network((4, 1)), board, tmp_path, bus="spi", pins=pins)
    assert result.fmax_mhz > result.clock_mhz == result.board.clock_mhz
    assert (
        f"aclk': {result.fmax_mhz:.2f} MHz" in (tmp_path / "threshnet_top.routing.log").read_text()
    )


def test_sck_is_timed_apart_and_a_serial_build_removes_the_driver(tmp_path, monkeypatch):
    def built(sck_mhz):
        clocks = {"clk": {"achieved": 50}, "spi_sck_$glb_clk": {"achieved": sck_mhz}}
        report = json.dumps({"utilization": {}, "fmax": clocks})
        routes = f"echo '{report}' > threshnet_top.report.json"
        stub_tools.install(tmp_path / "tools", monkeypatch, NEXTPNR_ICE40=routes)
        options = {"clock": 36, "pipeline_depth": 2, "bus": "spi", "pins": PINS}
        return build(random_network((4, 1)), "icebreaker", tmp_path, **options)

    result = built(26)
    assert (result.fmax_mhz, result.sck_mhz, result.baud) == (50, 25, None)
    with pytest.raises(TimingError, match=r"SCK reaches 24\.00 MHz, not 25 MHz"):
        built(24)
    assert (tmp_path / "threshnet_board_driver.c").exists()
    build(random_network((4, 1)), "icebreaker", tmp_path)
    assert [path.name for path in tmp_path.glob("threshnet_board*")] == ["threshnet_board.v"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pins": None}, "`bus='spi'` needs its pins; give `pins='sck=PIN,"),
        ({"pins": "sck=4,cs=2"}, "lacks mosi and miso"),
        ({"pins": f"{PINS},clk=3"}, r"must read sck=PIN,.*\[,irq=PIN\], not "),
        ({"pins": f"{PINS},irq"}, "must read"),
        ({"pins": f"{PINS},cs=3"}, "names cs twice"),
        ({"pins": f"{PINS},irq=45"}, "gives irq the pin '45', which sck has already"),
        ({"pins": f"{PINS},irq=35"}, "which clk12 of icebreaker uses"),
        ({"pins": f"{PINS},irq=pmod_0:5"}, "lacks; pmod_0 has the pins 1 2 3 4 7 8 9 10$"),
        ({"pins": f"{PINS},irq=pmod_7:1"}, "CONNECTOR:PIN with pmod_0, pmod_1 or pmod_2$"),
        ({"pins": f"{PINS},irq=3\nset_io a 6"}, "which icebreaker lacks"),
        ({"pins": f"{PINS},irq=035"}, "which icebreaker lacks"),
        ({"board": "ulx3s", "pins": "sck=B11,cs=A10,mosi=A9,miso=f1"}, "esp32 of ulx3s uses"),
        ({"board": "arty_a7"}, "needs a board that the open tools build for; use `export`"),
        ({"baud": 9600}, "has no serial line; leave out `baud`"),
        ({"bus": "stream"}, "`pins` names the pins of `bus='spi'`"),
        ({"bus": "wishbone"}, "use `export` for a design of your own, or `bus='spi'`"),
        ({"bus": "axi-lite"}, "is for a CPU on the same chip"),
    ],
)
def test_bad_pins_get_one_line(options, message):
    with pytest.raises(InputError, match=message) as refusal:
        dry(**options)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("board", "pins"),
    [("icebreaker", "39 2 47 5"), ("ulx3s_12f", "J5 A10 A9 A1"), ("tang_nano_9k", "25 26 27 1")],
)
def test_a_pin_that_the_package_lacks_is_refused_before_synthesis(
    board, pins, tmp_path, monkeypatch
):
    """The first pin exists though the platform never names it, and the last is for power."""
    stub_tools.install(tmp_path / "tools", monkeypatch, YOSYS="exit 1", GOWIN_PACK="true")
    monkeypatch.delenv("NEXTPNR_ICE40")
    pins = dict(zip(("sck", "cs", "mosi", "miso"), pins.split(), strict=True))
    with pytest.raises(InputError, match=f"^`pins` names the pin {pins['miso']}, but the package"):
        build(random_network((4, 1)), board, tmp_path / "out", bus="spi", pins=pins)
    assert not (tmp_path / "out").exists()


def test_a_pin_that_is_wired_to_something_else_gets_a_warning():
    with pytest.warns(UserWarning, match="the pin '6', which icebreaker also wires to its uart"):
        dry(pins=f"{PINS},irq=6")


def test_a_dry_run_warns_of_the_pins_that_it_cannot_check():
    with pytest.warns(UserWarning, match="names 99, which the platform of icebreaker does not"):
        dry(pins=f"{PINS},irq=99")


@pytest.mark.parametrize("board", ["icestick", "tinyfpga_bx"])  # The second has no UART.
def test_info_sizes_the_core_that_build_would_put_on_spi(board):
    pins = "sck=78,cs=79,mosi=80,miso=81" if board == "icestick" else "sck=A2,cs=A1,mosi=B1,miso=C2"
    network = random_network((200, 24, 5))
    built, told = dry(board, network, pins=pins), info(network, board=board, bus="spi").fit.cores[0]
    assert (told.cells, told.cycles_per_vector) == (built.cells, built.cycles_per_vector)


@pytest.mark.parametrize(
    ("board", "bus", "message"),
    [("icestick", "wishbone", "a CPU on the same chip"), ("arty_a7", "spi", "the open tools")],
)
def test_info_refuses_a_bus_that_build_would(board, bus, message):
    with pytest.raises(InputError, match=message):
        info(NETWORK, board=board, bus=bus)


def test_a_board_needs_no_uart():
    pins = "sck=gpio_0:1,cs=gpio_0:2,mosi=gpio_0:3,miso=gpio_0:4"
    assert dry("tinyfpga_bx", pins=pins, loadable=True).pins["sck"] == "A2"


def test_weights_that_need_spram_are_refused():
    network = random_network((1024, 160))  # More bits than its block RAM holds.
    with pytest.raises(DoesNotFitError, match="its SPRAM cannot be filled with `bus='spi'`"):
        dry(network=network)
