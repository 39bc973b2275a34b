"""Cuts a network's logic into pipeline stages."""

from collections.abc import Sequence
from dataclasses import dataclass

from .cells import Cell

# Four LUTs between registers, with their routing, take under 10 ns on an iCE40 HX.
DEFAULT_LEVELS = 4
# One round of the argmax: a comparison on the carry chain, then a multiplexer.
_ROUND_LEVELS = 4


@dataclass(frozen=True)
class Stages:
    """Where a block's cells, or the argmax's rounds, lie in the pipeline.

    The block's inputs arrive in stage `first`. Its outputs leave in stage `last`, unregistered.
    """

    first: int
    last: int
    of_cell: tuple[int, ...]

    @property
    def registered(self) -> bool:
        return self.last > self.first

    @classmethod
    def combinational(cls, cells: int) -> "Stages":
        return cls(0, 0, (0,) * cells)


@dataclass(frozen=True)
class Schedule:
    """Each stage ends in a register, so `depth` is also the latency in clocks."""

    layers: tuple[Stages, ...]
    argmax: Stages
    depth: int


def schedule(layers: Sequence[Sequence[Cell]], rounds: int, depth: int | None) -> Schedule:
    """Spread the logic evenly over `depth` stages, or over as many as run fast."""
    if depth is None:
        return _with_levels(layers, rounds, DEFAULT_LEVELS)
    if depth == 1:
        blocks = tuple(Stages.combinational(len(cells)) for cells in layers)
        return Schedule(blocks, Stages.combinational(rounds), 1)
    too_few, enough = 0, sum(cell.levels for cells in layers for cell in cells)
    enough += rounds * _ROUND_LEVELS + 1
    while enough - too_few > 1:
        levels = (too_few + enough) // 2
        if _with_levels(layers, rounds, levels).depth <= depth:
            enough = levels
        else:
            too_few = levels
    best = _with_levels(layers, rounds, enough)
    return Schedule(best.layers, best.argmax, depth)


def _with_levels(layers: Sequence[Sequence[Cell]], rounds: int, levels: int) -> Schedule:
    """Start every cell as early as it can. Time is counted in LUT levels, `levels` a stage."""

    def finish(ready: int, duration: int) -> int:
        duration = min(duration, levels)
        left_in_stage = -ready % levels
        return ready + duration + (left_in_stage if left_in_stage < duration else 0)

    def stage(finished: int) -> int:
        return max(finished - 1, 0) // levels

    def block(start: int, finishes: list[int]) -> Stages:
        return Stages(stage(start), stage(max(finishes, default=start)), (*map(stage, finishes),))

    now = 0
    blocks = []
    for cells in layers:
        ready: dict[int, int] = {}
        finishes = []
        for cell in cells:
            latest = max((ready.get(net, now) for net in cell.inputs), default=now)
            finishes.append(finish(latest, cell.levels))
            ready.update(dict.fromkeys(cell.outputs, finishes[-1]))
        blocks.append(block(now, finishes))
        now = max(finishes, default=now)

    finishes = [now]
    for _ in range(rounds):
        finishes.append(finish(finishes[-1], _ROUND_LEVELS))
    argmax = block(now, finishes[1:])
    return Schedule(tuple(blocks), argmax, argmax.last + 1)
