import inspect
import re

import pytest
from amaranth.build import Pins, Resource
from amaranth_boards.icebreaker import ICEBreakerPlatform
from amaranth_boards.resources import UARTResource
from amaranth_boards.tinyfpga_bx import TinyFPGABXPlatform

from threshnet.boards import list_boards
from threshnet.boards.bitstream.catalog import find_board
from threshnet.boards.bitstream.clock import Clock
from threshnet.boards.bitstream.project import make_project
from threshnet.boards.bitstream.serial_link import serial_top
from threshnet.hdl.toolchain.chips import find_chip, gowin_database
from threshnet.sim import InputError

BOARDS = {board.name: board for board in list_boards()}
VERILOG = "module threshnet_board(input clk, rst, rx, output tx, led); endmodule\n"
CONSTRAINTS = {"ice40": "pcf", "ecp5": "lpf", "gowin": "cst"}
OWN_BOARD = """
from amaranth_boards.icestick import ICEStickPlatform
print("importing")
class Mine(ICEStickPlatform):
    pass
"""


def project_for(board):
    platform, info = find_board(board)
    return make_project(serial_top(VERILOG, 12), platform, info, Clock(info.clock_mhz))


def constraints(board):
    return project_for(board).files[f"threshnet_top.{CONSTRAINTS[find_board(board)[1].target]}"]


def test_the_boards_with_a_uart_and_an_open_toolchain_are_listed():
    expected = """blackice blackice_ii ice40_hx8k_b_evn icebreaker icestick icesugar icesugar_nano
        nandland_go colorlight_5a75b_r7_0 ecp5_5g_evn ecpix5 icepi_zero icesugar_pro supercon19badge
        ulx3s versa_ecp5 versa_ecp5_5g tang_nano tang_nano_9k tang_primer_20k"""
    assert set(expected.split()) <= {name for name, board in BOARDS.items() if board.cells}
    built = {name: (b.cells, b.ram_blocks, b.clock_mhz) for name, b in BOARDS.items() if b.built}
    assert built == {
        "icebreaker": (5280, 30, 12),
        "icestick": (1280, 16, 12),
        "tang_nano_9k": (8640, 26, 27),
        "ulx3s": (83640, 208, 25),
    }


@pytest.mark.parametrize("name", [name for name, board in BOARDS.items() if board.cells])
def test_every_open_board_gets_a_project(name):
    project, board = project_for(name), BOARDS[name]
    assert project.files["threshnet_board.v"] == VERILOG
    yosys, nextpnr, packer = project.commands
    assert (yosys[0], nextpnr[0]) == ("yosys", f"nextpnr-{board.target}")
    assert packer[0] in ("icepack", "ecppack", "gowin_pack")
    assert float(nextpnr[nextpnr.index("--freq") + 1]) == board.clock_mhz
    assert ("-nowidelut" in project.files["threshnet_top.ys"]) == (board.target != "ice40")
    assert ("-nolutram" in project.files["threshnet_top.ys"]) == (name == "tang_nano")
    assert "pins.py" not in project.files["threshnet_top.il"]
    pins = project.files[f"threshnet_top.{CONSTRAINTS[board.target]}"]
    # What the platform's programmer will ask for.
    source = inspect.getsource(find_board(name)[0].toolchain_program)
    wanted = {f"threshnet_top{end}" for end in re.findall(r'"\{\}([-.][\w.]+)"', source)}
    assert wanted
    assert wanted <= {*project.files, *packer}
    assert "uart_0__rx" in pins
    assert "uart_0__tx" in pins
    # The Colorlight's only LED is on the UART's pin.
    has_no_led = name in ("colorlight_5a75b_r7_0", "tang_primer_20k", "tang_primer_20k_lite")
    assert ("led_0" not in pins) == has_no_led


