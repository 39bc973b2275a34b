"""Builds the first of some cores that works into a board's bitstream."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from amaranth.build import Platform

from ...hdl.lib.options import Arch
from ...hdl.toolchain.chips import Chip
from ...hdl.toolchain.programs import DEFAULT_TIMEOUT, ToolTimeoutError, check_timeout, find_tool
from ...sim.encoding.codes import Raw
from ...sim.errors import argument
from ...sim.files import PathLike, check_writable
from ...sim.progress import Progress
from ..link.uart import clocks_per_bit
from ..protocol import DEFAULT_BAUD
from .advice import slower_clock
from .candidate import CandidateCore
from .catalog import find_board
from .clock import Clock, choose_clock
from .platforms import BoardInfo, chip_of
from .project import SCRIPT, Project, make_project
from .serial_link import SerialLink
from .stages import (
    DoesNotFitError,
    RoutingTimeoutError,
    TimingError,
    bitstream_name,
    check_programmable,
    program_board,
    run_stages,
    start_build,
)

# If routing runs out of time on a chip less full than this, the time limit was too short.
_CROWDED = 0.5


@dataclass(frozen=True, kw_only=True)
class Build:
    """A finished build. For a board that needs another toolchain, the tools' figures are None.

    Attributes
    ----------
    board : BoardInfo
    bitstream, programmed : Path, bool
        The file to program the board with, and whether `build` did so.
    script : Path
        Only where there is no bitstream: the shell script that makes one, run in its folder.
    cells, flip_flops, ram_blocks, spram_blocks, fmax_mhz
        Of the core and the link together, counted as in `threshnet.hdl.Measurement`. If
        there are SPRAM blocks, `bitstream` also has the weights, and must go to the board's flash.
    arch, loadable, cycles_per_vector
        The core that was chosen. It takes a byte of a vector on each clock.
    clock_mhz, baud : float, int
        The rate at which the design runs, and the serial line's.
    vectors_per_second : float
        What the core can do at that clock. The serial line carries far fewer.
    network_hash : int
        The `hash` that `Board.identify` gives.
    raw : int, str or None
        The form in which the board takes raw columns, if it does.
    tools : dict
        The version of each tool that ran.
    abandoned : tuple of str
        Why each design that was tried before this one failed.
    """

    board: BoardInfo
    bitstream: Path | None = None
    script: Path | None = None
    arch: Arch
    loadable: bool
    cycles_per_vector: int
    cells: int | None = None
    flip_flops: int | None = None
    ram_blocks: int | None = None
    spram_blocks: int | None = None
    fmax_mhz: float | None = None
    clock_mhz: float
    vectors_per_second: float = field(init=False)
    baud: int
    network_hash: int
    tools: dict[str, str] = field(default_factory=dict)
    abandoned: tuple[str, ...] = ()
    programmed: bool = False
    raw: Raw | None = None

    def __post_init__(self) -> None:
        rate = self.clock_mhz * 1e6 / self.cycles_per_vector
        object.__setattr__(self, "vectors_per_second", rate)


def make_job(
    board: str | type[Platform] | Platform,
    folder: PathLike,
    *,
    clock: float | None = None,
    baud: int = DEFAULT_BAUD,
    program: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> "BuildJob":
    """Check the arguments of `build` that do not concern the core."""
    platform, info = find_board(board)
    if program:
        check_programmable(platform, info)
    made = choose_clock(platform, info, clock)
    timeout, link = check_timeout(timeout), SerialLink(baud, clocks_per_bit(made.mhz * 1e6, baud))
    check_writable(Path(folder) / SCRIPT)
    report = progress or (lambda _: None)
    return BuildJob(platform, info, Path(folder), made, link, program, timeout, report)


@dataclass(frozen=True)
class BuildJob:
    """All that the tries of one build share."""

    platform: Platform
    board: BoardInfo
    folder: Path
    clock: Clock
    link: SerialLink
    program: bool
    timeout: float
    progress: Progress

    def run(self, cores: Iterable[CandidateCore]) -> Build:
        """Build the first of `cores` that routes and meets timing. There must be at least one."""
        self.progress("choosing the core")
        if (chip := chip_of(self.board)) is None:
            core = next(iter(cores))
            self.progress("writing Verilog")
            start_build(self._project(core), self.folder)
            return self._result(core, script=self.folder / SCRIPT)
        result = self._first_success(cores, chip)
        if self.program:
            self.progress("programming")
            program_board(self.platform, self.folder / bitstream_name(self.board))
        return replace(result, programmed=self.program)

    def _first_success(self, cores: Iterable[CandidateCore], chip: Chip) -> Build:
        abandoned: list[str] = []
        failed: CandidateCore | None = None
        failure: Exception | None = None
        for core in cores:
            # More registers cure a slow pipeline, but not a crowded one.
            is_crowded = not isinstance(failure, TimingError)
            if failed and is_crowded and core.size.cells >= failed.size.cells:
                continue
            try:
                return replace(self._bitstream(core), abandoned=tuple(abandoned))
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
            slower = slower_clock(self.platform, self.board, self.link.baud, failure.fmax_mhz)
        failure.args = (f"{failed.title}{tries}: {failure}; {failed.advice(slower)}",)
        raise failure

    def _project(self, core: CandidateCore) -> Project:
        with _advising_more_time():
            top = self.link.top(core, self.timeout)
            return make_project(top, self.platform, self.board, self.clock, self.timeout)

    def _bitstream(self, core: CandidateCore) -> Build:
        def report(stage: str) -> None:
            self.progress(f"{core.title}: {stage}")

        report("writing Verilog")
        project = self._project(core)
        report("starting the tools")
        with _advising_more_time():
            names = [name for name, *_ in project.commands]
            tools = {name: find_tool(name, None, self.timeout).version for name in names}
        # Only now, so that a missing tool does not cost the old bitstream.
        start_build(project, self.folder)
        measured = run_stages(project, self.board, self.folder, self.timeout, report)
        bitstream = self.folder / bitstream_name(self.board)
        return self._result(core, bitstream=bitstream, tools=tools, **vars(measured))

    def _result(self, core: CandidateCore, **outcome: Any) -> Build:
        return Build(
            board=self.board,
            cycles_per_vector=core.size.cycles_per_vector,
            clock_mhz=self.clock.mhz,
            baud=self.link.baud,
            **core.facts,
            **outcome,
        )


@contextmanager
def _advising_more_time() -> Iterator[None]:
    try:
        yield
    except ToolTimeoutError as error:
        raise ToolTimeoutError(f"{error}; raise {argument('timeout')}") from None
