"""The streams within the raw stage, and the queue at its end."""

from amaranth.hdl import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import add_module, named
from ...lib.memory import BankedMemory, Storage

TAG_BITS = 2


def tagged(bits: int) -> stream.Signature:
    """A stream of `data`, a bit that `ends` a vector, and the `last` for its result."""
    return stream.Signature(bits + TAG_BITS)


def payload(port: stream.Interface) -> data.View:
    layout = data.StructLayout({"data": len(port.payload) - TAG_BITS, "ends": 1, "last": 1})
    return layout(port.payload)


class Queue(wiring.Component):
    """Holds as many words as `storage`, a power of two. A word is offered two clocks later."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        words = stream.Signature(storage.width)
        super().__init__({"i": In(words), "o": Out(words), "is_empty": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, depth = Module(), self._storage.depth
        words = add_module(m, platform, "queued", BankedMemory(self._storage))
        written, read = (Signal(range(2 * depth), name=name) for name in ("written", "read"))
        reading = named(m, (read + (self.o.valid & self.o.ready))[: len(read)], "reading")
        m.d.comb += [
            self.is_empty.eq(written == read),
            self.i.ready.eq(written ^ read != depth),
            words.write_address.eq(written),
            words.write_data.eq(self.i.payload),
            words.write_enable.eq(self.i.valid & self.i.ready),
            words.read_address.eq(reading),
            self.o.payload.eq(words.read_data),
        ]
        m.d.sync += [
            written.eq(written + words.write_enable),
            read.eq(reading),
            self.o.valid.eq(written != reading),
        ]
        return m
