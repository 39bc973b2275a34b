"""What particular boards, bridges and programmers need, and what the link carries."""

import re
import warnings
from pathlib import Path

import pytest
from amaranth.hdl import Module, Signal
from amaranth.sim import Simulator
from amaranth_boards.de10_lite import DE10LitePlatform
from amaranth_boards.resources import UARTResource
from amaranth_boards.ulx3s import ULX3S_12F_Platform

from threshnet.boards import build, build_learning
from threshnet.boards.bitstream.catalog import find_board
from threshnet.boards.bitstream.programming import check_programmable, destination
from threshnet.boards.bitstream.serial_link import blinking
from threshnet.sim import InputError, MissingToolError

from ..reference import random_network
from .test_catalog import BOARDS, project_for
from .test_driver import assert_right, connected

NETWORK = random_network((16, 4, 1))


def dry(board, network=NETWORK, **options):
    return build(network, board, None, dry_run=True, **options)


@pytest.mark.parametrize("name", ["ulx3s", "ulx3s_12f", "ulx3s_25f", "ulx3s_45f"])
def test_the_esp32_of_a_ulx3s_sees_its_gpio0_high(name):
    files = project_for(name).files
    for signal, pin in (("en", "F1"), ("gpio0", "L2")):
        port = f'"esp32_0__{signal}__io"'
        assert re.search(
            rf'{port} SITE "{pin}";\s*IOBUF PORT {port} .*PULLMODE=UP', files["threshnet_top.lpf"]
        )


def test_a_max_10_starts_with_its_memories_full():
    class Compact(DE10LitePlatform):
        device = "10M50DC"

    setting = 'set_global_assignment -name INTERNAL_FLASH_UPDATE_MODE "SINGLE IMAGE WITH ERAM"'
    assert setting in project_for("de10_lite").files["threshnet_top.qsf"].splitlines()
    assert "ERAM" not in project_for(Compact).files["threshnet_top.qsf"]


@pytest.mark.parametrize(("passed", "least", "most"), [(1, 6, 12), (0, 0, 0)])
def test_only_a_pass_blinks(passed, least, most):
    m, led, seen = Module(), Signal(), []
    m.d.comb += led.eq(blinking(m, Signal(init=passed), 0.0012))

    async def watch(context):
        for _ in range(1200):  # One second.
            seen.append(str(context.get(led)))
            await context.tick()

    simulator = Simulator(m)
    simulator.add_clock(1 / 1200)
    simulator.add_testbench(watch)
    simulator.run()
    assert least <= "".join(seen).count("01") + "".join(seen).count("10") <= most


@pytest.mark.parametrize(
    ("name", "memory", "command"),
    [
        ("icebreaker", "flash", None),
        ("icepi_zero", "flash", None),
        ("ice40_hx8k_b_evn", "sram", None),
        ("versa_ecp5", "sram", None),
        ("ulx3s", "sram", "openFPGALoader -b ulx3s -f 'a b/threshnet_top.bit'"),
        ("tang_nano_9k", "sram", "openFPGALoader -b tangnano9k -f 'a b/threshnet_top.fs'"),
    ],
)
def test_where_a_programmer_puts_the_bitstream(name, memory, command):
    path = Path("a b", "threshnet_top.fs" if "tang" in name else "threshnet_top.bit")
    assert destination(find_board(name)[0], path) == (memory, command)


@pytest.mark.parametrize("name", [name for name, board in BOARDS.items() if board.cells])
def test_every_boards_programmer_is_looked_for(name, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    programmers = "iceprog|icesprog|openFPGALoader|openocd|dfu-util|cp"
    with pytest.raises(MissingToolError, match=rf"^programming {name} needs ({programmers}), "):
        check_programmable(*find_board(name))


@pytest.mark.parametrize(
    ("board", "clock", "fastest"),
    [
        ("icestick", None, 3_000_000),  # Four clocks a bit.
        ("icebreaker", 24, 6_000_000),
        ("tang_nano_9k", 54, 3_000_000),  # The bridge's limit.
        ("ulx3s", None, 1_500_000),  # 25 MHz is 4% off both 3,000,000 and 2,000,000.
        ("icesugar", None, None),
    ],
)
def test_the_fastest_baud_rate_suits_the_bridge_and_the_clock(board, clock, fastest):
    assert dry(board, clock=clock).fastest_baud == fastest
    with warnings.catch_warnings(action="error", category=UserWarning):
        dry(board, clock=clock, baud=fastest or 115_200)


@pytest.mark.parametrize("baud", [6_250_000, 2_500_000])
def test_a_rate_that_the_bridge_cannot_make_gets_a_warning(baud):
    with pytest.warns(UserWarning, match=rf"FT231X .* {baud} baud, only 3000000 .*`baud=1500000`"):
        dry("ulx3s", baud=baud)


def test_a_rate_that_is_barely_too_fast_for_the_core_is_not_called_once_too_fast():
    with pytest.raises(InputError, match=r"at least 1\.1 times lower"):
        build_learning("icebreaker", None, dry_run=True, inputs=9, pairs=930, counter_bits=1)


def test_a_uart_on_other_pins_has_no_known_bridge():
    class Wired(ULX3S_12F_Platform):
        resources = (
            *(each for each in ULX3S_12F_Platform.resources if each.name != "uart"),
            UARTResource(0, rx="B11", tx="C11"),
        )

    with warnings.catch_warnings(action="error", category=UserWarning):
        assert dry(Wired, baud=6_250_000).fastest_baud is None


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("shape", "output", "cycles"), [((200, 1), "bits", 60), ((8, 6), "scores", 60)]
)
def test_the_links_rate_is_that_of_the_bytes_on_a_virtual_line(shape, output, cycles):
    """The first is bound by its payload, and the second by its gap."""
    network, count = random_network(shape, output), 4
    baud = 25_000_000  # Four clocks a bit, as on the virtual board.
    promised = dry("arty_a7", network, cycles=cycles, baud=baud).link_vectors_per_second
    with connected(network, cycles=cycles, simulator="icarus") as (virtual, board):
        take, sent, earlier = virtual._next_slots, [], board.retries
        virtual._next_slots = lambda most: sent.extend(slots := take(most)) or slots
        assert_right(board, network, count)
        requests = count + board.retries - earlier
        board.identify()  # Its answer shows that all has been sent.
    last = bytes(sent).index(b"~\x01")
    plain = last - sent[:last].count(0x7D)
    assert promised == pytest.approx(baud / 10 / (plain / requests))
