"""What `train --board` prints."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from ...sim.model.network import shape_text
from ..reports.network_text import train_json, train_lines
from ..reports.terminal import blocks_text, brief, count, table
from .results import BoardSearch


def search_json(search: BoardSearch) -> dict[str, object]:
    own = {name: value for name, value in vars(search).items() if name != "fit"}
    return train_json(search.fit) | {"search": own}


def search_lines(search: BoardSearch, data: Path, output: Path, board: str) -> Iterator[str]:
    """`board` is as the user wrote it."""
    designs, chosen = search.designs, search.designs[search.chosen]
    yield from train_lines(search.fit, data, output)
    yield ""
    yield (
        f"Designs that fit {search.board.name}, validated on {search.validated_rows:,} rows, with "
        "estimates for the core and the link:"
    )
    yield from table(
        ["  network", "levels", "copies", "accuracy", "core", "cells", "RAM blocks", "clocks"],
        (
            [
                f"{'*' if index == search.chosen else ' '} {shape_text(each.shape)}",
                brief(each.levels),
                each.copies,
                f"{each.accuracy:.2%}",
                each.arch,
                f"{each.cells:,}",
                blocks_text(each.ram_blocks, each.spram_blocks),
                f"{each.cycles_per_vector:,}",
            ]
            for index, each in enumerate(designs)
        ),
    )
    if len(designs) > 1:
        yield (
            f"* Saved: the least cells x clocks within noise ({100 * search.noise:.1f} points) of "
            "the best accuracy."
        )
        yield f"  Its {chosen.accuracy:.2%} is a little optimistic, as the winner of a search."
        yield "  To save another, give its --hidden, --copies and --encode thermometer:LEVELS."
    if search.untried:
        yield f"Not tried: {count(search.untried, 'design')}. A higher --effort tries more."
    command = ["threshnet", "build", str(output), "--board", board, "-o", "out"]
    yield f"Build: {shlex.join(command)}"
