"""Picks the smallest folded core that is fast enough."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count, pairwise, product
from math import gcd, inf
from operator import attrgetter, gt, le
from typing import NamedTuple

from ....sim import InputError, Network
from ....sim.errors import argument
from ...lib import spram
from ...lib.core import Estimate
from ...lib.memory import LUT_DEPTH, Cost, family_of, fewest_blocks, size
from ...lib.options import MAX_FOLDED_WEIGHTS, CoreOptions
from ...lib.outline import Outline
from ...lib.ports import check_widths
from ...lib.sizes import ceil_div
from ..unrolled.plan import can_unroll
from .cost import estimate_plan, fewest_cells, folded_cost
from .plan import FoldedPlan, Intake, fewest_cycles, used_columns
from .scan import Scan
from .task import Task

MAX_WEIGHTS_A_CLOCK = 16_384
_TAPS = (2, 4, 8)
# Most of a slow core is memory and control, so a little more logic buys much speed.
_DEFAULT_GROWTH = 1.15
# Sizes that differ by less than this factor are not both tried.
_FINEST_STEP = 1.07
# The smallest iCE40 has little RAM for its logic. Staying within it is worth some cells.
_HX1K = Cost(cells=1280, ram_blocks=16)
_OUTGROWING = 400


class _Choice(NamedTuple):
    """A parallelism, with lower bounds on the size and the cycles of each of its variants."""

    task: Task
    lanes: int
    width: int
    slices: int
    least_size: int
    fewest_cycles: int
    room: Cost | None


@lru_cache(maxsize=8)  # Export and co-simulation each build the same core more than once.
def plan_folded(network: Network, options: CoreOptions) -> FoldedPlan:
    """Find the smallest plan that takes at most `cycles` clocks, among those that have `room`.

    Without `cycles`, the fastest that is at most 15% larger than the smallest of all. The plans
    to choose from do not depend on `cycles`, so more cycles never give a larger core.
    """
    choices = _choices(network, options)
    if (smallest := _smallest(choices, options.cycles or inf)) is None:
        if (fastest := next(_fastest_first(choices, inf), None)) is None:
            raise InputError(f"the weights do not fit the {spram.MOST_BITS:,} bits of SPRAM")
        raise InputError(_too_few(network, options.cycles, fastest))
    if options.cycles:
        return smallest
    return next(_fastest_first(choices, _DEFAULT_GROWTH * plan_size(smallest)))


def estimate_folded(network: Network, options: CoreOptions) -> Estimate:
    return estimate_plan(plan_folded(network, options))


def frontier(network: Network, options: CoreOptions) -> Iterator[Estimate]:
    """Estimate each core that `plan_folded` picks as `cycles` grows."""
    return map(estimate_plan, _fastest_first(_choices(network, options), inf))


def _fastest_first(choices: list[_Choice], most_size: float) -> Iterator[FoldedPlan]:
    """Yield the fastest plan within `most_size`, then the fastest that is smaller, and so on."""
    waiting = deque(sorted(choices, key=attrgetter("fewest_cycles")))
    found: list[tuple[int, int, int, FoldedPlan]] = []
    order = count()
    while waiting or found:
        if waiting and (not found or waiting[0].fewest_cycles <= found[0][0]):
            if (choice := waiting.popleft()).least_size <= most_size:
                for plan in _plans(choice, inf):
                    heappush(found, (plan.cycles_per_vector, plan_size(plan), next(order), plan))
            continue
        _, fastest_size, _, fastest = heappop(found)
        if fastest_size <= most_size:
            most_size = fastest_size - 1
            yield fastest


def _smallest(choices: list[_Choice], cycles: float) -> FoldedPlan | None:
    best, least = None, (inf, inf)
    for choice in sorted(choices, key=attrgetter("least_size")):
        if choice.least_size > least[0]:
            break
        for plan in _plans(choice, cycles):
            if (merit := (plan_size(plan), plan.cycles_per_vector)) < least:
                best, least = plan, merit
    return best


def _plans(choice: _Choice, cycles: float) -> Iterator[FoldedPlan]:
    """The choice's plans within `cycles`. Thresholds may move into logic to fit an HX1K's RAM."""
    if choice.fewest_cycles > cycles:
        return
    for plan in variants(choice.task, choice.lanes, choice.width, choice.slices):
        if plan.cycles_per_vector <= cycles:
            plans = [plan]
            thresholds = plan.memories["thresholds"]
            excess = sum(each.cost.ram_blocks for each in plan.memories.values()) - _HX1K.ram_blocks
            if thresholds.family == "ice40" and 0 < excess <= thresholds.cost.ram_blocks:
                plans.append(replace(plan, spares_blocks=True))
            yield from (each for each in plans if _fits(each, choice.room))


def _fits(plan: FoldedPlan, room: Cost | None) -> bool:
    is_within = not room or all(map(le, folded_cost(plan), room))
    return is_within and plan.memories["weights"].spram_blocks <= spram.BLOCKS


def plan_size(plan: FoldedPlan) -> int:
    """What the search minimises, in cells."""
    cost, family = folded_cost(plan), family_of(plan.task.target)
    outgrows = family == "ice40" and any(map(gt, cost, _HX1K))
    return size(cost) + _OUTGROWING * outgrows


def variants(task: Task, lanes: int, width: int, slices: int = 1) -> Iterator[FoldedPlan]:
    """Every plan with `lanes` lanes of `width` bits, a multiple of 8 and of `slices`."""
    rows = task.rows[-1]
    last_lanes = [min(lanes, rows)]
    if task.last.signed and len(task.rows) > 1:
        # Each lane that gives a score costs an adder, so fewer may be better.
        last_lanes += _powers_of_two(last_lanes[0] - 1)
    if task.scans[-1].repeats > 1:  # The classes of all pixels then follow without a gap.
        last_lanes = sorted({gcd(count, rows) for count in last_lanes})
    is_whole = task.beats == 1 and task.scans[0].is_dense
    intakes: tuple[Intake, ...] = ("register",) if is_whole else ("shared", "double")
    for last, intake in product(last_lanes, intakes):
        yield FoldedPlan(task, lanes, width, last, intake, slices)


def _tasks(network: Network, options: CoreOptions) -> list[Task]:
    """A task without shared rows, and one for each number of taps that saves more rows."""
    tasks = [Task.of(network, options)]
    for taps in () if tasks[0].loadable else _TAPS:
        if (task := Task.of(network, options, taps)).rows == tasks[-1].rows:
            break
        if task.can_share_rows:
            tasks.append(task)
    return tasks


def _choices(network: Network, options: CoreOptions) -> list[_Choice]:
    """The lanes and widths worth trying. Refuses a network that is too large for any."""
    check_widths(network)
    scans = Scan.all_of(Outline.of(network))
    if (weights := sum(s.units * s.repeats * s.shape.fan_in for s in scans)) > MAX_FOLDED_WEIGHTS:
        raise InputError(
            f"a folded core holds at most {MAX_FOLDED_WEIGHTS:,} weights, "
            f"but this network has {weights:,}; use a smaller network"
        )
    found, room = [], Cost(*options.room) if options.room else None
    for task in _tasks(network, options):
        family, scans, stored = family_of(task.target), task.stored_scans, _stored_weights(task)
        widths = {8 * octets for octets in _shares(ceil_div(scan.run, 8) for scan in scans)}
        if task.beats > 1 and task.outline.is_plain:
            widths |= {task.beat_width * beats for beats in _shares([task.beats])}
        maps = max(fewest_blocks(_held_outputs(task), 0, family) - 1, 0)
        for lanes, width in product(sorted(_shares(task.rows)), sorted(widths)):
            if task.in_spram and (lanes * width > spram.MOST_WIDTH or stored > spram.MOST_BITS):
                continue
            in_blocks = stored > LUT_DEPTH * lanes * width and not task.in_spram
            blocks = _weight_blocks(task, lanes, width) * in_blocks + maps
            for slices, integer_bits in _slicings(scans[0], width):
                bits = max(integer_bits, width * (not scans[-1].is_integer))
                if lanes * max(bits, width) <= MAX_WEIGHTS_A_CLOCK:
                    least = size(Cost(fewest_cells(lanes, bits, family), blocks))
                    cycles = fewest_cycles(task, lanes, width, slices)
                    found.append(_Choice(task, lanes, width, slices, least, cycles, room))
    return [choice for choice in found if not room or choice.least_size <= size(room)]


def _slicings(first: Scan, width: int) -> Iterator[tuple[int, int]]:
    """Each way to slice a word of weights, and the bits of the integers that a slice then meets."""
    if not first.is_integer:
        yield 1, 0
        return
    for slices in _powers_of_two(width & -width):
        if slices == 1 or width // slices < first.run:
            yield slices, min(width // slices, first.run) * first.value.width


def _stored_weights(task: Task) -> int:
    return sum(rows * scan.shape.fan_in for scan, rows in zip(task.scans, task.rows, strict=True))


def _weight_blocks(task: Task, lanes: int, width: int) -> int:
    """The fewest blocks for the weights, since each group and each run fills whole words."""
    layers = zip(task.stored_scans, task.rows, strict=True)
    words = sum(ceil_div(n, lanes) * scan.runs * ceil_div(scan.run, width) for scan, n in layers)
    columns = lanes * width if task.loadable else used_columns(task, lanes, width, 1)
    return fewest_blocks(words * columns, columns, family_of(task.target))


def _held_outputs(task: Task) -> int:
    """The most hidden bits that are stored at once: those that a layer reads and writes."""
    bits = [scan.pixels * rows for scan, rows in zip(task.scans, task.rows[:-1], strict=False)]
    return max(map(sum, pairwise([0, *bits])), default=0)


def _shares(totals: Iterable[int]) -> set[int]:
    """Sizes that split one of `totals` into parts with little left over, and the powers of two."""
    distinct = set(totals)
    shares = {ceil_div(total, parts) for total in distinct for parts in range(1, total + 1)}
    kept = [max(distinct)]
    for share in sorted(shares, reverse=True):
        if share * _FINEST_STEP <= kept[-1]:
            kept.append(share)
    return {*kept, *_powers_of_two(kept[0])}


def _powers_of_two(most: int) -> list[int]:
    return [1 << exponent for exponent in range(most.bit_length())]


def _too_few(network: Network, cycles: int | None, fastest: FoldedPlan) -> str:
    fewest, beats = fastest.cycles_per_vector, fastest.task.beats
    reason = advice = ""
    if fewest == beats + 1:
        reason = f", with its {beats:,} input beats"
        advice = f" or, except on a board, a wider {argument('stream_width')}"
    elif can_unroll(network):
        advice = f" or {argument('arch', 'pipelined')}"
    return (
        f"{argument('cycles', cycles)} is too few: a folded core needs {fewest:,} for this "
        f"network{reason}; use {argument('cycles', fewest)}{advice}"
    )
