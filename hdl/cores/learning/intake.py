"""Turns the input stream into steps, each on one word of counters."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import counter, index_bits, named
from .options import OPERATION_BITS, LearningOptions


def input_layout(options: LearningOptions) -> data.StructLayout:
    return data.StructLayout({"data": options.stream_width, "last": 1, "operation": OPERATION_BITS})


class Intake(wiring.Component):
    """Spends a clock on reading an operation, and then steps through the vector.

    A beat waits on `i` until its last step, so nothing has to store it. A sample takes one step a
    beat, and a recall one for each row. The first clock also keeps a sample's last write apart
    from the next read.

    Ports
    -----
    hold
        No operation starts.
    start
        An operation is being read from `i`.
    step, beat, row, x
        A step is taken on these inputs. Only a recall counts rows.
    first, at_end, done
        It is on the vector's first beat; on its last beat; and it ends the operation.
    learning, recalling, flag, last
        The operation; its lowest bit; and whether the vector has met "last".
    """

    def __init__(self, options: LearningOptions) -> None:
        self._options = options
        steps = ("start", "step", "first", "at_end", "done")
        operation = ("learning", "recalling", "flag", "last")
        super().__init__(
            {
                "i": In(stream.Signature(input_layout(options))),
                "hold": In(1),
                "beat": Out(index_bits(options.beats)),
                "row": Out(index_bits(options.rows)),
                "x": Out(options.lanes),
                **{name: Out(1) for name in steps + operation},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        options, offered = self._options, self.i.payload
        running, filling = Signal(name="running"), Signal(name="filling")
        beat, row = counter(options.beats, "beat_count"), counter(options.rows, "row_count")
        operation = Signal(OPERATION_BITS, name="operation", reset_less=True)
        flag, learn, command = operation
        row_ends = named(m, ~self.recalling | (row == options.rows - 1), "row_ends")
        # Kept in a register, since the end of an operation is the longest path.
        final = Signal(name="final_beat", reset_less=True)
        first = Signal(name="first_beat", reset_less=True)
        m.d.comb += [
            self.start.eq(~running & ~self.hold & self.i.valid),
            self.i.ready.eq(running & ~filling & row_ends),
            self.step.eq(running & (self.i.valid | filling)),
            self.beat.eq(beat if options.beats > 1 else 0),
            self.row.eq(row if options.rows > 1 else 0),
            self.x.eq(Mux(filling, 0, offered.data)),
            self.first.eq(first),
            self.at_end.eq(final),
            self.done.eq(self.step & row_ends & final),
            self.learning.eq(learn & ~command),
            self.recalling.eq(~learn & ~command),
            self.flag.eq(flag),
            self.last.eq(filling | offered.last),
        ]
        with m.If(~running):
            m.d.sync += [
                running.eq(self.start),
                operation.eq(offered.operation),
                beat.eq(0),
                row.eq(0),
                first.eq(1),
                final.eq(offered.operation[-1] | (options.beats == 1)),
            ]
        with m.Elif(self.step):
            if options.rows > 1:
                m.d.sync += row.eq(Mux(row_ends, 0, row + 1))
            with m.If(row_ends):
                m.d.sync += [
                    running.eq(~final),
                    filling.eq(self.last & ~final),
                    beat.eq(beat + 1),
                    first.eq(0),
                    final.eq(beat == options.beats - 2),
                ]
        return m
