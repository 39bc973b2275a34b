"""Plays accesses to a core's registers in Amaranth's simulator, on any bus that has them."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from .accesses import RULES, WORD_MASK, RegisterRule
from .bus import Bus, SimulatedPorts, digits
from .registers import STICKY, WORD_BITS, ControlBit, Register, StatusBit
from .traffic import (
    START_CLOCKS,
    Action,
    BusRule,
    Fate,
    Observation,
    PortRule,
    Step,
    TakenResult,
    Traffic,
    patience,
)


class _BreachError(Exception):
    """The core broke the rule that is its argument, which ends the run."""


class RegisterDriver(ABC):
    """The twin of the macro `driver` in registers.jinja. A subclass adds one bus's accesses.

    Attributes
    ----------
    prefix
        What the names of the bus's ports start with. `_ports` leaves it out.
    """

    prefix: ClassVar[str]

    def __init__(self, bus: Bus, context: Any, has_waves: bool) -> None:
        self._bus, self._context = bus, context
        self._ports = SimulatedPorts(bus, context, has_waves, self.prefix)
        self._probes = [each for each in bus.core.probes if each.name not in bus.core.flags]
        self._scenes = [Observation.of(bus.core.probes)]
        self._due: int | None = None  # The clock from which a waiting result is to be taken.
        self._is_watching = False
        self._clock = self._owed = self._dice = 0

    @abstractmethod
    async def _idle(self, is_reset: bool = False) -> None:
        """Spend a clock without an access."""

    @abstractmethod
    async def _read(self, word: int, octets: int) -> int:
        """Read at least so many bytes, from the register at `word` on."""

    @abstractmethod
    async def _write(self, word: int, value: int, missing: int = 0) -> None: ...

    async def run(self, traffic: Traffic) -> list[Observation]:
        self._stalls = iter(traffic.stalls)
        try:
            for step in traffic.steps:
                await self._play(step)
        except _BreachError as breach:
            self._scenes[-1].breach = breach.args[0].in_clock(self._clock)
            return self._scenes
        return self._scenes[:-1]

    async def _play(self, step: Step) -> None:
        action, self._is_watching = step.action, step.results == Fate.CHECKED
        for _ in range(step.gap):
            await self._idle()
        if action in (Action.BEAT, Action.POLL, Action.AWAIT, Action.END):
            await self._wait(step)
        if action == Action.BEAT:
            self._owed += step.amount
            await self._write(Register.INPUT.word + step.last, step.data)
        elif action == Action.BYTES:
            for sent in range(step.amount):
                last = step.last and sent == step.amount - 1
                await self._write(Register.LOAD.word + last, step.data >> 8 * sent)
        elif action == Action.WRITE:
            await self._write(step.amount, step.data, step.data >> WORD_BITS)
        elif action == Action.READ:
            self._insist(*_judged(step, await self._read(step.amount, WORD_BITS // 8)))
            self._insist(self._ports.get("irq") == step.last, RegisterRule.INTERRUPT)
        elif action == Action.RESET:
            self._is_watching = False
            await self._idle(is_reset=True)
        elif action == Action.END:
            self._scenes.append(Observation.of(self._bus.core.probes))

    async def _wait(self, step: Step) -> None:
        """Poll STATUS until `step` may go on, and deal with any results meanwhile."""
        since, is_done, limit = self._clock, False, patience(self._bus.core)
        while not is_done:
            asked, status = self._clock, await self._read(Register.STATUS.word, 1)
            self._insist(not (self._is_watching and status & STICKY), RegisterRule.FAULTLESS)
            self._insist(self._due is None or status & StatusBit.RESULT, PortRule.HELD)
            if status & StatusBit.RESULT and step.results != Fate.LEFT:
                if step.results == Fate.DISCARDED or await self._take_when_due():
                    await self._write(Register.CONTROL.word, ControlBit.NEXT)
                since = self._clock if step.results == Fate.CHECKED else since
            rule: BusRule = PortRule.TAKES
            if step.action == Action.POLL:
                is_done, rule = _judged(step, status)
            elif step.action == Action.BEAT:
                is_done = bool(status & StatusBit.READY)
            else:
                is_done, rule = not self._owed, PortRule.ANSWERS
            self._insist(is_done or asked - since <= limit, rule)

    async def _take_when_due(self) -> bool:
        """Read the waiting result, once its stall is over."""
        self._insist(self._owed, PortRule.ASKED)
        if self._due is None:
            self._due = self._clock + next(self._stalls, 0)
        if self._clock < self._due:
            return False
        bits, seen = self._bus.output_bits, self._scenes[-1]
        result = await self._read(Register.RESULT.word, bits // 8)
        status = StatusBit(await self._read(Register.STATUS.word, 2) & sum(StatusBit))
        self._insist(StatusBit.RESULT in status, PortRule.HELD)
        for flag in self._bus.core.flags:
            seen.probes[flag].append(f"{StatusBit[flag.upper()] in status:d}")
        last = f"{StatusBit.LAST in status:d}"
        seen.results.append(TakenResult(self._clock, last, f"{result:0{bits}b}"))
        self._owed, self._due = self._owed - 1, None
        return True

    def _insist(self, holds: object, rule: BusRule) -> None:
        if not holds and self._clock >= START_CLOCKS:
            raise _BreachError(rule)

    def _roll(self) -> int:
        """Sixteen bits that vary the manner of an access, the same ones as in Verilog."""
        self._dice = (69069 * self._dice + 1) & WORD_MASK
        return self._dice >> 16

    async def _edges(self, count: int = 2) -> None:
        """Let so many halves of a clock pass. The probes are read just before it rises."""
        context = self._context
        for _ in range(count):
            if self._is_watching and not self._ports.is_high:
                for probe in self._probes:
                    if context.get(probe.done):
                        self._scenes[-1].probes[probe.name].append(digits(context, probe.out))
            self._clock += self._ports.is_high
            await self._ports.half_clock()


class WordDriver(RegisterDriver):
    """For a bus on which each access is one word."""

    @abstractmethod
    async def _access(self, word: int, value: int, strobes: int, is_write: bool) -> int: ...

    async def _read(self, word: int, octets: int) -> int:
        value = 0
        for place in range(0, octets, 4):
            value |= await self._access(word + place // 4, WORD_MASK, 0xF, False) << 8 * place
        return value

    async def _write(self, word: int, value: int, missing: int = 0) -> None:
        await self._access(word, value, 0xF ^ missing, True)


def _judged(step: Step, value: int) -> tuple[bool, BusRule]:
    """Whether `value` is what a `READ` or a `POLL` expects, and the rule that is at stake."""
    mask = step.data >> WORD_BITS
    return not (value ^ step.data) & mask & WORD_MASK, RULES[mask >> WORD_BITS]
