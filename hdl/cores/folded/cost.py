"""Estimates the size of a folded core's exported top module, without synthesis."""

from collections.abc import Iterator
from itertools import chain
from typing import get_args

from ...lib.core import Estimate
from ...lib.memory import Cost, Family, family_of, mux_cells
from ...lib.sizes import ceil_div, index_bits
from .plan import FoldedPlan, Shelf
from .walk import LOOPS

# The cells that one of each thing takes on iCE40, ECP5 and Gowin, fitted to nextpnr's counts.
_TABLE = {
    "core": (11, 0.76, 6.23),
    "counted": (2.82, 2.52, 2.68),  # A bit that a lane counts, and the LUT that gives it.
    "added": (1.08, 1.06, 1.9),  # A bit of an adder of two numbers.
    "chains": (1.02, 4.27, 4.41),  # The ends of such an adder.
    "summed": (1.03, 1.45, 1.6),  # A bit that goes into a sum of integers.
    "scaled": (2.02, 2.46, 3.51),  # A bit of a partial product.
    "ranked": (2.01, 1.95, 2.62),  # A bit of a comparison that keeps the winner.
    "held": (0.83, 0, 0.14),  # A flip-flop without a LUT before it.
    "inverted": (0.29, 1.13, 1.07),  # A bit of a score that goes to the port.
    "gates": (1.02, 0.89, 1.26),  # A LUT of any other kind.
    "chosen": (1.1, 0.91, 0.85),  # A bit of a multiplexer of two.
    "counters": (1.4, 1.43, 2.09),  # A bit of a counter, with its test for the end.
    "cursors": (0.2, 0.22, 0.1),  # A bit of a number that depends on the loop or the layer.
    "memories": (1.04, 1.08, 1.1),  # A cell that `Storage` counts.
    "loader": (151, 162, 183),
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
    cells = sum(rates[name] * amount for name, amount in _amounts(plan))
    return Cost(round(cells), sum(each.cost.ram_blocks for each in plan.memories.values()))


def fewest_cells(lanes: int, width: int, family: Family) -> int:
    """A lower bound on the cells of any plan whose lanes take so many bits each."""
    return int(_RATES[family]["counted"] * lanes * (width // 2 - 2))


_Amounts = Iterator[tuple[str, float]]
"""Things of `_TABLE`, and how many of them a part of the core has."""


def _amounts(plan: FoldedPlan) -> _Amounts:
    parts = _control, _buffers, _masks, _lanes, _outputs, _loader
    return chain.from_iterable(part(plan) for part in parts)


def _adders(count: int, bits: int) -> _Amounts:
    yield "added", count * bits
    yield "chains", count


def _address_bits(plan: FoldedPlan) -> list[int]:
    return [index_bits(plan.memories[name].depth) for name in ("weights", "thresholds")]


def _control(plan: FoldedPlan) -> _Amounts:
    task, walks = plan.task, plan.walks
    yield "core", 1
    yield "memories", sum(storage.cost.cells for storage in plan.memories.values())
    yield "held", 4 * (plan.read_stages + plan.count_stages + plan.pool_stages + plan.scale_stages)
    weight_bits, group_bits = _address_bits(plan)
    weight_bits += plan.slice_bits
    turns = [{walk.turns[loop] for walk in walks} for loop in LOOPS]
    loops = [(max(each) - 1).bit_length() for each in turns if each != {1}]
    yield "counters", weight_bits + group_bits + (task.beats - 1).bit_length()
    yield "counters", sum(loops) + 2 * len(loops) + 2 * (len(walks) - 1).bit_length()
    yield "cursors", sum(loops) * (len(walks) - 1).bit_length()
    if task.has_windows:
        cursors = [plan.position_bits, *_padding_cursors(plan)]
        if any(walk.scan.pixels > 1 for walk in walks):
            cursors += weight_bits, group_bits // 2
        for bits in cursors:
            yield from _adders(1, bits)
            yield "cursors", bits * (len(loops) + len(walks)) / 2
        yield "held", plan.read_stages * (weight_bits + plan.position_bits / 2)


def _padding_cursors(plan: FoldedPlan) -> list[int]:
    """The widths of the cursors that find a kernel's padding: two across, and maybe two down."""
    scans = [walk.scan for walk in plan.walks if walk.scan.is_padded]
    across = [scan.shape.image[1] * scan.pixel_bits // plan.padding_grain for scan in scans]
    down = [scan.shape.image[0] for scan in scans if any(scan.shape.kernel.padding[::2])]
    return [max(sizes).bit_length() + 1 for sizes in (across, down) if sizes] * 2


def _buffers(plan: FoldedPlan) -> _Amounts:
    task, first = plan.task, plan.walks[0]
    if plan.intake == "register":
        yield "gates" if first.steps > 1 else "held", task.outline.takes.bits
    else:
        yield "gates", task.beat_width * (task.beats > 1)
    for shelf in plan.shelves.values():
        yield from _packer(shelf)
        if shelf.step > shelf.read_grain:
            ring, rounds = (
                shelf.line * shelf.banks,
                (shelf.positions * shelf.banks - 1).bit_length(),
            )
            left = (
                shelf.step + (shelf.read_grain << bit) - shelf.read_grain for bit in range(rounds)
            )
            yield "chosen", sum(min(ring, bits) for bits in left)
            yield "counters", index_bits(shelf.lines) * (shelf.banks - 1)
        elif shelf.positions > 1:
            yield "chosen", shelf.step * (shelf.positions - 1)
        else:
            yield "held", shelf.step * task.has_windows
    if len(plan.walks) > 1 and plan.intake != "shared":
        yield "chosen", min(first.step_bits, plan.shelves["activations"].step)


def _packer(shelf: Shelf) -> _Amounts:
    grains, turnings = shelf.line // shelf.write_grain, shelf.turnings.values()
    yield "held", shelf.line - shelf.spill
    yield "gates", shelf.spill + grains * (grains > 1) + shelf.spill // shelf.write_grain
    yield "chosen", sum((high - low) * shelf.write_grain << high for low, high in turnings)
    yield "chosen", (len(turnings) - 1) * shelf.write_grain << max(high for _, high in turnings)
    place_bits = (grains - 1).bit_length()
    yield (
        "counters",
        2 + index_bits(shelf.lines) + place_bits * (1 + (shelf.piece > shelf.write_grain)),
    )


def _masks(plan: FoldedPlan) -> _Amounts:
    shortest = min(walk.last_step_bits for walk in plan.walks)
    if grain := plan.padding_grain:
        yield "gates", plan.step_bits + 3 * ceil_div(plan.step_bits, grain)
        yield "held", 4 * _padding_cursors(plan)[0]
        shortest = 0
    yield "chosen", plan.step_bits - shortest
    yield "held", shortest * plan.task.has_windows


def _lanes(plan: FoldedPlan) -> _Amounts:
    task, lanes, first = plan.task, plan.lanes, plan.walks[0]
    if not task.scans[-1].is_integer:
        counted = (lanes + 1) * plan.width / 2 if plan.is_paired else lanes * (plan.width - 0.5)
        yield "counted", counted
        yield "held", counted * (plan.count_stages - 1) / 8
        if (weights := plan.memories["weights"]).in_blocks and not plan.is_paired:
            # The LUT that compares a weight with its input has room to choose between two blocks.
            yield "memories", -min(weights.cost.cells, weights.width) * (not weights.spram_blocks)
    if first.scan.is_integer:
        width, slices = first.scan.value.width, min(plan.slices, first.steps)
        yield "gates", lanes * (first.step_bits + mux_cells(slices, first.values))
        yield "summed", lanes * (first.values - 1) * (width + 2)
        yield "held", lanes * width * (plan.count_stages - (first.values > 1))
        yield "gates", lanes * plan.width.bit_length() * (len(plan.walks) > 1)
    yield from _adders(lanes * plan.is_summed, plan.total_bits)
    firing = lanes * task.taps * (len(plan.walks) > 1 or not task.last.signed)
    yield from _adders(firing or plan.last_lanes, task.entry_fields["offset"])
    yield "gates", firing * (plan.pool_stages + task.has_opposites)


def _outputs(plan: FoldedPlan) -> _Amounts:
    task, last, lanes = plan.task, plan.walks[-1], plan.last_lanes
    yield "held", lanes * task.score_bits * (plan.pool_stages + bool(task.scale_fields)) / 2
    yield "ranked", lanes * task.score_bits * bool(last.scan.shape.pool)
    if task.scale_fields:
        scale: float = task.scale_fields["scale"]
        if not task.loadable:  # A scale's bits are constants where all of a lane's classes agree.
            scale = (scale - 1) * (1 - 1.2 / 2**last.stored_groups)
        yield "scaled", lanes * task.score_bits * scale
        yield from _adders(lanes, task.last.width)
        yield "held", lanes * task.last.width
    if task.outline.output == "argmax":
        key = task.last.width + task.entry_fields["rank"]
        yield "ranked", (lanes - (last.stored_groups == 1)) * (key + index_bits(task.last.count))
    else:
        width = task.last.width if task.last.signed else task.taps
        yield "held", (last.scan.pixels * last.groups - 1) * lanes * width
        yield "inverted", lanes * task.score_bits


def _loader(plan: FoldedPlan) -> _Amounts:
    if not (task := plan.task).loadable:
        return
    yield "loader", 1
    weights, thresholds = _address_bits(plan)
    sizes = [max(scan.units * scan.repeats for scan in task.scans), plan.lanes, plan.width // 8]
    sizes += max(scan.runs for scan in task.scans), len(task.scans)
    bits = sum((size - 1).bit_length() for size in sizes)
    yield "counters", 2 * weights + thresholds + bits
    yield "cursors", (bits + task.count_bits) * (len(task.scans) - 1).bit_length()
    yield "gates", plan.lanes * (plan.width // 8 + 1 + bool(task.scale_fields)) + plan.width // 8
    yield "held", task.entry_bits + sum(task.scale_fields.values())
    yield from _adders(1 + 2 * plan.is_paired, task.entry_fields["offset"] + 1)
