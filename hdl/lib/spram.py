"""The single-port RAM of an iCE40 UltraPlus: large, but it starts with no known contents."""

from functools import cached_property

from amaranth.hdl import Cat, ClockSignal, Const, Instance, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .helpers import named, registered
from .memory import Cost, Storage, mux_cells
from .sizes import ceil_div, index_bits

BLOCKS = 4
_ADDRESS_BITS = 14
_BLOCK_WIDTH = 16
MOST_WIDTH = BLOCKS * _BLOCK_WIDTH
MOST_BITS = MOST_WIDTH << _ADDRESS_BITS


class SpramStorage(Storage):
    """A memory in SPRAM that is written a byte at a time. Its blocks lie in rows of one word."""

    @classmethod
    def of(cls, depth: int, width: int) -> "SpramStorage":
        return cls("ice40", width, (depth,), 8, True, width)

    @property
    def rows(self) -> int:
        return ceil_div(self.depth, 1 << _ADDRESS_BITS)

    @property
    def spram_blocks(self) -> int:
        return self.rows * ceil_div(self.width, _BLOCK_WIDTH)

    @cached_property
    def cost(self) -> Cost:
        # An address bit is registered, counts, and is chosen for reading or writing.
        writing = 3 * index_bits(self.depth) + self.granule + self.width // self.granule
        return Cost(round(writing + mux_cells(self.rows, self.width)), 0)


class Spram(wiring.Component):
    """As `BankedMemory`, but a write takes effect a clock later and spoils that clock's read.

    After configuration it writes 0 to every word, since a load leaves the ends of rows alone. It
    takes no write until `is_clear`, which then keeps through a reset, as the contents do.
    """

    def __init__(self, storage: SpramStorage) -> None:
        self._storage = storage
        address = index_bits(storage.depth)
        super().__init__(
            {
                "read_address": In(address),
                "read_data": Out(storage.width),
                "write_address": In(address),
                "write_data": In(8),
                "write_enable": In(storage.width // 8),
                "is_clear": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_clear = Signal(reset_less=True)
        place = Signal(len(self.write_address), name="written_address")
        octet = registered(m, Mux(is_clear, self.write_data, 0), "written_byte")
        enables = registered(m, Mux(is_clear, self.write_enable, 0xFF), "written_bytes")
        enables = enables[: len(self.write_enable)]
        m.d.sync += place.eq(Mux(is_clear, self.write_address, place + 1))
        # Word 0 is written last, once `place` has wrapped.
        with m.If(place.all()):
            m.d.sync += is_clear.eq(1)
        writing = registered(m, self.write_enable.any() | ~is_clear, "writing")
        address = named(m, Mux(writing, place, self.read_address), "address")
        low, row = address[:_ADDRESS_BITS], address[_ADDRESS_BITS:]

        words = []
        for number in range(self._storage.rows):
            word = Signal(len(self.read_data) + len(self.read_data) % _BLOCK_WIDTH)
            word.name = f"row{number}_data"
            for first in range(0, len(enables), 2):
                nibbles = Cat(enable.replicate(2) for enable in enables[first : first + 2])
                m.submodules[f"block{number}_{first // 2}"] = Instance(
                    "SB_SPRAM256KA",
                    i_CLOCK=ClockSignal(),
                    i_ADDRESS=Cat(low, Const(0, _ADDRESS_BITS - len(low))),
                    i_DATAIN=octet.replicate(2),
                    i_MASKWREN=Cat(nibbles, Const(0, 4 - len(nibbles))),
                    i_WREN=writing & (row == number) if len(row) else writing,
                    i_CHIPSELECT=Const(1),
                    i_STANDBY=Const(0),
                    i_SLEEP=Const(0),
                    i_POWEROFF=Const(1),  # Active low.
                    o_DATAOUT=word.word_select(first // 2, _BLOCK_WIDTH),
                )
            words.append(word)
        data, *later = words
        if later:
            read_row = registered(m, self.read_address[_ADDRESS_BITS:], "read_row")
            for number, word in enumerate(later, 1):
                data = Mux(read_row == number, word, data)
        m.d.comb += [self.read_data.eq(data), self.is_clear.eq(is_clear)]
        return m
