"""Counts, for each lane, the inputs of a word that differ from its weights.

In a *paired* plan one LUT compares two inputs with two weights, and gives one bit in place of two.
That bit is half the number that differ. A half is rounded down if the two inputs are unequal, and
up if they are equal, which leaves only unequal weights. So in a whole word

    2 * halves + unequal pairs of inputs = differing inputs + unequal pairs of weights.

All lanes share one count of the inputs' pairs. The weights' pairs are a constant of the row, which
its entry takes off again. A pair is bit k and bit k + 4 of a byte.
"""

from typing import TypeVar

import numpy as np
from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from ....sim.model.fields import Bits
from ...lib.cells import Netlist
from ...lib.graph import Term, input_literal
from ...lib.heap import Builder
from ...lib.helpers import add_module, after, concatenate, named, registered
from ..unrolled.blocks import PlannedLogic, lut_primitive
from ..unrolled.plan import schedule
from .plan import FoldedPlan

_Logic = TypeVar("_Logic", int, Value)


def unequal_pairs(rows: Bits) -> NDArray[np.int64]:
    """What a paired plan counts too much for each of these rows of whole bytes, given as bits."""
    nibbles = rows.reshape(len(rows), -1, 2, 4)
    return np.asarray(np.count_nonzero(nibbles[:, :, 0] != nibbles[:, :, 1], axis=(1, 2)))


class Counts(wiring.Component):
    """Takes a word on every clock. Lane 0 is lowest in each port.

    Ports
    -----
    inputs, weights
        A word of the layer's inputs, and each lane's weights for it.
    counts
        Each lane's count, from a register, `plan.count_stages + 1` clocks later. In a paired plan
        it includes the unequal pairs of the lane's weights.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        self._bits = (plan.width + plan.is_paired * plan.width // 2).bit_length()
        super().__init__(
            {
                "inputs": In(plan.width),
                "weights": In(plan.lanes * plan.width),
                "counts": Out(plan.lanes * self._bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        netlist = self._plan_adders()
        (stages,) = schedule([netlist], 0, plan.count_stages).layers
        adders = add_module(m, platform, "count_adders", PlannedLogic(netlist, stages))
        if stages.registered:
            m.d.comb += adders.advance.eq(1)
        m.d.comb += adders.x.eq(registered(m, self._compare(m), "compared"))
        counts = registered(m, adders.y, "counts_held")
        m.d.comb += self.counts.eq(after(m, counts, plan.count_stages - 1 - stages.last, "counts"))
        return m

    def _compare(self, m: Module) -> Value:
        """Each lane's bits to count and, in a paired plan, then those of the inputs' pairs."""
        lanes, target = self._plan.lanes, self._plan.task.target
        if not self._plan.is_paired:
            return self.weights ^ self.inputs.replicate(lanes)
        inputs, weights = _members(m, self.inputs, "inputs"), _members(m, self.weights, "weights")
        unequal = inputs[0] ^ inputs[1]
        if target == "generic":
            one, other = (each.replicate(lanes) for each in inputs)
            return Cat(_half(one, other, *weights), unequal)
        # Left to itself, synthesis sometimes spends three LUTs on a pair.
        table = sum((_half(*(row >> k for k in range(4))) & 1) << row for row in range(16))
        halves = [Signal(name=f"half{pair}") for pair in range(len(weights[0]))]
        for pair, half in enumerate(halves):
            bits = [each[pair % len(each)] for each in (*inputs, *weights)]
            m.submodules[f"{half.name}_lut"] = lut_primitive(target, table, bits, half)
        return concatenate([*halves, unequal])

    def _plan_adders(self) -> Netlist:
        plan = self._plan
        size = plan.width >> plan.is_paired
        builder = Builder((plan.lanes + plan.is_paired) * size, plan.task.target)

        def terms(place: int, column: int) -> list[Term]:
            return [Term(input_literal(place * size + bit), column) for bit in range(size)]

        shared = []
        if plan.is_paired:
            pairs = builder.total("pairs", terms(plan.lanes, 0), 0, size.bit_length())
            shared = [Term(literal, column) for column, literal in enumerate(pairs)]
        counts = [
            builder.total(f"lane{lane}", terms(lane, int(plan.is_paired)) + shared, 0, self._bits)
            for lane in range(plan.lanes)
        ]
        return Netlist(builder.plan(counts), plan.task.target)


def _half(one: _Logic, other: _Logic, weight: _Logic, other_weight: _Logic) -> _Logic:
    """Half the number of a pair's inputs that differ from their weights, rounded."""
    first, second = one ^ weight, other ^ other_weight
    return first & second | (first | second) & ~(one ^ other)


def _members(m: Module, bits: Value, name: str) -> tuple[Value, Value]:
    """The first and the second bit of every pair."""
    nibbles = [bits[low : low + 4] for low in range(0, len(bits), 4)]
    low, high = concatenate(nibbles[::2]), concatenate(nibbles[1::2])
    return named(m, low, f"{name}_low"), named(m, high, f"{name}_high")
