"""A board's sources and commands: Amaranth's build plan, suited to the installed tools.

The plan is edited afterwards because an override given to `prepare` would replace, or collide
with, the platform's own.
"""

import copy
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from amaranth.back import verilog as amaranth_verilog
from amaranth.build import Platform
from amaranth.hdl import Elaboratable, Instance, Module, ResetSignal, Signal, Value
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer
from amaranth.vendor import LatticePlatform

from ...hdl.toolchain.chips import FAMILIES, Chip, gowin_database
from ...hdl.toolchain.programs import run_amaranths_yosys, work_folder
from ..link.top import MODULE
from .clock import Clock
from .platforms import BoardInfo, blaming, chip_of, known_class

NAME = "threshnet_top"
SCRIPT = f"build_{NAME}.sh"
REPORT = f"{NAME}.report.json"
SCK = "spi_sck"
# The ULX3S's class. Its ESP32 loads a bitstream of its own if GPIO0 stays low for some seconds.
_WITH_ESP32 = ("_ULX3SPlatform",)
_FLASH_MODE = "INTERNAL_FLASH_UPDATE_MODE"


@dataclass(frozen=True)
class Top:
    """The module `MODULE` in Verilog, and how its ports reach a board's pins.

    `connect` is given the reset. It requests the pins, and returns the ports as `Instance` takes
    them. `image` is what the module reads from the flash, or empty. `files` are for the user.
    `sck_mhz` is the rate of a second clock, on the net `SCK`, if there is one. `doubtful_pins`
    has the ports whose pins the chip may lack, each with its pin.
    """

    verilog: str
    connect: Callable[[Module, Platform, Value], dict[str, Value]]
    image: bytes = b""
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    sck_mhz: float | None = None
    doubtful_pins: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """The files of a build, and its commands, of which there are none for another toolchain."""

    files: dict[str, str | bytes]
    commands: list[list[str]]
    clock_mhz: float
    top: Top

    @property
    def netlist(self) -> str:
        """The file that passes from Yosys to nextpnr."""
        return next(each[each.index("--json") + 1] for each in self.commands if "--json" in each)


def make_project(
    top: Top, platform: Platform, board: BoardInfo, clock: Clock, timeout: float | None = None
) -> Project:
    """Make the sources and commands for a board. `platform` is copied, so it can be used again."""
    with blaming(f"cannot prepare the project for {board.name}"):
        with _amaranths_own_yosys(timeout), redirect_stdout(sys.stderr):
            files = dict(copy.deepcopy(platform).prepare(_PinnedTop(top, clock), NAME).files)
        if (chip := chip_of(board)) is None:
            _let_memories_start_full(files, board)
            return Project(files, [], clock.mhz, top)
        commands = json.loads(files[f"build_{NAME}.json"])["commands"]
        files[f"{NAME}.ys"] = _with_our_flags(files[f"{NAME}.ys"], chip)
        # Where threshnet is installed must not reach the bitstream.
        files[f"{NAME}.il"] = re.sub(r"(?m)^ *attribute \\src .*\n", "", files[f"{NAME}.il"])
    for unused in (SCRIPT, f"build_{NAME}.bat", f"build_{NAME}.json", f"{NAME}.debug.v"):
        files.pop(unused, None)
    adapted = [_adapted(command, board, clock) for command in commands if command]
    return Project({**files, **top.files}, adapted, clock.mhz, top)


class _PinnedTop(Elaboratable):
    """Joins a top to the pins. Its text is kept, so a board runs what was simulated."""

    def __init__(self, top: Top, clock: Clock) -> None:
        self._top = top
        self._clock = clock

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        platform.add_file(f"{MODULE}.v", self._top.verilog)
        if _has_esp32(platform):
            _keep_esp32_away(m, platform)
        if self._clock.source:
            self._clock.drive(m, platform)
        reset = ResetSignal() if self._clock.source else _reset(m, platform)
        m.submodules.board = Instance(MODULE, **self._top.connect(m, platform, reset))
        return m


def reserved_resources(platform: Platform) -> list[str | None]:
    """The names of those that every design takes, whatever its link."""
    return [platform.default_clk, platform.default_rst, *["esp32"] * _has_esp32(platform)]


def _has_esp32(platform: Platform) -> bool:
    return bool(known_class(platform, _WITH_ESP32)) and ("esp32", 0) in platform.resources


