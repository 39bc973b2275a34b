"""Picks the unit with the highest score."""

from collections.abc import Sequence

from amaranth.hdl import Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..plan.schedule import Stages
from .values import delayed, named


class Argmax(wiring.Component):
    """A knock-out tournament, in which the unit earlier in `order` wins a tie.

    Ports
    -----
    scores : In(len(order) * score_width)
        Signed, with unit 0's in the lowest bits.
    winner : Out(index_width)
        Follows `scores` after `stages.last - stages.first` clocks in which the extra port
        `advance` is 1.
    """

    def __init__(
        self, order: Sequence[int], score_width: int, index_width: int, stages: Stages
    ) -> None:
        self._order = order
        self._score_width = score_width
        self._stages = stages
        ports = {"scores": In(len(order) * score_width), "winner": Out(index_width)}
        super().__init__({"advance": In(1), **ports} if stages.registered else ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()

        def registered(values: list[Value], name: str) -> list[Value]:
            return [delayed(m, value, self.advance, f"{name}{k}") for k, value in enumerate(values)]

        scores = [self.scores.word_select(u, self._score_width).as_signed() for u in self._order]
        units = [Const(unit, len(self.winner)) for unit in self._order]
        stage = self._stages.first
        for number, round_stage in enumerate(self._stages.of_cell):
            if round_stage > stage:
                stage = round_stage
                scores = registered(scores, f"stage{stage}_score")
                units = registered(units, f"stage{stage}_unit") if number else units
            for left in range(len(scores) // 2):
                match = f"round{number}_match{left}"
                upset = named(m, scores[left + 1] > scores[left], f"{match}_upset")
                for values, kind in ((scores, "score"), (units, "unit")):
                    better = Mux(upset, values.pop(left + 1), values[left])
                    values[left] = named(m, better, f"{match}_{kind}")
        m.d.comb += self.winner.eq(units[0])
        return m
