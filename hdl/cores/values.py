"""Small pieces of Amaranth that several components use."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from ...sim import Network
from ..ports import layer_field, result_field

# Python cannot compile the simulator's code for a concatenation of thousands of values.
_WIDEST_CAT = 256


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
    inner = layer_field(network, len(network.layers) - 1)
    extra = result_field(network).width - inner.width
    scores = (result.word_select(unit, inner.width) for unit in range(inner.count))
    return concatenate([Cat(score, score[-1].replicate(extra)) for score in scores])
