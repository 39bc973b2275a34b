"""A folded core's arithmetic. image.py explains the numbers."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import add_module, concatenate, index_bits, named, registered
from .counts import Counts
from .plan import FoldedPlan


class Lanes(wiring.Component):
    """Compares a word of inputs with several rows on each clock. Lane 0 is lowest in each port.

    Ports
    -----
    inputs, weights
        A word of the layer's inputs, and each lane's weights for it.
    first_count
        1 if the word that came `plan.count_stages + 1` clocks ago was the first of its rows.
    entries
        The threshold entries of the rows whose last word came `plan.count_stages + 2` clocks ago.
    fired, scores, ranks
        Those rows' outputs, in the same clock: a bit for each tap, and a score and a rank for each
        of the first `plan.last_lanes` lanes.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        task = plan.task
        ports = {
            "inputs": In(plan.width),
            "weights": In(plan.lanes * plan.width),
            "first_count": In(1),
            "entries": In(plan.memories["thresholds"].width),
            "fired": Out(plan.lanes * task.taps),
        }
        if task.last.signed:
            ports["scores"] = Out(plan.last_lanes * task.last.width)
        if task.is_ranked:
            ports["ranks"] = Out(plan.last_lanes * index_bits(task.last.count))
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, task = self._plan, self._plan.task
        layout = data.StructLayout({**task.entry_fields, "offset": signed(task.count_bits + 1)})
        fired, scores, ranks = [], [], []
        for lane, total in enumerate(self._totals(m, platform)):
            for tap in range(task.taps):
                entry = layout(self.entries.word_select(lane * task.taps + tap, task.entry_bits))
                margin = Signal(signed(task.count_bits + 1), name=f"lane{lane}_margin{tap}")
                m.d.comb += margin.eq(total + entry.offset)
                fired.append(margin[-1] ^ entry.opposite if task.has_opposites else margin[-1])
                if task.last.signed and tap == 0 and lane < plan.last_lanes:
                    scores.append(~Cat(entry.odd, margin)[: task.last.width])
                    ranks.append(entry.rank)
        m.d.comb += self.fired.eq(concatenate(fired))
        if task.last.signed:
            m.d.comb += self.scores.eq(concatenate(scores))
        if task.is_ranked:
            m.d.comb += self.ranks.eq(concatenate(ranks))
        return m

    def _totals(self, m: Module, platform: object) -> list[Value]:
        """For each lane, the number of its row's inputs so far that differ from their weights."""
        plan = self._plan
        counter = add_module(m, platform, "counts", Counts(plan))
        m.d.comb += [counter.inputs.eq(self.inputs), counter.weights.eq(self.weights)]
        counts, bits = counter.counts, len(counter.counts) // plan.lanes
        totals = []
        for lane in range(plan.lanes):
            count = named(m, counts.word_select(lane, bits), f"lane{lane}_count")
            total = Signal(plan.task.count_bits, name=f"lane{lane}_total", reset_less=True)
            m.d.sync += total.eq(Mux(self.first_count, count, total + count))
            totals.append(total)
        return totals


class Winner(wiring.Component):
    """The argmax, which takes a group's scores on each clock in which `valid` is 1.

    The lowest rank or index wins a tie. `done` is 1 `plan.argmax_stages` clocks after `last`.
    `index` is right from the next clock until the scores of another vector reach it.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        self._score_bits = plan.task.last.width
        bits = index_bits(plan.task.last.count)
        ports = {"valid": In(1), "last": In(1), "scores": In(plan.last_lanes * self._score_bits)}
        if plan.task.is_ranked:
            ports["ranks"] = In(plan.last_lanes * bits)
        super().__init__({**ports, "done": Out(1), "index": Out(bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        valid, last = self.valid, self.last
        for stage in range(plan.argmax_stages):
            valid = registered(m, valid, f"valid_stage{stage}", reset=True)
            last = registered(m, last, f"last_stage{stage}", reset=True)
        m.d.comb += self.done.eq(last)
        key, lane = self._tournament(m)

        index = Signal.like(self.index, name="best_index", reset_less=True)
        m.d.comb += self.index.eq(index)
        if plan.passes[-1].groups == 1:
            m.d.sync += index.eq(Mux(valid, lane, index))
            return m
        best = Signal(len(key), name="best_key", reset_less=True)
        first_unit = Signal(len(index))
        with m.If(valid):
            m.d.sync += first_unit.eq(Mux(last, 0, first_unit + plan.last_lanes))
            with m.If((first_unit == 0) | (key < best)):
                m.d.sync += [best.eq(key), index.eq(first_unit + lane)]
        return m

    def _tournament(self, m: Module) -> tuple[Value, Value]:
        """Find a group's best key and its lane. A higher score or lower rank gives a lower key."""
        plan = self._plan
        filled = (plan.task.last.count - 1) % plan.last_lanes + 1
        keys, lanes = [], []
        for lane in range(plan.last_lanes):
            score = self.scores.word_select(lane, self._score_bits)
            rank = self.ranks.word_select(lane, len(self.index)) if plan.task.is_ranked else Cat()
            # The last group may leave lanes without a unit, and those must lose.
            is_empty = self.last if lane >= filled else Const(0, 1)
            key = Cat(rank, ~score[:-1], score[-1], [is_empty] * (filled < plan.last_lanes))
            keys.append(registered(m, key, f"lane{lane}_key"))
            lanes.append(Const(lane, index_bits(plan.last_lanes)))
        for number in range(plan.argmax_stages - 1):
            for left in range(len(keys) // 2):
                upset = named(m, keys[left + 1] < keys[left], f"round{number}_upset{left}")
                for values in (keys, lanes):
                    values[left] = Mux(upset, values.pop(left + 1), values[left])
            keys = [registered(m, key, f"round{number}_key{k}") for k, key in enumerate(keys)]
            lanes = [registered(m, lane, f"round{number}_lane{k}") for k, lane in enumerate(lanes)]
        return keys[0], lanes[0]
