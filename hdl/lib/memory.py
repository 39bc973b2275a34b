"""Memories: their plan, the RAM blocks and cells that they take, and their logic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from operator import or_
from typing import Literal, NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from .helpers import concatenate, named, registered
from .options import Target
from .sizes import ceil_div, index_bits, round_up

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
    """A way to cut a memory into RAM blocks, `slices` deep. `is_full` means no unused column."""

    score: float
    blocks: int
    slices: int
    is_full: bool


def fewest_blocks(bits: int, width: int, family: Family) -> int:
    """A lower bound on the blocks of any memory of so many bits. The widest shape holds most."""
    block_depth, block_width = SHAPES[family][-1]
    return ceil_div(max(bits, width * block_depth), block_depth * block_width)


@lru_cache(maxsize=1 << 14)
def tile(depth: int, width: int, granule: int, family: Family) -> Tiling:
    """The cheapest tiling. One write enable covers `granule` bits; 0 means it is only read."""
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


class Cost(NamedTuple):
    """A size. Cells are logic cells on iCE40, and elsewhere LUT4 places, carry logic included."""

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


def mux_cells(choices: int, width: int) -> float:
    return width * min(max(choices - 1, 0), 0.7 * choices - 0.2)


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
    blank
        The bits of a word that are 0 throughout a table. Synthesis gives those no RAM.
    is_portable
        Whether any vendor's tool must find the RAM in it. Quartus finds none in a memory whose
        words are written in parts, so each write enable then gets a memory of its own.
    """

    family: Family
    width: int
    banks: tuple[int, ...]
    granule: int
    in_blocks: bool
    varying: int
    blank: int = 0
    is_portable: bool = False

    @property
    def depth(self) -> int:
        return sum(self.banks)

    @property
    def parts(self) -> int:
        """The memories that lie side by side in each bank."""
        is_split = self.is_portable and self.in_blocks and self.granule
        return self.width // self.granule if is_split else 1

    @property
    def spram_blocks(self) -> int:
        return 0

    def __str__(self) -> str:
        return f"{self.depth} x {self.width} bits, in {'block RAM' if self.in_blocks else 'logic'}"

    @cached_property
    def cost(self) -> Cost:
        if not self.in_blocks:
            return Cost(round(self._cells_in_logic()), 0)
        width, parts = self.width - self.blank, self.parts
        tilings = [tile(depth, width // parts, self.granule, self.family) for depth in self.banks]
        slices = sum(tiling.slices for tiling in tilings)
        selects = slices - 1 if not self.granule else slices * (1 + self.width // self.granule) - 2
        cells = mux_cells(slices, width) + selects * (slices > 1)
        return Cost(round(cells), parts * sum(tiling.blocks for tiling in tilings))

    def _cells_in_logic(self) -> float:
        luts = ceil_div(self.depth, LUT_DEPTH)
        if not self.granule:
            # Columns of a very shallow table repeat, and are built once.
            patterns = 1 << min(self.depth, LUT_DEPTH)
            columns = patterns * -math.expm1(-self.varying / patterns) * (self.depth > 1)
            return columns * (luts + mux_cells(luts, 1))
        granules = self.width // self.granule
        if self.family == "ice40":
            reading = max(self.width, mux_cells(self.depth, self.width))
            return self.depth * (self.width + granules) + reading
        # A RAM of 16 x 4 bits takes the place of six LUTs.
        return 6 * luts * granules * ceil_div(self.granule, 4) + mux_cells(luts, self.width + 1)


@lru_cache(maxsize=1 << 14)
def plan_storage(
    depth: int,
    width: int,
    granule: int,
    target: Target,
    *,
    varying: int | None = None,
    blank: int = 0,
    logic_allowed: bool = True,
    blocks_allowed: bool = True,
) -> Storage:
    """The smallest way to build a memory."""
    family = family_of(target)
    varying = varying or width - blank
    storage = partial(Storage, family, width, is_portable=target == "generic")
    choices = [storage((depth,), granule, False, varying)] * logic_allowed
    whole: tuple[int, ...] = ()
    for _ in range(_MOST_BANKS * blocks_allowed):
        rest = depth - sum(whole)
        choices.append(storage((*whole, rest), granule, True, varying, blank))
        if rest <= SHAPES[family][-1][0] or rest.bit_count() == 1:
            break
        whole += (1 << rest.bit_length() - 1,)
    return min(choices, key=lambda choice: size(choice.cost))


_STYLES: dict[str, dict[str, str | int]] = {
    "block_ram": {"ram_style": "block", "no_rw_check": 1},
    "small_ram": {"ram_style": "distributed", "no_rw_check": 1},
    "registers": {"ram_style": "registers"},
}
"""The synthesis attributes of a memory, by the start of its name. No read whose data is used
meets a write to the same address, so synthesis need add no logic for that."""
_QUARTUS_STYLES = {"block_ram": "no_rw_check", "registers": "logic"}


class BankedMemory(wiring.Component):
    """A memory built as `Storage` plans it. `read_data` follows `read_address` by one clock.

    Each bit of `write_enable` writes `write_data` to one granule of the word. A memory without a
    granule has no write ports. Words beyond `contents` start as 0.
    """

    def __init__(self, storage: Storage, contents: Sequence[int] = ()) -> None:
        self._storage = storage
        self._contents = contents
        is_ice40 = storage.family == "ice40"
        in_luts = "small_ram" if storage.granule and not is_ice40 else "registers"
        self._style = "block_ram" if storage.in_blocks else in_luts
        self._attributes = dict(_STYLES[self._style])
        if storage.is_portable:
            self._attributes["ramstyle"] = _QUARTUS_STYLES[self._style]
        self._fills_blocks = storage.in_blocks and is_ice40
        address = index_bits(storage.depth)
        ports = {"read_address": In(address), "read_data": Out(storage.width)}
        if storage.granule:
            ports["write_address"] = In(address)
            ports["write_data"] = In(storage.granule)
            ports["write_enable"] = In(storage.width // storage.granule)
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        first, *later = self._storage.banks
        data = self._bank(m, 0, 0, first)
        for number, depth in enumerate(later, 1):
            chosen = registered(m, _holds(self.read_address, first, depth), f"bank{number}_chosen")
            data = Mux(chosen, self._bank(m, number, first, depth), data)
            first += depth
        m.d.comb += self.read_data.eq(data)
        return m

    def _bank(self, m: Module, number: int, first: int, depth: int) -> Value:
        """Build the bank of `depth` words from address `first` on. Returns what it reads."""
        storage = self._storage
        words = list(self._contents[first : first + depth])
        # Verilog has no address of no bits.
        rows = round_up(depth, ROWS_IN_A_WORD) if self._fills_blocks else max(depth, 2)
        words += [0] * (rows - len(words))
        enables = self.write_enable if storage.granule else Cat()
        if storage.granule and storage.banks[1:]:
            inside = _holds(self.write_address, first, depth)
            enables = named(m, Mux(inside, enables, 0), f"bank{number}_enables")
        if storage.parts == 1:
            return self._memory(m, str(number), depth, words, enables)
        parts, mask = [], (1 << storage.granule) - 1
        for part, enable in enumerate(enables):
            column = [word >> part * storage.granule & mask for word in words]
            parts.append(self._memory(m, f"{number}_{part}", depth, column, enable))
        return concatenate(parts)

    def _memory(self, m: Module, label: str, depth: int, words: list[int], enables: Value) -> Value:
        """Build one Verilog array, of which `depth` words are used. Returns what it reads."""
        storage = self._storage
        width = used = storage.width // storage.parts
        stride = storage.granule
        if self._fills_blocks:
            words, width, stride = _filled(words, width, stride)
        m.submodules[self._style + label] = array = memory.Memory(
            shape=width, depth=len(words), init=words, attrs=self._attributes
        )
        read = array.read_port()
        read.data.name = f"bank{label}_data"
        m.d.comb += read.addr.eq(self.read_address if depth > 1 else 0)
        if not stride:
            return read.data[:used]

        # Added columns are written too, or synthesis would find them constant and drop them.
        step = math.gcd(stride, width)
        write = array.write_port(granularity=step)
        repeated = self.write_data.replicate(ceil_div(stride, storage.granule))
        granule = named(m, repeated[:stride], f"bank{label}_granule")
        owners = (min(low // stride, len(enables) - 1) for low in range(0, width, step))
        m.d.comb += [
            write.addr.eq(self.write_address if depth > 1 else 0),
            write.data.eq(granule.replicate(ceil_div(width, stride))),
            write.en.eq(concatenate([enables[owner] for owner in owners])),
        ]
        if stride == storage.granule:
            return read.data[:used]
        lows = range(0, len(enables) * stride, stride)
        return concatenate([read.data[low : low + storage.granule] for low in lows])


def _filled(words: list[int], width: int, granule: int) -> tuple[list[int], int, int]:
    """The words, their width and their granule, with the columns that `fill_blocks` calls for."""
    if granule:
        wider, stride = fill_blocks(len(words), width, granule)
        if stride > granule:
            places, mask = range(width // granule), (1 << granule) - 1
            words = [sum((w >> k * granule & mask) << k * stride for k in places) for w in words]
        return words, wider, stride
    # Synthesis drops a table's constant columns, so they do not count, and the added ones vary.
    varying = reduce(or_, (word ^ words[0] for word in words)).bit_count()
    extra = fill_blocks(len(words), varying, 0)[0] - varying
    return [words[0] | (1 << extra) - 1 << width, *words[1:]], width + extra, 0


def _holds(address: Value, first: int, depth: int) -> Value:
    """Whether `address` is in a bank. Banks are aligned, so only the high bits are compared."""
    low = (depth - 1).bit_length()
    return address[low:] == Const(first >> low)
