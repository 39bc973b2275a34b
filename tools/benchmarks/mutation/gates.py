"""Circuits of AND gates and registers, as in the AIGER format.

A signal is a number: twice its node's, plus 1 if it is inverted. Node 0 is the constant 0, and
every register starts at 0.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple


class Aiger(NamedTuple):
    """A circuit from Yosys. `registers` gives each register's next value."""

    inputs: dict[str, int]
    registers: dict[int, int]
    outputs: dict[str, int]
    gates: list[list[int]]


def read_aiger(text: str) -> Aiger:
    """Read the ASCII form, with the names of its ports."""
    lines = iter(text.splitlines())
    inputs, registers, outputs, gates = (
        [[int(word) for word in line.split()] for line in islice(lines, int(count))]
        for count in next(lines).split()[2:6]
    )
    names = dict(line.split()[:2] for line in lines if " " in line)
    return Aiger(
        {names[f"i{place}"]: signal for place, (signal,) in enumerate(inputs)},
        {row[0]: row[1] for row in registers},
        {names[f"o{place}"]: signal for place, (signal,) in enumerate(outputs)},
        gates,
    )


class GateBuilder:
    """A circuit under construction, in which equal gates are made only once."""

    def __init__(self) -> None:
        self.inputs: dict[str, int] = {}
        self.registers: dict[int, int] = {}
        self._gates: dict[tuple[int, int], int] = {}

    def _new(self) -> int:
        return 2 * (1 + len(self.inputs) + len(self.registers) + len(self._gates))

    def input(self, name: str) -> int:
        return self.inputs.setdefault(name, self._new())

    def register(self) -> int:
        """A new register, whose next value is still to be set in `registers`."""
        self.registers[signal := self._new()] = 0
        return signal

    def both(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        if a in (0, b ^ 1):
            return 0
        return b if a in (1, b) else self._gates.setdefault((a, b), self._new())

    def any(self, signals: Iterable[int]) -> int:
        return reduce(self.both, (signal ^ 1 for signal in signals), 1) ^ 1

    def choose(self, condition: int, a: int, b: int) -> int:
        return self.any([self.both(condition, a), self.both(condition ^ 1, b)])

    def differ(self, a: int, b: int) -> int:
        return self.choose(a, b ^ 1, b)

    def add(
        self, netlist: Aiger, inputs: Mapping[str, int], state: Sequence[int]
    ) -> tuple[dict[str, int], list[int]]:
        """Copy a netlist's gates. Returns its outputs, and the state that follows `state`."""
        copies = {0: 0} | dict(zip(netlist.registers, state, strict=True))
        copies |= {signal: inputs[name] for name, signal in netlist.inputs.items()}

        def copy(signal: int) -> int:
            return copies[signal & ~1] ^ signal & 1

        for signal, a, b in netlist.gates:
            copies[signal] = self.both(copy(a), copy(b))
        outputs = {name: copy(signal) for name, signal in netlist.outputs.items()}
        return outputs, [copy(signal) for signal in netlist.registers.values()]

    def run(self, clocks: Iterable[Sequence[int]], runs: int) -> Iterator[list[int]]:
        """Every signal's value in each clock, given the inputs'. A value has a bit for each run."""
        ones = (1 << runs) - 1
        values, state = [0, ones] * (self._new() // 2), [0] * len(self.registers)
        for given in clocks:
            sources = [*self.inputs.values(), *self.registers]
            for signal, value in zip(sources, [*given, *state], strict=True):
                values[signal], values[signal + 1] = value, value ^ ones
            for (a, b), signal in self._gates.items():
                values[signal] = value = values[a] & values[b]
                values[signal + 1] = value ^ ones
            yield values
            state = [values[signal] for signal in self.registers.values()]

    def blif(self, output: int) -> str:
        """The circuit in the BLIF format, with one output."""
        lines = [".model circuit", *(f".inputs n{signal}" for signal in self.inputs.values())]
        lines += [".outputs output", *(f".latch d{each} n{each} 0" for each in self.registers)]
        lines.append(".names n0")
        covers = {f"n{signal}": list(pair) for pair, signal in self._gates.items()}
        covers |= {f"d{signal}": [following] for signal, following in self.registers.items()}
        for name, signals in (covers | {"output": [output]}).items():
            lines.append(" ".join([".names", *(f"n{signal & ~1}" for signal in signals), name]))
            lines.append("".join("10"[signal & 1] for signal in signals) + " 1")
        return "\n".join([*lines, ".end\n"])
