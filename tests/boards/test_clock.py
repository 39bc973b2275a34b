"""The PLLs' dividers, beside those that each family's own calculator finds."""

import re

import pytest
from amaranth.hdl import Module, ResetSignal, Signal
from amaranth.sim import Simulator

from threshnet.boards import TimingError, build, list_boards
from threshnet.boards.bitstream.catalog import find_board
from threshnet.boards.bitstream.clock import Clock, choose_clock
from threshnet.boards.bitstream.project import make_project
from threshnet.boards.bitstream.serial_link import serial_top
from threshnet.sim import InputError

from ..reference import random_network
from . import stub_tools
from .real_tools import run_script
from .test_catalog import VERILOG

NETWORK = random_network((8, 1))
WITHOUT_PLL = {
    "nandland_go": "its iCE40HX1K has no PLL in the package VQ100",
    "icesugar_nano": "its iCE40LP1K has no PLL in the package CM36",
    "tang_nano": "its clock OSC comes from no pin",
    "supercon19badge": "its PLL takes 10 to 400 MHz",
    "arty_a7": "its PLL needs Vivado",
}


def primitive(name, mhz):
    """The clock, and the kind and the numeric parameters of the PLL that Yosys is given."""
    platform, board = find_board(name)
    clock = choose_clock(platform, board, mhz)
    text = make_project(serial_top(VERILOG, 12), platform, board, clock).files["threshnet_top.il"]
    kind, body = re.search(r"cell \\(\S*PLL\S*) \\pll\n(.*?)\n  end", text, re.DOTALL).groups()
    found = re.findall(r"parameter (?:signed )?\\(\w+) (\d+')?(\d+)$", body, re.MULTILINE)
    return clock, kind, {key: int(value, 2 if width else 10) for key, width, value in found}


@pytest.mark.parametrize(
    ("board", "mhz", "kind"),
    [("icebreaker", 24, "PAD"), ("icestick", 50, "CORE"), ("blackice", 37, "PAD")],
)
def test_ice40_as_icepll(board, mhz, kind):
    clock, found, ours = primitive(board, mhz)
    theirs = run_script("yowasp-icepll", "-i", find_board(board)[1].clock_mhz, "-o", mhz)
    assert found == f"SB_PLL40_{kind}"
    assert f"F_PLLOUT: {clock.mhz:8.3f} MHz (achieved)" in theirs
    assert ours == {key: int(n) for key, n in re.findall(r"(DIV.|FILTER_RANGE): +(\d+)", theirs)}


@pytest.mark.parametrize("mhz", [50, 77])
def test_gowin_as_gowin_pll(mhz):
    clock, kind, ours = primitive("tang_nano_9k", mhz)
    theirs = run_script("gowin_pll", "-i", 27, "-o", mhz, "-d", "GW1NR-LV9QN88PC6/I5")
    assert f"Achieved output frequency:    {clock.mhz:.3f} MHz" in theirs
    assert f"{kind} #(" in theirs
    assert all(f".{key}({ours[key]})" in theirs for key in ("IDIV_SEL", "FBDIV_SEL"))
    assert 400 <= clock.mhz * ours["ODIV_SEL"] <= 1200


@pytest.mark.parametrize("mhz", [10, 40, 65, 77.7, 133])
def test_ecp5_keeps_to_its_data_sheet(mhz):
    """ecppll lets the phase detector run slower than the data sheet does."""
    clock, _, ours = primitive("ulx3s", mhz)
    detector = 25 / ours["CLKI_DIV"]
    vco = detector * ours["CLKFB_DIV"] * ours["CLKOP_DIV"]
    assert detector >= 10
    assert 400 <= vco <= 800
    assert vco / ours["CLKOS_DIV"] == pytest.approx(clock.mhz) == pytest.approx(mhz, rel=0.005)


@pytest.mark.parametrize("name", [board.name for board in list_boards() if board.cells])
def test_every_open_board_makes_a_clock_or_says_why_not(name):
    if name not in WITHOUT_PLL:
        assert primitive(name, 48)[0].mhz == pytest.approx(48, rel=0.01)
    platform, board = find_board(name)
    assert choose_clock(platform, board, board.clock_mhz) == Clock(board.clock_mhz)


@pytest.mark.parametrize(
    ("board", "mhz", "message"),
    [
        *((name, 48, f"MHz, since {why}; leave out `clock`") for name, why in WITHOUT_PLL.items()),
        ("icestick", 15, "cannot make 15 MHz from 12 MHz to within 2%; the nearest is `clock=16.1"),
        ("icestick", 400, "the nearest is `clock=270`"),
        ("icestick", 0, "`clock` must be above 0"),
        ("icestick", "fast", "`clock` must be above 0"),
    ],
)
def test_a_clock_that_cannot_be_made_is_refused(board, mhz, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        build(NETWORK, board, tmp_path / "out", clock=mhz)
    assert not (tmp_path / "out").exists()


def test_the_rate_that_is_made_sets_the_uart_and_the_timing(tmp_path, monkeypatch):
    stub_tools.install(tmp_path / "tools", monkeypatch, NEXTPNR_ICE40=stub_tools.routes(50.2))
    options = {"pipeline_depth": 1, "baud": 1_000_000}
    with pytest.raises(TimingError, match=r"is 50.25 MHz; .*`arch='folded'` or `clock=47.25`$"):
        build(NETWORK, "icestick", tmp_path, clock=50, **options)
    result = build(NETWORK, "icestick", tmp_path, clock=48, **options)
    assert (result.clock_mhz, result.vectors_per_second) == (48, 48e6 / result.cycles_per_vector)
    at_48_mhz = (tmp_path / "threshnet_board.v").read_text()
    build(NETWORK, "icestick", tmp_path, pipeline_depth=1, baud=250_000)
    assert (tmp_path / "threshnet_board.v").read_text() == at_48_mhz


def test_reset_lasts_until_the_lock_has_held_for_20_microseconds():
    lock, m = Signal(), Module()

    class Pll:
        def instance(self, m, pin, dividers, clock, locked):
            m.d.comb += locked.eq(lock)
            return Module()

    Clock(24, (Pll(), None)).drive(m, find_board("icebreaker")[0])
    m.d.comb += (reset := Signal()).eq(ResetSignal())

    async def bench(context):
        for locked, clocks, resets in [(0, 2000, {1}), (1, 400, {1}), (0, 1, {1}), (1, 480, {1})]:
            context.set(lock, locked)
            assert {(await context.tick().sample(reset))[-1] for _ in range(clocks)} == resets
        for locked in (1, 0):
            context.set(lock, locked)
            for _ in range(600 if locked else 4):
                await context.tick()
            assert context.get(reset) != locked

    simulator = Simulator(m)
    simulator.add_clock(1 / 24e6)
    simulator.add_testbench(bench)
    simulator.run()
