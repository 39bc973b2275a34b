"""A board's sources and commands: Amaranth's build plan, suited to the installed tools.

The plan is edited afterwards because an override given to `prepare` would replace, or collide
with, the platform's own.
"""

import copy
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass

from amaranth.build import Platform

from ...hdl.toolchain.chips import Chip, gowin_database
from ...hdl.toolchain.devices import FAMILIES
from .pins import PinnedTop
from .platforms import BoardInfo, blaming, chip_of

NAME = "threshnet_top"
SCRIPT = f"build_{NAME}.sh"
REPORT = f"{NAME}.report.json"


@dataclass(frozen=True)
class Project:
    """Each command starts with a tool's name. There are none if another toolchain is needed."""

    files: dict[str, str | bytes]
    commands: list[list[str]]


def make_project(verilog: str, platform: Platform, board: BoardInfo) -> Project:
    """`platform` is left as it is, so that it can serve again."""
    with blaming(f"cannot prepare the project for {board.name}"):
        with _amaranths_own_yosys(), redirect_stdout(sys.stderr):
            files = dict(copy.deepcopy(platform).prepare(PinnedTop(verilog), NAME).files)
        if (chip := chip_of(board)) is None:
            return Project(files, [])
        commands = json.loads(files[f"build_{NAME}.json"])["commands"]
        files[f"{NAME}.ys"] = _with_our_flags(files[f"{NAME}.ys"], chip)
        # Where threshnet is installed must not reach the bitstream.
        files[f"{NAME}.il"] = re.sub(r"(?m)^ *attribute \\src .*\n", "", files[f"{NAME}.il"])
    for unused in (SCRIPT, f"build_{NAME}.bat", f"build_{NAME}.json", f"{NAME}.debug.v"):
        files.pop(unused, None)
    return Project(files, [_adapted(command, board) for command in commands if command])


@contextmanager
def _amaranths_own_yosys() -> Iterator[None]:
    """Amaranth would write a vendor's Verilog with any Yosys that it finds on PATH."""
    variable = "AMARANTH_USE_YOSYS"
    if variable in os.environ:
        yield
        return
    os.environ[variable] = "builtin"
    try:
        yield
    finally:
        del os.environ[variable]


def _with_our_flags(script: str, chip: Chip) -> str:
    command = f"{FAMILIES[chip.family].synthesis} {chip.synthesis}".strip()
    start = rf"(?m)^ *{command.split()[0]}\b"
    if not chip.has_lut_ram:  # A memory's attribute would outrank the flag.
        command = f"setattr -unset ram_style a:ram_style=distributed\n{command} -nolutram"
    return re.sub(start, command, script)


def _adapted(command: list[str], board: BoardInfo) -> list[str]:
    tool, *arguments = command
    if tool == "gowin_pack" and "-d" in arguments:
        arguments[arguments.index("-d") + 1] = gowin_database(board.chip)
    elif tool.startswith("nextpnr-"):
        # A silent one would leave an empty log.
        arguments = _routing([each for each in arguments if each != "--quiet"], board)
    return [tool, *arguments]


def _routing(arguments: list[str], board: BoardInfo) -> list[str]:
    if board.target == "gowin":
        # Amaranth writes the flags of the nextpnr that came before the Himbaechel one.
        for flag in ("--family", "--cst"):
            if flag in arguments:
                at = arguments.index(flag)
                value = gowin_database(board.chip) if flag == "--family" else arguments[at + 1]
                arguments[at : at + 2] = "--vopt", f"{flag.removeprefix('--')}={value}"
    # Without --freq, a clock that no constraint reaches is timed at 12 MHz, as all are on Gowin.
    # A miss is judged from the report, which a nextpnr that failed would not write.
    defaults = [["--freq", str(board.clock_mhz)], ["--seed", "1"], ["--timing-allow-fail"]]
    given = {each.partition("=")[0] for each in arguments}
    arguments += [each for default in defaults if default[0] not in given for each in default]
    return [*arguments, "--report", REPORT]
