# amaranth: UnusedElaboratable=no
"""AXI4-Stream around any clocked core. docs/hardware.md describes the ports."""

from typing import Any

from amaranth.hdl import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.core import Core, CoreStream
from ..lib.ports import whole_bytes
from .bus import CLOCK_DOMAIN, Bus, digits
from .traffic import Observation, Offered, Traffic

_RESET_CLOCKS = 2


class AxiStream(Bus):
    """One AXI4-Stream interface for each of the core's streams, and a pin for each flag."""

    template, clock = "axi_stream.jinja", "aclk"

    def __init__(self, core: Core) -> None:
        output_bits = whole_bytes(core.gives.bits)
        super().__init__(core, _AxiTop(core, output_bits), output_bits)

    async def drive(self, context: Any, traffic: Traffic, seen: Observation) -> None:
        top, core = self.top, self.core
        has_user = core.user_bits > 0
        await context.tick(CLOCK_DOMAIN).repeat(_RESET_CLOCKS)
        context.set(top.aresetn, 1)
        beats, stalls = iter(traffic.beats), iter(traffic.stalls)
        beat, stall = next(beats, None), next(stalls, 0)
        clock = quiet = waited = 0
        while quiet <= traffic.patience:
            offering = beat is not None and waited >= beat.gap
            port = "s_axis_load" if beat is not None and beat.load else "s_axis"
            context.set(top.s_axis_tvalid, offering and port == "s_axis")
            if core.load:
                context.set(top.s_axis_load_tvalid, offering and port == "s_axis_load")
            context.set(top.m_axis_tready, stall == 0)
            if beat is not None and offering:
                context.set(getattr(top, f"{port}_tdata"), beat.data)
                context.set(getattr(top, f"{port}_tlast"), beat.last)
                if has_user:
                    context.set(top.s_axis_tuser, beat.user)

            quiet, waited = quiet + 1, waited + 1
            if offering and context.get(getattr(top, f"{port}_tready")):
                if port == "s_axis":
                    seen.beats_taken.append(clock)
                beat, quiet, waited = next(beats, None), 0, 0
            if context.get(top.m_axis_tvalid):
                last, data = digits(context, top.m_axis_tlast), digits(context, top.m_axis_tdata)
                seen.offers.append(Offered(clock, stall == 0, last, data))
                if stall:
                    stall -= 1
                elif (following := next(stalls, None)) is not None:
                    stall, quiet = following, 0
            for probe in core.probes:
                if context.get(probe.done):
                    seen.probes[probe.name].append(digits(context, probe.out))
            await context.tick(CLOCK_DOMAIN)
            clock += 1


class _AxiTop(wiring.Component):
    def __init__(self, core: Core, output_bits: int) -> None:
        self._core = core
        ports = {"aclk": In(1), "aresetn": In(1), **_ports("s_axis", core.beat_width)}
        if core.user_bits:
            ports["s_axis_tuser"] = In(core.user_bits)
        ports |= {name: port.flip() for name, port in _ports("m_axis", output_bits).items()}
        if core.load:
            ports |= _ports("s_axis_load", 8)
        super().__init__(ports | dict.fromkeys(core.flags, Out(1)))

    def elaborate(self, platform: object) -> Module:
        m, core = Module(), self._core
        m.domains.sync = domain = ClockDomain(local=True)
        m.d.comb += [domain.clk.eq(self.aclk), domain.rst.eq(~self.aresetn)]
        m.d.comb += [
            self.m_axis_tdata.eq(core.o.payload.data),
            self.m_axis_tlast.eq(core.o.payload.last),
            self.m_axis_tvalid.eq(core.o.valid),
            core.o.ready.eq(self.m_axis_tready),
        ]
        core.add_to(m, platform)
        self._feed(m, "s_axis", core.i)
        if core.load:
            self._feed(m, "s_axis_load", core.load.image)
        m.d.comb += [getattr(self, name).eq(flag) for name, flag in core.flags.items()]
        return m

    def _feed(self, m: Module, prefix: str, sink: CoreStream) -> None:
        data, valid, ready, last = (getattr(self, name) for name in _ports(prefix, 0))
        user = getattr(self, f"{prefix}_tuser", ())
        m.d.comb += [sink.put(data, last, user), sink.valid.eq(valid), ready.eq(sink.ready)]


def _ports(prefix: str, width: int) -> dict[str, wiring.Member]:
    """The ports of an interface that receives."""
    members = {"tdata": In(width), "tvalid": In(1), "tready": Out(1), "tlast": In(1)}
    return {f"{prefix}_{name}": member for name, member in members.items()}
