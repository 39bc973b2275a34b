"""Checks the gates against each part of a plan, and then the logic from the last layer to `y`.

Signal names serve only to find the wires. A check cuts the circuit at wires whose meaning is
already proved, and fails if the logic reads anything else, so a wrong name cannot make it pass.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...sim import Network
from ...sim.model.ports import layer_field, result_field
from ..lib.graph import Adder, Comparator, LayerPlan, Part, is_inverted, net_of
from .circuit import (
    ALWAYS,
    Circuit,
    OutsideConeError,
    ProofGapError,
    all_cases,
    free_wires,
    select_columns,
)
from .rtlil import ONE, ZERO

MOST_PART_INPUTS = 20
_MOST_STEPS = 200_000


def check_layer(
    circuit: Circuit, index: int, plan: LayerPlan, inputs: Sequence[int]
) -> tuple[list[int], int]:
    """Check a layer's gates. Returns the wires of its outputs, and how many parts were checked.

    `inputs` are the wires that carry the layer's inputs. The plan must have passed `check_plans`.
    """
    wires = dict(enumerate([ZERO, *inputs]))
    checked = 0
    for part in plan.parts:
        built = _built_outputs(circuit, f"layer{index}.{part.name}", part)
        if built and (problem := _problem(circuit, part, wires, built)):
            reason = f"part {part.name} of layer {index} {problem}"
            raise ProofGapError(reason, layer=index, part=part.name)
        wires |= built
        checked += bool(built)

    width = len(plan.outputs[0])
    literals = [literal for unit in plan.outputs for literal in unit]
    if (outputs := circuit.signal(f"layer{index}.y", len(literals))) is None:
        raise ProofGapError(f"there is no signal layer{index}.y as in an export", layer=index)
    for place, (output, literal) in enumerate(zip(outputs, literals, strict=True)):
        source = wires.get(net_of(literal))
        if source is None or not _follows(circuit, output, source, is_inverted(literal)):
            unit = place // width
            reason = f"unit {unit} of layer {index} is not wired as the plan says"
            raise ProofGapError(reason, layer=index, unit=unit)
    return outputs, checked


def _follows(circuit: Circuit, wire: int, source: int, inverted: bool = False) -> bool:
    """Whether `wire` always equals `source`, or always its complement."""
    try:
        actual, expected = _tabulate(circuit, [wire, source], [source])
    except OutsideConeError:
        return False
    return actual == (~expected if inverted else expected)


def _tabulate(circuit: Circuit, wanted: Sequence[int], cut: Iterable[int]) -> list[int]:
    """A column for each `wanted` wire, over every combination of the `cut` wires.

    The endless bits above the last case repeat the first, so columns can be compared whole.
    """
    free = free_wires(cut)
    return circuit.evaluate(wanted, dict(zip(free, all_cases(len(free)), strict=True)))


def _built_outputs(circuit: Circuit, name: str, part: Part) -> dict[int, int]:
    """The wire of each output net that has one: a bit of one signal, or a LUT's own signal."""
    word = circuit.signals.get(name, ())
    built = {}
    for place, (literal, _) in enumerate(part.outputs):
        for wire in word[place : place + 1] or circuit.signals.get(f"{name}_{place}", ())[:1]:
            if wire is not None:
                built[net_of(literal)] = wire
    return built


def _problem(
    circuit: Circuit, part: Part, wires: dict[int, int], built: dict[int, int]
) -> str | None:
    # A net that is not built gets a wire that no gate reads, so both its values are tried.
    cut = [wires.get(net_of(literal), -net_of(literal)) for literal, _ in part.terms]
    if len(cut) > MOST_PART_INPUTS:
        return f"has more than {MOST_PART_INPUTS} inputs"
    try:
        columns = _tabulate(circuit, [*cut, *built.values()], cut)
    except OutsideConeError:
        return "reads a signal that the plan does not give it"
    terms = [
        (~column if is_inverted(term.literal) else column, term.column)
        for column, term in zip(columns, part.terms, strict=False)
    ]
    outputs = dict(zip(built, columns[len(cut) :], strict=True))
    if isinstance(part, Comparator):
        reached = _at_least(_total(terms), part.bound)
        right = outputs[net_of(part.output)] == (~reached if part.below else reached)
    else:
        right = _adds_up(part, terms, outputs)
    return None if right else "is not what the plan says"


def _adds_up(adder: Adder, terms: list[tuple[int, int]], outputs: dict[int, int]) -> bool:
    """Whether the outputs that are not built can always make the adder's equation true."""
    top = adder.outputs[-1].column
    total = _total(terms, adder.constant) + [0] * top
    carries, spare = [], 0
    for literal, column in adder.outputs:
        actual = outputs.get(net_of(literal))
        if actual is None:
            spare += column == top
        elif column == top:
            carries.append((actual, 0))
        elif actual != total[column]:
            return False
    # Any of the top carries may be the ones that are set, so only their number is checked.
    due, present = total[top:], _total(carries)
    return not any(
        _at_least(present, count) & ~_at_least(due, count)
        or _at_least(due, count + spare) & ~_at_least(present, count)
        for count in range(1, len(carries) + 2)
    )


def _total(terms: Iterable[tuple[int, int]], constant: int = 0) -> list[int]:
    """The binary digits of a sum of (column of cases, power of two), in every case at once."""
    digits = [-(constant >> place & 1) for place in range(constant.bit_length())]
    for carry, place in terms:
        while carry:
            digits += [0] * (place + 1 - len(digits))
            digits[place], carry = digits[place] ^ carry, digits[place] & carry
            place += 1
    return digits


def _at_least(digits: Sequence[int], bound: int) -> int:
    if bound <= 0:
        return ALWAYS
    if bound >> len(digits):
        return 0
    reached = ALWAYS
    for place, digit in enumerate(digits):
        reached = reached & digit if bound >> place & 1 else reached | digit
    return reached


class _DiagramTooLargeError(Exception):
    """The diagram grew too large, so the logic is not the comparison that it was ordered for."""


class _Diagrams:
    """Binary decision diagrams. Each function has one number, so equal numbers mean equal logic.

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
                raise _DiagramTooLargeError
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
    inner, outer = layer_field(network, -1), result_field(network)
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
        if not _follows(circuit, wire, source):
            raise ProofGapError(f"y[{place}] is not wired to its bit of the result")
    return len(units) - 1 if network.output == "argmax" else 0


def _constant(value: int, width: int) -> list[int]:
    return [ONE if value >> place & 1 else ZERO for place in range(width)]


def _tournament(circuit: Circuit, leaders: list[_Leader]) -> list[int]:
    """Check each match. The later of two neighbours wins only if higher, which keeps tie order."""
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
    except (OutsideConeError, _DiagramTooLargeError):
        return None
    return _Leader(score, unit) if right else None


def _selects(circuit: Circuit, wire: int, inputs: list[int]) -> bool:
    actual, *columns = _tabulate(circuit, [wire, *inputs], inputs)
    return actual == select_columns(*columns)


def _is_greater(circuit: Circuit, wire: int, a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether `wire` is a > b, for all signed numbers."""
    diagrams = _Diagrams()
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
