"""Ladders as logic without registers, in which the levels are constants."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....sim.encoding.codes import Ladder
from ....sim.model.fields import Field
from ...lib.cells import LUT_INPUTS
from ...lib.helpers import concatenate, named


class Decision(NamedTuple):
    """A node that is `if_1` where a `bit` of the code is 1, and otherwise `if_0`."""

    bit: int
    if_0: int
    if_1: int


class Diagram:
    """Every bit that a ladder gives, as one decision diagram over the code's bits.

    Whatever two levels have in common is a single node, and a level ignores the bits below its
    lowest 1. The nodes 0 and 1 are the constants.
    """

    def __init__(self, ladder: Ladder, code: Field, value: Field) -> None:
        self._code = code
        self.nodes: dict[int, Decision] = {}
        self._known: dict[tuple[int, int, tuple[int, ...]], int] = {}
        least, most = code.ends
        starts = np.unique(np.r_[least, ladder.edges])
        starts = starts[starts <= most]
        self.roots = []
        for bits in value.encode(ladder.inputs(starts)).reshape(len(starts), -1).T:
            changes = starts[1:][bits[1:] != bits[:-1]] - least
            self.roots.append(self._node(code.width, int(bits[0]), tuple(changes.tolist())))

    def _node(self, width: int, first: int, changes: tuple[int, ...]) -> int:
        """The function of the low `width` bits that starts as `first` and flips at `changes`."""
        if not changes:
            return first
        if (key := (width, first, changes)) not in self._known:
            bit = width - 1
            below, above = bisect_left(changes, 1 << bit), bisect_right(changes, 1 << bit)
            upper = tuple(change - (1 << bit) for change in changes[above:])
            low, high = (
                self._node(bit, first, changes[:below]),
                self._node(bit, first ^ above & 1, upper),
            )
            if self._code.signed and width == self._code.width:
                low, high = high, low
            self._known[key] = low if low == high else len(self.nodes) + 2
            if low != high:
                self.nodes[self._known[key]] = Decision(bit, low, high)
        return self._known[key]

    def build(self, m: Module, code: Value, name: str) -> list[Value]:
        """The value of each root."""
        readers = Counter([*self.roots, *(n for each in self.nodes.values() for n in each[1:])])
        values: list[Value] = [Const(0, 1), Const(1, 1)]
        for number, (place, if_0, if_1) in self.nodes.items():
            bit, low, high = code[place], values[if_0], values[if_1]
            if if_0 < 2 and if_1 < 2:
                values.append(bit if if_1 else ~bit)
                continue
            if if_0 < 2:
                value = ~bit | high if if_0 else bit & high
            elif if_1 < 2:
                value = bit | low if if_1 else ~bit & low
            else:
                value = Mux(bit, high, low)
            values.append(named(m, value, f"{name}_node{number}") if readers[number] > 1 else value)
        return [values[root] for root in self.roots]

    @cached_property
    def luts(self) -> int:
        """How many LUTs cover it, if each takes in as many nodes as it has inputs for."""
        pending = [root for root in self.roots if root > 1 and max(self.nodes[root][1:]) > 1]
        made = set(pending)
        while pending:
            bits: set[int] = set()
            leaves: set[int] = set()
            following = {pending.pop()}
            while following:
                node = self.nodes[top := max(following)]
                others = (following | set(node[1:])) - {0, 1, top}
                if len(bits | {node.bit}) + len(leaves | others) <= LUT_INPUTS:
                    bits, following = bits | {node.bit}, others - leaves
                else:
                    leaves, following = leaves | {top}, following - {top}
            pending += (fresh := {n for n in leaves - made if max(self.nodes[n][1:]) > 1})
            made |= fresh
        return len(made)


@lru_cache(maxsize=1 << 12)
def diagram(ladder: Ladder, code: Field, value: Field) -> Diagram:
    """The diagram that turns one `code` into inputs, each of which is one `value`."""
    return Diagram(ladder, code, value)


class Comparators(wiring.Component):
    """Encodes a column for each of `ladders`, from `codes` to `inputs`."""

    def __init__(self, ladders: Sequence[Ladder], code: Field, value: Field, copies: int) -> None:
        self._diagrams = [diagram(ladder, code, value) for ladder in ladders]
        self._code, self._value, self._copies = code, value, copies
        bits = copies * sum(len(each.roots) for each in self._diagrams)
        super().__init__({"codes": In(len(ladders) * code.width), "inputs": Out(bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        inputs: list[Value] = []
        width = self._value.width
        for column, each in enumerate(self._diagrams):
            bits = each.build(
                m, self.codes.word_select(column, self._code.width), f"column{column}"
            )
            inputs += (Cat(bits[low : low + width]) for low in range(0, len(bits), width))
        if self._copies > 1:
            inputs = [named(m, each, f"input{k}").replicate(2) for k, each in enumerate(inputs)]
        m.d.comb += self.inputs.eq(concatenate(inputs))
        return m
