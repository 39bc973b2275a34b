"""The folded core: its streams, and the wiring between its blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ....sim import Network
from ....sim.errors import argument, check_integer
from ....sim.model.ports import result_field
from ...lib.core import Probe, layer_probes, payload_fields
from ...lib.helpers import add_module, after, concatenate, delayed, named, registered, widened
from ...lib.memory import BankedMemory
from ...lib.options import MAX_VECTOR_BITS, CoreOptions, Target, options_for
from ...lib.spram import Spram, SpramStorage
from .buffers import Buffers
from .image import scale_words, threshold_words, weight_words
from .lanes import Lanes
from .loader import Loader
from .masks import Masks
from .outputs import Pooling, Scaler, Winner
from .search import plan_folded
from .sequencer import Sequencer
from .task import assign_rows


class _Outputs(NamedTuple):
    """The lanes' `values` by name, in the clocks of a group, of a pixel's last and of the last."""

    values: dict[str, Value]
    valid: Value
    ends_pixel: Value
    last: Value

    def when(self, condition: Value) -> "_Outputs":
        return _Outputs(self.values, *(flag & condition for flag in self[1:]))


class PlannedCore(wiring.Component):
    """`FoldedCore`, from options that have been checked. Those may ask for SPRAM or raw columns."""

    def __init__(self, network: Network, options: CoreOptions, sideband: int) -> None:
        self._network = network
        self.plan = plan_folded(network, options)
        width = options.stream_width
        self._own_bits = width + 1 if width else self.plan.task.outline.takes.bits
        self.probes = layer_probes(network, self.plan.task.last)
        ports = {
            "i": In(stream.Signature(self._own_bits + sideband)),
            "o": Out(stream.Signature(result_field(network).bits + sideband)),
        }
        if self.plan.task.loadable:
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
        contents = {"weights": weight_words, "thresholds": threshold_words, "scales": scale_words}
        memories: dict[str, Any] = {}
        for name, storage in plan.network_memories.items():
            if isinstance(storage, SpramStorage):
                memories[name] = add(name, Spram(storage))
            else:
                memories[name] = add(name, BankedMemory(storage, contents[name](network, plan)))
        in_last_layer = named(m, steps.layer == len(plan.walks) - 1, "in_last_layer")
        outputs = self._compute(m, add, steps, buffers, memories)
        hidden, final = outputs.when(~in_last_layer), outputs.when(in_last_layer)
        m.d.comb += [
            buffers.fired.eq(hidden.values["fired"]),
            buffers.fired_valid.eq(hidden.valid),
            buffers.fired_ends_pixel.eq(outputs.ends_pixel),
            buffers.fired_last.eq(outputs.last),
        ]
        for index, probe in enumerate(self.probes[:-1]):
            self._collect(m, index, probe, outputs.when(steps.layer == index))

        if "scales" in memories:
            final = self._scale(m, add("scaler", Scaler(plan)), memories["scales"], final)
        result = self._collect(m, len(plan.walks) - 1, self.probes[-1], final)
        if network.output == "argmax":
            winner = add("winner", Winner(plan))
            m.d.comb += [
                winner.valid.eq(final.valid),
                winner.last.eq(final.last),
                winner.scores.eq(final.values["scores"]),
            ]
            if plan.task.is_ranked:
                m.d.comb += winner.ranks.eq(final.values["ranks"])
            finishing, result = winner.done, winner.index
        else:
            finishing, result = final.last, widened(network, result)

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
            is_clear = memories["weights"].is_clear if plan.task.in_spram else 1
            m.d.comb += [
                loader.idle.eq(~(filling | waiting | computing) & is_clear),
                blocked.eq(loader.blocking),
                self.loaded.eq(loader.loaded),
                self.loading.eq(loader.loading),
            ]
            for name, memory in memories.items():
                m.d.comb += [
                    memory.write_address.eq(getattr(loader, f"{name}_address")),
                    memory.write_data.eq(getattr(loader, f"{name}_data")),
                    memory.write_enable.eq(getattr(loader, f"{name}_enable")),
                ]
        return m

    def _compute(
        self,
        m: Module,
        add: Callable[..., Any],
        steps: Sequencer,
        buffers: Buffers,
        memories: dict[str, BankedMemory],
    ) -> _Outputs:
        """Wire the way of a step, from the memories through the lanes to the pool."""
        plan = self.plan
        masks, lanes = add("masks", Masks(plan, steps)), add("lanes", Lanes(plan))
        m.d.comb += [
            *_connected(steps, buffers, ["start", "layer", "reading", "position"]),
            *_connected(steps, masks, masks.follows),
            memories["weights"].read_address.eq(steps.weight_position[plan.slice_bits :]),
            memories["thresholds"].read_address.eq(steps.threshold_address),
            masks.read.eq(buffers.read),
            lanes.inputs.eq(masks.inputs),
            lanes.weights.eq(memories["weights"].read_data),
            lanes.clear.eq(steps.clear),
            lanes.entries.eq(memories["thresholds"].read_data),
        ]
        if plan.task.scans[0].is_integer:
            m.d.comb += lanes.takes_integers.eq(registered(m, steps.layer == 0, "in_first_layer"))
            if plan.slice_bits:
                place = steps.weight_position[: plan.slice_bits]
                m.d.comb += lanes.slice.eq(registered(m, place, "slice"))
        source = lanes
        if plan.pool_stages:
            source = add("pool", Pooling(plan, lanes))
            m.d.comb += _connected(steps, source, ["window_done", "group_done"])
            for name in lanes.outputs:
                m.d.comb += getattr(source, f"window_{name}").eq(getattr(lanes, name))
        values = {name: getattr(source, name) for name in lanes.outputs}
        return _Outputs(values, steps.group_done, steps.pixel_done, steps.layer_done)

    def _scale(self, m: Module, scaler: Scaler, scales: BankedMemory, final: _Outputs) -> _Outputs:
        m.d.comb += [
            scaler.valid.eq(final.valid),
            scaler.last.eq(final.last),
            scaler.fields.eq(final.values["scores"]),
            scales.read_address.eq(scaler.address),
            scaler.entries.eq(scales.read_data),
        ]
        stages, values = self.plan.scale_stages, {"scores": scaler.scores}
        if self.plan.task.is_ranked:
            values["ranks"] = after(m, final.values["ranks"], stages, "ranks")
        return _Outputs(values, *after(m, Cat(final[1:]), stages, "scaling", reset=True))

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
        m.d.comb += [
            buffers.beat_last.eq(number == task.beats - 1),
            buffers.beat.eq(Mux(filling, 0, beat)),
        ]
        with m.If(buffers.beat_valid):
            m.d.sync += [
                number.eq(Mux(buffers.beat_last, 0, number + 1)),
                filling.eq(~buffers.beat_last & (filling | offered.last)),
            ]
        return waiting, filling

    def _collect(self, m: Module, index: int, probe: Probe, outputs: _Outputs) -> Value:
        """Shift a layer's outputs into a register, for its probe. Returns all that it holds.

        That is one pixel, or all if they are the result. Synthesis drops what only a probe reads.
        """
        plan, walk = self.plan, self.plan.walks[index]
        slots, group_slots = assign_rows(self._network, index, plan.task.taps).slots, walk.lanes
        if probe.field.signed:
            piece, slots = outputs.values["scores"], slots // plan.task.taps
        else:
            group_slots *= plan.task.taps
            piece = outputs.values["fired"][:group_slots]
        is_result = probe is self.probes[-1] and self._network.output != "argmax"
        starts = range(walk.scan.pixels if is_result else 1)
        pixels = [(start * walk.groups * group_slots + slots).tolist() for start in starts]
        bits = len(pixels) * walk.groups * len(piece)
        held = Signal(bits, name=f"layer{index}_slots", reset_less=True)
        with m.If(outputs.valid):
            m.d.sync += held.eq(Cat(held[len(piece) :], piece))
        m.d.sync += probe.done.eq(outputs.ends_pixel)
        m.d.comb += probe.out.eq(_picked(held, pixels[-1], probe.field.width))
        return _picked(held, [slot for pixel in pixels for slot in pixel], probe.field.width)


class FoldedCore(PlannedCore):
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
        By default a vector is one beat, but the image of a convolution comes in bytes.
    sideband : int
        Extra bits at the top of both payloads. A result carries those of its vector's last beat.

    Raises
    ------
    InputError
        If an option is out of range, the network is too large, or no core is as fast as `cycles`.

    Ports
    -----
    i : In(stream.Signature(bits + sideband)), with the bits of a vector or stream_width + 1
        Bit i is input i; 1 stands for +1. Integers lie side by side, the first lowest.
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
        options = options_for(
            network,
            arch="folded",
            cycles=cycles,
            loadable=loadable,
            target=target,
            stream_width=stream_width,
        )
        sideband = check_integer(argument("sideband"), sideband, 0, MAX_VECTOR_BITS)
        super().__init__(network, options, sideband)


def _connected(source: wiring.Component, sink: wiring.Component, names: Sequence[str]) -> list[Any]:
    """The statements that join ports of the same name."""
    return [getattr(sink, name).eq(getattr(source, name)) for name in names]


def _picked(words: Value, places: Sequence[int], width: int) -> Value:
    """The words at `places`, with one slice for each run of neighbours."""
    slices = []
    for _, run in groupby(enumerate(places), key=lambda pair: pair[1] - pair[0]):
        neighbours = [place for _, place in run]
        slices.append(words[neighbours[0] * width : (neighbours[-1] + 1) * width])
    return concatenate(slices)