@pytest.mark.parametrize(
    ("spelling", "name", "chip"),
    [
        ("iCEBreaker", "icebreaker", "iCE40UP5K"),
        ("Tang-Nano-9K", "tang_nano_9k", "GW1NR-9C"),
        ("tangnano9k", "tang_nano_9k", "GW1NR-9C"),
        ("ULX3S", "ulx3s", "LFE5U-85F"),
        ("ulx3s-85f", "ulx3s", "LFE5U-85F"),
        ("ulx3s_12f", "ulx3s_12f", "LFE5U-12F"),
        ("ArtyA7_100Platform", "arty_a7_100", "xc7a100ti"),
    ],
)
def test_names_are_forgiving(spelling, name, chip):
    board = find_board(spelling)[1]
    assert (board.name, board.chip) == (name, chip)


@pytest.mark.parametrize(
    ("board", "message"),
    [
        ("icebraker", r"unknown board 'icebraker'; did you mean icebreaker\b"),
        ("arty", r"did you mean arty_.7"),
        ("", r"unknown board ''; `threshnet boards` lists icestick, icebreaker"),
        ("tinyfpga_bx", r"tinyfpga_bx has no uart resource with rx and tx; add a UARTResource"),
        ("absent.py:Mine", r"cannot load the board from 'absent.py': FileNotFoundError"),
        ("no_such_module:Mine", r"No module named 'no_such_module'"),
        ("amaranth_boards.icestick:Mine", r"no platform class 'Mine'; it has .*ICEStickPlatform"),
        ("amaranth_boards.ulx3s:_ULX3SPlatform", r"cannot set up the board _ULX3SPlatform: "),
        (7, r"a board is a name or an Amaranth platform, not 7"),
    ],
)
def test_a_bad_board_gets_one_line(board, message):
    with pytest.raises(InputError, match=message) as refusal:
        find_board(board)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("reference", ["own_board.py:Mine", "own_board:Mine"])
def test_a_users_class_is_loaded(reference, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_board.py").write_text(OWN_BOARD)
    board = find_board(reference)[1]
    assert (board.name, board.cells, board.built) == ("Mine", 1280, False)
    assert capsys.readouterr().out == ""


def test_the_first_whole_uart_is_used_and_the_instance_can_serve_again():
    platform = TinyFPGABXPlatform()
    platform.add_resources(
        [
            UARTResource(2, rx="C1", tx="C2"),
            UARTResource(1, rx="A1", tx="A2"),
            Resource("uart", 0, Pins("B1", dir="o")),
        ]
    )
    pins = constraints(platform)
    assert sorted(re.findall(r"set_io (uart\S+) (\S+)", pins)) == [
        ("uart_1__rx__io", "A1"),
        ("uart_1__tx__io", "A2"),
    ]
    assert constraints(platform) == pins


def test_a_platforms_own_overrides_stay():
    class Tuned(ICEBreakerPlatform):
        def toolchain_prepare(self, fragment, name, **kwargs):
            overrides = {"synth_opts": "-dff", "nextpnr_opts": "--seed 7", "icepack_opts": "-s"}
            return super().toolchain_prepare(fragment, name, **overrides, **kwargs)

    project = project_for(Tuned)
    _, nextpnr, icepack = project.commands
    assert "synth_ice40 -dff" in project.files["threshnet_top.ys"]
    assert [nextpnr[at + 1] for at, flag in enumerate(nextpnr) if flag == "--seed"] == ["7"]
    assert "-s" in icepack


def test_a_reset_button_reaches_the_top_and_not_the_global_reset():
    design = project_for("ecpix5").files["threshnet_top.il"]
    assert "rst_0__io" in design
    assert re.search(r"cell \\threshnet_board .*?connect \\rst \\pressed", design, re.DOTALL)
    assert design.count("cell \\IB ") == 3  # The clock, rx, and the button only once.


@pytest.mark.parametrize(
    ("part", "database", "cells"),
    [
        ("GW1NR-9C", "GW1N-9C", 8640),
        ("GW1NZ-1C", "GW1NZ-1", 1152),
        ("GW1NSR-4C", "GW1NS-4", 4608),
        ("GW2AR-18C", "GW2A-18C", 20736),
    ],
)
def test_gowin_parts_map_to_their_dies(part, database, cells):
    assert (gowin_database(part), find_chip(part).cells) == (database, cells)
