"""Small pieces of Amaranth that several components use.

Add submodules with `add_module`. When Amaranth converts a design in one piece, it makes up each
submodule's ports from the wires that cross its edge, so export converts each submodule apart.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from amaranth.hdl import Cat, Const, Instance, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ...sim import Network
from ...sim.model.ports import layer_field, result_field
from .sizes import ceil_div, index_bits

# Python cannot compile the simulator's code for a concatenation of thousands of values.
_WIDEST_CAT = 256
_Block = TypeVar("_Block", bound=wiring.Component)


def concatenate(values: Sequence[Value]) -> Value:
    """`Cat`, for any number of values."""
    if len(values) <= _WIDEST_CAT:
        return Cat(values)
    return concatenate(
        [Cat(values[start : start + _WIDEST_CAT]) for start in range(0, len(values), _WIDEST_CAT)]
    )


def named(m: Module, value: Value, name: str) -> Signal:
    """`value` as a signal, which Amaranth computes once however often it is read."""
    signal = Signal(value.shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def delayed(m: Module, value: Value, enable: Value, name: str) -> Signal:
    """A pipeline register without reset. A multiplexer makes shorter Verilog than `m.If`."""
    register = Signal(value.shape(), name=name, reset_less=True)
    m.d.sync += register.eq(Mux(enable, value, register))
    return register


def widened(network: Network, result: Value) -> Value:
    """Extend each score's sign to the width that it has on the port."""
    if network.output != "scores":
        return result
    inner = layer_field(network, -1)
    extra = result_field(network).width - inner.width
    scores = (result.word_select(unit, inner.width) for unit in range(inner.count))
    return concatenate([Cat(score, score[-1].replicate(extra)) for score in scores])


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


def after(m: Module, value: Value, clocks: int, name: str, *, reset: bool = False) -> Value:
    """`value` so many `clocks` later, which may be 0."""
    for stage in range(1, clocks + 1):
        value = registered(m, value, f"{name}_stage{stage}", reset=reset)
    return value


def thermometer(m: Module, number: Value, count: int, name: str) -> Value:
    """`count` bits, of which the lowest `number` are 1. Comparators would take carry chains."""
    bits: Value = Const(0, 1)
    for place in range(low_bits := (count - 1).bit_length()):
        is_set = (number[place] if place < len(number) else Const(0, 1)).replicate(len(bits))
        bits = named(m, Cat(bits | is_set, bits & is_set), f"{name}{place}")
    if len(number) > low_bits:
        bits = named(m, bits | number[low_bits:].any().replicate(len(bits)), name)
    return bits[:count]


def summed(m: Module, terms: Sequence[Value], width: int, clocks: int, name: str) -> Value:
    """The low `width` bits of a sum, from a register, so many `clocks` later."""
    for stage in range(clocks):
        rounds = ceil_div((len(terms) - 1).bit_length(), clocks - stage)
        for _ in range(rounds):
            pairs = (terms[left : left + 2] for left in range(0, len(terms), 2))
            terms = [pair[0] + pair[1] if pair[1:] else pair[0] for pair in pairs]
        cut = (term[:width] if len(term) > width else term for term in terms)
        terms = [registered(m, term, f"{name}{k}_stage{stage}") for k, term in enumerate(cut)]
    total = Signal(width, name=name)
    m.d.comb += total.eq(terms[0])
    return total


class ModuleWriter(ABC):
    """The platform that components are elaborated for during export."""

    @abstractmethod
    def instance(self, name: str, component: wiring.Component) -> Instance:
        """Write `component` as a module, and return an instance that is wired to its ports."""


def add_module(m: Module, platform: object, name: str, component: _Block) -> _Block:
    """Add `component` to `m` as a submodule, and return it."""
    if isinstance(platform, ModuleWriter):
        m.submodules[name] = platform.instance(name, component)
    else:
        m.submodules[name] = component
    return component
