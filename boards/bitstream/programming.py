"""Sends a bitstream to a board with the platform's own programmer."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from amaranth.build import Platform
from amaranth.build.run import LocalBuildProducts

from ...hdl.programs import ToolError
from ...sim import InputError, MissingToolError
from .platforms import BoardInfo, blaming
from .project import NAME


def check_programmable(platform: Platform, board: BoardInfo) -> None:
    if board.target == "generic":
        raise InputError(
            f"--program needs a bitstream, and only {board.toolchain} makes one for {board.name}; "
            "leave it out to write the project"
        )
    if type(platform).toolchain_program is Platform.toolchain_program:
        raise InputError(f"{board.name} defines no toolchain_program; leave out --program")


def program_board(platform: Platform, bitstream: Path) -> None:
    """There is no time limit, since a programmer that is stopped leaves a flash half written."""
    kept = f"the bitstream is {bitstream}"
    with blaming(f"{kept}, but programming failed"), _output_to_stderr():
        try:
            platform.toolchain_program(LocalBuildProducts(bitstream.parent), NAME)
        except FileNotFoundError as error:
            raise MissingToolError(
                f"programming needs {error.filename}, which was not found; install it; {kept}"
            ) from None
        except subprocess.CalledProcessError as error:
            programmer = error.cmd if isinstance(error.cmd, str) else error.cmd[0]
            raise ToolError(
                f"programming failed: {programmer} ended with status {error.returncode}; "
                f"check that the board is plugged in; {kept}"
            ) from None


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """The programmer inherits our standard output, which belongs to the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
