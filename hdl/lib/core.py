# amaranth: UnusedElaboratable=no
"""The contract between any core and what surrounds it: a bus, or a board's serial link."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...sim import Network
from ...sim.model.fields import Field
from ...sim.model.ports import layer_field
from .helpers import add_module, concatenate
from .options import Arch, Target
from .sizes import ceil_div


def payload_fields(payload: Value, data_bits: int, user_bits: int = 0) -> data.View:
    """View a payload's bits, from the lowest, as the fields `data`, `last` and `user`.

    The components' own payloads stay flat, since their shapes are public. In one that ends with
    `data`, the other fields have no bits.
    """
    flat = Value.cast(payload)
    last_bits = int(len(flat) > data_bits)
    layout = data.StructLayout({"data": data_bits, "last": last_bits, "user": user_bits})
    return layout(flat[: layout.size])


class CoreStream(NamedTuple):
    """A core's stream. `payload` views the port's bits, `flat`, as `data`, `last` and `user`."""

    flat: Value
    payload: data.View
    valid: Value = Const(1)  # A combinational core has no handshake.
    ready: Value = Const(1)

    @classmethod
    def of(cls, port: stream.Interface, data_bits: int, user_bits: int = 0) -> "CoreStream":
        payload = payload_fields(port.payload, data_bits, user_bits)
        return cls(port.payload, payload, port.valid, port.ready)

    @classmethod
    def of_wires(cls, port: Value) -> "CoreStream":
        return cls(port, payload_fields(port, len(port)))

    def put(self, bits: Value, last: Value, user: Value = ()) -> Any:
        """The statement that drives the payload. Padding above `data` is dropped.

        A folded core has a sideband bit above the fields, which carries `last` to its result.
        """
        return self.flat.eq(Cat(bits[: len(self.payload.data)], last, user, last))


class LoadPort(NamedTuple):
    """The stream that takes a load image, and the two status signals that `FoldedCore` explains."""

    image: CoreStream
    loaded: Signal
    loading: Signal


class Probe:
    """A signal inside a core that co-simulation compares with the model.

    For each result, the values of `field` pass `out` in `words` equal parts, each in a clock in
    which `done` is 1. `label` names them in the testbench's messages. The signals are NAME_out and
    NAME_done in Verilog. Never change those names: files exported earlier are probed by them.
    They lie in the component's module, or in the top module unless it `is_inside`.
    """

    def __init__(
        self, name: str, label: str, field: Field, words: int = 1, *, is_inside: bool = True
    ) -> None:
        self.name, self.label, self.field, self.words = name, label, field, words
        self.is_inside = is_inside
        self.out = Signal(field.bits // words, name=f"{name}_out")
        self.done = Signal(name=f"{name}_done")


def layer_probes(network: Network, last: Field | None = None) -> tuple[Probe, ...]:
    """A probe for the outputs of each layer, a pixel at a time. A core may widen the `last`."""
    fields = [layer_field(network, index) for index in range(len(network.layers))]
    fields[-1] = last or fields[-1]
    pixels = (layer.outputs // layer.units for layer in network.layers)
    layers = enumerate(zip(fields, pixels, strict=True))
    return tuple(Probe(f"layer{k}", f"layer {k}", *layer) for k, layer in layers)


@dataclass(frozen=True, kw_only=True)
class Core:
    """Any core, as a bus or the serial link sees it.

    It is not a module itself. `add_to` puts its parts straight into the module around it, so that
    the probes keep their paths in Verilog.

    Attributes
    ----------
    component
        What computes.
    stages
        What stands before it, nearest first. Each adds itself to a module, for a platform.
    probes
        With causes before effects.
    takes, gives
        The layout of a vector, and of a result.
    i, o, beat_width
        A vector arrives on `i` in beats of `beat_width` bits, low bits first. `i.payload.data` is
        narrower where a beat has padding. `last` ends a vector, and is passed on to its result.
    load, flags
        The port for load images, if there is one, and output bits beside the streams, by name.
    latency
        Clocks from taking a vector's last beat to handing over its result; 0 without a clock.
    cycles_per_vector, cycles_per_sample
        Clocks between vectors at full speed, and between the samples that a core learns from.
    busy_clocks
        The clocks from a vector's last beat until the next may begin, however slow they come.
    sending_clocks, pause
        The clocks in which an idle core takes a vector, and the longest that it keeps a beat
        waiting in the middle of one.
    weights_per_clock
        The weights or counter bits read on each clock, which set the cost of simulating it.
        None where the whole network is logic.
    is_eager
        Whether `i.ready` rises unasked, and then falls only for a beat, an image or a reset. Such
        a core can hold a vector while a result waits.
    loads_within_vector
        Whether an image may come between two beats of a vector.
    is_pruned
        Whether units that nothing reads are left out, so that their probe bits stay 0.
    facts
        Rows for the table at the top of the data sheet.
    """

    component: wiring.Component
    stages: tuple[Callable[[Module, object], None], ...] = ()
    probes: tuple[Probe, ...]
    takes: Field
    gives: Field
    i: CoreStream
    o: CoreStream
    beat_width: int
    load: LoadPort | None = None
    flags: Mapping[str, Signal] = field(default_factory=dict)
    latency: int
    cycles_per_vector: int
    cycles_per_sample: int | None = None
    busy_clocks: int
    sending_clocks: int
    pause: int = 0
    weights_per_clock: int | None = None
    is_eager: bool = False
    loads_within_vector: bool = True
    is_pruned: bool = False
    facts: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, component: Any, takes: Field, beat_width: int, **more: Any) -> "Core":
        """A component by itself. It has `probes`, and if it is clocked it states its timing."""
        latency = getattr(component, "latency", 0)
        cycles = getattr(component, "cycles_per_vector", 1)
        return cls(
            component=component,
            probes=tuple(component.probes),
            takes=takes,
            beat_width=beat_width,
            latency=latency,
            cycles_per_vector=cycles,
            busy_clocks=max(latency + 1, cycles),
            sending_clocks=ceil_div(takes.bits, beat_width),
            **more,
        )

    @property
    def clocked(self) -> bool:
        return self.latency > 0

    @property
    def beats(self) -> int:
        """The beats of a whole vector."""
        return ceil_div(self.takes.bits, self.beat_width)

    @property
    def user_bits(self) -> int:
        return len(self.i.payload.user)

    def add_to(self, m: Module, platform: object) -> None:
        add_module(m, platform, "core", self.component)
        for add_stage in self.stages:
            add_stage(m, platform)


def forward(source: stream.Interface, sink: stream.Interface | CoreStream) -> list[Any]:
    """The statements that join two streams. The sink drops any bits that it has no room for."""
    payload, valid = Value.cast(sink.payload).eq(source.payload), sink.valid.eq(source.valid)
    return [payload, source.ready.eq(sink.ready), valid]


@dataclass(frozen=True)
class Estimate:
    """The size and timing of a core, as `estimate` predicts them.

    Attributes
    ----------
    arch, target : str
        The architecture and the chip family.
    cells, ram_blocks : int
        Counted as in `Measurement`. The generic target is counted on iCE40.
    latency, cycles_per_vector : int
        In clocks, as in `Export`.
    exact_latency : bool
        False for a large pipelined core, whose latency is scaled up from a sample of its units.
    spram_blocks : int
        Only a board's core has any.
    """

    arch: Arch
    target: Target
    cells: int
    ram_blocks: int
    latency: int
    cycles_per_vector: int
    exact_latency: bool = True
    spram_blocks: int = 0


class Gather(wiring.Component):
    """Collects a vector, low bits first, at a beat a clock. It is offered one clock later.

    Both payloads have the fields `data` and `last`. An early `last` ends the vector, which is
    filled up with 0 bits. A vector carries the `last` of its final beat, and the `sideband` bits
    above that.
    """

    def __init__(self, beat_width: int, vector_width: int, sideband: int = 0) -> None:
        self._widths = beat_width, vector_width
        super().__init__(
            {
                "i": In(stream.Signature(beat_width + 1 + sideband)),
                "o": Out(stream.Signature(vector_width + 1 + sideband)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat_width, vector_width = self._widths
        beat = payload_fields(self.i.payload, beat_width)
        pieces = [
            Signal(min(beat_width, vector_width - start), name=f"piece{place}", reset_less=True)
            for place, start in enumerate(range(0, vector_width, beat_width))
        ]
        position = Signal(len(pieces), init=1)  # One-hot.
        vector_last = Signal.like(self.i.payload[beat_width:], name="vector_last", reset_less=True)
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
            m.d.sync += [vector_last.eq(self.i.payload[beat_width:]), position.eq(position << 1)]
            with m.If(beat.last | position[-1]):
                m.d.sync += [self.o.valid.eq(1), position.eq(1)]
        # The first beat clears the other pieces, in case the vector ends early.
        for place, piece in enumerate(pieces):
            with m.If(taken & (position[0] | position[place])):
                m.d.sync += piece.eq(Mux(position[0], 0, beat.data) if place else beat.data)
        return m


def behind_gather(core: Core, beat_width: int) -> Core:
    """`core`, which takes only whole vectors, as one that takes beats of `beat_width` bits."""
    gather, beats = Gather(beat_width, core.takes.bits), ceil_div(core.takes.bits, beat_width)

    def add_gather(m: Module, platform: object) -> None:
        add_module(m, platform, "gather", gather)
        m.d.comb += forward(gather.o, core.component.i)

    return replace(
        core,
        stages=(*core.stages, add_gather),
        i=CoreStream.of(gather.i, beat_width),
        beat_width=beat_width,
        latency=core.latency + 1,
        cycles_per_vector=max(core.cycles_per_vector, beats),
        sending_clocks=beats,
    )
