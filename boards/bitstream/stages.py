"""Runs a project's tools in a temporary folder, and sends the bitstream to the board."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from amaranth.build import Platform
from amaranth.build.run import LocalBuildProducts

from ...hdl.toolchain.chips import FAMILIES
from ...hdl.toolchain.flow import Measurement, read_report
from ...hdl.toolchain.programs import (
    NoRoomError,
    ToolError,
    ToolTimeoutError,
    run_tool,
    work_folder,
)
from ...sim import InputError, MissingToolError, ThreshnetError
from ...sim.errors import argument
from ...sim.files import write_files
from ...sim.progress import Progress
from ..link.boot import IMAGE_ADDRESS, flash_contents
from .platforms import BoardInfo, blaming
from .project import NAME, REPORT, Project

ROUTING = "placing and routing"
_PACKING = "packing"
_LOGS = {"synthesis": "synthesis", ROUTING: "routing", _PACKING: "packing"}
# These include the vendors' formats, since a user may have run a project through their tools.
_BITSTREAM_SUFFIXES = (".bin", ".bit", ".fs", ".svf", ".sof", ".rbf", ".jed", ".dfu")
_NO_ROOM = re.compile(
    r"^ERROR: .*(unable to (place|find (a )?(legal )?placement)|no bels remaining"
    r"|failed to (place|route|expand region|find a route)|(routing|placing) design failed).*",
    re.IGNORECASE | re.MULTILINE,
)


class DoesNotFitError(ThreshnetError):
    """The design needs more than the board's chip has, or cannot be placed and routed on it."""

    status = 1


class TimingError(ThreshnetError):
    """The routed design is slower than its clock. `fmax_mhz` is the rate that it reaches."""

    status = 1
    fmax_mhz: float | None = None


class RoutingTimeoutError(ToolTimeoutError):
    """Routing ran out of time. On a crowded chip, that means the design cannot be routed."""


def start_build(project: Project, folder: Path) -> None:
    """Write the sources, and remove the bitstream and logs of an earlier build for any board."""
    for suffix in (*_BITSTREAM_SUFFIXES, *(f".{log}.log" for log in _LOGS.values())):
        (folder / f"{NAME}{suffix}").unlink(missing_ok=True)
    _write(project, folder)


def bitstream_name(board: BoardInfo) -> str:
    return NAME + FAMILIES[board.target].suffix


def _write(project: Project, folder: Path) -> None:
    write_files({folder / name: content for name, content in project.files.items()})


def run_stages(
    project: Project, board: BoardInfo, folder: Path, timeout: float, progress: Progress
) -> Measurement:
    """Run the project's commands. Each leaves its log in `folder`."""
    # A platform's own steps may make more kinds of file than `start_build` knows.
    for word in {each for command in project.commands for each in command} - {*project.files}:
        if re.fullmatch(rf"{NAME}[\w.-]+", word):
            (folder / word).unlink(missing_ok=True)
    measured, products = None, set[Path]()
    with work_folder() as work:
        _write(project, work)
        for tool, *arguments in project.commands:
            stage = _stage(tool, board)
            progress(stage)
            log = folder / f"{NAME}.{_LOGS.get(stage, Path(tool).name)}.log"
            before = set(work.iterdir())
            try:
                run_tool(tool, arguments, work, task=stage, timeout=timeout, log=log)
            except ToolTimeoutError as error:
                kind = RoutingTimeoutError if stage == ROUTING else ToolTimeoutError
                advice = f"raise {argument('timeout')}, or try a smaller design"
                raise kind(f"{error}; {advice}") from None
            except NoRoomError:  # It may leave no log.
                raise
            except ToolError:
                if stage == ROUTING and (line := _NO_ROOM.search(log.read_text(encoding="utf-8"))):
                    raise DoesNotFitError(f"{stage} failed: {line[0][:300]}; see {log}") from None
                raise
            if stage == ROUTING:
                measured = _check_timing(work / REPORT, board, project.clock_mhz, log)
            elif measured:
                products |= set(work.iterdir()) - before
            if stage == _PACKING and not _has_content(work / bitstream_name(board)):
                raise ToolError(f"packing wrote no bitstream; see {log}")
            if stage == _PACKING and project.image:
                _append_image(work / bitstream_name(board), project.image)
        if measured is None or work / bitstream_name(board) not in products:
            raise ToolError(f"the commands of {board.name} do not run nextpnr and then a packer")
        write_files({folder / path.name: path.read_bytes() for path in products if path.is_file()})
    return measured


def _stage(tool: str, board: BoardInfo) -> str:
    stages = {"yosys": "synthesis", f"nextpnr-{board.target}": ROUTING}
    return _PACKING if tool == FAMILIES[board.target].packer else stages.get(tool, tool)


def _append_image(bitstream: Path, image: bytes) -> None:
    if len(packed := bitstream.read_bytes()) > IMAGE_ADDRESS:
        raise ToolError(
            f"packing wrote {len(packed):,} bytes, but the weights must start at {IMAGE_ADDRESS:,}"
        )
    write_files({bitstream: flash_contents(packed, image)})


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _check_timing(report: Path, board: BoardInfo, clock_mhz: float, log: Path) -> Measurement:
    measured = read_report(report, board.target) if _has_content(report) else None
    if measured is None or measured.fmax_mhz is None:
        raise ToolError(f"{ROUTING} gave no timing report; see {log}")
    if measured.fmax_mhz < clock_mhz:
        error = TimingError(
            f"timing failed: it reaches {measured.fmax_mhz:.2f} MHz, but the clock of "
            f"{board.name} is {clock_mhz:g} MHz; see {log}"
        )
        error.fmax_mhz = measured.fmax_mhz
        raise error
    return measured


def check_programmable(platform: Platform, board: BoardInfo) -> None:
    if board.target == "generic":
        raise InputError(
            f"{argument('program')} needs a bitstream, and only {board.toolchain} makes one for "
            f"{board.name}; leave it out to write the project"
        )
    if type(platform).toolchain_program is Platform.toolchain_program:
        raise InputError(
            f"{board.name} defines no toolchain_program; leave out {argument('program')}"
        )


def program_board(platform: Platform, bitstream: Path) -> None:
    """Run the programmer, with no time limit: stopping it would leave the flash half written."""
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
    """Send the programmer's output to stderr, since stdout is for the command's result."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
