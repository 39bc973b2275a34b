"""Builds a network for a board, falling back on other designs where the choice is ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from amaranth.build import Platform

from ...hdl.cores.folded.image import network_hash
from ...hdl.lib.options import Arch
from ...hdl.toolchain.chips import Chip
from ...hdl.toolchain.programs import DEFAULT_TIMEOUT, ToolTimeoutError, check_timeout, find_tool
from ...sim import Network
from ...sim.encoding.codes import Raw
from ...sim.errors import argument
from ...sim.files import PathLike, check_writable
from ...sim.model.network import check_network
from ...sim.progress import Progress
from ..link.top import BoardTop, board_verilog
from ..link.uart import clocks_per_bit
from ..protocol import DEFAULT_BAUD
from .advice import refusal, slower_clock, what_to_try
from .catalog import find_board
from .clock import Clock, choose_clock
from .fit import CoreRequest, SizedCore, designs, unsized_design
from .platforms import BoardInfo, chip_of
from .project import SCRIPT, Project, make_project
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


def build(
    network: Network,
    board: str | type[Platform] | Platform,
    folder: PathLike,
    *,
    arch: Arch | None = None,
    cycles: int | None = None,
    loadable: bool = False,
    pipeline_depth: int | None = None,
    clock: float | None = None,
    baud: int = DEFAULT_BAUD,
    program: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
    raw: Raw | None = None,
) -> Build:
    """Build a network's core and its serial link into a bitstream for a board.

    Parameters
    ----------
    network : Network
    board : str, or an Amaranth platform class or instance
        As text, a name from `list_boards`, "FILE.py:CLASS" or "MODULE:CLASS".
    folder : path
        Gets the bitstream, the sources and the logs. A refusal before the first stage leaves it as
        it was. After that it holds a new bitstream or none.
    arch, cycles, loadable, pipeline_depth
        As for `export`. Without any of them, the core is the fastest that fits.
    raw : int or str, optional
        As for `export`: the board takes raw columns, and encodes them itself.
    clock : float, optional
        Run at this many MHz, or at the nearest rate within 2% that the chip's PLL makes. By
        default, at the board's own clock.
    baud : int
        The serial line's rate.
    program : bool
        Also send the bitstream to the board, with the board's own programmer.
    timeout : float
        Seconds for each stage, and for the start of each tool.
    progress : callable, optional
        Is given a line of text as each stage starts.

    Returns
    -------
    Build

    Raises
    ------
    DoesNotFitError, TimingError
        If no core that the options allow fits the chip, or runs at the clock.
    InputError
        If an option is wrong, or the board is unknown or has no UART.
    MissingToolError, ToolError
        If a tool is not installed, or a stage fails in another way.
    """
    check_network(network)
    progress = progress or (lambda _: None)
    platform, info = find_board(board)
    request = CoreRequest(arch, cycles, loadable, pipeline_depth, raw)
    request.options(network, info.target)
    if program:
        check_programmable(platform, info)
    made = choose_clock(platform, info, clock)
    timeout, clocks = check_timeout(timeout), clocks_per_bit(made.mhz * 1e6, baud)
    job = _Job(network, platform, info, Path(folder), made, baud, clocks, timeout, progress)
    check_writable(job.folder / SCRIPT)

    progress("choosing the core")
    if (chip := chip_of(info)) is None:
        design = unsized_design(network, request)
        progress("writing Verilog")
        start_build(job.project(design), job.folder)
        return job.result(design, script=job.folder / SCRIPT)
    result = _first_success(job, request, chip)
    if program:
        progress("programming")
        program_board(platform, job.folder / bitstream_name(info))
    return replace(result, programmed=program)


@dataclass(frozen=True)
class _Job:
    """All that the tries of one build share."""

    network: Network
    platform: Platform
    board: BoardInfo
    folder: Path
    clock: Clock
    baud: int
    clocks_per_bit: int
    timeout: float
    progress: Progress

    def project(self, design: SizedCore) -> Project:
        top = BoardTop(self.network, design.options, self.clocks_per_bit)
        with _advising_more_time():
            verilog = board_verilog(top, self.timeout)
            board, image = self.board, top.boot_image
            return make_project(verilog, self.platform, board, self.clock, image, self.timeout)

    def run(self, design: SizedCore) -> Build:
        def report(stage: str) -> None:
            self.progress(f"{_title(design)}: {stage}")

        report("writing Verilog")
        project = self.project(design)
        report("starting the tools")
        with _advising_more_time():
            names = [name for name, *_ in project.commands]
            tools = {name: find_tool(name, None, self.timeout).version for name in names}
        # Only now, so that a missing tool does not cost the old bitstream.
        start_build(project, self.folder)
        measured = run_stages(project, self.board, self.folder, self.timeout, report)
        bitstream = self.folder / bitstream_name(self.board)
        return self.result(design, bitstream=bitstream, tools=tools, **vars(measured))

    def result(self, design: SizedCore, **outcome: Any) -> Build:
        return Build(
            board=self.board,
            arch=design.options.arch,
            loadable=design.options.loadable,
            cycles_per_vector=design.cycles_per_vector,
            clock_mhz=self.clock.mhz,
            baud=self.baud,
            network_hash=network_hash(self.network, design.options.raw),
            raw=design.options.raw,
            **outcome,
        )


@contextmanager
def _advising_more_time() -> Iterator[None]:
    try:
        yield
    except ToolTimeoutError as error:
        raise ToolTimeoutError(f"{error}; raise {argument('timeout')}") from None


def _first_success(job: _Job, request: CoreRequest, chip: Chip) -> Build:
    abandoned: list[str] = []
    failed: SizedCore | None = None
    failure: Exception | None = None
    for design in designs(job.network, request, chip):
        # More registers cure a slow pipeline, but not a crowded one.
        if failed and not isinstance(failure, TimingError) and design.cells >= failed.cells:
            continue
        try:
            return replace(job.run(design), abandoned=tuple(abandoned))
        except (DoesNotFitError, TimingError, RoutingTimeoutError) as error:
            if isinstance(error, RoutingTimeoutError) and design.fits(chip, _CROWDED):
                raise
            failed, failure = design, error
            # The next try overwrites the log.
            abandoned.append(f"{_title(design)}: {str(error).partition('; see ')[0]}")
    if failed is None or failure is None:
        raise refusal(job.network, request, job.board, chip)
    if isinstance(failure, RoutingTimeoutError):
        raise failure
    tries = f" (the last of {len(abandoned)} designs)" if len(abandoned) > 1 else ""
    slower = None
    if isinstance(failure, TimingError) and failure.fmax_mhz:
        slower = slower_clock(job.platform, job.board, job.baud, failure.fmax_mhz)
    failure.args = (f"{_title(failed)}{tries}: {failure}; {what_to_try(failed, request, slower)}",)
    raise failure


def _title(design: SizedCore) -> str:
    if design.options.arch == "folded":
        return (
            f"folded core of {design.cycles_per_vector:,} cycles"
            + " in SPRAM" * design.options.spram
        )
    depth = design.options.pipeline_depth
    return f"pipelined core of depth {depth}" if depth else "pipelined core"
