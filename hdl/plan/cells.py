"""Turns a plan's parts into what a target builds: sums written with `+`, or 4-input LUTs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from .graph import FALSE, TRUE, Adder, Comparator, LayerPlan, Part, is_inverted, literal_of, net_of

LUT_INPUTS = 4


@dataclass(frozen=True)
class Lut:
    """One output net. Bit k of `table` is its value when the `inputs` spell k, lowest first."""

    name: str
    inputs: tuple[int, ...]
    output: int
    table: int

    @property
    def outputs(self) -> tuple[int, ...]:
        return (self.output,)

    @property
    def levels(self) -> int:
        return 1


@dataclass(frozen=True)
class Word:
    """A whole part, left to the synthesis tool. Its output nets are the bits of one signal."""

    part: Part

    @property
    def name(self) -> str:
        return self.part.name

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(net_of(term.literal) for term in self.part.terms)

    @property
    def outputs(self) -> tuple[int, ...]:
        return tuple(net_of(term.literal) for term in self.part.outputs)

    @property
    def levels(self) -> int:
        """Roughly how many LUTs deep synthesis makes it."""
        return 1 if len(self.inputs) <= LUT_INPUTS else 3


Cell = Lut | Word


def map_to_words(plan: LayerPlan) -> list[Cell]:
    return _without_unread([Word(part) for part in plan.parts], plan)


def map_to_luts(plan: LayerPlan) -> list[Cell]:
    """The plan must be in the style `LUTS`."""
    spare = max((net_of(t.literal) for part in plan.parts for t in part.outputs), default=0)
    luts: list[Cell] = []
    for part in plan.parts:
        if isinstance(part, Comparator):
            luts.append(_comparator_lut(part))
        elif len(part.terms) <= LUT_INPUTS:
            luts += _small_adder_luts(part)
        else:
            spare += 1
            luts += _counter_luts(part, parity=literal_of(spare))
    return _without_unread(luts, plan)


def _comparator_lut(part: Comparator) -> Lut:
    def answer(*bits: int) -> int:
        return (_sum(part, bits) >= part.bound) != part.below

    return _lut(part.name, [term.literal for term in part.terms], part.output, answer)


def _small_adder_luts(part: Adder) -> Iterator[Lut]:
    top, carries = part.outputs[-1].column, 0
    for index, (output, column) in enumerate(part.outputs):
        carries += column == top

        def bit(*bits: int, column: int = column, rank: int = carries) -> int:
            shifted = _sum(part, bits) + part.constant >> column
            return shifted >= rank if rank else shifted & 1

        yield _lut(f"{part.name}_{index}", [term.literal for term in part.terms], output, bit)


def _counter_luts(part: Adder, parity: int) -> Iterator[Lut]:
    """Three chained full adders in five LUTs, not six, and two levels deep.

    The sums between them are never formed. The parity p of the first four bits is enough: the
    second adder's carry is its fifth bit if p, else its fourth, and its sum is p xor the fifth.
    """
    literals = [term.literal for term in part.terms] + [TRUE] * bool(part.constant)
    a, b, c, d, e, f, g = literals + [FALSE] * (7 - len(literals))
    yield _lut(f"{part.name}_parity", [a, b, c, d], parity, lambda *bits: sum(bits) & 1)
    functions: list[tuple[list[int], Callable[..., int]]] = [
        ([parity, e, f, g], lambda *bits: sum(bits) & 1),
        ([a, b, c], lambda *bits: sum(bits) >= 2),
        ([parity, d, e], lambda p, fourth, fifth: fifth if p else fourth),
        ([parity, e, f, g], lambda p, fifth, sixth, seventh: (p ^ fifth) + sixth + seventh >= 2),
    ]
    # With five bits the third carry is always 0, and the part has no output for it.
    for index, (output, (inputs, function)) in enumerate(
        zip(part.outputs, functions, strict=False)
    ):
        yield _lut(f"{part.name}_{index}", inputs, output.literal, function)


def _sum(part: Part, bits: Sequence[int]) -> int:
    return sum(bit << term.column for bit, term in zip(bits, part.terms, strict=True))


def _lut(name: str, literals: Sequence[int], output: int, function: Callable[..., int]) -> Lut:
    """Tabulate `function`, folding in constants and inversions and leaving out idle inputs."""
    nets = [net for net in dict.fromkeys(map(net_of, literals)) if net]
    # A literal is read from bit `place` of the table's index; the constant net lies beyond it.
    places = [(nets.index(n) if (n := net_of(x)) else len(nets), is_inverted(x)) for x in literals]
    rows = [
        function(*(index >> place & 1 ^ inverted for place, inverted in places))
        for index in range(1 << len(nets))
    ]
    needed = [
        place
        for place in range(len(nets))
        if any(row != rows[index ^ 1 << place] for index, row in enumerate(rows))
    ]
    indices = (sum(chosen) for chosen in product(*[(0, 1 << place) for place in reversed(needed)]))
    table = sum(rows[index] << row for row, index in enumerate(indices))
    return Lut(name, tuple(nets[place] for place in needed), net_of(output), table)


def _without_unread(cells: list[Cell], plan: LayerPlan) -> list[Cell]:
    read = {net_of(literal) for literals in plan.outputs for literal in literals}
    kept = []
    for cell in reversed(cells):
        if read.intersection(cell.outputs):
            read.update(cell.inputs)
            kept.append(cell)
    return kept[::-1]
