"""Theorem 3: the capacity of N-2L-1 is of the order W / ln L."""

import math
from functools import partial
from typing import TYPE_CHECKING

from ....sim.theory import asymptotic_pair_capacity, counting_bound
from ....sim.theory.bounds import printed_counting_bound
from ...reports.plots import COLOURS, INK
from ...studies import Cell, Results
from ..report import Plot, Request, Section, Table
from .common import (
    Chapter,
    Part,
    Record,
    affordable_trials,
    capacity_cell,
    capacity_record,
    column,
    draw_capacities,
    finish,
    grouped,
    network_name,
    with_interval,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EPSILON = 0.25
_SHAPES = [(inputs, pairs) for inputs in (255, 1023) for pairs in (4, 16, 64, 256, 1024)]
_FULL_SHAPES = [*_SHAPES, *((4095, pairs) for pairs in (4, 16, 64, 256))]


def pair_trials(request: Request, inputs: int, pairs: int) -> int:
    samples = 2 * asymptotic_pair_capacity(inputs, pairs)
    return affordable_trials(request, samples * inputs * (1 + pairs / 32))


def _cells(request: Request) -> list[Cell]:
    return [
        capacity_cell(request, *shape, _EPSILON, pair_trials(request, *shape), "grouped")
        for shape in (_FULL_SHAPES if request.full else _SHAPES)
    ]


def _record(cell: Cell, results: Results) -> Record:
    record = capacity_record(cell, results)
    inputs, pairs = record["inputs"], record["pairs"]
    return {
        **record,
        "weights": inputs * pairs,
        "w_over_ln_l": inputs * pairs / math.log(pairs),
        "paper": asymptotic_pair_capacity(inputs, pairs),
        "counting_bound": counting_bound(inputs, pairs),
        "paper_counting_bound": printed_counting_bound(inputs, pairs),
    }


def _draw(records: list[Record], figure: "Figure") -> None:
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for colour, (inputs, curve) in zip(COLOURS, grouped(records, "inputs").items(), strict=False):
        label = f"capacity, N = {inputs:,}"
        draw_capacities(left, curve, "w_over_ln_l", fmt="o-", color=colour, label=label)
        bounds = column(curve, "counting_bound")
        left.plot(column(curve, "w_over_ln_l"), bounds, "--", color=colour, linewidth=1)
        draw_capacities(right, curve, "pairs", "paper", fmt="o-", color=colour, label=label)
    ordered = sorted(records, key=lambda record: record["paper"])
    across, paper = column(ordered, "w_over_ln_l"), column(ordered, "paper")
    left.plot(across, paper, color=INK, linewidth=1, label="Theorem 3")
    left.plot([], [], "--", color=INK, linewidth=1, label="counting bound on d")
    right.axhline(1, color=INK, linewidth=1, label="Theorem 3")
    finish(left, xscale="log", yscale="log", xlabel="W / ln L", ylabel="samples")
    finish(right, xscale="log", xlabel="pairs L", ylabel="multiple of Theorem 3", ylim=(0, None))


def _row(record: Record) -> list[str]:
    return [
        network_name(record["inputs"], record["pairs"]),
        f"{record['trials']:,}",
        f"{record['w_over_ln_l']:,.0f}",
        with_interval(record),
        f"{record['paper']:,.0f}",
        f"{record['capacity'] / record['paper']:.2f}",
        f"{int(record['counting_bound']):,}",
    ]


def _chapter(request: Request, results: Results) -> Chapter:
    records = [_record(cell, results) for cell in _cells(request)]
    ratios = [record["capacity"] / record["paper"] for record in records]
    figures = {
        "networks": len(records),
        "above_theorem": sum(ratio >= 1 for ratio in ratios),
        "below_counting_bound": sum(row["capacity"] <= row["counting_bound"] for row in records),
        "least_ratio": min(ratios),
        "greatest_ratio": max(ratios),
    }
    header = ["network", "trials", "W / ln L", "capacity C", "paper", "C / paper", "counting bound"]
    blocks: list[str | Table | Plot] = [
        f"The paper's construction, with its grouped labels, k = 0.5 and epsilon = {_EPSILON}. "
        "W = N L counts the weights that are free, since a pair shares its row. Theorem 3 gives "
        "the lower bound (1 - k)² W / (pi ln L), to leading order in L. The counting bound limits "
        "the VC dimension, not a capacity with errors, and is shown for its order W.",
        Plot(
            "pairs",
            "The capacity of N-2L-1, with 95% intervals.",
            partial(_draw, records),
            records,
            (9.5, 4.5),
        ),
        Table("pair-capacities", header, [_row(record) for record in records], records),
    ]
    finding = (
        "Theorem 3: N-2L-1 capacity is {least_ratio:.2f} to {greatest_ratio:.2f} times the "
        "paper's lower bound. Of {networks} networks, {above_theorem} reach that bound and "
        "{below_counting_bound} stay below the counting bound."
    ).format(**figures)
    cut = f"N-2L-1 leaves out N = {_FULL_SHAPES[-1][0]:,}, and has fewer trials at small sizes."
    return Chapter(Section("Theorem 3: the capacity of N-2L-1", blocks), [finding], figures, cut)


PART = Part(_cells, _chapter)
