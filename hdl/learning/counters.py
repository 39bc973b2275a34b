"""The saturating counters, and the weights that they give."""

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..cores.values import concatenate, named
from ..folded.signals import registered
from ..folded.storage import index_bits
from .options import LearningOptions
from .storage import add_ram


class Counters(wiring.Component):
    """Holds each counter less 1 in two's complement, so that the top bit is 1 for a weight of -1.

    Ports
    -----
    address, learn
        The word to read, and whether to update it.
    x, positive, fresh
        A clock later: the sample's inputs and its label, and whether the counters start from 0.
        A row thus never needs clearing.
    word, negative
        At the same time: the word as it was read, and which of its weights are -1.
    """

    def __init__(self, options: LearningOptions) -> None:
        self._options = options
        super().__init__(
            {
                "address": In(index_bits(options.rows * options.beats)),
                "learn": In(1),
                "x": In(options.lanes),
                "positive": In(1),
                "fresh": In(1),
                "word": Out(options.lanes * options.counter_bits),
                "negative": Out(options.lanes),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        options = self._options
        depth = options.rows * options.beats
        ram = add_ram(m, platform, "counter_memory", depth, len(self.word), options.target)
        stored = [
            ram.read_data.word_select(lane, options.counter_bits) for lane in range(options.lanes)
        ]
        updated = [self._updated(m, lane, old) for lane, old in enumerate(stored)]
        m.d.comb += [
            ram.read_address.eq(self.address),
            ram.write_address.eq(registered(m, self.address, "address_read")),
            ram.write_enable.eq(registered(m, self.learn, "writing")),
            ram.write_data.eq(concatenate(updated)),
            self.word.eq(ram.read_data),
            self.negative.eq(concatenate([old[-1] for old in stored])),
        ]
        return m

    def _updated(self, m: Module, lane: int, old: Value) -> Value:
        down = named(m, self.x[lane] ^ self.positive, f"lane{lane}_down")
        if len(old) == 1:  # Either step ends at a limit.
            return down
        limit = Mux(down, old[-1] & ~old[:-1].any(), ~old[-1] & old[:-1].all())
        at_limit = named(m, limit, f"lane{lane}_at_limit")
        # Add 0 or -1, and a carry that makes the step or cancels it. With `down` itself as the
        # operand, each bit's sum and its choice of a fresh start fit one LUT.
        moved = old + down.replicate(len(old)) + (at_limit == down)
        first = Cat(0, down.replicate(len(old) - 1))
        return named(m, Mux(self.fresh, first, moved[: len(old)]), f"lane{lane}_new")
