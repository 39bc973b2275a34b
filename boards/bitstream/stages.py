"""Runs a project's tools in a temporary folder."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...hdl.design.export import listed_files
from ...hdl.toolchain.chips import FAMILIES
from ...hdl.toolchain.flow import Measurement, read_report
from ...hdl.toolchain.programs import (
    NoRoomError,
    ToolError,
    ToolTimeoutError,
    run_tool,
    work_folder,
)
from ...sim import InputError, ThreshnetError
from ...sim.errors import argument
from ...sim.files import write_files
from ...sim.progress import Progress
from ..link.boot import IMAGE_ADDRESS, flash_contents
from ..link.top import MODULE
from .platforms import BoardInfo
from .project import NAME, REPORT, SCK, Project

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
    """Write the sources, and remove the products of an earlier build for any board or link."""
    for path in (*listed_files(datasheet := folder / f"{MODULE}.md"), datasheet):
        path.unlink(missing_ok=True)
    for suffix in (*_BITSTREAM_SUFFIXES, *(f".{log}.log" for log in _LOGS.values())):
        (folder / f"{NAME}{suffix}").unlink(missing_ok=True)
    _write(project, folder)


def bitstream_name(board: BoardInfo) -> str:
    return NAME + FAMILIES[board.target].suffix


def _write(project: Project, folder: Path) -> None:
    write_files({folder / name: content for name, content in project.files.items()})


def check_pins(project: Project, board: BoardInfo, timeout: float) -> None:
    """Ask nextpnr whether the package has the doubtful pins, with a netlist of nothing else."""
    if not (pins := project.top.doubtful_pins):
        return
    ports, cells = {}, {}
    for bit, port in enumerate(pins, start=2):  # Yosys numbers its nets from 2.
        ports[port] = {"direction": "input", "bits": [bit]}
        if board.target == "gowin":  # Its nextpnr adds no buffers by itself.
            wires = {"port_directions": {"I": "input"}, "connections": {"I": [bit]}}
            cells[f"buffer{bit}"] = {"type": "IBUF", **wires}
    module = {"ports": ports, "cells": cells, "netnames": ports}
    with work_folder() as work:
        _write(project, work)
        (work / project.netlist).write_text(json.dumps({"modules": {NAME: module}}))
        for tool, *arguments in project.commands:
            if _stage(tool, board) != ROUTING:
                continue
            try:
                run_tool(tool, [*arguments, "--pack-only"], work, task=ROUTING, timeout=timeout)
            except ToolError as error:  # Any other fault will show in the real run, with its log.
                named = re.findall(r"(?i)\bpin (?:named )?'?(\w+)", str(error))
                for pin in (each for each in pins.values() if each in named):
                    raise InputError(
                        f"{argument('pins')} names the pin {pin}, but the package of {board.name} "
                        "has no such input or output; see the board's schematic"
                    ) from None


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
            if stage == "synthesis" and project.top.sck_mhz:
                _give_sck_one_name(work / project.netlist)
            if stage == ROUTING:
                measured = _check_timing(work / REPORT, board, project, log)
            elif measured:
                products |= set(work.iterdir()) - before
            if stage == _PACKING and not _has_content(work / bitstream_name(board)):
                raise ToolError(f"packing wrote no bitstream; see {log}")
            if stage == _PACKING and project.top.image:
                _append_image(work / bitstream_name(board), project.top.image)
        if measured is None or work / bitstream_name(board) not in products:
            raise ToolError(f"the commands of {board.name} do not run nextpnr and then a packer")
        write_files({folder / path.name: path.read_bytes() for path in products if path.is_file()})
    return measured


def _stage(tool: str, board: BoardInfo) -> str:
    stages = {"yosys": "synthesis", f"nextpnr-{board.target}": ROUTING}
    return _PACKING if tool == FAMILIES[board.target].packer else stages.get(tool, tool)


def _give_sck_one_name(path: Path) -> None:
    """nextpnr reports a clock by any one of its net's names, and we must know which is SCK."""
    with suppress(OSError, KeyError):  # Checking the timing then fails, and says so.
        netlist = json.loads(path.read_text(encoding="utf-8"))
        nets = netlist["modules"][NAME]["netnames"]
        (bit,) = nets[SCK]["bits"]
        for name in [name for name, net in nets.items() if name != SCK and bit in net["bits"]]:
            del nets[name]
        path.write_text(json.dumps(netlist), encoding="utf-8")


def _append_image(bitstream: Path, image: bytes) -> None:
    if len(packed := bitstream.read_bytes()) > IMAGE_ADDRESS:
        raise ToolError(
            f"packing wrote {len(packed):,} bytes, but the weights must start at {IMAGE_ADDRESS:,}"
        )
    write_files({bitstream: flash_contents(packed, image)})


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _check_timing(report: Path, board: BoardInfo, project: Project, log: Path) -> Measurement:
    measured = read_report(report, board.target) if _has_content(report) else None
    if measured is None or measured.fmax_mhz is None:
        raise ToolError(f"{ROUTING} gave no timing report; see {log}")
    fmax_mhz = measured.fmax_mhz
    if sck_mhz := project.top.sck_mhz:
        clocks = json.loads(report.read_text(encoding="utf-8"))["fmax"]
        # nextpnr adds to a net's name for each buffer.
        sck = [clocks.pop(net)["achieved"] for net in list(clocks) if SCK in net]
        if not (sck and clocks):
            raise ToolError(f"{ROUTING} did not time both SCK and the core's clock; see {log}")
        if min(sck) < sck_mhz:
            raise TimingError(
                f"timing failed: SCK reaches {min(sck):.2f} MHz, not {sck_mhz:g} MHz; see {log}"
            )
        fmax_mhz = min(clock["achieved"] for clock in clocks.values())
    if fmax_mhz < project.clock_mhz:
        error = TimingError(
            f"timing failed: it reaches {fmax_mhz:.2f} MHz, but the clock of "
            f"{board.name} is {project.clock_mhz:g} MHz; see {log}"
        )
        error.fmax_mhz = fmax_mhz
        raise error
    return replace(measured, fmax_mhz=fmax_mhz)
