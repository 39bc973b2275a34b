# amaranth: UnusedElaboratable=no
"""What the buses with a register map have in common."""

from dataclasses import replace
from typing import Any, ClassVar

from amaranth.hdl import ClockDomain, Module, Value
from amaranth.lib import wiring

from ..lib.core import Core
from .accesses import ACCESS_BITS, RULES, as_accesses
from .bus import Bus
from .register_driver import RegisterDriver
from .register_file import RegisterFile
from .registers import WORD_BITS, Contents, RegisterMap
from .traffic import START_CLOCKS, Action, Observation, Traffic


class RegisterTop(wiring.Component):
    """A top module with `ports` and `irq`, whose subclass turns its bus into `_file`'s accesses.

    `address_bits` are those of a word's address.
    """

    def __init__(
        self, core: Core, registers: RegisterMap, ports: dict[str, wiring.Member], address_bits: int
    ) -> None:
        self._file = RegisterFile(core, registers, address_bits)
        super().__init__(ports | {"irq": wiring.Out(1)})

    def _module(self, platform: object, clock: Value, reset: Value) -> Module:
        """The core and its registers. The bus's own state goes into the domain `bus`.

        That domain is apart because a reset by CONTROL must not cut its own access short.
        """
        m = Module()
        m.domains.sync = inner = ClockDomain(local=True)
        m.domains.bus = outer = ClockDomain(local=True)
        m.d.comb += [inner.clk.eq(clock), outer.clk.eq(clock), outer.rst.eq(reset)]
        self._file.add_with_core(m, platform, reset)
        m.d.comb += self.irq.eq(self._file.irq)
        return m


class RegisterBus(Bus):
    """A bus on which a core is the registers of `map`.

    Attributes
    ----------
    own_template
        The file with the macros that are particular to it.
    word_bits, word_clocks, opening_clocks
        The bits that one write carries, about how long so many take, and what an access adds.
    write_pace, poll_pace
        The fewest of the core's clocks from one write to the next, and from poll to poll.
    """

    template, rules, is_timed, last_name = "registers.jinja", RULES, False, "INPUT_LAST"
    own_template: ClassVar[str]
    top_type: ClassVar[Any]
    driver_type: ClassVar[type[RegisterDriver]]
    word_bits: ClassVar[int] = WORD_BITS
    word_clocks: ClassVar[int]
    opening_clocks: ClassVar[int] = 0
    write_pace: ClassVar[int]
    poll_pace: ClassVar[int]

    def __init__(self, core: Core, contents: Contents) -> None:
        self.map = RegisterMap.of(core, contents)
        super().__init__(core, self.top_type(core, self.map), WORD_BITS * self.map.result_words)
        self.step_bits = max(self.step_bits, ACCESS_BITS)

    @property
    def address_bits(self) -> int:
        """The bits with which an access names its word."""
        return self.map.address_bits - 2

    def adapted(self, run: Traffic) -> Traffic:
        start, steps = run.steps[:START_CLOCKS], run.steps[START_CLOCKS:]
        return replace(run, steps=start + as_accesses(steps, self.map, self.core.beat_width))

    def access_clocks(self, traffic: Traffic) -> int:
        """About how many clocks the bus adds to those that the core needs for `traffic`."""
        steps = as_accesses(traffic.steps, self.map, self.core.beat_width)
        # A beat needs a look at STATUS too. A result needs two, and NEXT.
        accesses = len(steps) + sum(each.action == Action.BEAT for each in steps)
        accesses += 4 * len(traffic.stalls)
        more = sum(each.amount - 1 for each in steps if each.action == Action.BYTES)
        more += len(traffic.stalls) * (self.output_bits // self.word_bits - 1)
        return accesses * self.opening_clocks + (accesses + more) * self.word_clocks

    async def drive(self, context: Any, traffic: Traffic, has_waves: bool) -> list[Observation]:
        return await self.driver_type(self, context, has_waves).run(traffic)
