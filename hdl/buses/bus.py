"""What every bus provides, and the plain wires of a core that has no clock."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar

from amaranth.hdl import Cat, Const, Value
from amaranth.lib import wiring

from ..lib.core import Core
from .traffic import Action, BusRule, Observation, PortRule, TakenResult, Traffic, step_bits

CLOCK_PERIOD = 1e-8


class Bus(ABC):
    """The ports around a core, and the means to simulate and to document them.

    Attributes
    ----------
    top
        The top module. A test's instance of it is `dut`.
    clock
        The name of its clock port, if it has one.
    output_bits
        The width of a result on the bus, with its padding.
    template
        The file in verilog/templates with this bus's macros. `signals` declares what a test
        connects to the top. `driver` plays traffic as `drive` does, for the harness and the
        exported testbench alike. `datasheet` describes the ports.
    rules
        What its drivers watch. The Verilog one reports a breach by its number among these.
    is_timed
        Whether the core's latency and throughput can be measured through it.
    last_name
        What the data sheet calls the `last` of a beat.
    """

    template: ClassVar[str]
    clock: ClassVar[str | None]
    rules: ClassVar[Sequence[BusRule]] = tuple(PortRule)
    is_timed: ClassVar[bool] = True
    last_name: ClassVar[str] = "tlast"

    def __init__(self, core: Core, top: wiring.Component, output_bits: int) -> None:
        self.core, self.top, self.output_bits = core, top, output_bits
        self.step_bits = step_bits(core)

    def adapted(self, run: Traffic) -> Traffic:
        """A whole run, in the steps that this bus's drivers play."""
        return run

    @abstractmethod
    async def drive(self, context: Any, traffic: Traffic, has_waves: bool) -> list[Observation]:
        """Play an `adapted` run in Amaranth's simulator. Returns what each scene showed.

        Time need only pass if the run `has_waves` to save.
        """


class Wires(Bus):
    """No bus at all: a combinational core is its own top module."""

    template, clock = "wires.jinja", None

    def __init__(self, core: Core) -> None:
        super().__init__(core, core.component, core.gives.bits)

    async def drive(self, context: Any, traffic: Traffic, has_waves: bool) -> list[Observation]:
        scenes = [seen := Observation.of(self.core.probes)]
        for clock, step in enumerate(traffic.steps):
            if step.action == Action.BEAT:
                context.set(self.core.i.payload.data, step.data)
                await context.delay(CLOCK_PERIOD)
                result = digits(context, self.core.o.payload.data)
                seen.results.append(TakenResult(clock, "0", result))
                for probe in self.core.probes:
                    seen.probes[probe.name].append(digits(context, probe.out))
            elif step.action == Action.END:
                scenes.append(seen := Observation.of(self.core.probes))
        return scenes[:-1]


def digits(context: Any, value: Value) -> str:
    """Read a value in Amaranth's simulator, in binary as a Verilog simulator prints it."""
    return f"{context.get(value):0{len(value)}b}"


class SimulatedPorts:
    """A clocked top's ports in Amaranth's simulator, by their names less any `prefix`.

    Attributes
    ----------
    driven
        The value that each input was last given.
    is_high
        The level of the clock.
    """

    def __init__(self, bus: Bus, context: Any, has_waves: bool, prefix: str = "") -> None:
        self._context, self._has_waves = context, has_waves
        members, self._clock = bus.top.signature.members, getattr(bus.top, str(bus.clock))
        flows = {name: members[name].flow for name in members if name != bus.clock}
        self.signals = {name.removeprefix(prefix): getattr(bus.top, name) for name in flows}
        self.driven = {name.removeprefix(prefix): 0 for name in flows if flows[name] == wiring.In}
        self.is_high = False
        # Making Amaranth's values takes longer than simulating a small core.
        self._widths = {name: len(signal) for name, signal in self.signals.items()}
        self._joined = cache(lambda *names: Cat(self.signals[name] for name in names))
        self._constant = lru_cache(maxsize=256)(Const)

    def get(self, name: str) -> int:
        value: int = self._context.get(self.signals[name])
        return value

    def set(self, **values: int) -> bool:
        """Returns whether any changed. One assignment sets all, since the design settles after."""
        changed = [name for name, value in values.items() if value != self.driven[name]]
        self.driven |= values
        bits = 0
        for name in reversed(changed):
            bits = bits << self._widths[name] | values[name] & (1 << self._widths[name]) - 1
        if changed:
            target = self._joined(*changed) if changed[1:] else self.signals[changed[0]]
            self._context.set(target, self._constant(bits))
        return bool(changed)

    async def half_clock(self) -> None:
        """Setting the clock is much faster than awaiting one that the simulator makes."""
        if self._has_waves:
            await self._context.delay(CLOCK_PERIOD / 2)
        self.is_high = not self.is_high
        self._context.set(self._clock, self._constant(self.is_high))
