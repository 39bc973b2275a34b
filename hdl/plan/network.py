"""Plans a whole network for one target."""

from dataclasses import dataclass
from functools import lru_cache

from ...sim import InputError, Network
from ..options import MAX_UNROLLED_WEIGHTS, Target
from .cells import Cell, map_to_luts, map_to_words
from .graph import LayerPlan
from .heap import LUTS, WORDS, Style
from .layer import plan_layer
from .pruning import prune
from .schedule import Schedule, schedule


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


def style_for(target: Target) -> Style:
    return WORDS if target == "generic" else LUTS


def distinct_weights(network: Network) -> int:
    return sum(layer.distinct_rows.weights.size for layer in network.layers)


def check_unrolled_size(network: Network) -> None:
    if (weights := distinct_weights(network)) > MAX_UNROLLED_WEIGHTS:
        raise InputError(
            f"an unrolled core holds at most {MAX_UNROLLED_WEIGHTS:,} distinct weights, "
            f"but this network has {weights:,}; use --arch folded"
        )


@lru_cache(maxsize=2)  # Export and co-simulation each build the same core more than once.
def plan_network(network: Network, target: Target) -> tuple[Netlist, ...]:
    check_unrolled_size(network)
    plans = (plan_layer(layer, style_for(target)) for layer in prune(network))
    return tuple(Netlist.of(plan, target) for plan in plans)


def argmax_rounds(network: Network) -> int:
    return (network.shape[-1] - 1).bit_length() if network.output == "argmax" else 0


def schedule_network(network: Network, target: Target, depth: int | None) -> Schedule:
    cells = [netlist.cells for netlist in plan_network(network, target)]
    return schedule(cells, argmax_rounds(network), depth)
