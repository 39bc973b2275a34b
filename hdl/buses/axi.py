# amaranth: UnusedElaboratable=no
"""AXI4-Stream around any clocked core. docs/hardware.md describes the ports."""

from typing import Any

from amaranth.hdl import ClockDomain, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.core import Core, CoreStream
from ..lib.sizes import round_up
from .bus import Bus, SimulatedPorts, digits
from .traffic import (
    START_CLOCKS,
    Action,
    Fate,
    Observation,
    PortRule,
    Step,
    TakenResult,
    Traffic,
    patience,
)

_RESULT = "m_axis_tlast", "m_axis_tdata"


class AxiStream(Bus):
    """One AXI4-Stream interface for each of the core's streams, and the `pins` beside them."""

    template, clock = "axi_stream.jinja", "aclk"

    def __init__(self, core: Core, *, status_pins: bool = False) -> None:
        output_bits = round_up(core.gives.bits, 8)
        self.pins = dict(core.flags)
        if status_pins and core.load:
            self.pins |= {"loaded": core.load.loaded, "loading": core.load.loading}
        super().__init__(core, _AxiTop(core, output_bits, self.pins), output_bits)

    async def drive(self, context: Any, traffic: Traffic, has_waves: bool) -> list[Observation]:
        driver = _AxiDriver(self, context, traffic.stalls, has_waves)
        scenes = [Observation.of(self.core.probes)]
        for step in traffic.steps:
            if rule := await driver.play(step, scenes[-1]):
                scenes[-1].breach = rule.in_clock(driver.clock)
                return scenes
            if step.action == Action.END:
                scenes.append(Observation.of(self.core.probes))
        return scenes[:-1]


