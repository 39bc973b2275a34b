"""Estimates the size of a folded core's exported top module, without synthesis."""

from typing import get_args

from ...lib.core import Estimate
from ...lib.helpers import index_bits
from ...lib.memory import Cost, Family, ceil_div, family_of, mux_cells
from .plan import FoldedPlan
from .walk import LOOPS

# The cells that one of each thing in `_amounts` takes on iCE40, ECP5 and Gowin. The rates are
# fitted to nextpnr's counts.
_TABLE = {
    "core": (10, 0, 5),
    "layers": (24, 29, 28),
    "counted": (2.67, 2.49, 2.37),
    "staged": (0, 0, 0.14),
    "added": (0.59, 1.55, 2.07),
    "counters": (1.79, 1.8, 3.22),
    "ranked": (2.4, 1.44, 2.04),
    "lanes": (2.26, 0.69, 1.51),
    "held": (1.15, 0.19, 0.61),
    "chosen": (1.08, 1.04, 1.09),
    "memories": (1.15, 1.05, 1.03),
    "loader": (136, 167, 177),
}
_RATES: dict[Family, dict[str, float]] = {
    family: {name: rates[column] for name, rates in _TABLE.items()}
    for column, family in enumerate(get_args(Family))
}


def estimate_plan(plan: FoldedPlan) -> Estimate:
    timing = plan.latency, plan.cycles_per_vector
    spram = plan.memories["weights"].spram_blocks
    return Estimate("folded", plan.task.target, *folded_cost(plan), *timing, spram_blocks=spram)


def folded_cost(plan: FoldedPlan) -> Cost:
    """The cells and RAM blocks that `plan` takes on its target."""
    rates = _RATES[family_of(plan.task.target)]
    cells = sum(rates[name] * amount for name, amount in _amounts(plan).items())
    return Cost(round(cells), sum(each.cost.ram_blocks for each in plan.memories.values()))


def fewest_cells(lanes: int, width: int, family: Family) -> int:
    """A lower bound on the cells of any plan with these lanes."""
    return int(_RATES[family]["counted"] * lanes * (width // 2 - 2))


def _amounts(plan: FoldedPlan) -> dict[str, float]:
    task, walks, output = plan.task, plan.walks, plan.task.outline.output
    first, last = walks[0], walks[-1]
    count_bits, score = task.count_bits, task.last.width

    # `added` counts bits of adders, `held` of plain registers, `chosen` of multiplexers, and
    # `ranked` of the argmax's matches.
    added: float = plan.lanes * count_bits * plan.is_summed
    added += plan.lanes * task.taps * count_bits * (len(walks) > 1 or output == "bits")
    held, chosen, ranked = 0.0, 0.0, 0
    if output == "bits":
        held += last.scan.pixels * last.groups * last.lanes * task.taps
    elif output == "scores":
        added += last.lanes * score
        held += last.scan.pixels * last.groups * last.lanes * score
    else:
        key = score + task.entry_fields["rank"]
        matches = last.lanes - (last.stored_groups == 1)
        added += last.lanes * task.score_bits
        ranked = matches * (key + index_bits(task.last.count))
    if task.scale_fields:
        chosen += 2.3 * last.lanes * task.score_bits * task.scale_fields["scale"]
    if first.scan.is_integer:
        slices = min(plan.slices, first.steps)
        chosen += plan.lanes * (2.2 * first.step_bits + mux_cells(slices, first.values))
    held += plan.pool_stages * (plan.lanes * task.taps + last.lanes * task.score_bits)

    if plan.intake == "register":
        chosen += task.outline.takes.bits * (first.steps > 1)
        held += task.outline.takes.bits * (first.steps == 1)
    for shelf in plan.shelves.values():
        turns = (ceil_div(shelf.piece, shelf.grain) - 1).bit_length()
        held += shelf.line + shelf.spill
        chosen += shelf.spill + turns * ((shelf.grain << turns) + 6) + shelf.line / shelf.grain
        if shelf.step > shelf.granule:
            chosen += shelf.line + shelf.step * (shelf.places * shelf.banks - 1).bit_length()
        else:
            chosen += mux_cells(shelf.places, shelf.step)
    chosen += plan.width * (len(walks) > 1 and plan.intake != "shared")
    chosen += plan.step_bits * (task.has_windows + 2 * bool(plan.padding_granule))

    # The LUT that compares a weight with its input has room to choose between two RAM blocks.
    weights = plan.memories["weights"]
    merged = min(weights.cost.cells, weights.width) * weights.in_blocks * (not plan.is_paired)
    counted = (plan.lanes + plan.is_paired) * ((plan.width >> plan.is_paired) - 1)

    addresses = sum(index_bits(storage.depth) for storage in plan.memories.values())
    counters = addresses + 2 * (task.beats - 1).bit_length()
    counters += sum((max(walk.turns[loop] for walk in walks) - 1).bit_length() for loop in LOOPS)
    if task.loadable:
        counters += 2 * addresses
        chosen += plan.lanes * (plan.width // 8 + 1)
    return {
        "core": 1,
        "layers": len(walks) - 1,
        "counted": counted * (not last.scan.is_integer),
        "staged": plan.lanes * plan.width * (plan.count_stages - 1),
        "added": added,
        "counters": counters,
        "ranked": ranked,
        "lanes": plan.lanes * (task.taps + 1),
        "held": held,
        "chosen": chosen,
        "memories": sum(storage.cost.cells for storage in plan.memories.values()) - merged,
        "loader": task.loadable,
    }
