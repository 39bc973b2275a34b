"""Runs a clocked circuit from a reset, and asks ABC whether one of its outputs can ever be 1."""

from collections.abc import Mapping, Sequence

from .and_gates import AndGates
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

    `aiger` asks that of ABC.
    """

    def __init__(self, circuit: Circuit, resetn: int) -> None:
        gates, sources = AndGates(), circuit.sources(circuit.outputs)
        self._at_reset = {wire: gates.input() for wire in (*sources, *circuit.registers)}
        self._later = {wire: gates.input() for wire in sources}
        self._resetn, self._inputs = resetn, len(gates.inputs)
        started, latches = gates.register(), {wire: gates.register() for wire in circuit.registers}

        # ABC's latches start at 0, so in its first clock the registers take what the reset left.
        _, left = step(circuit, {**self._at_reset, resetn: 0}, gates.select)
        state = {wire: gates.select(started, left[wire], latches[wire]) for wire in latches}
        outputs, following = step(circuit, self._later | state, gates.select)
        gates.registers |= {started: ALWAYS} | {latches[wire]: following[wire] for wire in latches}
        self.aiger = gates.aiger(gates.any(outputs))

    def clocks(self, answer: str) -> list[Clock]:
        """Read ABC's inputs, as digits. The first clock is the reset, and gives the state too."""
        rows = [answer[at : at + self._inputs] for at in range(0, len(answer), self._inputs)]

        def values(numbers: Mapping[int, int], row: Sequence[str]) -> dict[int, int]:
            return {wire: -int(row[number - 1]) for wire, number in numbers.items()}

        reset = values(self._at_reset, rows[0]) | {self._resetn: 0}
        return [reset, *(values(self._later, row) for row in rows)]
