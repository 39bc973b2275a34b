"""`threshnet boards`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..reports.terminal import show, table
from . import options as flags

if TYPE_CHECKING:
    from ...boards import BoardInfo


def command(as_json: flags.Json = False) -> None:
    """List the boards that `build` knows by name."""
    from ...boards import list_boards

    boards = list_boards()
    show({"boards": boards}, _lines(boards), as_json=as_json)


def _lines(boards: "list[BoardInfo]") -> Iterator[str]:
    yield "build makes a bitstream for these. None has been tried on a physical board."
    yield from table(
        ["board", "chip", "cells", "RAM blocks", "clock, MHz", "built by us"],
        (
            [
                board.name,
                board.chip,
                f"{board.cells:,}",
                board.ram_blocks,
                f"{board.clock_mhz:g}",
                "yes" if board.built else "no",
            ]
            for board in boards
            if board.cells
        ),
    )
    yield ""
    yield "For these it writes a project, to be run with another toolchain."
    yield from table(
        ["board", "chip", "clock, MHz", "toolchain"],
        (
            [board.name, board.chip, f"{board.clock_mhz:g}", board.toolchain]
            for board in boards
            if not board.cells
        ),
    )
