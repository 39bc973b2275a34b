"""A design as gates without loops, and how to evaluate it on many inputs at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from .rtlil import ONE, ZERO

Select = Callable[[int, int, int], int]
"""Given the functions s, a and b, the function that is b where s holds and a elsewhere."""

# In a column, bit k is a wire's value in case k. Python's -1 has every bit set.
ALWAYS = -1


class Gate(NamedTuple):
    """Bit k of `table` is the output when the `inputs` spell k, lowest first."""

    table: int
    inputs: tuple[int, ...]


class OutsideConeError(Exception):
    """The logic reaches an input of the design that was given no value."""


def select_columns(selector: int, low: int, high: int) -> int:
    return low ^ (selector & (low ^ high))


@dataclass(frozen=True)
class Circuit:
    """Wires are numbers. Each is ZERO, ONE, one of `inputs`, or the key of its gate.

    `signals` has the wires of each named signal, such as "layer0.y", with None for a bit that
    nothing drives or reads.
    """

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    gates: Mapping[int, Gate]
    signals: Mapping[str, Sequence[int | None]]

    def signal(self, name: str, width: int) -> list[int] | None:
        """The wires of a signal, if it exists with that width and is fully driven."""
        wires = [wire for wire in self.signals.get(name, ()) if wire is not None]
        return wires if len(wires) == width == len(self.signals.get(name, ())) else None

    def evaluate(
        self, wanted: Sequence[int], given: Mapping[int, int], select: Select = select_columns
    ) -> list[int]:
        """The `wanted` wires as functions of the `given` ones, behind which it does not look."""
        values = {**given, ZERO: 0, ONE: ALWAYS}
        pending = list(wanted)
        while pending:
            wire = pending[-1]
            if wire in values:
                pending.pop()
            elif (gate := self.gates.get(wire)) is None:
                raise OutsideConeError
            elif missing := [source for source in gate.inputs if source not in values]:
                pending += missing
            else:
                results = [0, ALWAYS]
                for place, low, high in _decisions(gate.table, len(gate.inputs)):
                    results.append(select(values[gate.inputs[place]], results[low], results[high]))
                values[wire] = results[-1]
        return [values[wire] for wire in wanted]


@cache
def _decisions(table: int, inputs: int) -> tuple[tuple[int, int, int], ...]:
    """A table as steps, each an input that selects between two earlier results.

    Results 0 and 1 are the constants, and the last is the gate's output.
    """
    steps: dict[tuple[int, int, int], int] = {}

    def build(rows: int, count: int) -> int:
        if count == 0:
            return rows
        high, low = divmod(rows, 1 << (1 << count - 1))
        if low == high and count < inputs:
            return build(low, count - 1)
        step = count - 1, build(low, count - 1), build(high, count - 1)
        return steps.setdefault(step, len(steps) + 2)

    build(table, inputs)
    return tuple(steps)


@cache
def all_cases(variables: int) -> tuple[int, ...]:
    """A column for each variable, which between them run through every combination."""
    everything = (1 << (1 << variables)) - 1
    runs = (1 << place for place in range(variables))
    return tuple(everything // ((1 << run) + 1) << run for run in runs)


def free_wires(wires: Iterable[int]) -> list[int]:
    """Each wire once, without the constants."""
    return [wire for wire in dict.fromkeys(wires) if wire not in (ZERO, ONE)]


class ProofGapError(Exception):
    """Something could not be shown. That alone does not mean that the design is wrong."""

    def __init__(
        self,
        reason: str,
        *,
        layer: int | None = None,
        unit: int | None = None,
        part: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.layer = layer
        self.unit = unit
        self.part = part
