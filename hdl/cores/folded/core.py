"""The folded core: its streams, and the wiring between its blocks."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ....sim import Network
from ....sim.errors import argument, check_integer
from ...lib.core import layer_probes, payload_fields
from ...lib.helpers import add_module, concatenate, delayed, named, registered, widened
from ...lib.memory import BankedMemory
from ...lib.options import MAX_VECTOR_BITS, CoreOptions, Target
from ...lib.ports import check_widths, result_field
from .buffers import Buffers
from .image import threshold_words, weight_words
from .lanes import Lanes, Winner
from .loader import Loader
from .plan import assign_rows
from .search import plan_folded
from .sequencer import Sequencer


class FoldedCore(wiring.Component):
    """A whole network on a few lanes, with its weights and thresholds in RAM.

    It takes a vector every `cycles_per_vector` clocks. An idle core offers a result `latency`
    clocks after taking the vector. While `o` is stalled the core takes one more vector and starts
    none. No output depends on an input within a clock, and `i.ready` is 0 during reset.

    Parameters
    ----------
    network : Network
    cycles : int, optional
        The most clocks that a vector may take. By default the core is the fastest that is at most
        15% larger than the smallest.
    loadable : bool
        Adds the ports `load`, `loaded` and `loading`. docs/formats.md describes a load.
    target : str
        The chip family, as for `export`.
    stream_width : int, optional
        Take a vector in beats of so many bits, a multiple of 8, low bits first. One more bit above
        them is "last". An early one ends the vector, which is filled up with 0 bits.
    sideband : int
        Extra bits at the top of both payloads. A result carries those of its vector's last beat.

    Raises
    ------
    InputError
        If an option is out of range, the network is too large, or no core is as fast as `cycles`.

    Ports
    -----
    i : In(stream.Signature(network.inputs + sideband)), or stream_width + 1 + sideband
        Bit i is input i; 1 stands for +1.
    o : Out(stream.Signature(...))
        The output bits, the class index, or the scores, as docs/hardware.md lays them out.
    load : In(stream.Signature(9))
        The bytes of `load_image`. The top bit marks the last.
    loaded : Out(1)
        The memories hold a whole network. It falls with an image's first byte.
    loading : Out(1)
        An image is being taken or judged. Once it falls, `loaded` is the verdict.
    """

    def __init__(
        self,
        network: Network,
        *,
        cycles: int | None = None,
        loadable: bool = False,
        target: Target = "generic",
        stream_width: int | None = None,
        sideband: int = 0,
    ) -> None:
        options = CoreOptions(
            arch="folded",
            cycles=cycles,
            loadable=loadable,
            target=target,
            stream_width=stream_width,
        )
        sideband = check_integer(argument("sideband"), sideband, 0, MAX_VECTOR_BITS)
        check_widths(network)
        self._network = network
        self.plan = plan_folded(network, **asdict(options))
        width = options.stream_width
        self._own_bits = width + 1 if width else self.plan.task.takes.bits
        self.probes = layer_probes(network)
        ports = {
            "i": In(stream.Signature(self._own_bits + sideband)),
            "o": Out(stream.Signature(result_field(network).bits + sideband)),
        }
        if options.loadable:
            ports |= {"load": In(stream.Signature(9)), "loaded": Out(1), "loading": Out(1)}
        super().__init__(ports)

    @property
    def latency(self) -> int:
        """Clocks from taking a vector's last beat to offering its result, in an idle core."""
        return self.plan.latency

    @property
    def cycles_per_vector(self) -> int:
        """Clocks between vectors at full speed."""
        return self.plan.cycles_per_vector

    def elaborate(self, platform: object) -> Module:
        m = Module()
        network, plan = self._network, self.plan
        add = partial(add_module, m, platform)
        steps = add("sequencer", Sequencer(plan))
        buffers = add("buffers", Buffers(plan))
        words, entries = weight_words(network, plan), threshold_words(network, plan)
        weights = add("weights", BankedMemory(plan.memories["weights"], words))
        thresholds = add("thresholds", BankedMemory(plan.memories["thresholds"], entries))
        lanes = add("lanes", Lanes(plan))
        in_last_layer = named(m, steps.layer == len(plan.passes) - 1, "in_last_layer")
        m.d.comb += [
            buffers.start.eq(steps.start),
            buffers.layer.eq(steps.layer),
            buffers.reading.eq(steps.reading),
            buffers.line.eq(steps.line),
            buffers.word.eq(steps.word),
            buffers.fired.eq(lanes.fired),
            buffers.fired_valid.eq(steps.group_done & ~in_last_layer),
            buffers.fired_last.eq(steps.layer_done),
            weights.read_address.eq(steps.weight_address),
            thresholds.read_address.eq(steps.threshold_address),
            lanes.inputs.eq(buffers.inputs),
            lanes.weights.eq(weights.read_data),
            lanes.first_count.eq(steps.first_count),
            lanes.entries.eq(thresholds.read_data),
        ]

        self._collect_layers(m, steps, lanes)
        finishing = steps.layer_done & in_last_layer
        if network.output == "argmax":
            winner = add("winner", Winner(plan))
            m.d.comb += [
                winner.valid.eq(steps.group_done & in_last_layer),
                winner.last.eq(finishing),
                winner.scores.eq(lanes.scores),
            ]
            if plan.task.is_ranked:
                m.d.comb += winner.ranks.eq(lanes.ranks)
            finishing, result = winner.done, winner.index
        else:
            result = widened(network, self.probes[-1].out)

        blocked = Signal()
        is_read = steps.last_read & (in_last_layer if plan.intake == "shared" else steps.layer == 0)
        waiting, filling = self._take_beats(m, buffers, is_read, blocked)
        computing = Signal()
        m.d.comb += steps.start.eq(waiting & ~computing & (~self.o.valid | self.o.ready))
        m.d.sync += [
            computing.eq(steps.start | computing & ~finishing),
            self.o.valid.eq(finishing | self.o.valid & ~self.o.ready),
        ]
        if len(sideband := self.i.payload[self._own_bits :]):
            sideband = delayed(m, sideband, self.i.valid & self.i.ready, "waiting_sideband")
            result = Cat(result, delayed(m, sideband, steps.start, "sideband"))
        m.d.comb += self.o.payload.eq(result)

        if plan.task.loadable:
            loader = add("loader", Loader(plan))
            wiring.connect(m, wiring.flipped(self.load), loader.i)
            m.d.comb += [
                loader.idle.eq(~(filling | waiting | computing)),
                blocked.eq(loader.blocking),
                self.loaded.eq(loader.loaded),
                self.loading.eq(loader.loading),
                weights.write_address.eq(loader.weight_address),
                weights.write_data.eq(loader.weight_data),
                weights.write_enable.eq(loader.weight_enable),
                thresholds.write_address.eq(loader.threshold_address),
                thresholds.write_data.eq(loader.threshold_data),
                thresholds.write_enable.eq(loader.threshold_enable),
            ]
        return m

    def _take_beats(
        self, m: Module, buffers: Buffers, is_read: Value, blocked: Value
    ) -> tuple[Signal, Signal]:
        """Store the input. Returns whether a vector waits, and whether one is being filled up."""
        task = self.plan.task
        running = registered(m, Const(1), "running", reset=True)  # Is 0 during reset.
        waiting = Signal()
        filling = Signal()
        in_use = Signal()
        taken = named(m, self.i.valid & self.i.ready, "taken")
        m.d.comb += [
            self.i.ready.eq(running & ~(waiting | filling | in_use | blocked)),
            buffers.beat_valid.eq(taken | filling),
        ]
        m.d.sync += waiting.eq(buffers.beat_valid & buffers.beat_last | waiting & ~buffers.start)
        if self.plan.intake != "double":
            m.d.sync += in_use.eq(buffers.start | in_use & ~is_read)

        offered = payload_fields(self.i.payload, task.beat_width)
        beat = offered.data
        if task.beats == 1:
            m.d.comb += [buffers.beat.eq(beat), buffers.beat_last.eq(1)]
            return waiting, filling
        number = Signal(range(task.beats), name="beat_number")
        used = (task.takes.bits - 1) % task.beat_width + 1
        padding = Mux(buffers.beat_last, 0, beat[used:]) if used < len(beat) else Cat()
        m.d.comb += [
            buffers.beat_last.eq(number == task.beats - 1),
            buffers.beat.eq(Mux(filling, 0, Cat(beat[:used], padding))),
        ]
        with m.If(buffers.beat_valid):
            m.d.sync += [
                number.eq(Mux(buffers.beat_last, 0, number + 1)),
                filling.eq(~buffers.beat_last & (filling | offered.last)),
            ]
        return waiting, filling

    def _collect_layers(self, m: Module, steps: Sequencer, lanes: Lanes) -> None:
        """Shift each layer's outputs into a register. Synthesis drops all but the result's."""
        taps = self.plan.task.taps
        for index, (each, probe) in enumerate(zip(self.plan.passes, self.probes, strict=True)):
            slots = assign_rows(self._network, index, taps).slots
            piece = lanes.fired[: each.lanes * taps]
            if probe.field.signed:
                piece, slots = lanes.scores, slots // taps
            held = Signal(each.groups * len(piece), name=f"layer{index}_slots", reset_less=True)
            here = steps.layer == index
            with m.If(steps.group_done & here):
                m.d.sync += held.eq(Cat(held[len(piece) :], piece))
            m.d.sync += probe.done.eq(steps.layer_done & here)
            m.d.comb += probe.out.eq(_picked(held, slots.tolist(), probe.field.width))


def _picked(words: Value, places: Sequence[int], width: int) -> Value:
    """The words at `places`, with one slice for each run of neighbours."""
    slices = []
    for _, run in groupby(enumerate(places), key=lambda pair: pair[1] - pair[0]):
        neighbours = [place for _, place in run]
        slices.append(words[neighbours[0] * width : (neighbours[-1] + 1) * width])
    return concatenate(slices)
