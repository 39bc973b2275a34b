"""Looks for an input on which the gates that were read and the model disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...sim import Network
from ...sim.bits import Signs
from ..cosim.expected import expected_layers, expected_results
from ..cosim.vectors import choose_vectors
from ..ports import Bits, from_integers, layer_field, result_field, to_integers
from .circuit import Circuit

_RANDOM_VECTORS = 2048
_VECTORS_AT_ONCE = 4096


@dataclass(frozen=True)
class Counterexample:
    """An input `x`, as +-1, with the model's answer and the Verilog's.

    An answer is each unit's +-1, each unit's score, or the class index alone.
    """

    x: tuple[int, ...]
    expected: tuple[int, ...]
    actual: tuple[int, ...]


@dataclass(frozen=True)
class Difference:
    """The first unit that goes wrong, if the layers can be seen; and whether `y` does."""

    counterexample: Counterexample | None = None
    layer: int | None = None
    unit: int | None = None


def search(circuit: Circuit, network: Network) -> Difference:
    """Try co-simulation's aimed vectors, and random ones."""
    random = np.random.default_rng(0).integers(0, 2, (_RANDOM_VECTORS, network.inputs), np.int8)
    x = np.concatenate([choose_vectors(network, None, seed=0), 2 * random - 1])
    inner = Difference()
    for start in range(0, len(x), _VECTORS_AT_ONCE):
        found = compare(circuit, network, x[start : start + _VECTORS_AT_ONCE])
        if found.counterexample:
            return found
        inner = found if inner.layer is None else inner
    return inner


def compare(circuit: Circuit, network: Network, x: Signs) -> Difference:
    """Run the rows of `x` through the gates and the model."""
    trace = network.trace(x)
    expected, actual = expected_results(network, trace), _run(circuit, circuit.outputs, x)
    wrong = np.flatnonzero((expected != actual).any(axis=1))
    counterexample = None
    if len(wrong):
        row = wrong[:1]
        answers = (_answer(network, bits[row]) for bits in (expected, actual))
        counterexample = Counterexample(tuple(x[row[0]].tolist()), *answers)
        x, trace = x[row], [values[row] for values in trace]
    for index, bits in enumerate(expected_layers(network, trace)):
        field = layer_field(network, index)
        if wires := circuit.signal(f"layer{index}.y", field.bits):
            places = np.flatnonzero((_run(circuit, wires, x) != bits).any(axis=0))
            if len(places):
                return Difference(counterexample, index, int(places[0]) // field.width)
    return Difference(counterexample)


def _run(circuit: Circuit, wires: Sequence[int], x: Signs) -> Bits:
    given = dict(zip(circuit.inputs, to_integers((x.T > 0).astype(np.uint8)), strict=True))
    columns = [column % (1 << len(x)) for column in circuit.evaluate(wires, given)]
    return from_integers(columns, len(x)).T


def _answer(network: Network, bits: Bits) -> tuple[int, ...]:
    (values,) = result_field(network).decode(bits)
    return tuple((2 * values - 1 if network.output == "bits" else values).tolist())
