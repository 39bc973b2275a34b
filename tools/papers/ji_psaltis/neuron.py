"""Theorem 4: the capacity of N-1 at the error 1/2 - e is linear in N."""

import math
from bisect import bisect_right
from functools import partial
from typing import TYPE_CHECKING

from ....sim.theory import asymptotic_neuron_capacity, neuron_mean_error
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
    with_interval,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOLERANCES = (0.05, 0.1, 0.25, 0.4, 0.49)
_INPUTS = (63, 255, 1023, 4095, 16383, 65535)
# The most input bits in one trial at the capacity, by whether the run is full.
_MOST_BITS = {False: 7e8, True: 3e9}


def _bits(inputs: int, tolerance: float) -> float:
    return inputs * asymptotic_neuron_capacity(inputs, tolerance)


def _grid(full: bool) -> list[tuple[int, float]]:
    grid = [(inputs, tolerance) for tolerance in _TOLERANCES for inputs in _INPUTS]
    return [place for place in grid if _bits(*place) <= _MOST_BITS[full]]


def _cell(request: Request, inputs: int, tolerance: float) -> Cell:
    trials = affordable_trials(request, _bits(inputs, tolerance))
    return capacity_cell(request, inputs, None, round(0.5 - tolerance, 6), trials, "independent")


def _cells(request: Request) -> list[Cell]:
    places = sorted(_grid(request.full), key=lambda place: _bits(*place))
    return [_cell(request, *place) for place in places]


def mean_error_crossing(inputs: int, epsilon: float) -> int:
    """The most samples at which the exact mean error, which only rises, is at most epsilon."""
    sizes = range(1, 2 * math.ceil(asymptotic_neuron_capacity(inputs, 0.5 - epsilon)) + 10)
    return bisect_right(sizes, epsilon, key=partial(neuron_mean_error, inputs))


def _record(request: Request, results: Results, inputs: int, tolerance: float) -> Record:
    record = capacity_record(_cell(request, inputs, tolerance), results)
    return {
        "tolerance": tolerance,
        **record,
        "mean_error_crossing": mean_error_crossing(inputs, record["epsilon"]),
        "limit": asymptotic_neuron_capacity(inputs, tolerance),
        "paper": asymptotic_neuron_capacity(inputs, tolerance, short_form=True),
    }


def _trend(records: list[Record]) -> Record:
    """What the two largest networks say of the limit, if C / N falls short of it as 1 / sqrt N."""
    before, last = records[-2:]
    inputs, growth = last["inputs"], last["inputs"] / before["inputs"]
    ratio, earlier = last["capacity"] / inputs, before["capacity"] / before["inputs"]
    return {
        "tolerance": last["tolerance"],
        "inputs": inputs,
        "exponent": math.log(last["capacity"] / before["capacity"], growth),
        "capacity_over_n": ratio,
        "extrapolated_over_n": ratio + (ratio - earlier) / (math.sqrt(growth) - 1),
        "crossing_over_n": last["mean_error_crossing"] / inputs,
        "limit_over_n": last["limit"] / inputs,
        "paper_over_n": last["paper"] / inputs,
    }


def _draw(records: list[Record], figure: "Figure") -> None:
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for colour, (e, curve) in zip(COLOURS, grouped(records, "tolerance").items(), strict=False):
        inputs = column(curve, "inputs")
        draw_capacities(left, curve, "inputs", fmt="o", color=colour, label=f"e = {e:g}")
        left.plot(inputs, column(curve, "limit"), color=colour, linewidth=1)
        draw_capacities(right, curve, "inputs", "limit", fmt="o-", color=colour)
        crossings = [record["mean_error_crossing"] / record["limit"] for record in curve]
        right.plot(inputs, crossings, "x:", color=colour, linewidth=1, markersize=4)
    left.plot([], [], color=INK, linewidth=1, label="limit")
    right.plot([], [], "o-", color=INK, linewidth=1, markersize=4, label="capacity")
    right.plot([], [], "x:", color=INK, linewidth=1, label="exact mean-error crossing")
    right.axhline(1, color=INK, linewidth=0.6)
    finish(left, xscale="log", yscale="log", xlabel="inputs N", ylabel="capacity")
    finish(right, xscale="log", xlabel="inputs N", ylabel="fraction of the limit")


def _row(record: Record) -> list[str]:
    return [
        f"{record['tolerance']:g}",
        f"{record['inputs']:,}",
        f"{record['trials']:,}",
        with_interval(record),
        *(f"{record[key]:,.0f}" for key in ("mean_error_crossing", "limit", "paper")),
        f"{record['capacity'] / record['limit']:.3f}",
    ]


def _span(values: list[float], style: str) -> str:
    return f"{min(values):{style}} to {max(values):{style}}"


def _findings(trends: list[Record]) -> list[str]:
    def share(key: str, style: str = ".1%") -> str:
        return _span([trend[key] / trend["limit_over_n"] for trend in trends], style)

    powers = _span(column(trends, "exponent"), ".2f")
    return [
        f"Theorem 4: N-1 capacity grows as N to the power {powers}. "
        f"At the largest N it is {share('capacity_over_n')} of the limit, and extrapolates to "
        f"{share('extrapolated_over_n')}; the exact mean error crosses at "
        f"{share('crossing_over_n', '.2%')}."
    ]


def _chapter(request: Request, results: Results) -> Chapter:
    records = [_record(request, results, *place) for place in _grid(request.full)]
    trends = [_trend(curve) for curve in grouped(records, "tolerance").values()]
    trend_rows = [
        [f"{tolerance:g}", f"{inputs:,}", *(f"{value:#.4g}" for value in rest)]
        for tolerance, inputs, *rest in (trend.values() for trend in trends)
    ]
    paper = "paper: N / (pi e)²"
    blocks: list[str | Table | Plot] = [
        "The paper gives N / (pi e)² for the capacity at epsilon = 1/2 - e. That is the small-e "
        "form of the limit 2N / (pi Qinv(1/2 - e)²). The capacity nears the limit slowly: nine "
        "trials in ten must succeed, so the mean error must lie below epsilon by a margin that "
        "shrinks only as 1 / sqrt N. The size at which the exact mean error crosses epsilon needs "
        "no margin, and is no capacity.",
        Plot(
            "neuron",
            "The capacity of N-1, with 95% intervals.",
            partial(_draw, records),
            records,
            (9.5, 4.5),
        ),
        Table(
            "neuron-capacities",
            ["e", "N", "trials", "capacity C", "crossing", "limit", paper, "C / limit"],
            [_row(record) for record in records],
            records,
        ),
        "From the two largest N: the power of N with which C grows, and C / N extrapolated in "
        "1 / sqrt N, which magnifies the noise. The last five columns are per input.",
        Table(
            "neuron-trends",
            ["e", "largest N", "power", "C", "extrapolated", "crossing", "limit", paper],
            trend_rows,
            trends,
        ),
    ]
    left_out = [place for place in _grid(True) if place not in _grid(False)]
    places = " and ".join(f"N = {inputs:,} at e = {e:g}" for inputs, e in left_out)
    cut = f"N-1 leaves out {places}, and has fewer trials at small N."
    section = Section("Theorem 4: the capacity of N-1", blocks)
    return Chapter(section, _findings(trends), trends, cut)


PART = Part(_cells, _chapter)
