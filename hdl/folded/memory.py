"""Builds a planned memory."""

from collections.abc import Sequence

from amaranth.hdl import Const, Module, Mux, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from .signals import registered
from .storage import Storage, index_bits

STYLES: dict[str, dict[str, str | int]] = {
    "block_ram": {"ram_style": "block", "no_rw_check": 1},
    "small_ram": {"ram_style": "distributed", "no_rw_check": 1},
    "registers": {"ram_style": "registers"},
}
"""The synthesis attributes of a memory, by the start of its name. No read whose data is used
meets a write to the same address, so synthesis need add no logic for that."""


class BankedMemory(wiring.Component):
    """`read_data` follows `read_address` by one clock.

    Each bit of `write_enable` writes `write_data` to one granule of the word. A memory without a
    granule has no write ports. `has_lut_ram` says whether the chip's LUTs can be written.
    """

    def __init__(self, storage: Storage, contents: Sequence[int], has_lut_ram: bool) -> None:
        self._storage = storage
        self._contents = contents
        in_luts = "small_ram" if has_lut_ram and storage.granule else "registers"
        self._style = "block_ram" if storage.in_blocks else in_luts
        address = index_bits(storage.depth)
        ports = {"read_address": In(address), "read_data": Out(storage.width)}
        if storage.granule:
            ports["write_address"] = In(address)
            ports["write_data"] = In(storage.granule)
            ports["write_enable"] = In(storage.width // storage.granule)
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        storage, first = self._storage, 0
        data = None
        for number, depth in enumerate(storage.banks):
            m.submodules[f"{self._style}{number}"] = bank = memory.Memory(
                shape=storage.width,
                depth=max(depth, 2),  # Verilog has no address of no bits.
                init=self._contents[first : first + depth],
                attrs=STYLES[self._style],
            )
            read = bank.read_port()
            read.data.name = f"bank{number}_data"
            m.d.comb += read.addr.eq(self.read_address if depth > 1 else 0)
            if data is None:
                data = read.data
            else:
                chosen = _holds(self.read_address, first, depth)
                data = Mux(registered(m, chosen, f"bank{number}_chosen"), read.data, data)
            if storage.granule:
                write = bank.write_port(granularity=storage.granule)
                inside = _holds(self.write_address, first, depth) if storage.banks[1:] else 1
                m.d.comb += [
                    write.addr.eq(self.write_address if depth > 1 else 0),
                    write.data.eq(self.write_data.replicate(len(self.write_enable))),
                    write.en.eq(Mux(inside, self.write_enable, 0)),
                ]
            first += depth
        m.d.comb += self.read_data.eq(data)
        return m


def _holds(address: Value, first: int, depth: int) -> Value:
    """A bank starts at a multiple of a power of two that is at least its depth."""
    low = (depth - 1).bit_length()
    return address[low:] == Const(first >> low)
