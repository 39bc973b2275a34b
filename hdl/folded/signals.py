"""Small pieces of Amaranth that the blocks of the folded and learning cores share."""

from collections.abc import Sequence

from amaranth.hdl import Const, Module, Mux, Signal, Value

from ..cores.values import named
from .storage import index_bits


def counter(count: int, name: str) -> Signal:
    """A register for a number below `count`, which its block sets before use."""
    return Signal(index_bits(count), name=name, reset_less=True)


def lookup(m: Module, table: Sequence[int], index: Value, name: str) -> Value:
    """`table[index]`, as a constant where the entries agree."""

    def tree(entries: Sequence[int]) -> Value:
        if len(set(entries)) == 1:
            return Const(entries[0])
        bit = (len(entries) - 1).bit_length() - 1
        return Mux(index[bit], tree(entries[1 << bit :]), tree(entries[: 1 << bit]))

    return named(m, tree(table), name) if len(set(table)) > 1 else tree(table)


def select(words: Value, width: int, index: Value) -> Value:
    """`word_select` as a tree of multiplexers, which is smaller than Amaranth's shifter."""
    choices = [words[low : low + width] for low in range(0, len(words), width)]
    for bit in index:
        pairs = (choices[left : left + 2] for left in range(0, len(choices), 2))
        choices = [Mux(bit, pair[1], pair[0]) if len(pair) > 1 else pair[0] for pair in pairs]
    return choices[0]


def registered(m: Module, value: Value, name: str, *, reset: bool = False) -> Signal:
    """`value` one clock later."""
    register = Signal(value.shape(), name=name, reset_less=not reset)
    m.d.sync += register.eq(value)
    return register
