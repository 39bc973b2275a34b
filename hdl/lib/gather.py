"""Joins the beats of a narrow stream into whole vectors."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .helpers import concatenate


class Gather(wiring.Component):
    """Collects a vector, low bits first, at a beat a clock. It is offered one clock later.

    The top bit of each payload is "last". An early one ends the vector, which is filled up with 0
    bits. A vector carries the bit of its final beat.

    Ports
    -----
    i : In(stream.Signature(beat_width + 1))
    o : Out(stream.Signature(vector_width + 1))
    """

    def __init__(self, beat_width: int, vector_width: int) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(beat_width + 1)),
                "o": Out(stream.Signature(vector_width + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        data, last = self.i.payload[:-1], self.i.payload[-1]
        vector_width = len(self.o.payload) - 1
        pieces = [
            Signal(min(len(data), vector_width - start), name=f"piece{beat}", reset_less=True)
            for beat, start in enumerate(range(0, vector_width, len(data)))
        ]
        position = Signal(len(pieces), init=1)  # One-hot.
        vector_last = Signal(reset_less=True)
        running = Signal()  # Keeps `i.ready` at 0 during reset.
        taken = Signal()

        m.d.sync += running.eq(1)
        m.d.comb += [
            self.i.ready.eq(running & (~self.o.valid | self.o.ready)),
            taken.eq(self.i.valid & self.i.ready),
            self.o.payload.eq(Cat(concatenate(pieces), vector_last)),
        ]
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(taken):
            m.d.sync += [vector_last.eq(last), position.eq(position << 1)]
            with m.If(last | position[-1]):
                m.d.sync += [self.o.valid.eq(1), position.eq(1)]
        # The first beat clears the other pieces, in case the vector ends early.
        for beat, piece in enumerate(pieces):
            with m.If(taken & (position[0] | position[beat])):
                m.d.sync += piece.eq(Mux(position[0], 0, data) if beat else data)
        return m
