# amaranth: UnusedElaboratable=no
"""The learning core behind AXI4-Stream ports, and its Verilog."""

from dataclasses import asdict

from amaranth.hdl import Cat, Module
from amaranth.lib.wiring import Out

from ....sim.model.network import shape_text
from ...buses.axi import AxiStreamTop
from ...verilog.source import recorded_source
from .core import LearningCore
from .options import OPERATION_BITS, LearningOptions


class LearningTop(AxiStreamTop):
    """`s_axis_tuser` carries the operation."""

    def __init__(self, options: LearningOptions) -> None:
        self.options = options
        parameters = {key: value for key, value in asdict(options).items() if key != "name"}
        self._core = core = LearningCore(**parameters)
        self.probes = core.probes
        self.latency = core.latency
        self.cycles_per_vector = core.cycles_per_vector
        self.cycles_per_sample = core.cycles_per_sample
        ports = {"dropped": Out(1)}
        super().__init__(options.inputs, options.stream_width, 1, ports, OPERATION_BITS)

    def elaborate(self, platform: object) -> Module:
        core = self._core
        m = self._around(core, platform)
        m.d.comb += [
            core.i.payload.eq(Cat(self.s_axis_tdata, self.s_axis_tlast, self.s_axis_tuser)),
            core.i.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(core.i.ready),
            self.dropped.eq(core.dropped),
        ]
        return m

    def source(self) -> str:
        title = f"A core that learns {shape_text(self.options.shape)}"
        return recorded_source(title, {"learning": asdict(self.options)}, self, self.options.name)
