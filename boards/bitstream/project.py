"""A board's sources and commands: Amaranth's build plan, suited to the installed tools.

The plan is edited afterwards because an override given to `prepare` would replace, or collide
with, the platform's own.
"""

import copy
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from types import SimpleNamespace

from amaranth.back import verilog as amaranth_verilog
from amaranth.build import Platform
from amaranth.hdl import Elaboratable, Instance, Module, ResetSignal, Signal, Value
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer
from amaranth.vendor import LatticePlatform

from ...hdl.toolchain.chips import FAMILIES, Chip, gowin_database
from ...hdl.toolchain.programs import run_amaranths_yosys, work_folder
from .clock import Clock
from .platforms import BoardInfo, blaming, chip_of

NAME = "threshnet_top"
SCRIPT = f"build_{NAME}.sh"
REPORT = f"{NAME}.report.json"


@dataclass(frozen=True)
class Top:
    """A module in Verilog, and how its ports reach a board's pins.

    `connect` is given the reset. It requests the pins, and returns the ports as `Instance` takes
    them. `image` is what the module reads from the flash, or empty.
    """

    module: str
    verilog: str
    connect: Callable[[Module, Platform, Value], dict[str, Value]]
    image: bytes = b""


@dataclass(frozen=True)
class Project:
    """The files of a build, and its commands, of which there are none for another toolchain.

    `image` is what the design reads from the flash, or empty.
    """

    files: dict[str, str | bytes]
    commands: list[list[str]]
    clock_mhz: float
    image: bytes = b""


def make_project(
    top: Top, platform: Platform, board: BoardInfo, clock: Clock, timeout: float | None = None
) -> Project:
    """Make the sources and commands for a board. `platform` is copied, so it can be used again."""
    with blaming(f"cannot prepare the project for {board.name}"):
        with _amaranths_own_yosys(timeout), redirect_stdout(sys.stderr):
            files = dict(copy.deepcopy(platform).prepare(_PinnedTop(top, clock), NAME).files)
        if (chip := chip_of(board)) is None:
            return Project(files, [], clock.mhz)
        commands = json.loads(files[f"build_{NAME}.json"])["commands"]
        files[f"{NAME}.ys"] = _with_our_flags(files[f"{NAME}.ys"], chip)
        # Where threshnet is installed must not reach the bitstream.
        files[f"{NAME}.il"] = re.sub(r"(?m)^ *attribute \\src .*\n", "", files[f"{NAME}.il"])
    for unused in (SCRIPT, f"build_{NAME}.bat", f"build_{NAME}.json", f"{NAME}.debug.v"):
        files.pop(unused, None)
    adapted = [_adapted(command, board, clock) for command in commands if command]
    return Project(files, adapted, clock.mhz, top.image)


class _PinnedTop(Elaboratable):
    """Joins a top to the pins. Its text is kept, so a board runs what was simulated."""

    def __init__(self, top: Top, clock: Clock) -> None:
        self._top = top
        self._clock = clock

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        platform.add_file(f"{self._top.module}.v", self._top.verilog)
        if self._clock.source:
            self._clock.drive(m, platform)
        reset = ResetSignal() if self._clock.source else _reset(m, platform)
        m.submodules.board = Instance(self._top.module, **self._top.connect(m, platform, reset))
        return m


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
