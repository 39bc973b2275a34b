"""Builds a planned memory."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

from amaranth.hdl import Const, Module, Mux, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from ..cores.values import concatenate, named
from ..options import Target
from .blocks import ROWS_IN_A_WORD, ceil_div, fill_blocks, round_up
from .signals import registered
from .storage import Storage, family_of, index_bits

_STYLES: dict[str, dict[str, str | int]] = {
    "block_ram": {"ram_style": "block", "no_rw_check": 1},
    "small_ram": {"ram_style": "distributed", "no_rw_check": 1},
    "registers": {"ram_style": "registers"},
}
"""The synthesis attributes of a memory, by the start of its name. No read whose data is used
meets a write to the same address, so synthesis need add no logic for that."""


class BankedMemory(wiring.Component):
    """`read_data` follows `read_address` by one clock.

    Each bit of `write_enable` writes `write_data` to one granule of the word. A memory without a
    granule has no write ports.
    """

    def __init__(self, storage: Storage, contents: Sequence[int], target: Target) -> None:
        self._storage = storage
        self._contents = contents
        is_ice40 = family_of(target) == "ice40"
        in_luts = "small_ram" if storage.granule and not is_ice40 else "registers"
        self._style = "block_ram" if storage.in_blocks else in_luts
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
        width, stride = storage.width, storage.granule
        if self._fills_blocks:
            words, width, stride = _filled(words, width, stride)
        m.submodules[f"{self._style}{number}"] = bank = memory.Memory(
            shape=width, depth=rows, init=words, attrs=_STYLES[self._style]
        )
        read = bank.read_port()
        read.data.name = f"bank{number}_data"
        m.d.comb += read.addr.eq(self.read_address if depth > 1 else 0)
        if not stride:
            return read.data[: storage.width]

        # Added columns are written too, or synthesis would find them constant and drop them.
        step = math.gcd(stride, width)
        write = bank.write_port(granularity=step)
        enables = self.write_enable
        if storage.banks[1:]:
            inside = _holds(self.write_address, first, depth)
            enables = named(m, Mux(inside, enables, 0), f"bank{number}_enables")
        repeated = self.write_data.replicate(ceil_div(stride, storage.granule))
        granule = named(m, repeated[:stride], f"bank{number}_granule")
        owners = (min(low // stride, len(enables) - 1) for low in range(0, width, step))
        m.d.comb += [
            write.addr.eq(self.write_address if depth > 1 else 0),
            write.data.eq(granule.replicate(ceil_div(width, stride))),
            write.en.eq(concatenate([enables[owner] for owner in owners])),
        ]
        if stride == storage.granule:
            return read.data[: storage.width]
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
    """A bank starts at a multiple of a power of two that is at least its depth."""
    low = (depth - 1).bit_length()
    return address[low:] == Const(first >> low)
