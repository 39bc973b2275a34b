"""What to tell a user whose network does not fit a board, or fails on it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from amaranth.build import Platform

from ...hdl.lib import spram
from ...hdl.lib.options import MAX_PIPELINE_DEPTH
from ...hdl.toolchain.chips import Chip
from ...sim import Network
from ...sim.errors import InputError, argument, in_words
from .catalog import BUILT, find_board
from .clock import board_clocks, shown
from .fit import FILL, CoreRequest, SizedCore, first_design, smallest_design
from .platforms import BoardInfo, chip_of
from .stages import DoesNotFitError

# Each routing ends at a slightly different speed.
_TIMING_MARGIN = 0.95


def refusal(
    network: Network, request: CoreRequest, board: BoardInfo, chip: Chip
) -> DoesNotFitError:
    """Says what the network needs, what the board has, and what would do."""
    needed = smallest_design(network, request, chip.family)
    needs, has = f"about {needed.cells:,} cells", f"{chip.cells:,} cells"
    if needed.flip_flops > chip.flip_flops:
        needs += f", {needed.flip_flops:,} flip-flops"
        has += f", {chip.flip_flops:,} flip-flops"
    has += f" and {chip.ram_blocks} RAM blocks"
    if chip.spram_blocks and request.bus == "spi":
        has += f", and its SPRAM cannot be filled with {argument('bus', 'spi')}"
    elif chip.spram_blocks and needed.options.arch == "folded":
        has += (
            f", and its SPRAM ({spram.MOST_BITS:,} bits, {spram.MOST_WIDTH} a clock) would not do"
        )
    remedies = []
    # Better to give up the speed that was asked for than the loading.
    anything = CoreRequest(raw=request.raw, bus=request.bus)
    for relaxed in dict.fromkeys([replace(anything, loadable=request.loadable), anything]):
        if relaxed != request and first_design(network, relaxed, chip):
            remedies.append(f"it fits without {_dropped_options(request, relaxed)}")
            break
    if larger := _board_that_would_do(network, request, board):
        remedies.append(f"{argument('board', larger)} would do")
    return DoesNotFitError(
        f"the network does not fit {board.name}: a {needed.options.arch} core and the link need "
        f"{needs} and {needed.ram_blocks} RAM blocks, but its {board.chip} has {has}; "
        + (", or ".join(remedies) or "no known board would do, so use a smaller network")
    )


def slower_clock(
    platform: Platform, board: BoardInfo, suits: Callable[[float], bool], fmax_mhz: float
) -> str:
    """How to get the fastest clock that `suits` the link, for a design that reaches `fmax_mhz`."""
    with suppress(InputError):  # It may have no PLL.
        for mhz in sorted({clock.mhz for clock in board_clocks(platform, board)}, reverse=True):
            if mhz <= _TIMING_MARGIN * fmax_mhz and suits(mhz):
                return argument("clock", shown(mhz))
    return "a board with a slower clock"


def what_to_try(design: SizedCore, request: CoreRequest, slower: str | None) -> str:
    """Advice for when the last design has failed: for want of room, or else of a `slower` clock."""
    if design.options.arch == "pipelined":
        depth = 2 * (design.options.pipeline_depth or design.latency)
        may_deepen = bool(slower) and depth <= MAX_PIPELINE_DEPTH
        cores = [argument("pipeline_depth", depth)] * may_deepen + [argument("arch", "folded")]
    else:
        cores = [argument("cycles", 2 * request.cycles) if request.cycles else "a smaller network"]
    return f"try {in_words([*cores, slower or 'a larger board'], 'or')}"


def _dropped_options(request: CoreRequest, relaxed: CoreRequest) -> str:
    names = (name for name, value in vars(request).items() if value != getattr(relaxed, name))
    return " and ".join(map(argument, names))


def _board_that_would_do(network: Network, request: CoreRequest, refused: BoardInfo) -> str | None:
    """The smallest board that fits, among those we have built for. No open one is larger."""
    for name in BUILT:
        chip = chip_of(find_board(name)[1])
        if chip and chip != chip_of(refused):
            design = first_design(network, request, chip)
            if design and design.fits(chip, FILL[chip.family]):
                return name
    return None
