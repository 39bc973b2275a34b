"""Stores the input and the hidden layers' outputs, and reads them from any position on."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import (
    add_module,
    after,
    concatenate,
    counter,
    lookup,
    named,
    select,
    thermometer,
)
from ...lib.memory import BankedMemory
from ...lib.sizes import index_bits
from .plan import FoldedPlan, Shelf, bank_names


class Buffers(wiring.Component):
    """Stores an input beat, or the outputs of a group, on any clock. Reading may follow two later.

    Ports
    -----
    beat, beat_valid, beat_last
        The next bits of the input, and whether they end it.
    start
        The lanes begin work on the vector that was stored last.
    layer, reading, position
        The step to read. `read` gives it one clock later, or three if the task has windows.
    fired, fired_valid, fired_ends_pixel, fired_last
        The next bits that `layer` puts out, and whether they end a pixel, or the layer.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        self._stage = int(plan.task.has_windows)  # Before the memories, and again after them.
        super().__init__(
            {
                "beat": In(plan.task.beat_width),
                "beat_valid": In(1),
                "beat_last": In(1),
                "start": In(1),
                "layer": In(index_bits(len(plan.walks))),
                "reading": In(1),
                "position": In(plan.position_bits),
                "read": Out(plan.step_bits),
                "fired": In(max((each.piece for each in plan.fillings[1:]), default=1)),
                "fired_valid": In(1),
                "fired_ends_pixel": In(1),
                "fired_last": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, steps = self._plan, {}
        for name, shelf in plan.shelves.items():
            packer = _Packer(m, name, shelf)
            self._feed(m, packer, shelf)
            steps[name] = self._store(m, platform, name, packer)
        if plan.intake == "register":
            steps["inputs"] = self._rotating_vector(m)
        if len(steps) > 1:
            m.d.comb += self.read.eq(Mux(self.layer == 0, steps["inputs"], steps["activations"]))
        else:
            m.d.comb += self.read.eq(*steps.values())
        return m

    def _feed(self, m: Module, packer: "_Packer", shelf: Shelf) -> None:
        """Give a shelf's packer the beats, the hidden bits, or both. Those never come at once."""
        beat_grains = self._plan.task.beat_width // shelf.write_grain
        turned = {name: packer.turned(getattr(self, name), name) for name in shelf.turnings}
        beat = turned.get("beat", Cat())
        beats = beat, Const(beat_grains), self.beat_valid, self.beat_last, Const(0)
        if not (later := [layer for layer in shelf.starts if layer]):
            packer.take(*beats)
            return
        fillings = self._plan.fillings[1:]
        whole = lookup(
            m, [f.piece // shelf.write_grain for f in fillings], self.layer, "whole_piece"
        )
        short = lookup(
            m, [f.short // shelf.write_grain for f in fillings], self.layer, "short_piece"
        )
        first = lookup(m, [shelf.starts[layer] for layer in later], self.layer, "first_line")
        grains = Mux(self.fired_ends_pixel, short, whole)
        hidden = turned["fired"], grains, self.fired_valid, self.fired_last, first
        if 0 in shelf.starts:
            packer.take(*(Mux(self.fired_valid, *pair) for pair in zip(hidden, beats, strict=True)))
        else:
            packer.take(*hidden)

    def _store(self, m: Module, platform: object, name: str, packer: "_Packer") -> Value:
        """Add a shelf's banks, and return the step that is read from them."""
        shelf = self._plan.shelves[name]
        place_bits, bank_bits = (shelf.positions - 1).bit_length(), shelf.banks - 1
        line = self.position[place_bits:]
        written_half = read_half = Cat()
        if name == "inputs":  # Which of the memory's two vectors is filled, and which is read.
            written_half, read_half = Signal(name="written_half"), Signal(name="read_half")
            m.d.sync += [
                written_half.eq(written_half ^ packer.begins),
                read_half.eq(read_half ^ self.start),
            ]
        lines = []
        for number, bank in enumerate(bank_names(name, shelf)):
            memory = add_module(m, platform, bank, BankedMemory(self._plan.memories[bank]))
            # A step that starts in an odd line goes on in the next even one.
            address = (line + 1 if number < bank_bits else line)[bank_bits:]
            address = Cat(read_half, address)[: len(memory.read_address)]
            m.d.comb += [
                memory.read_address.eq(after(m, address, self._stage, f"{bank}_address")),
                memory.write_address.eq(Cat(written_half, packer.address[bank_bits:])),
                memory.write_data.eq(packer.line),
                memory.write_enable.eq(packer.full & (packer.address[:bank_bits] == number)),
            ]
            lines.append(memory.read_data)
        place = self.position[: place_bits + bank_bits]
        place = after(m, place, self._stage + 1, f"{name}_read_place") if len(place) else place
        if shelf.step > shelf.read_grain:
            step = _rotated(m, Cat(lines), place, shelf.read_grain, f"{name}_shifted")[: shelf.step]
        else:
            step = select(Cat(lines), shelf.step, place)
        return after(m, step, self._stage, f"{name}_step")

    def _rotating_vector(self, m: Module) -> Value:
        """Steps are read in order, so flip-flops need no multiplexer: they rotate on each read."""
        walk = self._plan.walks[0]
        vector = Signal(walk.steps * walk.step_bits, reset_less=True)
        reads = self.reading & (self.layer == 0)
        rotating = after(m, reads, 1 + 2 * self._stage, "rotating", reset=True)
        with m.If(self.beat_valid):
            m.d.sync += vector.eq(self.beat)
        with m.Elif(rotating):
            m.d.sync += vector.eq(vector.rotate_right(walk.step_bits))
        return vector[: walk.step_bits]


class _Packer:
    """Gathers pieces into `line`. When `full` is 1, the line is to be written at `address`.

    A piece overwrites everything from its place up, so a last line ends in bits that mean nothing.
    """

    def __init__(self, m: Module, name: str, shelf: Shelf) -> None:
        self._m, self._name, self._shelf = m, name, shelf
        lows = range(0, shelf.line + shelf.spill, shelf.write_grain)
        self._grains = [
            Signal(shelf.write_grain, name=f"{name}_bit{n}", reset_less=True) for n in lows
        ]
        self.line = named(m, concatenate(self._grains)[: shelf.line], f"{name}_line")
        self.address = counter(shelf.lines, f"{name}_address")
        self.full = Signal(name=f"{name}_full")
        self.begins = Signal(name=f"{name}_begins")
        count = shelf.line // shelf.write_grain
        self._place = Signal(index_bits(count), name=f"{name}_place") if count > 1 else Const(0, 0)

    def turned(self, piece: Value, source: str) -> Value:
        """A ring in which each grain of `piece` stands below the places that it can go to."""
        m, shelf, (low, high) = self._m, self._shelf, self._shelf.turnings[source]
        ring = Signal(shelf.write_grain << high, name=f"{source}_ring")
        m.d.comb += ring.eq(piece)
        turned = _rotated(
            m, ring, self._place[low:high], -shelf.write_grain << low, f"{source}_turned"
        )
        return turned.replicate(1 << max(each.high for each in shelf.turnings.values()) - high)

    def take(self, ring: Value, grains: Value, valid: Value, last: Value, first: Value) -> None:
        """On `valid`, add so many `grains` of `ring` to a layer's input, whose line is `first`."""
        m, name, shelf = self._m, self._name, self._shelf
        count, valid = shelf.line // shelf.write_grain, named(m, valid, f"{name}_valid")
        place = self._place
        begun, spills = Signal(name=f"{name}_begun"), Signal(name=f"{name}_spills")
        if shelf.piece == shelf.write_grain:
            end, wraps, left_over = place + 1, place == count - 1, Const(0)
        else:
            end = named(m, place + grains, f"{name}_end")
            beyond = named(m, end - count, f"{name}_beyond")
            wraps, left_over = ~beyond[-1], beyond if shelf.spill else Const(0)
        m.d.comb += self.begins.eq(valid & ~begun)
        m.d.sync += self.full.eq(valid & (wraps | last) | spills)
        if shelf.spill:  # What the last piece spills is a line of its own.
            m.d.sync += spills.eq(valid & last & wraps & left_over.any())
        with m.If(valid):
            m.d.sync += begun.eq(~last)
            if count > 1:
                m.d.sync += place.eq(Mux(last, 0, Mux(wraps, left_over, end)))
        with m.If(self.begins | self.full):
            m.d.sync += self.address.eq(Mux(self.begins, first, self.address + 1))

        ring = named(m, ring, f"{name}_ring")
        kept = thermometer(m, place, len(self._grains), f"{name}_kept")
        for index, stored in enumerate(self._grains):
            with m.If(valid & ~kept[index]):
                m.d.sync += stored.eq(
                    ring[index * shelf.write_grain % len(ring) :][: shelf.write_grain]
                )
            for spilt in self._grains[index + count :][:1]:
                with m.Elif(self.full):
                    m.d.sync += stored.eq(spilt)


def _rotated(m: Module, ring: Value, amount: Value, unit: int, name: str) -> Value:
    """`ring`, turned right by `amount` units. Long turns go first, to leave less to turn."""
    for bit in reversed(range(len(amount))):
        ring = named(m, Mux(amount[bit], ring.rotate_right(unit << bit), ring), f"{name}{bit}")
    return ring
