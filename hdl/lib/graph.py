"""A layer's arithmetic as plain data: which bits feed which adders.

Every bit is a numbered *net*. Net 0 is always 0, nets 1 to N are the layer's inputs, and the rest
are outputs of parts. A *literal* is a net or its complement, written 2 * net + inverted.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

FALSE = 0
TRUE = 1


def literal_of(net: int, inverted: bool = False) -> int:
    return 2 * net + inverted


def net_of(literal: int) -> int:
    return literal >> 1


def is_inverted(literal: int) -> bool:
    return bool(literal & 1)


def complement(literal: int) -> int:
    return literal ^ 1


def input_literal(position: int, inverted: bool = False) -> int:
    return literal_of(position + 1, inverted)


class Term(NamedTuple):
    """A literal that is worth 2 ** column when it is 1."""

    literal: int
    column: int


def largest_sum(terms: Iterable[Term]) -> int:
    return sum(1 << term.column for term in terms)


def complemented(terms: Iterable[Term]) -> list[Term]:
    """Invert each term. The new terms add up to `largest_sum(terms)` minus the old sum."""
    return [Term(complement(literal), column) for literal, column in terms]


@dataclass(frozen=True)
class Adder:
    """A part whose `outputs` add up to its `terms` plus `constant`.

    The outputs are one bit a column, lowest first, except that the top column may hold several
    carries. Outputs that nothing reads are not built.
    """

    name: str
    terms: tuple[Term, ...]
    constant: int
    outputs: tuple[Term, ...]


@dataclass(frozen=True)
class Comparator:
    """A part that tells whether its `terms` add up to at least `bound` or, if `below`, to less.

    The `ignored` terms belong to the sum too, but are too small to change the answer. They are not
    wired in, and are recorded only for the proof.
    """

    name: str
    terms: tuple[Term, ...]
    bound: int
    below: bool
    output: int
    ignored: tuple[Term, ...] = ()

    @property
    def outputs(self) -> tuple[Term, ...]:
        return (Term(self.output, 0),)


Part = Adder | Comparator


@dataclass(frozen=True)
class LayerPlan:
    """The parts of a layer, each after those that feed it.

    `outputs` holds each unit's literals: one for its bit, or its score in two's complement with
    the least significant bit first.
    """

    inputs: int
    parts: tuple[Part, ...]
    outputs: tuple[tuple[int, ...], ...]
