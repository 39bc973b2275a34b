"""Plans a whole network for one target, and cuts its logic into pipeline stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ....sim import InputError, Network
from ....sim.errors import argument
from ...lib.cells import Cell, map_to_luts, map_to_words
from ...lib.graph import LayerPlan
from ...lib.heap import LUTS, WORDS, AdderStyle
from ...lib.options import MAX_UNROLLED_WEIGHTS, Target
from .layer import plan_layer
from .pruning import prune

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


@dataclass(frozen=True)
class Netlist:
    """A layer's plan, and the cells that build it on `target`."""

    plan: LayerPlan
    target: Target
    cells: tuple[Cell, ...]

    @classmethod
    def of(cls, plan: LayerPlan, target: Target) -> "Netlist":
        mapping = map_to_words if target == "generic" else map_to_luts
        return cls(plan, target, tuple(mapping(plan)))


def style_for(target: Target) -> AdderStyle:
    return WORDS if target == "generic" else LUTS


def distinct_weights(network: Network) -> int:
    return sum(layer.distinct_rows.weights.size for layer in network.layers)


def check_unrolled_size(network: Network) -> None:
    if (weights := distinct_weights(network)) > MAX_UNROLLED_WEIGHTS:
        raise InputError(
            f"an unrolled core holds at most {MAX_UNROLLED_WEIGHTS:,} distinct weights, "
            f"but this network has {weights:,}; use {argument('arch', 'folded')}"
        )


@lru_cache(maxsize=2)  # Export and co-simulation each build the same core more than once.
def plan_network(network: Network, target: Target) -> tuple[Netlist, ...]:
    check_unrolled_size(network)
    plans = (plan_layer(layer, style_for(target)) for layer in prune(network))
    return tuple(Netlist.of(plan, target) for plan in plans)


def argmax_rounds(network: Network) -> int:
    return (network.layers[-1].units - 1).bit_length() if network.output == "argmax" else 0


def schedule_network(network: Network, target: Target, depth: int | None) -> Schedule:
    cells = [netlist.cells for netlist in plan_network(network, target)]
    return schedule(cells, argmax_rounds(network), depth)
