# amaranth: UnusedElaboratable=no
"""Builds a network for a board, falling back on other cores where the choice is ours."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from amaranth.build import Platform

from ...hdl.cores.folded.image import network_hash
from ...hdl.design.network import NetworkDesign
from ...hdl.lib.options import Arch, BusName
from ...hdl.toolchain.programs import DEFAULT_TIMEOUT
from ...sim import Network
from ...sim.encoding.codes import Raw
from ...sim.files import PathLike
from ...sim.model.network import check_network
from ...sim.progress import Progress
from ..link.cargo import network_cargo
from ..link.top import MODULE, BoardTop
from ..protocol import DEFAULT_BAUD
from .advice import refusal, what_to_try
from .building import make_job
from .candidate import CandidateCore
from .fit import CoreRequest, SizedCore, designs, unsized_design
from .platforms import BoardInfo, chip_of
from .result import Build


def build(
    network: Network,
    board: str | type[Platform] | Platform,
    folder: PathLike | None,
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
    bus: BusName = "stream",
    pins: str | Mapping[str, str | int] | None = None,
    dry_run: bool = False,
) -> Build:
    """Build a network's core and its link into a bitstream for a board.

    Parameters
    ----------
    network : Network
    board : str, or an Amaranth platform class or instance
        As text, a name from `list_boards`, "FILE.py:CLASS" or "MODULE:CLASS".
    folder : path, or None in a dry run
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
    bus : {"stream", "spi"}
        With "spi", the core's registers are on SPI in place of the serial link, and the folder
        also gets the core's export, with its C driver and data sheet.
    pins : dict or str
        For SPI, the pins of "sck", "cs", "mosi", "miso" and optionally "irq": of the package, or
        of a connector, as in "pmod_0:1". As text, "sck=PIN,cs=PIN,...".
    dry_run : bool
        Only choose the core, and estimate it. No tool runs, and nothing is written or programmed.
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
        If an option is wrong, or the board is unknown or lacks the link's pins.
    MissingToolError, ToolError
        If a tool is not installed, or a stage fails in another way.
    """
    check_network(network)
    job = make_job(board, folder, clock, baud, bus, pins, program, dry_run, timeout, progress)
    request = CoreRequest(arch, cycles, loadable, pipeline_depth, raw, bus)
    request.options(network, job.board.target)
    return job.run(_candidates(network, request, job.board))


@dataclass
class _NetworkCore(CandidateCore):
    network: Network
    request: CoreRequest
    size: SizedCore

    @property
    def title(self) -> str:
        options = self.size.options
        if options.arch == "folded":
            cycles = self.size.cycles_per_vector
            return f"folded core of {cycles:,} cycles" + " in SPRAM" * options.spram
        depth = options.pipeline_depth
        return f"pipelined core of depth {depth}" if depth else "pipelined core"

    @property
    def facts(self) -> dict[str, Any]:
        options = self.size.options
        facts = {"arch": options.arch, "loadable": options.loadable, "raw": options.raw}
        return facts | {"network_hash": network_hash(self.network, options.raw)}

    def board_top(self, clocks_per_bit: int) -> BoardTop:
        return BoardTop(network_cargo(self.network, self.size.options), clocks_per_bit)

    def design(self) -> NetworkDesign:
        return NetworkDesign(self.network, replace(self.size.options, name=MODULE))

    def advice(self, slower: str | None) -> str:
        return what_to_try(self.size, self.request, slower)


def _candidates(
    network: Network, request: CoreRequest, board: BoardInfo
) -> Iterator[CandidateCore]:
    chip, size = chip_of(board), None
    for size in designs(network, request, chip) if chip else [unsized_design(network, request)]:
        yield _NetworkCore(network, request, size)
    if chip and size is None:
        raise refusal(network, request, board, chip)
