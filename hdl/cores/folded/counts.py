"""Counts, for each lane, the inputs of a word that differ from its weights."""

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import add_module, registered
from ..unrolled.blocks import PlannedLogic, plan_popcounts
from ..unrolled.plan import schedule
from .plan import FoldedPlan


class Counts(wiring.Component):
    """Takes a word on every clock. Lane 0 is lowest in each port.

    Ports
    -----
    inputs, weights
        A word of the layer's inputs, and each lane's weights for it.
    counts
        Each lane's count, from a register, `plan.count_stages + 1` clocks later.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        super().__init__(
            {
                "inputs": In(plan.width),
                "weights": In(plan.lanes * plan.width),
                "counts": Out(plan.lanes * plan.width.bit_length()),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        names = [f"lane{lane}" for lane in range(plan.lanes)]
        netlist = plan_popcounts(names, plan.width, plan.task.target)
        (stages,) = schedule([netlist], 0, plan.count_stages).layers
        adders = add_module(m, platform, "count_adders", PlannedLogic(netlist, stages))
        if stages.registered:
            m.d.comb += adders.advance.eq(1)
        differing = registered(m, self.weights ^ self.inputs.replicate(plan.lanes), "differing")
        m.d.comb += adders.x.eq(differing)
        counts = registered(m, adders.y, "counts_held")
        for stage in range(plan.count_stages - 1 - stages.last):
            counts = registered(m, counts, f"counts_delayed{stage}")
        m.d.comb += self.counts.eq(counts)
        return m
