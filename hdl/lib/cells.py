"""Turns a plan's parts into what a target builds: sums written with `+`, or 4-input LUTs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from operator import lshift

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
        if len(self.inputs) <= LUT_INPUTS:
            return 1
        return 2 if len({term.column for term in self.part.terms}) == 1 else 3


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
    literals, columns = zip(*part.terms, strict=True)
    return _lut(part.name, literals, part.output, _reaches, columns, part.bound, part.below)


def _small_adder_luts(part: Adder) -> Iterator[Lut]:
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


def _counter_luts(part: Adder, parity: int) -> Iterator[Lut]:
    """Three chained full adders in five LUTs, not six, and two levels deep.

    The sums between them are never formed. The parity p of the first four bits is enough: the
    second adder's carry is its fifth bit if p, else its fourth, and its sum is p xor the fifth.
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
) -> Lut:
    """Tabulate `function`, folding in constants and inversions and leaving out idle inputs."""
    nets = [net for net in dict.fromkeys(map(net_of, literals)) if net]
    # A literal is read from bit `place` of the table's index; the constant net lies beyond it.
    places = [(nets.index(n) if (n := net_of(x)) else len(nets), is_inverted(x)) for x in literals]
    needed, table = _tabulate(len(nets), tuple(places), function, arguments)
    return Lut(name, tuple(nets[place] for place in needed), net_of(output), table)


@lru_cache(maxsize=4096)
def _tabulate(
    width: int,
    places: tuple[tuple[int, bool], ...],
    function: Callable[..., int],
    arguments: tuple[object, ...],
) -> tuple[list[int], int]:
    """The places that matter, and the table over them."""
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


def _without_unread(cells: list[Cell], plan: LayerPlan) -> list[Cell]:
    read = {net_of(literal) for literals in plan.outputs for literal in literals}
    kept = []
    for cell in reversed(cells):
        if read.intersection(cell.outputs):
            read.update(cell.inputs)
            kept.append(cell)
    return kept[::-1]
