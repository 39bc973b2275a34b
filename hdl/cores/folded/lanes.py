"""A folded core's arithmetic. image.py explains the numbers."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import add_module, concatenate, named, registered
from ...lib.memory import family_of
from ...lib.sizes import index_bits
from .counts import Counts
from .plan import FoldedPlan
from .sums import IntegerSums


class Lanes(wiring.Component):
    """Compares a word of inputs with several rows on each clock. Lane 0 is lowest in each port.

    Ports
    -----
    inputs, weights
        A step's inputs, and each lane's word of weights for them.
    takes_integers, slice
        Only where the first layer takes integers: whether it is that layer's turn, and the slice
        of the words that belongs to the step.
    clear
        1 if the word that came `plan.count_stages + 1` clocks ago was its rows' last, or idle.
    entries
        The threshold entries of the rows whose last word came `plan.count_stages + 2` clocks ago.
    fired, scores, ranks
        Those rows' outputs, in the same clock: a bit for each tap, and a score and a rank for each
        of the first `plan.last_lanes` lanes. `outputs` names those that the plan has.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        task = plan.task
        ports = {
            "inputs": In(plan.step_bits),
            "weights": In(plan.lanes * plan.width),
            "clear": In(1),
            "entries": In(plan.memories["thresholds"].width),
            "fired": Out(plan.lanes * task.taps),
        }
        if task.scans[0].is_integer:
            ports |= {"takes_integers": In(1), "slice": In(max(1, plan.slice_bits))}
        if task.last.signed:
            ports["scores"] = Out(plan.last_lanes * task.score_bits)
        if task.is_ranked:
            ports["ranks"] = Out(plan.last_lanes * index_bits(task.last.count))
        self.outputs = [name for name, member in ports.items() if member.flow == Out]
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, task = self._plan, self._plan.task
        margins = signed(task.entry_fields["offset"])
        layout = data.StructLayout({**task.entry_fields, "offset": margins})
        fired, scores, ranks = [], [], []
        for lane, total in enumerate(self._totals(m, platform)):
            for tap in range(task.taps):
                entry = layout(self.entries.word_select(lane * task.taps + tap, task.entry_bits))
                margin = Signal(margins, name=f"lane{lane}_margin{tap}")
                m.d.comb += margin.eq(total + entry.offset)
                fired.append(margin[-1] ^ entry.opposite if task.has_opposites else margin[-1])
                if task.last.signed and tap == 0 and lane < plan.last_lanes:
                    scores.append(~Cat(entry.odd, margin)[: task.score_bits])
                    ranks.append(entry.rank)
        m.d.comb += self.fired.eq(concatenate(fired))
        if task.last.signed:
            m.d.comb += self.scores.eq(concatenate(scores))
        if task.is_ranked:
            m.d.comb += self.ranks.eq(concatenate(ranks))
        return m

    def _totals(self, m: Module, platform: object) -> list[Value]:
        """For each lane, the distance so far between its row and the window."""
        plan, totals = self._plan, []
        is_first = registered(m, self.clear, "is_first")
        for lane, count in enumerate(self._counts(m, platform)):
            count = named(m, count, f"lane{lane}_count")
            total = Signal(plan.total_bits, name=f"lane{lane}_total", reset_less=True)
            if not plan.is_summed:
                m.d.sync += total.eq(count)
            elif family_of(plan.task.target) == "ice40":  # The adder's LUTs have room to choose.
                m.d.sync += total.eq(Mux(is_first, count, total + count))
            else:  # Elsewhere that takes a LUT a bit, but flip-flops clear themselves for nothing.
                running = Signal.like(total, name=f"lane{lane}_running")
                added = named(m, running + count, f"lane{lane}_added")
                m.d.sync += [total.eq(added), running.eq(Mux(self.clear, 0, added))]
            totals.append(total)
        return totals

    def _counts(self, m: Module, platform: object) -> list[Value]:
        """Each lane's share of that from one step."""
        plan, kinds = self._plan, []

        def add(name: str, adders: Counts | IntegerSums) -> None:
            add_module(m, platform, name, adders)
            m.d.comb += [adders.inputs.eq(self.inputs), adders.weights.eq(self.weights)]
            bits = len(adders.counts) // plan.lanes
            kinds.append([adders.counts.word_select(lane, bits) for lane in range(plan.lanes)])

        if plan.task.scans[0].is_integer:
            add("sums", sums := IntegerSums(plan))
            m.d.comb += sums.slice.eq(self.slice)
        if not plan.task.scans[-1].is_integer:
            add("counter", Counts(plan))
        if len(kinds) == 1:
            return kinds[0]
        return [Mux(self.takes_integers, *pair) for pair in zip(*kinds, strict=True)]