class _AxiDriver:
    """The twin of the macro `driver` in axi_stream.jinja, for Amaranth's simulator."""

    def __init__(self, bus: AxiStream, context: Any, stalls: list[int], has_waves: bool) -> None:
        self._core, self._context, self._patience = bus.core, context, patience(bus.core)
        self._ports = ports = SimulatedPorts(bus, context, has_waves)
        self._driven = ports.driven
        self._flags = [name for name in ports.signals if name not in (*ports.driven, *_RESULT)]
        self._stalls = iter(stalls)
        self._stall = next(self._stalls, 0)
        self._stalled: dict[str, int] = {}
        self._holding = self._was_reset = self._was_loading = False
        self._has_network, self._is_open, self._was_offered = True, False, False
        self.clock = self._owed = 0

    async def play(self, step: Step, seen: Observation) -> PortRule | None:
        """Run clocks until `step` is done. Returns the rule that the core broke, if it did."""
        action, waited, quiet, sent, done = step.action, 0, 0, 0, False
        while not done:
            due, settled = waited >= step.gap, self._read()
            now = self._read() if self._drive(step, due, sent) else settled
            taken = self._driven["s_axis_tvalid"] and now["s_axis_tready"]
            loaded = self._driven.get("s_axis_load_tvalid") and now["s_axis_load_tready"]
            checking = step.results == Fate.CHECKED and self._driven["aresetn"]
            if self.clock >= START_CLOCKS and (rule := self._breach(settled, now)):
                return rule
            if checking and (rule := self._record(step, taken, now, seen)):
                return rule

            sent, waited = sent + bool(loaded), waited + 1
            quiet = 0 if loaded or (checking and now["m_axis_tvalid"]) else quiet + due
            if action == Action.AWAIT:
                done = bool(now["m_axis_tvalid"]) if step.results == Fate.LEFT else not self._owed
            elif action == Action.BYTES:
                done = sent == step.amount
            else:
                done = due and bool(taken or action != Action.BEAT)
            if quiet > self._patience:
                return PortRule.ANSWERS if action == Action.AWAIT else PortRule.TAKES

            self._was_reset = not self._driven["aresetn"]
            self._was_loading = bool(loaded and not self._driven["s_axis_load_tlast"])
            if loaded:
                self._is_open = self._was_loading
                self._has_network = not (self._is_open or step.user)
            self._is_open &= not self._was_reset
            self._was_offered = bool(self._driven.get("s_axis_load_tvalid"))
            self._holding &= not self._was_reset
            stalls = now["m_axis_tvalid"] and not (self._driven["m_axis_tready"] or self._was_reset)
            self._stalled = {name: now[name] for name in _RESULT} if stalls else {}
            await self._ports.half_clock()
            await self._ports.half_clock()
            self.clock += 1
        return None

    def _read(self) -> dict[str, int]:
        """The outputs, with a result only while it is valid, since reading is slow."""
        seen = {name: self._ports.get(name) for name in self._flags}
        if seen["m_axis_tvalid"]:
            seen |= {name: self._ports.get(name) for name in _RESULT}
        return seen

    def _drive(self, step: Step, due: bool, sent: int) -> bool:
        """Set the inputs for one clock. Returns whether any of them changed."""
        action, checking = step.action if due else None, step.results == Fate.CHECKED
        inputs: dict[str, int] = {
            "aresetn": action != Action.RESET,
            "m_axis_tready": not self._stall if checking else step.results != Fate.LEFT,
        }
        if offering := action in (Action.BEAT, Action.HOLD):
            self._holding = action == Action.HOLD
        if offering or not self._holding:
            beat = {"tdata": step.data, "tlast": step.last, "tuser": step.user}
            inputs |= self._offer("s_axis", offering, **beat)
        if self._core.load:
            octet, last = step.data >> 8 * sent, step.last and sent == step.amount - 1
            inputs |= self._offer("s_axis_load", action == Action.BYTES, tdata=octet, tlast=last)
        return self._ports.set(**inputs)

    def _offer(self, port: str, valid: bool, **payload: int) -> dict[str, int]:
        """A port that falls idle has its payload inverted, which the core must ignore."""
        inputs: dict[str, int] = {f"{port}_tvalid": valid}
        if valid or self._driven[f"{port}_tvalid"]:
            for field, value in payload.items():
                if (name := f"{port}_{field}") in self._driven:
                    inputs[name] = value if valid else ~int(self._driven[name])
        return inputs

    def _breach(self, settled: dict[str, int], now: dict[str, int]) -> PortRule | None:
        handshakes = (value for name, value in now.items() if name.endswith(("ready", "valid")))
        if self._was_reset and any(handshakes):
            return PortRule.RESET
        if self._driven["aresetn"] and not self._stalled.items() <= now.items():
            return PortRule.HELD
        if self._was_loading and not now["s_axis_load_tready"]:
            return PortRule.STEADY
        if "loading" in now and not self._shows_load(now["loading"], now["loaded"]):
            return PortRule.PINS
        return PortRule.REGISTERED if now != settled else None

    def _shows_load(self, loading: int, loaded: int) -> bool:
        """An image is judged in the clock after its last byte. Before its first, either may do."""
        if self._is_open:
            return bool(loading and not loaded)
        return self._was_offered if loading else loaded == self._has_network

    def _record(
        self, step: Step, taken: int, now: dict[str, int], seen: Observation
    ) -> PortRule | None:
        context, ports = self._context, self._ports.signals
        if taken and self._holding:
            return PortRule.REFUSES
        if taken:
            self._owed += step.amount
            seen.beats_taken.append(self.clock)
        for probe in self._core.probes:
            if context.get(probe.done):
                source = ports.get(probe.name, probe.out)  # A flag is read at its port.
                seen.probes[probe.name].append(digits(context, source))
        if now["m_axis_tvalid"] and not self._owed:
            return PortRule.ASKED
        if now["m_axis_tvalid"] and self._stall:
            self._stall -= 1
        elif now["m_axis_tvalid"]:
            last, data = (digits(context, ports[name]) for name in _RESULT)
            seen.results.append(TakenResult(self.clock, last, data))
            self._owed, self._stall = self._owed - 1, next(self._stalls, 0)
        return None


class _AxiTop(wiring.Component):
    def __init__(self, core: Core, output_bits: int, pins: dict[str, Signal]) -> None:
        self._core, self._pins = core, pins
        ports = {"aclk": In(1), "aresetn": In(1), **_ports("s_axis", core.beat_width)}
        if core.user_bits:
            ports["s_axis_tuser"] = In(core.user_bits)
        ports |= {name: port.flip() for name, port in _ports("m_axis", output_bits).items()}
        if core.load:
            ports |= _ports("s_axis_load", 8)
        super().__init__(ports | dict.fromkeys(pins, Out(1)))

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
        m.d.comb += [getattr(self, name).eq(flag) for name, flag in self._pins.items()]
        return m

    def _feed(self, m: Module, prefix: str, sink: CoreStream) -> None:
        data, valid, ready, last = (getattr(self, name) for name in _ports(prefix, 0))
        user = getattr(self, f"{prefix}_tuser", ())
        m.d.comb += [sink.put(data, last, user), sink.valid.eq(valid), ready.eq(sink.ready)]


def _ports(prefix: str, width: int) -> dict[str, wiring.Member]:
    """The ports of an interface that receives."""
    members = {"tdata": In(width), "tvalid": In(1), "tready": Out(1), "tlast": In(1)}
    return {f"{prefix}_{name}": member for name, member in members.items()}
