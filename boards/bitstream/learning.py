# amaranth: UnusedElaboratable=no
"""Builds a learning core for a board."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from amaranth.build import Platform

from ...hdl.cores.learning.cost import learning_cost
from ...hdl.cores.learning.options import LearningOptions
from ...hdl.design.learning import LearningDesign
from ...hdl.lib.memory import Cost
from ...hdl.lib.options import BusName
from ...hdl.toolchain.programs import DEFAULT_TIMEOUT
from ...sim.errors import argument, in_words
from ...sim.files import PathLike
from ...sim.progress import Progress
from ..link.cargo import learning_cargo, link_learning_options
from ..link.top import MODULE, BoardTop, learning_link_cost
from ..protocol import DEFAULT_BAUD
from .building import make_job
from .candidate import CandidateCore
from .fit import FLIP_FLOPS, RESET_CELLS, Size
from .platforms import chip_of
from .result import Build
from .stages import DoesNotFitError


def build_learning(
    board: str | type[Platform] | Platform,
    folder: PathLike | None,
    *,
    clock: float | None = None,
    baud: int = DEFAULT_BAUD,
    bus: BusName = "stream",
    pins: str | Mapping[str, str | int] | None = None,
    program: bool = False,
    dry_run: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
    **options: Any,
) -> Build:
    """Build a learning core and its link into a bitstream. `Board.learn` teaches it.

    Parameters
    ----------
    board, folder, clock, baud, bus, pins, program, dry_run, timeout, progress
        As for `build`.
    **options
        `inputs`, and any of `pairs`, `counter_bits`, `k` and `max_group`, as for `LearningCore`.

    Returns
    -------
    Build
        Its `arch` is "learning", and its vectors are recalls.

    Raises
    ------
    DoesNotFitError, TimingError, InputError, MissingToolError, ToolError
        As `build` does.
    """
    job = make_job(board, folder, clock, baud, bus, pins, program, dry_run, timeout, progress)
    core = _Learner(replace(link_learning_options(options, job.board.target), bus=bus))
    if (chip := chip_of(job.board)) and not core.size.fits(chip):
        raise DoesNotFitError(
            f"the learning core does not fit {job.board.name}: with the link it needs about "
            f"{core.size.cells:,} cells and {core.size.ram_blocks} RAM blocks, but its "
            f"{job.board.chip} has {chip.cells:,} and {chip.ram_blocks}; {core.advice(None)}"
        )
    return job.run([core])


@dataclass
class _Learner(CandidateCore):
    options: LearningOptions

    @cached_property
    def size(self) -> Size:  # type: ignore[override]
        options, core = self.options, self.design().core
        link = learning_link_cost(options) if options.bus == "stream" else Cost(RESET_CELLS, 0)
        cells, blocks = map(sum, zip(learning_cost(options), link, strict=True))
        flip_flops = round(FLIP_FLOPS["folded"] * cells) * (options.target in ("ecp5", "gowin"))
        return Size(cells, flip_flops, blocks, 0, core.latency, core.cycles_per_vector)

    @property
    def title(self) -> str:
        return "learning core"

    @property
    def facts(self) -> dict[str, Any]:
        return {"arch": "learning", "loadable": False, "network_hash": None}

    def board_top(self, clocks_per_bit: int) -> BoardTop:
        return BoardTop(learning_cargo(self.options), clocks_per_bit)

    def design(self) -> LearningDesign:
        return LearningDesign(replace(self.options, name=MODULE))

    def advice(self, slower: str | None) -> str:
        sizes = ["counter_bits", "inputs", *["pairs"] * bool(self.options.pairs)]
        fewer = in_words([argument(name) for name in sizes], "or")
        return f"try {slower or 'a larger board'}, or fewer {fewer}"
