"""Keeps the default number of vectors within what a simulator runs in reasonable time."""

from ..design.top import Top

_FEWEST_VECTORS = 3
# The work that each simulator does in half a minute or so. A unit is one weight in a lane, and
# the rest of a clock costs as much as `_CLOCK_WORK` of them.
_BUDGETS = {"amaranth": 15_000_000, "icarus": 100_000_000, "verilator": 2_500_000_000}
_CLOCK_WORK = 100


def affordable_vectors(top: Top, simulator: str, share: float = 1) -> int | None:
    """None for an unrolled core, which takes a vector on every clock."""
    if (plan := top.folding) is None:
        return None
    clocks = affordable_clocks(plan.lanes * plan.width, simulator, share)
    return max(_FEWEST_VECTORS, int(clocks / plan.cycles_per_vector))


def affordable_clocks(weights_per_clock: int, simulator: str, share: float = 1) -> float:
    return share * _BUDGETS[simulator] / (_CLOCK_WORK + weights_per_clock)
