"""The learning core: its streams, the steps of each operation, and the pipeline of a recall."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....sim.model.fields import Field, signs
from ...lib.core import Probe
from ...lib.helpers import add_module, counter, delayed, named, registered
from ...lib.options import Target
from ...lib.sizes import index_bits
from ..unrolled.blocks import Popcount
from .counters import Counters, Groups, ring
from .options import OPERATION_BITS, LearningOptions


class LearningCore(wiring.Component):
    """A core that learns N-1 or N-2L-1 by the Hebbian rule, in saturating counters, and recalls.

    Operations take effect in the order given, so a recall sees every sample before it. A sample
    takes `cycles_per_sample` clocks and a recall `cycles_per_vector`; its result is offered
    `latency` clocks after its last beat. Nothing starts while a result waits. No output depends on
    an input within a clock. Reset forgets everything. docs/hardware.md has the rules.

    Parameters
    ----------
    inputs, pairs : int
        N and L of N-2L-1. Without `pairs`, N-1.
    counter_bits : int
        With B bits, a counter saturates at -(2^(B-1) - 1) and at 2^(B-1).
    k : float
        Half the width of a pair's window, as a fraction of the mean field.
    max_group : int
        The most samples that a pair learns, which is the length of the table of windows.
    stream_width : int
        Bits in a beat, a multiple of 8. The core works on so many counters at a time.
    target : str
        The chip family, as for `export`.

    Raises
    ------
    InputError
        If an option is out of range, or there would be too many counters.

    Ports
    -----
    i : In(stream.Signature(StructLayout({"data": stream_width, "last": 1, "operation": 3})))
        A vector's beats, low bits first. The first beat's `Operation` holds for the vector. An
        early "last" ends it, and it is filled up with 0 bits. On a sample, "last" closes the pair.
    o : Out(stream.Signature(2))
        The output, 1 for +1, and above it the "last" of the vector's last beat.
    dropped : Out(1)
        A sample has found no room since the last clear.
    """

    def __init__(
        self,
        inputs: int,
        pairs: int | None = None,
        *,
        counter_bits: int = LearningOptions.counter_bits,
        k: float = LearningOptions.k,
        max_group: int = LearningOptions.max_group,
        stream_width: int = LearningOptions.stream_width,
        target: Target = "generic",
    ) -> None:
        self._options = LearningOptions(
            inputs=inputs,
            pairs=pairs,
            counter_bits=counter_bits,
            k=k,
            max_group=max_group,
            stream_width=stream_width,
            target=target,
        )
        self._probes = {probe.name: probe for probe in _probes(self._options)}
        self.probes = tuple(self._probes.values())
        super().__init__(
            {
                "i": In(stream.Signature(_input_layout(self._options))),
                "o": Out(stream.Signature(2)),
                "dropped": Out(1),
            }
        )

    @property
    def latency(self) -> int:
        """Clocks from taking a recall's last beat to offering its result."""
        return 5 if self._options.pairs else 3

    @property
    def cycles_per_vector(self) -> int:
        """Clocks between recalls at full speed."""
        return 1 + self._options.beats * self._options.rows + self.latency

    @property
    def cycles_per_sample(self) -> int:
        """Clocks between samples at full speed."""
        return 1 + self._options.beats

    def elaborate(self, platform: object) -> Module:
        m = Module()
        options = self._options
        intake = add_module(m, platform, "intake", _Intake(options))
        counters = add_module(m, platform, "counters", Counters(options))
        wiring.connect(m, wiring.flipped(self.i), intake.i)
        x = registered(m, intake.x, "x")
        reads = named(m, intake.step & intake.recalling, "reads")
        clears = named(
            m, intake.step & ~intake.learning & ~intake.recalling & intake.flag, "clears"
        )
        m.d.comb += [counters.x.eq(x), counters.positive.eq(intake.flag)]

        # Stage n of a step lies n clocks after it.
        reading = _stages(m, reads, "reading", 2, reset=True)
        ended = _stages(m, intake.done & intake.recalling, "ended", self.latency - 1, reset=True)
        self._watch(m, "counter", counters.word, reading[1])
        decide = self._pairs if options.pairs else self._neuron
        output = decide(m, platform, intake, counters, x, reading, clears)

        answering = Signal(name="answering")
        taken = named(m, self.o.valid & self.o.ready, "taken")
        m.d.sync += [
            answering.eq((answering | reads) & ~taken),
            self.o.valid.eq(ended[-1] | self.o.valid & ~taken),
        ]
        last = delayed(m, intake.last, intake.step, "result_last")
        m.d.comb += [intake.hold.eq(answering), self.o.payload.eq(Cat(output, last))]
        self._watch(m, "dropped", self.dropped, taken)
        return m

    def _neuron(
        self,
        m: Module,
        platform: object,
        intake: "_Intake",
        counters: Counters,
        x: Signal,
        reading: list[Value],
        clears: Value,
    ) -> Value:
        """N-1, which has no groups and takes any number of samples."""
        taught = Signal(name="taught")
        m.d.sync += taught.eq((taught | intake.done & intake.learning) & ~clears)
        m.d.comb += [
            counters.address.eq(intake.beat),
            counters.learn.eq(intake.step & intake.learning),
            counters.fresh.eq(registered(m, ~taught, "fresh")),
            self.dropped.eq(0),
        ]
        negative = Mux(taught, counters.negative, -1)[: len(x)]
        return self._opposite_field(m, platform, intake, ~(negative ^ x), reading[2])[-1]

    def _pairs(
        self,
        m: Module,
        platform: object,
        intake: "_Intake",
        counters: Counters,
        x: Signal,
        reading: list[Value],
        clears: Value,
    ) -> Value:
        options = self._options
        groups = add_module(m, platform, "groups", Groups(options))
        is_command = ~intake.learning & ~intake.recalling
        label, learn, command = self.i.payload.operation
        learns = named(m, intake.step & intake.learning, "learns")
        row = named(m, Mux(intake.recalling, intake.row, groups.open_row), "row")
        m.d.comb += [
            groups.sample.eq(intake.start & learn & ~command),
            groups.label.eq(label),
            groups.close.eq(intake.done & (is_command | intake.learning & intake.last)),
            groups.clear.eq(clears),
            groups.reading.eq(reading[1]),
            groups.row.eq(registered(m, intake.row, "row1")),
            counters.address.eq(self._address(intake.beat, row)),
            counters.learn.eq(learns & groups.accepted),
            counters.fresh.eq(groups.fresh),
        ]
        m.d.sync += self.dropped.eq((self.dropped | learns & ~groups.accepted) & ~clears)

        opposite = self._opposite_field(m, platform, intake, ~(counters.negative ^ x), reading[2])
        judging = _stages(m, reading[0] & intake.at_end, "judging", 4, reset=True)
        # With s the field, s > t is s - 1 >= t, and s > -t is not -s >= t. And s - 1 is ~(-s).
        level = named(m, Mux(groups.positive, ~opposite, opposite), "level")
        fired = Cat((level >= end) == groups.positive for end in (groups.a, groups.b))
        hidden = registered(m, Mux(groups.used, fired, 0), "hidden")
        # The output unit's field is twice the votes. Starting at -1 leaves the answer in the sign.
        votes = Signal(range(-options.rows - 1, options.rows), name="votes", reset_less=True)
        with m.If(intake.start):
            m.d.sync += votes.eq(-1)
        with m.Elif(judging[4] & hidden.xor()):
            m.d.sync += votes.eq(votes + Cat(1, hidden[1]).as_signed())

        thresholds = Signal(len(self._probes["threshold"].out), name="thresholds")
        for half, end in enumerate((groups.a, groups.b)):
            threshold = Mux(groups.used, Mux(groups.positive, end, -end), options.inputs)
            m.d.comb += thresholds.word_select(half, len(thresholds) // 2).eq(threshold)
        self._watch(m, "threshold", thresholds, judging[3])
        self._watch(m, "hidden", hidden, judging[4])
        return ~votes[-1]

    def _address(self, beat: Value, row: Value) -> Value:
        """Address a word of counters by shifts and adds, since a product takes a DSP block."""
        beats, rows = self._options.beats, self._options.rows
        if rows.bit_count() == 1:
            return Cat(row[: rows.bit_length() - 1], beat)
        if beats.bit_count() == 1:
            return Cat(beat[: beats.bit_length() - 1], row)
        return sum((beat << bit for bit in range(rows.bit_length()) if rows >> bit & 1), row)

    def _opposite_field(
        self, m: Module, platform: object, intake: "_Intake", differing: Value, adding: Value
    ) -> Value:
        """Sum `differing`, which comes in stage 1, into the negative of each row's field.

        The sum is ready in stage 3 of the row's last step.
        """
        options = self._options
        count = add_module(m, platform, "count", Popcount(options.lanes, target=options.target))
        if spare := -options.inputs % options.lanes:
            final = registered(m, intake.at_end, "final1")
            differing = Mux(final, differing[:-spare], differing)
        m.d.comb += count.x.eq(differing)
        # -s = 2 differing - N, and the total is the half of that, rounded down.
        start = -options.inputs // 2
        shape = range(start, options.inputs // 2 + 1)
        total = Signal(shape, name="total", reset_less=True)
        length = options.rows if options.beats > 1 else 1
        before = ring(m, platform, total, adding, length, options.target)
        first = _stages(m, intake.first, "first", 2)[2] if options.beats > 1 else Const(1)
        counted = registered(m, count.y, "counted")
        with m.If(adding):
            m.d.sync += total.eq(Mux(first, start, before) + counted)
        return Cat(Const(options.inputs % 2, 1), total).as_signed()

    def _watch(self, m: Module, name: str, value: Value, done: Value) -> None:
        probe = self._probes[name]
        m.d.comb += [probe.out.eq(value), probe.done.eq(done)]


def _input_layout(options: LearningOptions) -> data.StructLayout:
    return data.StructLayout({"data": options.stream_width, "last": 1, "operation": OPERATION_BITS})


class _Intake(wiring.Component):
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
                "i": In(stream.Signature(_input_layout(options))),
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


def _probes(options: LearningOptions) -> list[Probe]:
    """What co-simulation watches during each recall, causes before their effects."""
    steps = options.beats * options.rows
    counters = Field(steps * options.lanes, options.counter_bits, "signed")
    probes = [Probe("counter", "a counter", counters, steps)]
    if pairs := options.pairs:
        thresholds = Field(2 * pairs, options.inputs.bit_length() + 1, "signed")
        probes.append(Probe("threshold", "a threshold", thresholds, pairs))
        probes.append(Probe("hidden", "a hidden unit", signs(2 * pairs), pairs))
    return [*probes, Probe("dropped", "dropped", Field(1, 1, "unsigned"))]


def _stages(m: Module, value: Value, name: str, count: int, *, reset: bool = False) -> list[Value]:
    """`value`, and the same 1 to `count` clocks later."""
    stages = [value]
    for stage in range(1, count + 1):
        stages.append(registered(m, stages[-1], f"{name}{stage}", reset=reset))
    return stages
