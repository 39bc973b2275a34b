"""Memories as plain data, and the RAM blocks and cells that each chip family makes of them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ..options import Target
from .blocks import SHAPES, Family, ceil_div, tile


class Cost(NamedTuple):
    """Cells are logic cells on iCE40, and LUT4 places on the others, carry logic included."""

    cells: int
    ram_blocks: int


_MOST_BANKS = 4
# An iCE40 has about so many cells for each RAM block. The other families have twice as many, but
# the rest of a design tends to want their logic and leave their RAM idle.
_BLOCK_WORTH = 200
LUT_DEPTH = 16


def family_of(target: Target) -> Family:
    """The family whose costs guide a plan. The smallest chips stand in for the generic target."""
    return "ice40" if target == "generic" else target


def size(cost: Cost) -> int:
    """Cells and RAM blocks as one number, in cells."""
    return cost.cells + cost.ram_blocks * _BLOCK_WORTH


def index_bits(count: int) -> int:
    """The width of a number below `count`. It is never 0, which Verilog cannot declare."""
    return max(1, (count - 1).bit_length())


def mux_cells(choices: int, width: int) -> float:
    return 0 if choices < 2 else width * max(1, 0.7 * choices - 0.7)


@dataclass(frozen=True)
class Storage:
    """A memory with one read port, and a write port unless `granule` is 0.

    Attributes
    ----------
    banks
        The depths of its parts, lowest addresses first. All but the last are falling powers of
        two. Unequal banks fill their blocks as well as many equal ones, with a smaller multiplexer.
    granule
        The bits that one write enable covers.
    in_blocks
        Whether it lies in block RAM, or else in LUTs and flip-flops.
    varying
        Roughly how many bits of a word are neither constant nor copies of others.
    """

    width: int
    banks: tuple[int, ...]
    granule: int
    in_blocks: bool
    varying: int

    @property
    def depth(self) -> int:
        return sum(self.banks)

    def cost(self, family: Family) -> Cost:
        if not self.in_blocks:
            return Cost(round(self._cells_in_logic(family)), 0)
        tilings = [tile(depth, self.width, self.granule, family) for depth in self.banks]
        slices = sum(tiling.slices for tiling in tilings)
        selects = slices - 1 if not self.granule else slices * (1 + self.width // self.granule) - 2
        cells = mux_cells(slices, self.width) + selects * (slices > 1)
        return Cost(round(cells), sum(tiling.blocks for tiling in tilings))

    def _cells_in_logic(self, family: Family) -> float:
        luts = ceil_div(self.depth, LUT_DEPTH)
        if not self.granule:
            # Columns of a very shallow table repeat, and are built once.
            patterns = 1 << min(self.depth, LUT_DEPTH)
            columns = patterns * -math.expm1(-self.varying / patterns) * (self.depth > 1)
            return columns * (luts + mux_cells(luts, 1))
        granules = self.width // self.granule
        if family == "ice40":
            reading = max(self.width, mux_cells(self.depth, self.width))
            return self.depth * (self.width + granules) + reading
        # A RAM of 16 x 4 bits takes the place of six LUTs.
        return 6 * luts * granules * ceil_div(self.granule, 4) + mux_cells(luts, self.width)


@lru_cache(maxsize=1 << 14)
def plan_storage(
    depth: int,
    width: int,
    granule: int,
    family: Family,
    *,
    varying: int | None = None,
    logic_allowed: bool = True,
    blocks_allowed: bool = True,
) -> tuple[Storage, Cost]:
    """The smallest way to build a memory."""
    choices = [Storage(width, (depth,), granule, False, varying or width)] * logic_allowed
    whole: tuple[int, ...] = ()
    for _ in range(_MOST_BANKS * blocks_allowed):
        rest = depth - sum(whole)
        choices.append(Storage(width, (*whole, rest), granule, True, varying or width))
        if rest <= SHAPES[family][-1][0] or rest.bit_count() == 1:
            break
        whole += (1 << rest.bit_length() - 1,)
    costed = ((choice, choice.cost(family)) for choice in choices)
    return min(costed, key=lambda pair: size(pair[1]))
