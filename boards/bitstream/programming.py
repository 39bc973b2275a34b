"""Sends a bitstream to a board with its platform's programmer, and says where it went."""

import os
import shlex
import shutil
import subprocess
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from amaranth.build import Platform
from amaranth.build.run import LocalBuildProducts

from ...hdl.toolchain.programs import ToolError
from ...sim import InputError, MissingToolError
from ...sim.errors import argument
from ...sim.progress import prints_to_stderr
from .platforms import BoardInfo, blaming
from .project import NAME

Memory = Literal["flash", "sram"]

# What each programmer writes, unless it gets one of the flags for the other memory.
_PROGRAMMERS: dict[str, tuple[Memory, set[str]]] = {
    "iceprog": ("flash", {"-S"}),
    "icesprog": ("flash", set()),
    "tinyprog": ("flash", set()),
    "openFPGALoader": ("sram", {"-f", "--write-flash"}),
    "openocd": ("sram", set()),
}


def check_programmable(platform: Platform, board: BoardInfo) -> None:
    """Refuse now what would otherwise fail only after the whole build."""
    if board.target == "generic":
        raise InputError(
            f"{argument('program')} needs a bitstream, and only {board.toolchain} makes one for "
            f"{board.name}; leave it out to write the project"
        )
    if type(platform).toolchain_program is Platform.toolchain_program:
        raise InputError(
            f"{board.name} defines no toolchain_program; leave out {argument('program')}"
        )
    if (command := _rehearse(platform, dict(os.environ))) and not shutil.which(command[0]):
        raise MissingToolError(
            f"programming {board.name} needs {command[0]}, which was not found; "
            f"install it, or leave out {argument('program')}"
        )


def destination(platform: Platform, bitstream: Path) -> tuple[Memory | None, str | None]:
    """The memory that the programmer writes, and for SRAM a command for the flash, if known."""
    tool, *arguments = _rehearse(platform, {}) or [""]
    if tool not in _PROGRAMMERS:
        return None, None
    usual, others = _PROGRAMMERS[tool]
    if (usual == "flash") != bool(others.intersection(arguments)):
        return "flash", None
    if tool != "openFPGALoader":
        return "sram", None
    cable = [each for each in arguments if each not in ("-m", bitstream.name)]
    return "sram", shlex.join([tool, *cable, "-f", str(bitstream)])


def _rehearse(platform: Platform, environment: dict[str, str]) -> list[str]:
    """The first command that a programmer of amaranth-boards would start. Nothing runs.

    A user's own programmer gives none, since it might do more than start a command.
    """
    from unittest import mock

    if not type(platform).toolchain_program.__module__.startswith("amaranth_boards."):
        return []
    products = mock.Mock(extract=_names)
    with (
        mock.patch("subprocess.Popen", side_effect=InterruptedError) as start,
        mock.patch("os.environ", environment),
        suppress(Exception),
    ):
        platform.toolchain_program(products, NAME)
    return list(start.call_args.args[0]) if start.called else []


@contextmanager
def _names(*names: str) -> Iterator[str | tuple[str, ...]]:
    yield names if len(names) > 1 else names[0]


def program_board(platform: Platform, bitstream: Path) -> None:
    """Run the programmer, with no time limit: stopping it would leave the flash half written."""
    kept = f"the bitstream is {bitstream}"
    with blaming(f"{kept}, but programming failed"), prints_to_stderr():
        try:
            platform.toolchain_program(LocalBuildProducts(bitstream.parent), NAME)
        except FileNotFoundError as error:
            raise MissingToolError(
                f"programming needs {_missing(error)}, which was not found; install it; {kept}"
            ) from None
        except subprocess.CalledProcessError as error:
            programmer = error.cmd if isinstance(error.cmd, str) else error.cmd[0]
            raise ToolError(
                f"programming failed: {programmer} ended with status {error.returncode}; "
                f"check that the board is plugged in; {kept}"
            ) from None


def _missing(error: FileNotFoundError) -> str:
    """Windows leaves the program's name out of the error, but the process still has it."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if isinstance(process := frame.f_locals.get("self"), subprocess.Popen):
            return str(process.args[0] if isinstance(process.args, list | tuple) else process.args)
    return str(error.filename or "a file")
