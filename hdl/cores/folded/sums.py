"""Adds up, for each lane, a step's share of the distance between integers and a row."""

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import concatenate, named, registered, select, summed
from .plan import FoldedPlan


class IntegerSums(wiring.Component):
    """Does for a first layer of integers what `Counts` does for bits, in as many clocks.

    Ports
    -----
    inputs
        A step's integers, as `Masks` gives them.
    weights, slice
        Each lane's word of weights, and the slice of it that belongs to those integers.
    counts
        Each lane's sum.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan, walk = plan, plan.walks[0]
        self._bits = (walk.values * ((1 << walk.scan.value.width) - 1)).bit_length()
        super().__init__(
            {
                "inputs": In(walk.step_bits),
                "weights": In(plan.lanes * plan.width),
                "slice": In(max(1, plan.slice_bits)),
                "counts": Out(plan.lanes * self._bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, walk = self._plan, self._plan.walks[0]
        width, stride = walk.scan.value.width, plan.width // plan.slices
        slices = min(plan.slices, walk.steps)
        sums = []
        for lane in range(plan.lanes):
            word = self.weights.word_select(lane, plan.width)[: slices * stride]
            weights = named(m, select(word, stride, self.slice), f"lane{lane}_weights")
            spread = concatenate([weight.replicate(width) for weight in weights[: walk.values]])
            terms = registered(m, self.inputs ^ spread, f"lane{lane}_terms")
            values = [terms.word_select(place, width) for place in range(walk.values)]
            sums.append(summed(m, values, self._bits, plan.count_stages, f"lane{lane}_sum"))
        m.d.comb += self.counts.eq(concatenate(sums))
        return m
