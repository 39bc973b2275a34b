"""Stores the input and the hidden layers' outputs, and gives them to the lanes a word at a time."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import (
    add_module,
    concatenate,
    counter,
    index_bits,
    lookup,
    named,
    registered,
    select,
)
from ...lib.memory import BankedMemory
from .plan import FoldedPlan, Packing


class Buffers(wiring.Component):
    """Stores an input beat, or the outputs of a group, on any clock. Reading may follow two later.

    Ports
    -----
    beat, beat_valid, beat_last
        The next bits of the input, and whether they end it.
    start
        The lanes begin work on the vector that was stored last.
    layer, reading, line, word
        The word to read, which `inputs` gives one clock later. Words are always read in order, so
        a vector in flip-flops needs no multiplexer: it rotates by a word on each read.
    fired, fired_valid, fired_last
        The next bits that `layer` puts out, and whether they end it.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        super().__init__(
            {
                "beat": In(plan.task.beat_width),
                "beat_valid": In(1),
                "beat_last": In(1),
                "start": In(1),
                "layer": In(index_bits(len(plan.passes))),
                "reading": In(1),
                "line": In(index_bits(max(plan.end_lines))),
                "word": In(index_bits(max(each.packing.words for each in plan.passes))),
                "inputs": Out(plan.width),
                "fired": In(plan.passes[-1].packing.piece if plan.passes[1:] else 1),
                "fired_valid": In(1),
                "fired_last": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        word = registered(m, self.word, "word_read")
        writers = []
        if plan.intake != "register":
            writers.append(_Packer(m, "input", plan.passes[0].packing, plan.passes[0].lines))
            writers[0].take(self.beat, self.beat_valid, self.beat_last, Const(0))
        if plan.passes[1:]:
            writers.append(_Packer(m, "hidden", plan.passes[-1].packing, max(plan.end_lines)))
            first = lookup(m, plan.first_lines[1:], self.layer, "first_hidden_line")
            writers[-1].take(self.fired, self.fired_valid, self.fired_last, first)

        def store(name: str, writers: list[_Packer], written: Value, read: Value) -> Value:
            """Add a memory, and return the word read. Two writers never write in one clock."""
            memory = add_module(m, platform, name, BankedMemory(plan.memories[name]))
            one, other = writers[0], writers[-1]
            m.d.comb += [
                memory.read_address.eq(read),
                memory.write_address.eq(written),
                memory.write_data.eq(
                    one.line if one is other else Mux(other.full, other.line, one.line)
                ),
                memory.write_enable.eq(one.full | other.full),
            ]
            return select(memory.read_data, plan.width, word)

        if plan.intake == "shared":
            address = Mux(writers[-1].full, writers[-1].address, writers[0].address)
            m.d.comb += self.inputs.eq(store("activations", writers, address, self.line))
            return m
        if plan.intake == "register":
            inputs = self._rotating_vector(m)
        else:
            half = Signal()  # Which of the memory's two vectors is being read.
            m.d.sync += half.eq(half ^ self.start)
            address = Cat(~half, writers[0].address)
            inputs = store("inputs", writers[:1], address, Cat(half, self.line))
        if plan.passes[1:]:
            hidden = store("activations", writers[-1:], writers[-1].address, self.line)
            inputs = Mux(self.layer == 0, inputs, hidden)
        m.d.comb += self.inputs.eq(inputs)
        return m

    def _rotating_vector(self, m: Module) -> Value:
        width = self._plan.width
        vector = Signal(self._plan.passes[0].words * width, reset_less=True)
        rotating = registered(m, self.reading & (self.layer == 0), "rotating", reset=True)
        with m.If(self.beat_valid):
            m.d.sync += vector.eq(self.beat)
        with m.Elif(rotating):
            m.d.sync += vector.eq(vector.rotate_right(width))
        return vector[:width]


class _Packer:
    """Gathers pieces into `line`. When `full` is 1, the line is to be written at `address`."""

    def __init__(self, m: Module, name: str, packing: Packing, lines: int) -> None:
        self._m = m
        self._name = name
        self._pieces = [
            Signal(packing.piece, name=f"{name}_piece{place}", reset_less=True)
            for place in range(packing.pieces)
        ]
        self.line = named(m, concatenate(self._pieces), f"{name}_line")
        self.address = counter(lines, f"{name}_address")
        self.full = Signal(name=f"{name}_full")

    def take(self, piece: Value, valid: Value, last: Value, first_line: Value) -> None:
        m, count = self._m, len(self._pieces)
        place = Signal(index_bits(count), name=f"{self._name}_place") if count > 1 else Const(0)
        begun = Signal(name=f"{self._name}_begun")
        opens = named(m, valid & (place == 0), f"{self._name}_opens")
        closes = named(m, last | (place == count - 1), f"{self._name}_closes")
        m.d.sync += self.full.eq(valid & closes)
        with m.If(valid):
            m.d.sync += begun.eq(~last)
            if count > 1:
                m.d.sync += place.eq(Mux(closes, 0, place + 1))
        with m.If(opens):
            m.d.sync += self.address.eq(Mux(begun, self.address + 1, first_line))
        # The first piece clears the others, since the last line may stay short.
        for index, stored in enumerate(self._pieces):
            with m.If(opens | valid & (place == index)):
                m.d.sync += stored.eq(Mux(opens, 0, piece) if index else piece)
