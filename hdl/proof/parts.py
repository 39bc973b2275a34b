"""Checks the gates between named signals against each part of a plan, on all the part's inputs.

Names only say where to look. A check cuts the circuit at wires whose meaning is already proved,
and fails if the logic reads anything else, so a misleading name cannot make it pass.
"""

from collections.abc import Iterable, Sequence

from ..lib.graph import Adder, Comparator, LayerPlan, Part, is_inverted, net_of
from .circuit import ALWAYS, Circuit, OutsideConeError, ProofGapError, all_cases, free_wires
from .rtlil import ZERO

MOST_PART_INPUTS = 20


def check_layer(
    circuit: Circuit, index: int, plan: LayerPlan, inputs: Sequence[int]
) -> tuple[list[int], int]:
    """The wires that carry the plan's outputs, and how many parts were checked.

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
        if source is None or not follows(circuit, output, source, is_inverted(literal)):
            unit = place // width
            reason = f"unit {unit} of layer {index} is not wired as the plan says"
            raise ProofGapError(reason, layer=index, unit=unit)
    return outputs, checked


def follows(circuit: Circuit, wire: int, source: int, inverted: bool = False) -> bool:
    """Whether `wire` always equals `source`, or always its complement."""
    try:
        actual, expected = tabulate(circuit, [wire, source], [source])
    except OutsideConeError:
        return False
    return actual == (~expected if inverted else expected)


def tabulate(circuit: Circuit, wanted: Sequence[int], cut: Iterable[int]) -> list[int]:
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
        columns = tabulate(circuit, [*cut, *built.values()], cut)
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
