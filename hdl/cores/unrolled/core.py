"""Cores that give every weight its own logic."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ....sim import Network
from ....sim.errors import argument, check_integer
from ....sim.model.ports import input_field, layer_field, result_field
from ...lib.core import layer_probes
from ...lib.helpers import add_module, delayed, named, widened
from ...lib.options import MAX_VECTOR_BITS, CoreOptions, Target, check_target
from ...lib.ports import check_widths
from .blocks import PlannedLogic
from .plan import Stages, argmax_rounds, plan_network, schedule


class Argmax(wiring.Component):
    """Finds the highest score in a knock-out tournament, in which `order` breaks ties.

    Ports
    -----
    scores : In(len(order) * score_width)
        Signed, with unit 0's in the lowest bits.
    winner : Out(index_width)
        Follows `scores` after `stages.last - stages.first` clocks in which the extra port
        `advance` is 1.
    """

    def __init__(
        self, order: Sequence[int], score_width: int, index_width: int, stages: Stages
    ) -> None:
        self._order = order
        self._score_width = score_width
        self._stages = stages
        ports = {"scores": In(len(order) * score_width), "winner": Out(index_width)}
        super().__init__({"advance": In(1), **ports} if stages.registered else ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()

        def registered(values: list[Value], name: str) -> list[Value]:
            return [delayed(m, value, self.advance, f"{name}{k}") for k, value in enumerate(values)]

        scores = [self.scores.word_select(u, self._score_width).as_signed() for u in self._order]
        units = [Const(unit, len(self.winner)) for unit in self._order]
        stage = self._stages.first
        for number, round_stage in enumerate(self._stages.of_cell):
            if round_stage > stage:
                stage = round_stage
                scores = registered(scores, f"stage{stage}_score")
                units = registered(units, f"stage{stage}_unit") if number else units
            for left in range(len(scores) // 2):
                match = f"round{number}_match{left}"
                upset = named(m, scores[left + 1] > scores[left], f"{match}_upset")
                for values, kind in ((scores, "score"), (units, "unit")):
                    better = Mux(upset, values.pop(left + 1), values[left])
                    values[left] = named(m, better, f"{match}_{kind}")
        m.d.comb += self.winner.eq(units[0])
        return m


class CombinationalCore(wiring.Component):
    """A whole network as logic without registers.

    Parameters
    ----------
    network : Network
    target : str
        The chip family, as for `export`.

    Raises
    ------
    InputError
        If the network has a convolution or is too large to unroll.

    Ports
    -----
    x : In(network.layers[0].takes.bits)
        Bit i is input i; 1 stands for +1. Integers lie side by side, the first in the lowest bits.
    y : Out
        The output bits, the class index, or the scores, as docs/hardware.md lays them out.
    """

    def __init__(self, network: Network, *, target: Target = "generic") -> None:
        self._datapath = _Datapath(network, target, depth=1)
        self.probes = self._datapath.probes
        super().__init__({"x": In(input_field(network).bits), "y": Out(result_field(network).bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        result = self._datapath.build(m, platform, self.x)
        m.d.comb += self.y.eq(widened(self._datapath.network, result))
        return m


class PipelinedCore(wiring.Component):
    """A whole network that takes a vector on every clock.

    A result is offered `latency` clocks after its vector was taken. While `o` is stalled the
    whole pipeline holds. `i.ready` comes straight from a register, and is 0 during reset.

    Parameters
    ----------
    network : Network
    target : str
        The chip family, as for `export`.
    pipeline_depth : int, optional
        Register stages, which is also the latency. By default, one for about every four LUTs.
    sideband : int
        Extra bits at the top of both payloads, which travel along unchanged.

    Raises
    ------
    InputError
        If an option is out of range, or the network has a convolution or is too large to unroll.

    Ports
    -----
    i : In(stream.Signature(network.layers[0].takes.bits + sideband))
        Bit i is input i; 1 stands for +1. Integers lie side by side, the first in the lowest bits.
    o : Out(stream.Signature(...))
        The output bits, the class index, or the scores, as docs/hardware.md lays them out.
    """

    def __init__(
        self,
        network: Network,
        *,
        target: Target = "generic",
        pipeline_depth: int | None = None,
        sideband: int = 0,
    ) -> None:
        depth = CoreOptions(pipeline_depth=pipeline_depth).pipeline_depth
        sideband = check_integer(argument("sideband"), sideband, 0, MAX_VECTOR_BITS)
        self._datapath = _Datapath(network, target, depth)
        self.probes = self._datapath.probes
        self._inputs, outputs = input_field(network).bits, result_field(network).bits
        super().__init__(
            {
                "i": In(stream.Signature(self._inputs + sideband)),
                "o": Out(stream.Signature(outputs + sideband)),
            }
        )

    @property
    def latency(self) -> int:
        """Clocks from taking a vector to offering its result."""
        return self._datapath.schedule.depth

    @property
    def cycles_per_vector(self) -> int:
        """Clocks between vectors at full speed, which is always 1."""
        return 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timing = self._datapath.schedule
        advance = Signal()
        m.d.comb += self.i.ready.eq(advance)

        def at_output(value: Value, name: str, first: int) -> Value:
            for stage in range(first + 1, timing.depth + 1):
                value = delayed(m, value, advance, f"{name}_stage{stage}")
            return value

        x, sideband = self.i.payload[: self._inputs], self.i.payload[self._inputs :]
        result = self._datapath.build(m, platform, x, advance)
        result = at_output(result, "result", timing.argmax.last)
        if len(sideband):
            result = Cat(result, at_output(sideband, "sideband", 0))
        occupied = Signal(timing.depth)
        valid = Cat(self.i.valid, occupied)
        m.d.sync += occupied.eq(Mux(advance, valid[:-1], occupied))
        for probe, stages in zip(self.probes, timing.layers, strict=True):
            m.d.comb += probe.done.eq(valid[stages.last] & advance)

        # The pipeline learns of a stall one clock late. `spare` catches the result it pushes out.
        spare = delayed(m, result, advance, "spare")
        spare_full = Signal()
        offered = Signal(len(result))
        stalled = self.o.valid & ~self.o.ready
        m.d.sync += [spare_full.eq(stalled), advance.eq(~stalled)]
        width = len(result) - len(sideband)
        m.d.comb += [
            offered.eq(Mux(spare_full, spare, result)),
            self.o.valid.eq(spare_full | valid[-1]),
            self.o.payload.eq(
                Cat(widened(self._datapath.network, offered[:width]), offered[width:])
            ),
        ]
        return m


class _Datapath:
    """The layers and the argmax, which both cores chain in the same way."""

    def __init__(self, network: Network, target: Target, depth: int | None) -> None:
        check_target(target)
        check_widths(network)
        self.network = network
        self._netlists = plan_network(network, target)
        self.schedule = schedule(self._netlists, argmax_rounds(network), depth)
        self.probes = layer_probes(network)

    def build(self, m: Module, platform: object, x: Value, advance: Value = None) -> Value:
        def add(name: str, block: wiring.Component) -> None:
            add_module(m, platform, name, block)
            if "advance" in block.signature.members:
                m.d.comb += block.advance.eq(advance)

        for index, (netlist, probe) in enumerate(zip(self._netlists, self.probes, strict=True)):
            layer = PlannedLogic(netlist, self.schedule.layers[index])
            add(f"layer{index}", layer)
            m.d.comb += [layer.x.eq(x), probe.out.eq(layer.y)]
            x = probe.out
        if self.network.output != "argmax":
            return x
        scores, index_width = layer_field(self.network, -1), result_field(self.network).width
        order = self.network.tie_order or range(scores.count)
        argmax = Argmax(order, scores.width, index_width, self.schedule.argmax)
        add("argmax", argmax)
        m.d.comb += argmax.scores.eq(x)
        return argmax.winner
