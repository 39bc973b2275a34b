"""The argmax of scores that arrive a group at a time."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..cores.values import named
from ..plan.layer import score_bits
from .plan import FoldedPlan
from .signals import registered
from .storage import index_bits


class Winner(wiring.Component):
    """Takes a group on every clock in which `valid` is 1. The lowest rank or index wins a tie.

    `done` is 1 `plan.argmax_stages` clocks after `last`. `index` is right from the next clock
    until another vector's scores reach it.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        self._score_bits = score_bits(plan.task.shape[-2])
        bits = index_bits(plan.task.shape[-1])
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
        """The lowest key of a group, and its lane."""
        plan = self._plan
        filled = (plan.task.shape[-1] - 1) % plan.last_lanes + 1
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
