"""One estimate for a core of any architecture."""

from dataclasses import dataclass
from typing import Any

from ...sim import Network
from ..lib.options import Arch, CoreOptions, Target
from ..lib.ports import check_widths
from .folded.cost import folded_cost
from .folded.search import plan_folded
from .unrolled.cost import unrolled_cost
from .unrolled.plan import check_unrolled_size


@dataclass(frozen=True)
class Estimate:
    """What a core will take. Cells are counted as `measure` counts them, generic ones on iCE40.

    `exact_latency` is False for a large pipelined core, of which only a sample is planned.
    """

    arch: Arch
    target: Target
    cells: int
    ram_blocks: int
    latency: int
    cycles_per_vector: int
    exact_latency: bool = True


def estimate(network: Network, **options: Any) -> Estimate:
    """Estimate what `export` would make with these options, or refuse as it would."""
    chosen = CoreOptions(**options)
    check_widths(network)
    if chosen.arch != "folded":
        check_unrolled_size(network)
        cells, latency, cycles, exact = unrolled_cost(network, chosen)
        return Estimate(chosen.arch, chosen.target, cells, 0, latency, cycles, exact)
    plan = plan_folded(
        network,
        cycles=chosen.cycles,
        loadable=chosen.loadable,
        target=chosen.target,
        stream_width=chosen.stream_width,
    )
    cost = folded_cost(plan)
    return Estimate(
        "folded", chosen.target, cost.cells, cost.ram_blocks, plan.latency, plan.cycles_per_vector
    )


__all__ = ["Estimate", "estimate"]
