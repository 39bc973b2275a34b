"""Plans a whole network for one target, and cuts its logic into pipeline stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ....sim import InputError, Network
from ....sim.errors import argument
from ....sim.model.network import has_convolution
from ...lib.cells import Netlist
from ...lib.options import MAX_UNROLLED_WEIGHTS, Target
from .layer import plan_layer, signed_digits
from .pruning import prune, rows_to_count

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


@dataclass(frozen=True)
class Schedule:
    """The stages of a whole core. Each ends in a register, so `depth` is also the latency."""

    layers: tuple[Stages, ...]
    argmax: Stages
    depth: int


def schedule(layers: Sequence[Netlist], rounds: int, depth: int | None) -> Schedule:
    """Spread the layers and the argmax's `rounds` evenly over `depth` stages.

    Without `depth`, use as many stages as it takes to keep each within DEFAULT_LEVELS.
    """
    if depth is None:
        return _with_levels(layers, rounds, DEFAULT_LEVELS)
    too_few, enough = 0, sum(cell.levels for layer in layers for cell in layer.cells)
    enough += rounds * _ROUND_LEVELS + 1
    while depth > 1 and enough - too_few > 1:
        levels = (too_few + enough) // 2
        if _with_levels(layers, rounds, levels).depth <= depth:
            enough = levels
        else:
            too_few = levels
    return replace(_with_levels(layers, rounds, enough), depth=depth)


def _with_levels(layers: Sequence[Netlist], rounds: int, levels: int) -> Schedule:
    """Schedule each cell as early as possible, in stages that are `levels` LUTs deep."""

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
    for layer in layers:
        ready: dict[int, int] = {}
        finishes = []
        for cell in layer.cells:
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


def distinct_weights(network: Network) -> int:
    """The weights in distinct rows. Of two copies, a pair counts once, or not if it cancels.

    Each is a bit to add up, so a weight counts once for each bit of an integer input, and so does
    each bit that the multiplication by a class's scale adds.
    """
    weights = sum(
        int(np.count_nonzero(rows_to_count(network, index).weights)) * layer.takes.width
        for index, layer in enumerate(network.layers)
    )
    additions = sum(len(signed_digits(scale)[1:]) for scale in network.scales or ())
    return weights + additions * network.layers[-1].reach.bit_length()


def over_limit_text(network: Network) -> str:
    """A network's `distinct_weights` against the limit, for a message."""
    is_wider = network.layers[0].takes.width > 1 or bool(network.scales)
    return (
        f"at most {MAX_UNROLLED_WEIGHTS:,} distinct weights, but this network has "
        f"{distinct_weights(network):,}{', counting each bit of an integer as one' * is_wider}"
    )


def can_unroll(network: Network) -> bool:
    return not has_convolution(network) and distinct_weights(network) <= MAX_UNROLLED_WEIGHTS


def check_unrollable(network: Network) -> None:
    if not can_unroll(network):
        limit = "no convolution" if has_convolution(network) else over_limit_text(network)
        raise InputError(f"an unrolled core holds {limit}; use {argument('arch', 'folded')}")


@lru_cache(maxsize=2)  # Export and co-simulation each build the same core more than once.
def plan_network(network: Network, target: Target) -> tuple[Netlist, ...]:
    check_unrollable(network)
    return tuple(plan_layer(layer, target) for layer in prune(network))


def argmax_rounds(network: Network) -> int:
    return (network.layers[-1].units - 1).bit_length() if network.output == "argmax" else 0