def _keep_esp32_away(m: Module, platform: Platform) -> None:
    """Hold the ESP32's GPIO0 high, against the pull-down of an unused pin.

    From version 3.1 of the board on, the pin `en` is GPIO0, and `gpio0` is one that the ESP32 may
    drive. So that one gets only its resource's pull-up.
    """
    esp32 = platform.request("esp32", dir="-")
    m.submodules.esp32_en = driven = io.Buffer("o", esp32.en)
    m.submodules.esp32_gpio0 = pulled = io.Buffer("io", esp32.gpio0)
    m.d.comb += [driven.o.eq(1), pulled.o.eq(1), pulled.oe.eq(0)]


def _let_memories_start_full(files: dict[str, Any], board: BoardInfo) -> None:
    """A MAX 10 fills its RAM only in one mode of its flash, which the compact parts lack."""
    if re.match(r"10M\d\d[SD][^C]", board.chip) and _FLASH_MODE not in files[f"{NAME}.qsf"]:
        setting = f'set_global_assignment -name {_FLASH_MODE} "SINGLE IMAGE WITH ERAM"'
        files[f"{NAME}.qsf"] += f"\n{setting}\n"


def _reset(m: Module, platform: Platform) -> Value:
    """On Lattice chips, take the reset button away from the global reset.

    That would clear every flip-flop but no RAM, so a loadable core would keep the weights that it
    was sent and report the hash of those that it was built with.
    """
    is_global = type(platform).create_missing_domain is LatticePlatform.create_missing_domain
    if not is_global or platform.default_rst is None:
        return ResetSignal(allow_reset_less=True)
    m.submodules.button = button = io.Buffer("i", platform.request(platform.default_rst, dir="-"))
    platform.default_rst = None
    pressed = Signal()
    m.submodules.button_sync = FFSynchronizer(button.i, pressed)
    return pressed


@contextmanager
def _amaranths_own_yosys(timeout: float | None) -> Iterator[None]:
    """Make Amaranth write Verilog with its own Yosys, run as we run it, not with one on PATH."""

    def run(_arguments: object, script: str, **_options: object) -> str:
        with work_folder() as folder:
            # The script ends in `write_verilog`, which would write among the warnings.
            run_amaranths_yosys(f"{script} top.v\n", folder, timeout)
            return (folder / "top.v").read_text(encoding="utf-8")

    usual = amaranth_verilog.find_yosys
    if os.environ.get("AMARANTH_USE_YOSYS", "builtin") == "builtin":
        amaranth_verilog.find_yosys = lambda _: SimpleNamespace(run=run)
    try:
        yield
    finally:
        amaranth_verilog.find_yosys = usual


def _with_our_flags(script: str, chip: Chip) -> str:
    command = f"{FAMILIES[chip.family].synthesis} {chip.synthesis}".strip()
    start = rf"(?m)^ *{command.split()[0]}\b"
    if not chip.has_lut_ram:  # A memory's attribute would outrank the flag.
        command = f"setattr -unset ram_style a:ram_style=distributed\n{command} -nolutram"
    return re.sub(start, command, script)


def _adapted(command: list[str], board: BoardInfo, clock: Clock) -> list[str]:
    tool, *arguments = command
    if tool == "gowin_pack" and "-d" in arguments:
        arguments[arguments.index("-d") + 1] = gowin_database(board.chip)
    elif tool.startswith("nextpnr-"):
        # A silent one would leave an empty log.
        arguments = _routing([each for each in arguments if each != "--quiet"], board, clock)
    return [tool, *arguments]


def _routing(arguments: list[str], board: BoardInfo, clock: Clock) -> list[str]:
    if board.target == "gowin":
        # Amaranth writes the flags of the nextpnr that came before the Himbaechel one.
        for flag in ("--family", "--cst"):
            if flag in arguments:
                at = arguments.index(flag)
                value = gowin_database(board.chip) if flag == "--family" else arguments[at + 1]
                arguments[at : at + 2] = "--vopt", f"{flag.removeprefix('--')}={value}"
    # Without --freq, a clock that no constraint reaches is timed at 12 MHz, as all are on Gowin.
    # A miss is judged from the report, which a nextpnr that failed would not write.
    defaults = [["--freq", str(clock.mhz)], ["--seed", "1"], ["--timing-allow-fail"]]
    given = {each.partition("=")[0] for each in arguments}
    arguments += [each for default in defaults if default[0] not in given for each in default]
    return [*arguments, "--report", REPORT]
