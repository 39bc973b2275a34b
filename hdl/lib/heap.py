"""Plans the adders that reduce a heap of bits to a binary number, or to one comparison.

A *heap* holds bits in columns, and a bit in column c is worth 2 ** c.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from copy import copy

from .graph import (
    FALSE,
    TRUE,
    Adder,
    Comparator,
    LayerPlan,
    Part,
    Term,
    complement,
    complemented,
    largest_sum,
    literal_of,
    net_of,
)
from .options import Target

COUNTER_INPUTS = 7
_TALLEST_IN_TRIALS = 9

Columns = dict[int, list[int]]
Test = tuple[int, bool]  # A comparator's `bound` and `below`.


class Builder:
    """Collects the parts of one layer. Adders take the bits that are ready first."""

    def __init__(self, inputs: int, target: Target) -> None:
        # On LUTs, an adder leaves its carries side by side in the next column. The `+` of the
        # generic target gives a binary number.
        self._carry_save = target != "generic"
        # The most terms in a comparator, or in an adder that spans columns.
        self._widest = 4 if self._carry_save else 15
        self._inputs = inputs
        self._parts: list[Part] = []
        self._depth = dict.fromkeys(range(inputs + 1), 0)
        self._nets = inputs + 1
        self._serial: Counter[str] = Counter()

    def plan(self, outputs: Iterable[Sequence[int]]) -> LayerPlan:
        """The finished plan, given each unit's output literals."""
        return LayerPlan(self._inputs, tuple(self._parts), tuple(map(tuple, outputs)))

    def depth(self, literal: int) -> int:
        """Roughly how many LUTs lie between the layer's inputs and `literal`."""
        return self._depth[net_of(literal)]

    def add(self, owner: str, terms: Sequence[Term], constant: int = 0) -> tuple[Term, ...]:
        """Make one adder and return its outputs."""
        lowest, highest = min(term.column for term in terms), max(term.column for term in terms)
        largest = largest_sum(terms) + constant
        if self._carry_save:
            columns = [*range(lowest, highest + 1), *[highest + 1] * (largest >> highest + 1)]
        else:
            columns = list(range(lowest, largest.bit_length()))
        outputs = tuple(Term(self._new_literal(terms), column) for column in columns)
        self._parts.append(Adder(self._name(f"{owner}_add"), tuple(terms), constant, outputs))
        return outputs

    def total(self, owner: str, terms: Iterable[Term], constant: int, width: int) -> list[int]:
        """The `width` low bits of the sum of `terms` and `constant`."""
        return [term.literal for term in self._settled(owner, terms, constant, width)[:width]]

    def compare_all(self, owner: str, terms: Sequence[Term], tests: Sequence[Test]) -> list[int]:
        """Compare one sum with several bounds, sharing adders between the comparisons.

        The low columns are added up once, and the others are reduced to two rows. Each comparison
        adds the rest itself. Trials choose the number of low columns, and a constant to add that
        makes one of the bounds round, for the fewest LUTs.
        """
        if len(tests) == 1:
            return [self.compare(owner, terms, *tests[0])]
        terms = self._lowered(owner, terms, _TALLEST_IN_TRIALS)

        def build(builder: Builder, shared: int, padding: int) -> list[int]:
            rest = builder._settled(owner, terms, padding, shared)
            padding -= sum(1 << column for literal, column in rest if literal == TRUE)
            rest = builder._lowered(owner, [term for term in rest if net_of(term.literal)], 2)
            return [builder.compare(owner, rest, bound + padding, below) for bound, below in tests]

        def cost(choice: tuple[int, int]) -> int:
            trial = copy(self)
            trial._parts, trial._depth, trial._serial = [], self._depth, Counter()
            return _lut_count(trial._parts, build(trial, *choice))

        choices = [
            (shared, -bound % (1 << shared))
            for shared in range(max(1, largest_sum(terms).bit_length() - 1))
            for bound in (0, tests[0][0], tests[1][0])
        ]
        return build(self, *min(dict.fromkeys(choices), key=cost))

    def compare(self, owner: str, terms: Sequence[Term], bound: int, below: bool = False) -> int:
        """Whether `terms` add up to at least `bound` or, if `below`, to less."""
        if 4 * bound > 3 * largest_sum(terms):
            # Count the zeros instead. The bound is then low, and fewer columns need adders.
            terms, bound, below = complemented(terms), largest_sum(terms) + 1 - bound, not below
        saturating = (bound - 1).bit_length()
        heap = self._heap(owner, terms, up_to=saturating)
        ignored: list[Term] = []
        column = 0
        while column < saturating and sum(map(len, heap.values())) > self._widest:
            # Pad the sum and the bound until the bound's low bits are 0. The sum's low bits then
            # cannot change the answer.
            padding = -bound % (1 << saturating)
            for bit in self._settle(owner, heap, range(column, saturating), padding):
                ignored.append(Term(bit, column))
                bound += padding & 1 << column
                column += 1

        rest = _terms(heap)
        while len(rest) > self._widest:
            # Each of these reaches the bound by itself, so their OR can stand for them.
            rest.sort(key=lambda term: self.depth(term.literal))
            count = min(self._widest, len(rest) - self._widest + 1)
            group, rest = [Term(term.literal, 0) for term in rest[:count]], rest[count:]
            any_set = self._comparator(self._name(f"{owner}_any"), group, 1, False, [])
            rest.append(Term(any_set, (bound - 1).bit_length()))
        return self._comparator(self._name(f"{owner}_compare"), rest, bound, below, ignored)

    def _settled(self, owner: str, terms: Iterable[Term], constant: int, width: int) -> list[Term]:
        """The sum with one term in each of its `width` low columns, then the terms above."""
        heap = self._heap(owner, terms, up_to=width)
        bits: list[int] = []
        while len(bits) < width:
            bits += self._settle(owner, heap, range(len(bits), width), constant)
        return [*map(Term, bits, range(width)), *_terms(heap)]

    def _lowered(self, owner: str, terms: Sequence[Term], height: int) -> list[Term]:
        """Reduce the sum to at most `height` terms a column, without using half adders."""
        heap = self._heap(owner, terms, up_to=0)
        for column in range(largest_sum(terms).bit_length()):
            self._lower(owner, heap, column, height)
        return _terms(heap)

    def _lower(self, owner: str, heap: Columns, column: int, height: int) -> None:
        while (count := len(heap[column])) > height:
            self._count(owner, heap, column, COUNTER_INPUTS if count >= COUNTER_INPUTS else 3)

    def _heap(self, owner: str, terms: Iterable[Term], up_to: int) -> Columns:
        """Sort terms into columns. For `+`, also reduce those below `up_to` to two bits each."""
        heap: Columns = defaultdict(list)
        for literal, column in terms:
            heap[column].append(literal)
        for column in range(0 if self._carry_save else up_to):
            self._lower(owner, heap, column, 2)
        return heap

    def _settle(self, owner: str, heap: Columns, columns: range, constant: int) -> list[int]:
        """Empty the first of `columns`, and maybe the next few. Returns a sum bit for each.

        The bits that `constant` has in those columns are added in.
        """
        column = columns.start
        while len(heap[column]) >= COUNTER_INPUTS:
            self._count(owner, heap, column, COUNTER_INPUTS)
        extra = constant & 1 << column
        if len(heap[column]) > 1:
            end = self._span(heap, columns, constant)
            terms = [Term(bit, c) for c in range(column, end) for bit in self._take(heap, c)]
            outputs = self.add(owner, terms, constant & (1 << end) - (1 << column))
            for literal, carry_column in outputs[end - column :]:
                heap[carry_column].append(literal)
            return [term.literal for term in outputs[: end - column]]

        (bit,) = self._take(heap, column) or [FALSE]
        if not extra:
            return [bit]
        if bit == FALSE:
            return [TRUE]
        heap[column + 1].append(bit)  # bit + 1 = (not bit) + 2 * bit, with no logic.
        return [complement(bit)]

    def _span(self, heap: Columns, columns: range, constant: int) -> int:
        """Find the end of the columns that one adder can take. On LUTs it may give one carry."""
        column, end = columns.start, columns.start + 1
        count, largest = len(heap[column]), (len(heap[column]) << column) + (constant & 1 << column)
        for following in columns[1:]:
            count += len(heap[following])
            largest += (len(heap[following]) << following) + (constant & 1 << following)
            if count > self._widest or not heap[following]:
                break
            if largest >> following + 1 <= 1 or not self._carry_save:
                end = following + 1
        return end

    def _count(self, owner: str, heap: Columns, column: int, size: int) -> None:
        bits = self._take(heap, column)
        heap[column] = bits[size:]
        terms = [Term(bit, column) for bit in bits[:size]]
        for literal, output_column in self.add(owner, terms):
            heap[output_column].append(literal)

    def _take(self, heap: Columns, column: int) -> list[int]:
        return sorted(heap.pop(column, []), key=self.depth)

    def _comparator(
        self, name: str, terms: Sequence[Term], bound: int, below: bool, ignored: Sequence[Term]
    ) -> int:
        output = self._new_literal(terms)
        self._parts.append(Comparator(name, tuple(terms), bound, below, output, tuple(ignored)))
        return output

    def _new_literal(self, terms: Sequence[Term]) -> int:
        ready = max(self.depth(term.literal) for term in terms)
        self._depth[self._nets] = ready + (1 if len(terms) <= 4 else 2)
        self._nets += 1
        return literal_of(self._nets - 1)

    def _name(self, stem: str) -> str:
        self._serial[stem] += 1
        return f"{stem}{self._serial[stem] - 1}"


def _terms(heap: Columns) -> list[Term]:
    return [Term(bit, column) for column in sorted(heap) for bit in heap[column]]


def _lut_count(parts: Sequence[Part], outputs: Iterable[int]) -> int:
    read, count = set(map(net_of, outputs)), 0
    for part in reversed(parts):
        if live := sum(net_of(term.literal) in read for term in part.outputs):
            count += live + (len(part.terms) > 4)
            read.update(net_of(term.literal) for term in part.terms)
    return count
