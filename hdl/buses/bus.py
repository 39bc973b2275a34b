"""What every bus provides, and the plain wires of a core that has no clock."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from amaranth.hdl import Cat, Signal, Value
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

    def access_clocks(self, traffic: Traffic) -> int:
        """About how many clocks the bus adds to those that the core needs for `traffic`."""
        return 0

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


def set_together(context: Any, values: Sequence[tuple[Signal, int]]) -> None:
    """Set inputs in one assignment, since the simulator settles the whole design after each."""
    joined = 0
    for port, value in reversed(values):
        joined = joined << len(port) | value & (1 << len(port)) - 1
    if values:
        context.set(Cat(port for port, _ in values), joined)
