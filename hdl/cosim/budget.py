"""Keeps the default number of vectors within what a simulator runs in reasonable time."""

from ..cores.top import Top

FEWEST_VECTORS = 3
# The work that each simulator does in half a minute or so. A unit is one weight in a lane, and
# the rest of a clock costs as much as `_CLOCK_WORK` of them.
_BUDGETS = {"amaranth": 8_000_000, "icarus": 30_000_000, "verilator": 2_000_000_000}
_CLOCK_WORK = 50


def affordable_vectors(top: Top, simulator: str) -> int | None:
    """None for an unrolled core, which takes a vector on every clock."""
    if (plan := top.folding) is None:
        return None
    work = plan.cycles_per_vector * (_CLOCK_WORK + plan.lanes * plan.width)
    return max(FEWEST_VECTORS, _BUDGETS[simulator] // work)
