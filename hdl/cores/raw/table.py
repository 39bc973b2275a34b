"""Ladders as a table of levels, which one comparator works through."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....sim.encoding.codes import Ladder
from ...lib.helpers import add_module, counter, named, select
from ...lib.levels import Control, entry_bytes, search_depth
from ...lib.memory import BankedMemory
from ...lib.sizes import index_bits
from .logic import diagram
from .plan import RawPlan
from .streams import payload, tagged


class LevelTable(wiring.Component):
    """Turns a window of columns into words, at one comparison a clock.

    For bits it goes through a column's levels in turn. For an integer it halves them.

    Ports
    -----
    i, o
        Streams as `tagged` makes them. A word is one input, with its copies.
    image_byte, image_taken, image_open
        Only if the levels can be loaded: a byte of a load image, whether the core takes it in this
        clock, and whether an image is under way.
    """

    def __init__(self, plan: RawPlan) -> None:
        self._plan = plan
        ports = {"i": In(tagged(plan.window_bits)), "o": Out(tagged(plan.word_bits))}
        if plan.image_offset:
            ports |= {"image_byte": In(8), "image_taken": In(1), "image_open": In(1)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m, plan = Module(), self._plan
        window, program = payload(self.i), plan.program
        steps = named(m, self.i.valid & (~self.o.valid | self.o.ready), "steps")
        place = Signal(index_bits(plan.window))
        code = named(m, select(window.data, plan.code.width, place), "code")

        # The memories are addressed a clock ahead, so they always show the step that is due.
        row, moves = Signal(index_bits(len(program.controls))), Signal()
        following = Mux(row == len(program.controls) - 1, 0, row + 1)[: len(row)]
        next_row = named(m, Mux(moves, following, row), "next_row")
        m.d.sync += row.eq(next_row)
        control = self._control(m, platform, next_row)

        address, reached = Signal(index_bits(len(program.entries))), Signal()
        if program.entries:
            levels = BankedMemory(plan.memories["levels"], program.entries)
            add_module(m, platform, "levels", levels)
            level, at_top = levels.read_data[:-1], levels.read_data[-1]
            rising = named(m, code ^ plan.code.signed << len(code) - 1, "rising")[: len(code)]
            m.d.comb += levels.read_address.eq(address)
            meets = rising >= level
            if plan.gives.kind == "sign" and any(each.kind for each in program.controls):
                meets = Mux(control.kind, rising == level, meets)
            m.d.comb += reached.eq(Mux(rising.all(), at_top, meets))
            if plan.image_offset:
                self._load(m, levels)

        if plan.gives.kind == "sign":
            value: Value = reached
            column_ends, passes = control.ends, control.passes
            m.d.comb += [moves.eq(steps), address.eq(next_row)]
        else:
            rank, next_trial, column_ends = self._search(m, steps, reached)
            choices = Cat(self._integer(m, each, code, rank) for each in program.kinds)
            value = select(named(m, choices, "choices"), plan.gives.width, control.kind)
            passes = control.passes & column_ends
            m.d.comb += [moves.eq(steps & column_ends), address.eq(Cat(next_trial, next_row))]

        final_place = Mux(window.ends, (plan.takes.count - 1) % plan.window, plan.window - 1)
        window_ends = named(m, column_ends & (place == final_place), "window_ends")
        word = Signal(plan.gives.width, reset_less=True)
        tags = Signal(2, reset_less=True)
        m.d.comb += [
            self.i.ready.eq(steps & window_ends),
            self.o.payload.eq(Cat(word.replicate(plan.copies), tags)),
        ]
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(steps):
            m.d.sync += [
                self.o.valid.eq(passes),
                tags.eq(Cat(window.ends & window_ends, window.last)),
            ]
            with m.If(control.gives):
                m.d.sync += word.eq(value)
            with m.If(column_ends):
                m.d.sync += place.eq(Mux(window_ends, 0, place + 1))
        return m

    def _control(self, m: Module, platform: object, next_row: Value) -> Control:
        """The control of the step that is due. Only the fields that vary are stored."""
        program, fields = self._plan.program, {}
        if program.varying:
            memory = BankedMemory(self._plan.memories["steps"], program.control_words)
            add_module(m, platform, "program", memory)
            m.d.comb += memory.read_address.eq(next_row)
            fields = {name: memory.read_data[bits] for name, bits in program.varying.items()}
        return Control(*map(Const, program.controls[0]))._replace(**fields)

    def _search(self, m: Module, steps: Value, reached: Value) -> tuple[Value, Value, Value]:
        """Find a bit of the rank on each step, from the highest.

        Returns the rank, the one to try in the next clock, and whether this is the last step.
        """
        depth = search_depth(self._plan.columns.ladders)
        half = 1 << depth - 1
        trial, bit = Signal(depth, init=half), Signal(depth, init=half)
        rank = named(m, Mux(reached, trial, trial & ~bit), "rank")
        next_trial = named(m, Mux(steps, Mux(bit[0], half, rank | bit[1:]), trial), "next_trial")
        m.d.sync += trial.eq(next_trial)
        with m.If(steps):
            m.d.sync += bit.eq(bit.rotate_right(1))
        return rank, next_trial, bit[0] if depth > 1 else Const(1)

    def _integer(self, m: Module, kind: Ladder, code: Value, rank: Value) -> Value:
        plan, width = self._plan, self._plan.value.width
        if kind.kind == "linear":
            return Cat(diagram(kind, plan.code, plan.value).build(m, code, "linear"))
        return (rank + Const(kind.low % (1 << width), width))[:width]

    def _load(self, m: Module, levels: BankedMemory) -> None:
        """Store the entries as they pass. The core judges the image, and a bad one shuts it."""
        plan = self._plan
        count, size = len(plan.program.entries), entry_bytes(plan.code.width)
        skipped = counter(plan.image_offset + 1, "skipped")
        place, address = counter(size, "entry_byte"), counter(count + 1, "entry_number")
        earlier = Signal(8 * size - 8 or 1, name="earlier_bytes", reset_less=True)
        entry = Cat(earlier[: 8 * size - 8], self.image_byte)
        has_begun = named(m, skipped == plan.image_offset, "has_begun")
        storing = named(m, self.image_taken & has_begun & (address != count), "storing")
        m.d.comb += [
            levels.write_address.eq(address),
            levels.write_data.eq(entry),
            levels.write_enable.eq(storing & (place == size - 1)),
        ]
        with m.If(~self.image_open):
            m.d.sync += [skipped.eq(0), place.eq(0), address.eq(0)]
        with m.Elif(self.image_taken):
            m.d.sync += [
                skipped.eq(skipped + ~has_begun),
                address.eq(address + levels.write_enable),
            ]
            with m.If(has_begun):
                m.d.sync += place.eq(Mux(place == size - 1, 0, place + 1))
        with m.If(self.image_taken):
            m.d.sync += earlier.eq(entry[8:])
