"""Picks the smallest folded core that is fast enough."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from math import inf
from operator import gt, mul

from ...sim import InputError, Network
from ..options import MAX_FOLDED_WEIGHTS, Target
from ..ports import check_widths, whole_bytes
from .cost import fewest_cells, folded_cost
from .plan import FoldedPlan, Intake, Task
from .storage import LUT_DEPTH, Cost, ceil_div, family_of, fewest_blocks, size

MAX_WEIGHTS_A_CLOCK = 16_384
_TAPS = (2, 4, 8)
# Most of a slow core is memory and control, so a little more logic buys much speed.
_DEFAULT_GROWTH = 1.15
# Sizes that differ by less than this factor are not both tried.
_FINEST_STEP = 1.07
# The smallest iCE40 has little RAM for its logic. Staying within it is worth some cells.
_HX1K = Cost(cells=1280, ram_blocks=16)
_OUTGROWING = 400


@lru_cache(maxsize=8)  # Export and co-simulation each build the same core more than once.
def plan_folded(
    network: Network,
    *,
    cycles: int | None = None,
    loadable: bool = False,
    target: Target = "generic",
    stream_width: int | None = None,
) -> FoldedPlan:
    """The smallest plan that takes at most `cycles` clocks a vector.

    Without `cycles`, the fastest that is at most 15% larger than the smallest of all. The plans
    to choose from do not depend on `cycles`, so more cycles never give a larger core.
    """
    check_widths(network)
    if (weights := sum(layer.weights.size for layer in network.layers)) > MAX_FOLDED_WEIGHTS:
        raise InputError(
            f"a folded core holds at most {MAX_FOLDED_WEIGHTS:,} weights, "
            f"but this network has {weights:,}; use a smaller network"
        )
    tasks = _tasks(network, target, loadable, stream_width)
    family, slack = family_of(target), 1 if cycles else _DEFAULT_GROWTH
    stored = min(sum(map(mul, task.rows, task.shape)) for task in tasks)
    # Weights lie in logic only if there are few enough to read in LUT_DEPTH clocks.
    blocks = fewest_blocks(stored, family) * (stored > LUT_DEPTH * MAX_WEIGHTS_A_CLOCK)
    smallest, sized = inf, []
    for task, lanes, width in _parallelisms(tasks):
        if size(Cost(fewest_cells(lanes, width, family), blocks)) > smallest * slack:
            break
        if cycles and _fewest_cycles(task, lanes, width) > cycles:
            continue
        for plan in variants(task, lanes, width):
            if plan.cycles_per_vector <= (cycles or inf):
                choice = min(_with_spared_blocks(plan), key=plan_size)
                sized.append((plan.cycles_per_vector, plan_size(choice), choice))
                smallest = min(smallest, sized[-1][1])
    if not sized:
        raise InputError(_too_few(cycles or 0, tasks))
    return min((each for each in sized if each[1] <= smallest * slack), key=lambda e: e[:2])[2]


@lru_cache(maxsize=2)
def plan_size(plan: FoldedPlan) -> int:
    """What the search minimises, in cells."""
    cost, family = folded_cost(plan), family_of(plan.task.target)
    outgrows = family == "ice40" and any(map(gt, cost, _HX1K))
    return size(cost) + _OUTGROWING * outgrows


def _with_spared_blocks(plan: FoldedPlan) -> Iterator[FoldedPlan]:
    yield plan
    blocks = {name: cost.ram_blocks for name, (_, cost) in plan.memories.items()}
    excess = sum(blocks.values()) - _HX1K.ram_blocks
    if family_of(plan.task.target) == "ice40" and 0 < excess <= blocks["thresholds"]:
        yield replace(plan, spares_blocks=True)


def variants(task: Task, lanes: int, width: int) -> Iterator[FoldedPlan]:
    """Every plan with `lanes` lanes of `width` bits, a multiple of 8."""
    most = min(lanes, task.rows[-1])
    last_lanes = [most]
    if task.output != "bits" and len(task.rows) > 1:
        # Each lane that gives a score costs an adder, so fewer may be better.
        last_lanes += _powers_of_two(most - 1)
    intakes: tuple[Intake, ...] = ("register",) if task.beats == 1 else ("shared", "double")
    for last, intake in product(last_lanes, intakes):
        plan = FoldedPlan(task, lanes, width, last, intake)
        if not (task.loadable and plan.has_gaps):  # An image's bytes are stored as they come.
            yield plan


def _tasks(network: Network, target: Target, loadable: bool, width: int | None) -> list[Task]:
    """One without shared rows, and one for each number of taps that saves some more."""
    tasks = [Task.of(network, target=target, loadable=loadable, stream_width=width)]
    for taps in () if loadable else _TAPS:
        task = Task.of(network, target=target, stream_width=width, taps=taps)
        if task.rows == tasks[-1].rows:
            break
        tasks.append(task)
    return tasks


def _parallelisms(tasks: list[Task]) -> list[tuple[Task, int, int]]:
    """The lanes and widths worth trying, least logic first."""
    found = []
    for task in tasks:
        fan_ins = [task.shape[0], *(rows * task.taps for rows in task.rows[:-1])]
        octets = _shares(whole_bytes(fan_in) // 8 for fan_in in fan_ins)
        if task.beats > 1:
            beat = task.beat_width // 8
            octets |= {beat * k for k in _shares([task.beats])}
        for lanes, width in product(sorted(_shares(task.rows)), sorted(octets)):
            if lanes * width * 8 <= MAX_WEIGHTS_A_CLOCK:
                found.append((task, lanes, width * 8))
    return sorted(found, key=lambda each: each[1] * (each[2] - 2))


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


def _fewest_cycles(task: Task, lanes: int, width: int) -> int:
    """A quick bound below the cycles of every variant."""
    fan_ins = (task.shape[0], *task.rows[:-1])
    layers = zip(task.rows, fan_ins, strict=True)
    reading = sum(ceil_div(rows, lanes) * ceil_div(fan_in, width) + 5 for rows, fan_in in layers)
    return max(reading, task.beats + 1)


def _too_few(cycles: int, tasks: list[Task]) -> str:
    fewest = inf
    for choice in sorted(_parallelisms(tasks), key=lambda each: _fewest_cycles(*each)):
        if _fewest_cycles(*choice) >= fewest:
            break
        fewest = min([fewest, *(plan.cycles_per_vector for plan in variants(*choice))])
    beats = tasks[0].beats
    other = "a wider --stream-width" if fewest == beats + 1 else "--arch pipelined"
    reason = f", with its {beats:,} input beats" if fewest == beats + 1 else ""
    return (
        f"--cycles {cycles} is too few: a folded core needs {fewest:,} for this network{reason}; "
        f"use --cycles {fewest} or {other}"
    )
