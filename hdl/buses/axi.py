# amaranth: UnusedElaboratable=no
"""Gives a streaming core the ports of AXI4-Stream."""

from amaranth.hdl import Cat, ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...sim import Network
from ..cores.folded.core import FoldedCore
from ..cores.folded.plan import FoldedPlan
from ..cores.unrolled.core import PipelinedCore
from ..lib.gather import Gather
from ..lib.helpers import add_module
from ..lib.options import CoreOptions
from ..lib.ports import result_field, whole_bytes
from ..lib.probes import Probe


class AxiStreamTop(wiring.Component):
    """The top module of a clocked export. docs/hardware.md describes its ports."""

    loadable = False

    def __init__(
        self,
        inputs: int,
        beat_width: int,
        result_bits: int,
        more_ports: dict[str, wiring.Member],
        user_bits: int = 0,
    ) -> None:
        self.beat_width = beat_width
        self.beats = -(-inputs // beat_width)
        self.user_bits = user_bits
        super().__init__(
            {
                "aclk": In(1),
                "aresetn": In(1),
                "s_axis_tdata": In(beat_width),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "s_axis_tlast": In(1),
                **({"s_axis_tuser": In(user_bits)} if user_bits else {}),
                "m_axis_tdata": Out(whole_bytes(result_bits)),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
                "m_axis_tlast": Out(1),
                **more_ports,
            }
        )

    @property
    def folding(self) -> FoldedPlan | None:
        return None

    def _around(self, core: wiring.Component, platform: object) -> Module:
        """A module with the clock, the reset, and `core` driving the output stream."""
        m = Module()
        m.domains.sync = domain = ClockDomain(local=True)
        m.d.comb += [domain.clk.eq(self.aclk), domain.rst.eq(~self.aresetn)]
        add_module(m, platform, "core", core)
        m.d.comb += [
            self.m_axis_tdata.eq(core.o.payload[:-1]),
            self.m_axis_tlast.eq(core.o.payload[-1]),
            self.m_axis_tvalid.eq(core.o.valid),
            core.o.ready.eq(self.m_axis_tready),
        ]
        return m


class AxiStreamCore(AxiStreamTop):
    """A pipelined or folded core behind those ports."""

    def __init__(self, network: Network, options: CoreOptions) -> None:
        self._inputs = network.inputs
        beat_width = options.stream_width or whole_bytes(network.inputs)
        self._core = _streaming_core(network, options)
        # A folded core stores its beats itself, since RAM is cheaper than flip-flops.
        self._gathers = beat_width < network.inputs and options.arch != "folded"
        self.loadable = options.loadable
        load_ports = {
            "s_axis_load_tdata": In(8),
            "s_axis_load_tvalid": In(1),
            "s_axis_load_tready": Out(1),
            "s_axis_load_tlast": In(1),
        }
        super().__init__(
            network.inputs,
            beat_width,
            result_field(network).bits,
            load_ports if self.loadable else {},
        )

    @property
    def folding(self) -> FoldedPlan | None:
        return self._core.plan if isinstance(self._core, FoldedCore) else None

    @property
    def latency(self) -> int:
        """Clocks from taking a vector's last beat to handing over its result."""
        return self._core.latency + self._gathers

    @property
    def cycles_per_vector(self) -> int:
        return max(self.beats, self._core.cycles_per_vector)

    @property
    def probes(self) -> tuple[Probe, ...]:
        return self._core.probes

    def elaborate(self, platform: object) -> Module:
        core = self._core
        m = self._around(core, platform)
        source = core.i
        if self._gathers:
            gather = Gather(self.beat_width, self._inputs)
            add_module(m, platform, "gather", gather)
            wiring.connect(m, gather.o, core.i)
            source = gather.i
        # Where a core takes beats, tlast both ends a vector and is its sideband.
        lasts = self.s_axis_tlast.replicate(2 if self.beats > 1 and not self._gathers else 1)
        m.d.comb += [
            source.payload.eq(Cat(self.s_axis_tdata[: len(source.payload) - len(lasts)], lasts)),
            source.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(source.ready),
        ]
        if self.loadable:
            m.d.comb += [
                core.load.payload.eq(Cat(self.s_axis_load_tdata, self.s_axis_load_tlast)),
                core.load.valid.eq(self.s_axis_load_tvalid),
                self.s_axis_load_tready.eq(core.load.ready),
            ]
        return m


def _streaming_core(network: Network, options: CoreOptions) -> PipelinedCore | FoldedCore:
    if options.arch == "pipelined":
        return PipelinedCore(
            network, target=options.target, pipeline_depth=options.pipeline_depth, sideband=1
        )
    width = options.stream_width
    return FoldedCore(
        network,
        cycles=options.cycles,
        loadable=options.loadable,
        target=options.target,
        stream_width=width if width and width < network.inputs else None,
        sideband=1,
    )
