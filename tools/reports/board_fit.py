"""What `threshnet info --board` tells: the cores that a board holds, from estimates alone."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...boards import BoardInfo
from ...boards.bitstream.advice import refusal
from ...boards.bitstream.fit import CoreRequest, SizedCore, designs, smallest_cores, unsized_design
from ...boards.bitstream.platforms import chip_of
from ...hdl.toolchain.chips import Chip
from ...sim import Network
from .terminal import blocks_text, count, table

_RESOURCES = {
    "cells": "cell",
    "flip_flops": "flip-flop",
    "ram_blocks": "RAM block",
    "spram_blocks": "SPRAM block",
}


@dataclass(frozen=True)
class BoardCore:
    """An estimate of a core together with the link. `build` may try a `candidate`."""

    arch: str
    cells: int
    flip_flops: int
    ram_blocks: int
    spram_blocks: int
    latency: int
    cycles_per_vector: int
    fits: bool | None
    candidate: bool


@dataclass(frozen=True)
class BoardFit:
    """Whether a network fits a board. That is None for a chip whose size is unknown.

    `cores` begins with those that `build` tries, in its order. The smallest core of any other
    architecture follows. If none fits, `reason` says what would.
    """

    board: BoardInfo
    fits: bool | None
    cores: tuple[BoardCore, ...]
    reason: str | None = None


def board_fit(network: Network, request: CoreRequest, board: BoardInfo) -> BoardFit:
    if (chip := chip_of(board)) is None:
        core = _core(unsized_design(network, request), chip, candidate=True)
        return BoardFit(board, None, (core,))
    cores = [_core(each, chip, candidate=True) for each in designs(network, request, chip)]
    tried = {each.arch for each in cores}
    cores += [
        _core(each, chip, candidate=False)
        for each in smallest_cores(network, request, chip.family)
        if each.options.arch not in tried
    ]
    reason = None if tried else str(refusal(network, request, board, chip))
    return BoardFit(board, bool(tried), tuple(cores), reason)


def _core(core: SizedCore, chip: Chip | None, *, candidate: bool) -> BoardCore:
    figures = {name: value for name, value in vars(core).items() if name != "options"}
    fits = core.fits(chip) if chip else None
    return BoardCore(arch=core.options.arch, **figures, fits=fits, candidate=candidate)


def fit_lines(fit: BoardFit) -> Iterator[str]:
    board = fit.board
    if fit.fits is None:
        size = "whose size is unknown, so no fit is checked"
    else:
        size = "which has " + _amounts(*(getattr(board, name) for name in _RESOURCES))
    yield f"On {board.name} ({board.chip}), {size}:"
    yield from table(
        ["with the link", "cells", "RAM blocks", "latency", "clocks a vector", "fits"],
        (
            [
                core.arch,
                f"{core.cells:,}" + (f" ({core.cells / board.cells:.0%})" if board.cells else ""),
                blocks_text(core.ram_blocks, core.spram_blocks),
                f"{core.latency:,}",
                f"{core.cycles_per_vector:,}",
                _verdict(core, board),
            ]
            for core in fit.cores
        ),
    )
    if fit.reason:
        yield fit.reason[0].upper() + fit.reason[1:]
    elif fit.fits:
        yield 'build tries the cores marked "yes" from the top, until one routes and meets timing'


def _verdict(core: BoardCore, board: BoardInfo) -> str:
    if core.fits is None:
        return "-"
    if core.fits:
        return "yes" if core.candidate else "hard to route"
    return "no, by " + _amounts(*(getattr(core, x) - getattr(board, x) for x in _RESOURCES))


def _amounts(*amounts: int | None) -> str:
    """So many of each resource, but for those that there are none of."""
    named = zip(amounts, _RESOURCES.values(), strict=True)
    return ", ".join(count(amount, noun) for amount, noun in named if amount and amount > 0)
