"""Turns a plan's parts into what a target builds: sums written with `+`, or 4-input LUTs."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from operator import lshift
from typing import NamedTuple

from .graph import FALSE, TRUE, Adder, Comparator, LayerPlan, Part, is_inverted, literal_of, net_of
from .options import Target

LUT_INPUTS = 4


class PlannedCell(NamedTuple):
    """A piece of logic from the nets `inputs` to the nets `outputs`, about `levels` LUTs deep.

    For a LUT, `logic` is its table: bit k is the output when the inputs, lowest first, form the
    number k. Otherwise `logic` is a whole part, which the synthesis tool maps by itself.
    """

    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    levels: int
    logic: int | Part


class Netlist:
    """A layer's plan, and the cells that build it on `target`. Unread cells are left out."""

    def __init__(self, plan: LayerPlan, target: Target) -> None:
        self.plan, self.target = plan, target
        read = {net_of(literal) for literals in plan.outputs for literal in literals}
        kept = []
        for cell in reversed([*(map(_word, plan.parts) if target == "generic" else _luts(plan))]):
            if read.intersection(cell.outputs):
                read.update(cell.inputs)
                kept.append(cell)
        self.cells = kept[::-1]


def _word(part: Part) -> PlannedCell:
    inputs = tuple(net_of(term.literal) for term in part.terms)
    outputs = tuple(net_of(term.literal) for term in part.outputs)
    levels = 2 if len({term.column for term in part.terms}) == 1 else 3
    return PlannedCell(part.name, inputs, outputs, 1 if len(inputs) <= LUT_INPUTS else levels, part)


def _luts(plan: LayerPlan) -> Iterator[PlannedCell]:
    spare = max((net_of(t.literal) for part in plan.parts for t in part.outputs), default=0)
    for part in plan.parts:
        if isinstance(part, Comparator):
            literals, columns = zip(*part.terms, strict=True)
            yield _lut(part.name, literals, part.output, _reaches, columns, part.bound, part.below)
        elif len(part.terms) <= LUT_INPUTS:
            yield from _small_adder_luts(part)
        else:
            spare += 1
            yield from _counter_luts(part, parity=literal_of(spare))


def _small_adder_luts(part: Adder) -> Iterator[PlannedCell]:
    literals, columns = zip(*part.terms, strict=True)
    top, carries = part.outputs[-1].column, 0
    for index, (output, column) in enumerate(part.outputs):
        name = f"{part.name}_{index}"
        if column < top:
            yield _lut(name, literals, output, _sum_bit, columns, part.constant, column)
        else:
            carries += 1
            bound = (carries << top) - part.constant
            yield _lut(name, literals, output, _reaches, columns, bound, False)


def _counter_luts(part: Adder, parity: int) -> Iterator[PlannedCell]:
    """Count up to seven bits as three chained full adders do, in five LUTs and two levels.

    The sums that pass between the adders need no LUT each, because the parity p of the first four
    bits gives them. The second adder's carry is the fifth bit if p is 1, and else the fourth. Its
    sum is p xor the fifth bit.
    """
    literals = [term.literal for term in part.terms] + [TRUE] * bool(part.constant)
    a, b, c, d, e, f, g = literals + [FALSE] * (7 - len(literals))
    yield _lut(f"{part.name}_parity", [a, b, c, d], parity, _parity)
    outputs = [
        ([parity, e, f, g], _parity),
        ([a, b, c], _majority),
        ([parity, d, e], _second_carry),
        ([parity, e, f, g], _third_carry),
    ]
    # With five bits the third carry is always 0, and the part has no output for it.
    for index, (output, (inputs, function)) in enumerate(zip(part.outputs, outputs, strict=False)):
        yield _lut(f"{part.name}_{index}", inputs, output.literal, function)


def _reaches(bits: Sequence[int], columns: Sequence[int], bound: int, below: bool) -> int:
    return (sum(map(lshift, bits, columns)) >= bound) != below


def _sum_bit(bits: Sequence[int], columns: Sequence[int], constant: int, column: int) -> int:
    return int(sum(map(lshift, bits, columns)) + constant >> column & 1)


def _parity(bits: Sequence[int]) -> int:
    return sum(bits) & 1


def _majority(bits: Sequence[int]) -> int:
    return sum(bits) >= 2


def _second_carry(bits: Sequence[int]) -> int:
    parity, fourth, fifth = bits
    return fifth if parity else fourth


def _third_carry(bits: Sequence[int]) -> int:
    parity, fifth, sixth, seventh = bits
    return _majority([parity ^ fifth, sixth, seventh])


def _lut(
    name: str,
    literals: Sequence[int],
    output: int,
    function: Callable[..., int],
    *arguments: object,
) -> PlannedCell:
    """Make the LUT for `function`. Its table absorbs constants, inversions and unused inputs."""
    nets = [net for net in dict.fromkeys(map(net_of, literals)) if net]
    # Each net is one bit of the table's index. Net 0 gets a bit above those, which is always 0.
    places = [(nets.index(n) if (n := net_of(x)) else len(nets), is_inverted(x)) for x in literals]
    needed, table = _tabulate(len(nets), tuple(places), function, arguments)
    return PlannedCell(name, tuple(nets[place] for place in needed), (net_of(output),), 1, table)


@lru_cache(maxsize=4096)
def _tabulate(
    width: int,
    places: tuple[tuple[int, bool], ...],
    function: Callable[..., int],
    arguments: tuple[object, ...],
) -> tuple[list[int], int]:
    """Find the bits of the index that affect the output, and the table over just those."""
    rows = [
        function([index >> place & 1 ^ inverted for place, inverted in places], *arguments)
        for index in range(1 << width)
    ]
    needed = [
        place
        for place in range(width)
        if any(row != rows[index ^ 1 << place] for index, row in enumerate(rows))
    ]
    indices = (sum(chosen) for chosen in product(*[(0, 1 << place) for place in reversed(needed)]))
    return needed, sum(rows[index] << row for row, index in enumerate(indices))
