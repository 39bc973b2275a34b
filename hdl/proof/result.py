"""Checks the logic between the last layer and the port `y`: sign extension, or the argmax."""

from collections.abc import Sequence
from typing import NamedTuple

from ...sim import Network
from ..lib.ports import layer_field, result_field
from .circuit import ALWAYS, Circuit, OutsideConeError, ProofGapError, free_wires, select_columns
from .parts import follows, tabulate
from .rtlil import ONE, ZERO

_MOST_STEPS = 200_000


class DiagramTooLargeError(Exception):
    """The logic is nothing like the comparison that the variables were ordered for."""


class Diagrams:
    """Functions as numbers, which are equal exactly when the functions are.

    0 and ALWAYS are the constants. Variables with lower numbers are tested first.
    """

    def __init__(self) -> None:
        self._nodes: dict[int, tuple[int, int, int]] = {}
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._selected: dict[tuple[int, int, int], int] = {}

    def variable(self, number: int) -> int:
        return self._node(number, 0, ALWAYS)

    def select(self, selector: int, low: int, high: int) -> int:
        """The function that is `high` where `selector` holds, and `low` elsewhere."""
        if selector == 0 or low == high:
            return low
        if selector == ALWAYS:
            return high
        if (key := (selector, low, high)) not in self._selected:
            if len(self._selected) > _MOST_STEPS:
                raise DiagramTooLargeError
            first = min(self._nodes[function][0] for function in key if function in self._nodes)
            if_clear, if_set = zip(*(self._halves(each, first) for each in key), strict=True)
            self._selected[key] = self._node(first, self.select(*if_clear), self.select(*if_set))
        return self._selected[key]

    def _halves(self, function: int, variable: int) -> tuple[int, int]:
        node = self._nodes.get(function)
        return node[1:] if node and node[0] == variable else (function, function)

    def _node(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        number = self._numbers.setdefault((variable, low, high), len(self._numbers) + 1)
        self._nodes[number] = variable, low, high
        return number


class _Leader(NamedTuple):
    """The wires that hold the score and the index of the best in a run of the tie order."""

    score: list[int]
    unit: list[int]


def check_result(circuit: Circuit, network: Network, last: list[int]) -> int:
    """Check `y`, given the wires of the last layer's outputs. Returns the argmax's matches."""
    inner, outer = layer_field(network, len(network.layers) - 1), result_field(network)
    units = [last[start : start + inner.width] for start in range(0, inner.bits, inner.width)]
    if network.output == "argmax":
        order = network.tie_order or range(len(units))
        expected = _tournament(
            circuit, [_Leader(units[unit], _constant(unit, outer.width)) for unit in order]
        )
    else:
        extra = outer.width - inner.width
        expected = [wire for unit in units for wire in unit + unit[-1:] * extra]
    for place, (wire, source) in enumerate(zip(circuit.outputs, expected, strict=True)):
        if not follows(circuit, wire, source):
            raise ProofGapError(f"y[{place}] is not wired to its bit of the result")
    return len(units) - 1 if network.output == "argmax" else 0


def _constant(value: int, width: int) -> list[int]:
    return [ONE if value >> place & 1 else ZERO for place in range(width)]


def _tournament(circuit: Circuit, leaders: list[_Leader]) -> list[int]:
    """Joining neighbouring runs, of which the later wins only if higher, keeps the tie order."""
    number = 0
    while len(leaders) > 1:
        for left in range(len(leaders) // 2):
            name = f"round{number}_match{left}"
            winner = _match(circuit, f"argmax.{name}", leaders[left], leaders.pop(left + 1))
            if winner is None:
                reason = f"{name} of the argmax does not pick the higher score in the tie order"
                raise ProofGapError(reason, part=name)
            leaders[left] = winner
        number += 1
    return leaders[0].unit


def _match(circuit: Circuit, name: str, earlier: _Leader, later: _Leader) -> _Leader | None:
    upset = circuit.signal(f"{name}_upset", 1)
    score = circuit.signal(f"{name}_score", len(earlier.score))
    unit = circuit.signal(f"{name}_unit", len(earlier.unit))
    if not (upset and score and unit):
        return None
    choices = zip(score + unit, earlier.score + earlier.unit, later.score + later.unit, strict=True)
    try:
        right = _is_greater(circuit, upset[0], later.score, earlier.score) and all(
            _selects(circuit, wire, [upset[0], low, high]) for wire, low, high in choices
        )
    except (OutsideConeError, DiagramTooLargeError):
        return None
    return _Leader(score, unit) if right else None


def _selects(circuit: Circuit, wire: int, inputs: list[int]) -> bool:
    actual, *columns = tabulate(circuit, [wire, *inputs], inputs)
    return actual == select_columns(*columns)


def _is_greater(circuit: Circuit, wire: int, a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether `wire` is a > b, for all signed numbers."""
    diagrams = Diagrams()
    select = diagrams.select
    # With the bits of both numbers interleaved, a comparison's diagram is small.
    interleaved = [bit for pair in zip(a, b, strict=True) for bit in pair]
    given = {bit: diagrams.variable(-k) for k, bit in enumerate(free_wires(interleaved))}
    actual, *bits = circuit.evaluate([wire, *interleaved], given, select)
    bits[-2:] = bits[-1], bits[-2]  # A set sign bit makes a number the smaller.
    greater = 0
    for ours, theirs in zip(bits[::2], bits[1::2], strict=True):
        greater = select(ours, select(theirs, greater, 0), select(theirs, ALWAYS, greater))
    return actual == greater
