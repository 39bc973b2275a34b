# amaranth: UnusedElaboratable=no
"""The stage that encodes raw columns, and any core with that stage before it."""

from dataclasses import replace
from functools import partial

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...lib.core import Core, CoreStream, Gather, Probe, forward, payload_fields
from ...lib.helpers import add_module, named, registered
from ...lib.options import has_load_port
from ...lib.sizes import ceil_div
from .logic import Comparators
from .plan import RawPlan
from .streams import Queue, payload, tagged
from .table import LevelTable

ENCODED = "encoded"
"""The name of the probe on the inputs that the stage makes."""


class RawStage(wiring.Component):
    """Turns beats of raw columns into the beats of a core. Both have `data` and `last`.

    Ports
    -----
    word, word_done
        Each word of inputs as it is made, for the probe.
    image_wanted, image_allowed
        Only before a loadable core: an image is on offer, and it may go to the core. It waits until
        every vector that has begun has left the stage, so that none meets two sets of levels.
    image_byte, image_taken, image_open, loaded, loading
        What the core's load port shows.
    """

    def __init__(self, plan: RawPlan) -> None:
        self.plan = plan
        ports = {
            "i": In(stream.Signature(plan.beat_width + 1)),
            "o": Out(stream.Signature(plan.core_width + 1)),
            "word": Out(plan.word_bits),
            "word_done": Out(1),
        }
        if has_load_port(plan.options):
            flags = "image_wanted", "image_taken", "image_open", "loaded", "loading"
            ports |= {"image_byte": In(8), **dict.fromkeys(flags, In(1)), "image_allowed": Out(1)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m, plan = Module(), self.plan
        add = partial(add_module, m, platform)
        may_begin = Signal(init=1)
        windows, has_begun = self._take_beats(m, may_begin)
        busy = [has_begun]
        if plan.gathers:
            window = add("window", Gather(len(payload(windows).data), plan.window_bits, 1))
            m.d.comb += forward(windows, window.i)
            busy.append((windows := window.o).valid)

        packer = add("packer", Gather(plan.word_bits, plan.core_width, 1))
        if plan.in_table:
            table = add("scanner", LevelTable(plan))
            m.d.comb += [*forward(windows, table.i), *forward(table.o, packer.i)]
            busy.append(table.o.valid)
            for name in ("image_byte", "image_taken", "image_open") * bool(plan.image_offset):
                m.d.comb += getattr(table, name).eq(getattr(self, name))
        else:
            logic, gathered = add("comparators", comparators(plan)), payload(windows)
            m.d.comb += [
                logic.codes.eq(gathered.data),
                packer.i.payload.eq(Cat(logic.inputs, gathered.ends, gathered.last)),
                packer.i.valid.eq(windows.valid),
                windows.ready.eq(packer.i.ready),
            ]
        word, used = payload(packer.i), (plan.gives.bits - 1) % plan.word_bits + 1
        m.d.comb += [
            self.word.eq(Mux(word.ends, word.data[:used], word.data)),
            self.word_done.eq(packer.i.valid & packer.i.ready),
        ]

        sink, packed = self.o, payload(packer.o)
        busy.append(packer.o.valid)
        if plan.is_queued:
            queue = add("queue", Queue(plan.memories["queued inputs"]))
            m.d.comb += forward(queue.o, self.o)
            busy.append(~queue.is_empty)
            sink = queue.i
        m.d.comb += [
            sink.payload.eq(Cat(packed.data, packed.ends & packed.last)),
            sink.valid.eq(packer.o.valid),
            packer.o.ready.eq(sink.ready),
        ]
        if has_load_port(plan.options):
            wanted = registered(m, self.image_wanted, "wanted", reset=True)
            m.d.comb += [
                may_begin.eq(self.loaded & ~self.loading & ~wanted),
                self.image_allowed.eq(self.loading | wanted & ~Cat(busy).any()),
            ]
        return m

    def _take_beats(self, m: Module, may_begin: Value) -> tuple[stream.Interface, Value]:
        """Mark each vector's final beat, and fill up one that ends early.

        Returns those beats, and whether a vector has begun.
        """
        plan = self.plan
        offered = payload_fields(self.i.payload, plan.beat_width)
        beats = tagged(min(plan.beat_width, plan.takes.bits)).create(path=("beat",))
        beat, number, filling = payload(beats), Const(0), Const(0)
        if plan.beats > 1:
            number, filling = Signal(range(plan.beats), name="number"), Signal(name="fills")
            with m.If(beats.valid & beats.ready):
                m.d.sync += [
                    number.eq(Mux(beat.ends, 0, number + 1)),
                    filling.eq(~beat.ends & beat.last),
                ]
        has_begun = named(m, number != 0, "has_begun")
        is_open = named(m, ~filling & (has_begun | may_begin), "is_open")
        m.d.comb += [
            beat.data.eq(Mux(filling, 0, offered.data)),
            beat.ends.eq(number == plan.beats - 1),
            beat.last.eq(filling | offered.last),
            beats.valid.eq(filling | self.i.valid & is_open),
            self.i.ready.eq(beats.ready & is_open),
        ]
        return beats, has_begun


def comparators(plan: RawPlan) -> Comparators:
    return Comparators(plan.ladders, plan.code, plan.value, plan.copies)


def _add_stage(inner: Core, stage: RawStage, probe: Probe, m: Module, platform: object) -> None:
    add_module(m, platform, "raw", stage)
    beat = payload_fields(stage.o.payload, stage.plan.core_width)
    m.d.comb += [
        inner.i.put(Cat(beat.data, Const(0, 7)), beat.last),
        inner.i.valid.eq(stage.o.valid),
        stage.o.ready.eq(inner.i.ready),
        probe.out.eq(stage.word),
        probe.done.eq(stage.word_done),
    ]
    if load := inner.load:
        m.d.comb += [
            load.image.valid.eq(stage.image_wanted & stage.image_allowed),
            stage.image_byte.eq(load.image.payload.data),
            stage.image_taken.eq(load.image.valid & load.image.ready),
            stage.image_open.eq(load.image.ready),
            stage.loaded.eq(load.loaded),
            stage.loading.eq(load.loading),
        ]


class _Wired(wiring.Component):
    """A core without registers, and comparators before it. Both lie in this one module."""

    def __init__(self, inner: Core, plan: RawPlan, probe: Probe) -> None:
        self._inner, self._logic, self._probe = inner.component, comparators(plan), probe
        super().__init__({"x": In(plan.takes.bits), "y": Out(inner.gives.bits)})

    def elaborate(self, platform: object) -> Module:
        inner, encoded = self._inner, self._probe.out
        m: Module = inner.elaborate(platform)
        logic = add_module(m, platform, "comparators", self._logic)
        m.d.comb += [logic.codes.eq(self.x), encoded.eq(logic.inputs)]
        m.d.comb += [inner.x.eq(encoded), self.y.eq(inner.y)]
        return m


def behind_stage(inner: Core, plan: RawPlan) -> Core:
    """`inner`, which was made with the plan's `core_options`, as a core that takes raw columns."""
    words = ceil_div(plan.gives.bits, plan.word_bits)
    padded = replace(plan.gives, count=words * plan.word_bits // plan.gives.width)
    probe = Probe(ENCODED, "encoded input", padded, words, is_inside=False)
    facts = {**_facts(plan), **inner.facts}
    core = replace(inner, takes=plan.takes, probes=(probe, *inner.probes), facts=facts)
    if not inner.clocked:
        wired = _Wired(inner, plan, probe)
        i, o = CoreStream.of_wires(wired.x), CoreStream.of_wires(wired.y)
        return replace(core, component=wired, i=i, o=o, beat_width=len(wired.x))
    stage, load = RawStage(plan), inner.load
    return replace(
        core,
        stages=(*inner.stages, partial(_add_stage, inner, stage, probe)),
        i=CoreStream.of(stage.i, plan.beat_width),
        beat_width=plan.beat_width,
        load=load and load._replace(image=load.image._replace(valid=stage.image_wanted)),
        latency=plan.latency + inner.latency,
        cycles_per_vector=max(plan.cycles_per_vector, inner.cycles_per_vector),
        busy_clocks=plan.latency + inner.busy_clocks,
        sending_clocks=plan.cycles_per_vector,
        pause=max(plan.steps) - 1,
        is_eager=False,
        loads_within_vector=False,
    )


def _facts(plan: RawPlan) -> dict[str, str]:
    how = f"in logic, {plan.window:,} column{'s' * (plan.window > 1)} at a time"
    facts = {"Encoding": "from a table, a comparison a clock" if plan.in_table else how}
    return facts | {f"Memory for {name}": str(each) for name, each in plan.memories.items()}
