"""What to tell a user whose network does not fit a board, or fails on it."""

from ...hdl.toolchain.chips import Chip
from ...sim import Network
from .catalog import BUILT, find_board
from .fit import FILL, Design, Request, designs, smallest_design
from .platforms import BoardInfo, chip_of
from .results import DoesNotFitError


def refusal(network: Network, request: Request, board: BoardInfo, chip: Chip) -> DoesNotFitError:
    """Says what the network needs, what the board has, and what would do."""
    needed = smallest_design(network, request, chip.family)
    needs, has = f"about {needed.cells:,} cells", f"{chip.cells:,} cells"
    if needed.flip_flops > chip.flip_flops:
        needs += f", {needed.flip_flops:,} flip-flops"
        has += f", {chip.flip_flops:,} flip-flops"
    remedies = []
    # Better to give up the speed that was asked for than the loading.
    for relaxed in dict.fromkeys([Request(loadable=request.loadable), Request()]):
        if relaxed != request and next(designs(network, relaxed, chip), None):
            remedies.append(f"it fits without {_dropped_flags(request, relaxed)}")
            break
    if larger := _board_that_would_do(network, request, board):
        remedies.append(f"--board {larger} would do")
    return DoesNotFitError(
        f"the network does not fit {board.name}: a {needed.options.arch} core and the link need "
        f"{needs} and {needed.ram_blocks} RAM blocks, but its {board.chip} has {has} and "
        f"{chip.ram_blocks} RAM blocks; "
        + (", or ".join(remedies) or "no known board would do, so use a smaller network")
    )


def what_to_try(design: Design, request: Request, *, too_slow: bool) -> str:
    """After the last design that the request allows has failed."""
    other_board = "a board with a slower clock" if too_slow else "a larger board"
    if design.options.arch == "pipelined" and too_slow:
        depth = 2 * (design.options.pipeline_depth or design.latency)
        return f"try --pipeline-depth {depth}, --arch folded or {other_board}"
    if design.options.arch == "pipelined":
        return f"try --arch folded or {other_board}"
    if request.cycles is not None:
        return f"try --cycles {2 * request.cycles} or {other_board}"
    return f"try a smaller network or {other_board}"


def _dropped_flags(request: Request, relaxed: Request) -> str:
    names = (name for name, value in vars(request).items() if value != getattr(relaxed, name))
    return " and ".join(f"--{name.replace('_', '-')}" for name in names)


def _board_that_would_do(network: Network, request: Request, refused: BoardInfo) -> str | None:
    """The smallest of those that we have built. No open board is larger than the last."""
    for name in BUILT:
        chip = chip_of(find_board(name)[1])
        if chip is None or chip == chip_of(refused):
            continue
        if smallest_design(network, request, chip.family).fits(chip, FILL[chip.family]):
            return name
    return None
