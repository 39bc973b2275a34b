"""Builds the first of some cores that works into a board's bitstream."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from amaranth.build import Platform

from ...hdl.lib.options import BusName
from ...hdl.toolchain.chips import Chip
from ...hdl.toolchain.programs import ToolTimeoutError, check_timeout, find_tool
from ...sim.errors import InputError, argument, check_choice
from ...sim.files import PathLike, check_writable
from ...sim.progress import Progress
from ..protocol import DEFAULT_BAUD
from .advice import slower_clock
from .candidate import CandidateCore, Linked
from .catalog import find_board
from .clock import Clock, choose_clock
from .platforms import BoardInfo, chip_of
from .programming import check_programmable, destination, program_board
from .project import SCRIPT, Project, make_project
from .result import Build
from .serial_link import SerialLink
from .spi_link import SpiLink
from .stages import (
    DoesNotFitError,
    RoutingTimeoutError,
    TimingError,
    bitstream_name,
    check_pins,
    run_stages,
    start_build,
)

# If routing runs out of time on a chip less full than this, the time limit was too short.
_CROWDED = 0.5
_SIZES = "cells", "flip_flops", "ram_blocks", "spram_blocks"


def make_job(
    board: str | type[Platform] | Platform,
    folder: PathLike | None,
    clock: float | None,
    baud: int,
    bus: BusName,
    pins: str | Mapping[str, str | int] | None,
    program: bool,
    dry_run: bool,
    timeout: float,
    progress: Progress | None,
) -> "BuildJob":
    """Check the arguments of `build` that do not concern the core."""
    platform, info = find_linked_board(board, bus)
    _check_link(bus, baud, pins)
    made, timeout = choose_clock(platform, info, clock), check_timeout(timeout)
    link: SerialLink | SpiLink
    if bus == "spi":
        link = SpiLink(platform, info, made.mhz, pins)
    else:
        link = SerialLink(platform, info, made.mhz, baud)
    report = progress or (lambda _: None)
    if dry_run:
        if isinstance(link, SpiLink):
            link.warn_of_unchecked_pins()
        return BuildJob(platform, info, None, made, link, False, timeout, report)
    if folder is None:
        raise InputError(
            f"give {argument('folder', flag='-o DIR')} for the bitstream, "
            f"or {argument('dry_run', True)} to see only the choice of core"
        )
    check_writable(Path(folder) / SCRIPT)
    if program:
        check_programmable(platform, info)
    return BuildJob(platform, info, Path(folder), made, link, program, timeout, report)


def find_linked_board(
    board: str | type[Platform] | Platform, bus: BusName
) -> tuple[Platform, BoardInfo]:
    """As `find_board`, but refuses a bus for which `build` has no link on that board."""
    check_choice(argument("bus"), bus, get_args(BusName))
    spi = argument("bus", "spi")
    if bus not in ("stream", "spi"):
        raise InputError(
            f"{argument('bus', bus)} is for a CPU on the same chip, and has no pins; "
            f"use `export` for a design of your own, or {spi} for a microcontroller"
        )
    platform, info = find_board(board, needs_uart=bus == "stream")
    if bus == "spi" and info.target == "generic":
        raise InputError(
            f"{spi} needs a board that the open tools build for; use `export` with it, "
            f"and place the pins of {info.name} in {info.toolchain}"
        )
    return platform, info


def _check_link(bus: BusName, baud: int, pins: object) -> None:
    spi = argument("bus", "spi")
    if bus == "spi" and baud != DEFAULT_BAUD:
        raise InputError(f"{spi} has no serial line; leave out {argument('baud')}")
    if bus != "spi" and pins is not None:
        raise InputError(f"{argument('pins')} names the pins of {spi}; give that too")


@dataclass(frozen=True)
class BuildJob:
    """All that the tries of one build share. A dry run has no `folder`."""

    platform: Platform
    board: BoardInfo
    folder: Path | None
    clock: Clock
    link: SerialLink | SpiLink
    program: bool
    timeout: float
    progress: Progress

    def run(self, cores: Iterable[CandidateCore]) -> Build:
        """Build the first of `cores` that routes and meets timing. There must be at least one."""
        self.progress("choosing the core")
        chip, folder = chip_of(self.board), self.folder
        if chip is None or folder is None:
            core = next(iter(cores))
            linked = self.link.attach(core)
            if folder is None:
                sizes = {name: getattr(core.size, name) for name in _SIZES}
                return self._result(core, linked, dry_run=True, **sizes)
            self.progress("writing Verilog")
            start_build(self._project(linked), folder)
            return self._result(core, linked, script=folder / SCRIPT)
        result = self._first_success(cores, chip, folder)
        if not self.program:
            return result
        self.progress("programming")
        program_board(self.platform, bitstream := folder / bitstream_name(self.board))
        memory, command = destination(self.platform, bitstream)
        return replace(result, programmed=True, programmed_into=memory, flash_command=command)

    def _first_success(self, cores: Iterable[CandidateCore], chip: Chip, folder: Path) -> Build:
        abandoned: list[str] = []
        failed: CandidateCore | None = None
        failure: Exception | None = None
        for core in cores:
            # More registers cure a slow pipeline, but not a crowded one.
            is_crowded = not isinstance(failure, TimingError)
            if failed and is_crowded and core.size.cells >= failed.size.cells:
                continue
            try:
                return replace(self._bitstream(core, folder), abandoned=tuple(abandoned))
            except (DoesNotFitError, TimingError, RoutingTimeoutError) as error:
                if isinstance(error, RoutingTimeoutError) and core.size.fits(chip, _CROWDED):
                    raise
                failed, failure = core, error
                # The next try overwrites the log.
                abandoned.append(f"{core.title}: {str(error).partition('; see ')[0]}")
        assert failed
        assert failure
        if isinstance(failure, RoutingTimeoutError):
            raise failure
        tries = f" (the last of {len(abandoned)} designs)" if len(abandoned) > 1 else ""
        slower = None
        if isinstance(failure, TimingError) and failure.fmax_mhz:
            slower = slower_clock(self.platform, self.board, self.link.suits, failure.fmax_mhz)
        failure.args = (f"{failed.title}{tries}: {failure}; {failed.advice(slower)}",)
        raise failure

    def _project(self, linked: Linked) -> Project:
        with _advising_more_time():
            top = linked.top(self.timeout)
            return make_project(top, self.platform, self.board, self.clock, self.timeout)

    def _bitstream(self, core: CandidateCore, folder: Path) -> Build:
        def report(stage: str) -> None:
            self.progress(f"{core.title}: {stage}")

        report("writing Verilog")
        project = self._project(linked := self.link.attach(core))
        report("starting the tools")
        with _advising_more_time():
            names = [name for name, *_ in project.commands]
            tools = {name: find_tool(name, None, self.timeout).version for name in names}
        check_pins(project, self.board, self.timeout)
        # Only now, so that a missing tool does not cost the old bitstream.
        start_build(project, folder)
        measured = run_stages(project, self.board, folder, self.timeout, report)
        bitstream = folder / bitstream_name(self.board)
        return self._result(core, linked, bitstream=bitstream, tools=tools, **vars(measured))

    def _result(self, core: CandidateCore, linked: Linked, **outcome: Any) -> Build:
        return Build(
            board=self.board,
            cycles_per_vector=core.size.cycles_per_vector,
            clock_mhz=self.clock.mhz,
            **linked.facts,
            **core.facts,
            **outcome,
        )


@contextmanager
def _advising_more_time() -> Iterator[None]:
    try:
        yield
    except ToolTimeoutError as error:
        raise ToolTimeoutError(f"{error}; raise {argument('timeout')}") from None
