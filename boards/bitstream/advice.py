"""What to tell a user whose network does not fit a board, or fails on it."""

from ...hdl.toolchain.chips import Chip
from ...sim import Network
from ...sim.errors import argument
from .catalog import BUILT, find_board
from .fit import CoreRequest, SizedCore, first_design, leaves_room, smallest_design
from .platforms import BoardInfo, chip_of
from .stages import DoesNotFitError


def refusal(
    network: Network, request: CoreRequest, board: BoardInfo, chip: Chip
) -> DoesNotFitError:
    """Says what the network needs, what the board has, and what would do."""
    needed = smallest_design(network, request, chip.family)
    needs, has = f"about {needed.cells:,} cells", f"{chip.cells:,} cells"
    if needed.flip_flops > chip.flip_flops:
        needs += f", {needed.flip_flops:,} flip-flops"
        has += f", {chip.flip_flops:,} flip-flops"
    remedies = []
    # Better to give up the speed that was asked for than the loading.
    for relaxed in dict.fromkeys([CoreRequest(loadable=request.loadable), CoreRequest()]):
        if relaxed != request and first_design(network, relaxed, chip):
            remedies.append(f"it fits without {_dropped_options(request, relaxed)}")
            break
    if larger := _board_that_would_do(network, request, board):
        remedies.append(f"{argument('board', larger)} would do")
    return DoesNotFitError(
        f"the network does not fit {board.name}: a {needed.options.arch} core and the link need "
        f"{needs} and {needed.ram_blocks} RAM blocks, but its {board.chip} has {has} and "
        f"{chip.ram_blocks} RAM blocks; "
        + (", or ".join(remedies) or "no known board would do, so use a smaller network")
    )


def what_to_try(design: SizedCore, request: CoreRequest, *, too_slow: bool) -> str:
    """Advice for when the last design that the request allows has failed."""
    folded = argument("arch", "folded")
    other_board = "a board with a slower clock" if too_slow else "a larger board"
    if design.options.arch == "pipelined" and too_slow:
        depth = 2 * (design.options.pipeline_depth or design.latency)
        return f"try {argument('pipeline_depth', depth)}, {folded} or {other_board}"
    if design.options.arch == "pipelined":
        return f"try {folded} or {other_board}"
    if request.cycles is not None:
        return f"try {argument('cycles', 2 * request.cycles)} or {other_board}"
    return f"try a smaller network or {other_board}"


def _dropped_options(request: CoreRequest, relaxed: CoreRequest) -> str:
    names = (name for name, value in vars(request).items() if value != getattr(relaxed, name))
    return " and ".join(map(argument, names))


def _board_that_would_do(network: Network, request: CoreRequest, refused: BoardInfo) -> str | None:
    """The smallest board that fits, among those we have built for. No open one is larger."""
    for name in BUILT:
        chip = chip_of(find_board(name)[1])
        if chip and chip != chip_of(refused) and leaves_room(network, request, chip):
            return name
    return None
