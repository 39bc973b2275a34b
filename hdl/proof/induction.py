"""Runs a clocked circuit from a reset, and asks ABC whether one of its outputs can ever be 1."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from .circuit import ALWAYS, Circuit, Select, select_columns

Clock = Mapping[int, int]
"""The values of wires during one clock."""


def step(
    circuit: Circuit, values: Clock, select: Select = select_columns
) -> tuple[list[int], dict[int, int]]:
    """From the registers and inputs in one clock: the outputs, and the registers in the next."""
    results = circuit.evaluate([*circuit.registers.values(), *circuit.outputs], values, select)
    return results[len(circuit.registers) :], dict(zip(circuit.registers, results, strict=False))


class Question:
    """Whether, from any state and a clock with `resetn` at 0, an output of `circuit` can be 1.

    It is held as AND gates and inverters. As in a column, 0 and ALWAYS are the constants and ~
    inverts. The other values are numbered inputs, latches and gates, in that order.
    """

    def __init__(self, circuit: Circuit, resetn: int) -> None:
        numbers = count(1)

        def fresh(wires: Iterable[int]) -> dict[int, int]:
            return {wire: next(numbers) for wire in wires}

        sources = circuit.sources(circuit.outputs)
        self._at_reset = fresh([*sources, *circuit.registers])
        self._later = fresh(sources)
        self._resetn, self._inputs = resetn, len(self._at_reset) + len(self._later)
        started, latches = next(numbers), fresh(circuit.registers)
        self._numbers = numbers
        self._gates: dict[tuple[int, int], int] = {}

        # ABC's latches start at 0, so in its first clock the registers take what the reset left.
        _, left = step(circuit, {**self._at_reset, resetn: 0}, self._select)
        state = {wire: self._select(started, left[wire], latches[wire]) for wire in latches}
        outputs, following = step(circuit, self._later | state, self._select)
        self._latches = [ALWAYS, *following.values()]
        self._broken = 0
        for output in outputs:
            self._broken = ~self._and(~self._broken, ~output)

    def aiger(self) -> bytes:
        """The question in the binary AIGER format."""
        sizes = self._inputs, len(self._latches), 1, len(self._gates)
        lines = ["aig " + " ".join(map(str, [sum(sizes) - 1, *sizes]))]
        lines += [str(_literal(value)) for value in (*self._latches, self._broken)]
        data = bytearray("\n".join([*lines, ""]), "ascii")
        for pair, gate in self._gates.items():
            low, high = sorted(map(_literal, pair))
            data.extend([*_septets(_literal(gate) - high), *_septets(high - low)])
        return bytes(data)

    def clocks(self, answer: str) -> list[Clock]:
        """Read ABC's inputs, as digits. The first clock is the reset, and gives the state too."""
        rows = [answer[at : at + self._inputs] for at in range(0, len(answer), self._inputs)]

        def values(numbers: Mapping[int, int], row: Sequence[str]) -> dict[int, int]:
            return {wire: -int(row[number - 1]) for wire, number in numbers.items()}

        reset = values(self._at_reset, rows[0]) | {self._resetn: 0}
        return [reset, *(values(self._later, row) for row in rows)]

    def _select(self, selector: int, low: int, high: int) -> int:
        if low == high:
            return low
        if high == ALWAYS or low == ALWAYS:  # Inverted, it takes a single gate.
            return ~self._either(selector, ~low, ~high)
        return self._either(selector, low, high)

    def _either(self, selector: int, low: int, high: int) -> int:
        return ~self._and(~self._and(~selector, low), ~self._and(selector, high))

    def _and(self, a: int, b: int) -> int:
        if a == 0 or b == 0 or a == ~b:
            return 0
        if a in (ALWAYS, b) or b == ALWAYS:
            return a if b == ALWAYS else b
        if (pair := (min(a, b), max(a, b))) not in self._gates:
            self._gates[pair] = next(self._numbers)
        return self._gates[pair]


def _literal(value: int) -> int:
    return 2 * value if value >= 0 else 2 * ~value + 1


def _septets(number: int) -> Iterator[int]:
    while number >> 7:
        yield number & 0x7F | 0x80
        number >>= 7
    yield number
