"""Keeps count of the samples in each pair, and looks up the thresholds that follow."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...sim.theory import window
from ..cores.values import named
from ..folded.signals import registered
from ..folded.storage import index_bits
from .options import LearningOptions
from .storage import add_ram, add_table


class Groups(wiring.Component):
    """The pairs fill up in order. Those after the open one are empty, whatever their RAM holds.

    Ports
    -----
    sample, label
        A sample begins.
    accepted, fresh
        From the next clock on: there was room for it, and it is the first in its pair.
    close, clear
        Go on to the next pair; empty all pairs.
    open_row
        The pair that is learning.
    reading, row
        A recall is under way, and the pair that it asks about.
    used, positive, a, b
        Two clocks later: whether that pair has samples, its label, and its window.
    """

    def __init__(self, options: LearningOptions) -> None:
        self._options = options
        sizes = range(1, options.max_group + 1)
        self._windows = [window(options.inputs, size, options.k) for size in sizes]
        a_bits, b_bits = (index_bits(max(ends) + 1) for ends in zip(*self._windows, strict=True))
        super().__init__(
            {
                **{name: In(1) for name in ("sample", "label", "close", "clear", "reading")},
                "row": In(index_bits(options.rows)),
                **{name: Out(1) for name in ("accepted", "fresh", "used", "positive")},
                "open_row": Out(index_bits(options.rows)),
                "a": Out(a_bits),
                "b": Out(b_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        options = self._options
        closed = Signal(range(options.rows + 1), name="closed")
        size = Signal(range(options.max_group + 1), name="size")
        label = Signal(name="group_label", reset_less=True)
        full = named(m, closed == options.rows, "full")
        room = named(m, ~full & (size != options.max_group), "room")
        m.d.comb += self.open_row.eq(closed)
        with m.If(self.sample):
            m.d.sync += [self.accepted.eq(room), self.fresh.eq(size == 0)]
            with m.If(room):
                m.d.sync += size.eq(size + 1)
            with m.If(size == 0):
                m.d.sync += label.eq(self.label)
        with m.If(self.close & ~full):
            m.d.sync += closed.eq(closed + 1)
        with m.If(self.clear):
            m.d.sync += closed.eq(0)
        with m.If(self.close | self.clear):
            m.d.sync += size.eq(0)

        layout = data.StructLayout({"size": len(size), "positive": 1})
        records = add_ram(m, platform, "records", options.rows, layout.size, options.target)
        record = layout(records.read_data)
        # Size 0 has no window. Repeating a neighbour costs least where the table is logic.
        words = [a | b << len(self.a) for a, b in (self._windows[0], *self._windows)]
        width = len(self.a) + len(self.b)
        table = add_table(m, platform, "windows", words, width, options.target)
        reached = registered(m, self.row <= closed, "reached")
        m.d.comb += [
            records.write_address.eq(closed),
            records.write_data.eq(Cat(size, label)),
            records.write_enable.eq(~self.reading & ~full),
            records.read_address.eq(self.row),
            table.read_address.eq(record.size),
            Cat(self.a, self.b).eq(table.read_data),
            self.used.eq(registered(m, reached & (record.size != 0), "has_samples")),
            self.positive.eq(registered(m, record.positive, "is_positive")),
        ]
        return m
