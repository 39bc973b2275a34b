"""How Yosys lays one memory out in a family's RAM blocks."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

Family = Literal["ice40", "ecp5", "gowin"]

_NINE_BIT_SHAPES = ((16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36))
SHAPES: dict[Family, tuple[tuple[int, int], ...]] = {
    "ice40": ((2048, 2), (1024, 4), (512, 8), (256, 16)),
    "ecp5": _NINE_BIT_SHAPES,
    "gowin": _NINE_BIT_SHAPES,
}
"""The depths and widths that a block can have."""
_YOSYS_BLOCK_COST: dict[Family, int] = {"ice40": 64, "ecp5": 128, "gowin": 128}
# Yosys may prefer a shape that is dearer by this much, for reasons that are not modelled here.
_CLOSE_CALL = 8
ROWS_IN_A_WORD = 8
"""The most rows that lie in one of the 16-bit words of an iCE40 block."""


class Tiling(NamedTuple):
    """`slices` blocks lie one above another. The tiling `is_full` if it has no unused column."""

    score: float
    blocks: int
    slices: int
    is_full: bool


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(number: int, unit: int) -> int:
    return number + -number % unit


def fewest_blocks(bits: int, width: int, family: Family) -> int:
    """A bound below the blocks of any memory of so many bits. The widest shape also holds most."""
    block_depth, block_width = SHAPES[family][-1]
    return ceil_div(max(bits, width * block_depth), block_depth * block_width)


@lru_cache(maxsize=1 << 14)
def tile(depth: int, width: int, granule: int, family: Family) -> Tiling:
    """One write enable covers `granule` bits; 0 means that the memory is only read."""
    if family == "ice40":
        width, granule = fill_blocks(depth, width, granule)
    return min(_tilings(depth, width, granule, family))


def fill_blocks(depth: int, width: int, granule: int) -> tuple[int, int]:
    """A width and a granule, no smaller than these, that leave no column of an iCE40 block unused.

    Yosys 0.71 loses initial values in any 16-bit word of a block that is only partly defined.
    """
    fewest = min(_tilings(depth, width, granule, "ice40")).blocks
    full = []
    for granule_unit, unit in ((1, 1), (2, 2), (4, 4), (8, 8), (1, 16), (8, 16), (16, 16)):
        wider = round_up(granule, granule_unit)
        shape = round_up(width // granule * wider if granule else width, unit), wider
        best, *others = sorted(_tilings(depth, *shape, "ice40"))
        if all(each.is_full for each in (best, *others) if each.score <= best.score + _CLOSE_CALL):
            if best.blocks <= fewest:
                return shape
            full.append((best.blocks, shape))
    return min(full)[1]


def _tilings(depth: int, width: int, granule: int, family: Family) -> Iterator[Tiling]:
    for block_depth, block_width in SHAPES[family]:
        # The bits of a block that share a write enable.
        shared = 1 if block_width == 16 else min(block_width, 9)
        granules, rest = divmod(width, granule) if granule else (0, width)
        columns = granules * round_up(granule, shared) + rest
        slices = ceil_div(depth, block_depth)
        blocks = ceil_div(slices * columns, block_width)
        steering = (slices - 1) * width + (slices * granules if slices > 1 else 0)
        score = blocks * _YOSYS_BLOCK_COST[family] + steering / 2
        yield Tiling(score, blocks, slices, columns == width and width % block_width == 0)
