"""The Hebbian capacities: linear in N for N-1 (Theorem 4), W / ln L for N-2L-1 (Theorem 3)."""

import math
from bisect import bisect_right
from functools import partial

from matplotlib.figure import Figure

from ....sim.theory import (
    asymptotic_neuron_capacity,
    asymptotic_pair_capacity,
    counting_bound,
    neuron_mean_error,
)
from ....sim.theory.bounds import printed_counting_bound
from ...reports.plots import COLOURS, INK, finish, new_figure
from ...studies.cells import Cell, Results
from ..report import Block, Plot, ReportTable, Request
from .common import (
    Chapter,
    Record,
    capacity_cell,
    capacity_record,
    column,
    draw_capacities,
    grouped,
    network_name,
)

# The settings for N-1.
_TOLERANCES = (0.05, 0.1, 0.25, 0.4, 0.49)
_INPUTS = (63, 255, 1023, 4095, 16383, 65535)
# The most input bits in one trial at the capacity, by whether the run is full.
_MOST_BITS = {False: 7e8, True: 3e9}

# The settings for N-2L-1: its error, and the shapes (N, L).
_EPSILON = 0.25
_SHAPES = [(inputs, pairs) for inputs in (255, 1023) for pairs in (4, 16, 64, 256, 1024)]
_FULL_SHAPES = [*_SHAPES, *((4095, pairs) for pairs in (4, 16, 64, 256))]

_FEWEST_TRIALS = 200


def affordable_trials(request: Request, work: float) -> int:
    """The number of trials for a size at which one trial takes about `work` operations."""
    most, budget = (10_000, 4e10) if request.full else (2_000, 1e10)
    return int(min(most, max(_FEWEST_TRIALS, budget // work // 100 * 100)))


def _with_interval(record: Record) -> str:
    return "{capacity:,} ({low:,} to {high:,})".format(**record)


def _bits(inputs: int, tolerance: float) -> float:
    return inputs * asymptotic_neuron_capacity(inputs, tolerance)


def _grid(full: bool) -> list[tuple[int, float]]:
    grid = [(inputs, tolerance) for tolerance in _TOLERANCES for inputs in _INPUTS]
    return [place for place in grid if _bits(*place) <= _MOST_BITS[full]]


def _neuron_cell(request: Request, inputs: int, tolerance: float) -> Cell:
    trials = affordable_trials(request, _bits(inputs, tolerance))
    return capacity_cell(request, inputs, None, round(0.5 - tolerance, 6), trials, "independent")


def neuron_cells(request: Request) -> list[Cell]:
    places = sorted(_grid(request.full), key=lambda place: _bits(*place))
    return [_neuron_cell(request, *place) for place in places]


def mean_error_crossing(inputs: int, epsilon: float) -> int:
    """The most samples at which the exact mean error, which only rises, is at most epsilon."""
    sizes = range(1, 2 * math.ceil(asymptotic_neuron_capacity(inputs, 0.5 - epsilon)) + 10)
    return bisect_right(sizes, epsilon, key=partial(neuron_mean_error, inputs))


def _neuron_record(request: Request, results: Results, inputs: int, tolerance: float) -> Record:
    record = capacity_record(_neuron_cell(request, inputs, tolerance), results)
    return {
        "tolerance": tolerance,
        **record,
        "mean_error_crossing": mean_error_crossing(inputs, record["epsilon"]),
        "limit": asymptotic_neuron_capacity(inputs, tolerance),
        "paper": asymptotic_neuron_capacity(inputs, tolerance, short_form=True),
    }


def _trend(records: list[Record]) -> Record:
    """Extrapolate C / N from the two largest networks, if it nears its limit as 1 / sqrt N."""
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


def _draw_neurons(records: list[Record]) -> Figure:
    figure = new_figure(9.5)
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
    return figure


def _neuron_row(record: Record) -> list[str]:
    return [
        f"{record['tolerance']:g}",
        f"{record['inputs']:,}",
        f"{record['trials']:,}",
        _with_interval(record),
        *(f"{record[key]:,.0f}" for key in ("mean_error_crossing", "limit", "paper")),
        f"{record['capacity'] / record['limit']:.3f}",
    ]


def _span(values: list[float], style: str) -> str:
    return f"{min(values):{style}} to {max(values):{style}}"


def _neuron_findings(trends: list[Record]) -> list[str]:
    def share(key: str, style: str = ".1%") -> str:
        return _span([trend[key] / trend["limit_over_n"] for trend in trends], style)

    powers = _span(column(trends, "exponent"), ".2f")
    return [
        f"Theorem 4: N-1 capacity grows as N to the power {powers}. "
        f"At the largest N it is {share('capacity_over_n')} of the limit, and extrapolates to "
        f"{share('extrapolated_over_n')}; the exact mean error crosses at "
        f"{share('crossing_over_n', '.2%')}."
    ]


def neuron_chapter(request: Request, results: Results) -> Chapter:
    records = [_neuron_record(request, results, *place) for place in _grid(request.full)]
    trends = [_trend(curve) for curve in grouped(records, "tolerance").values()]
    trend_rows = [
        [f"{tolerance:g}", f"{inputs:,}", *(f"{value:#.4g}" for value in rest)]
        for tolerance, inputs, *rest in (trend.values() for trend in trends)
    ]
    paper = "paper: N / (pi e)²"
    blocks: list[Block] = [
        "The paper gives N / (pi e)² for the capacity at epsilon = 1/2 - e. That is the small-e "
        "form of the limit 2N / (pi Qinv(1/2 - e)²). The capacity nears the limit slowly: nine "
        "trials in ten must succeed, so the mean error must lie below epsilon by a margin that "
        "shrinks only as 1 / sqrt N. The size at which the exact mean error crosses epsilon needs "
        "no margin, and is no capacity.",
        Plot("neuron", "The capacity of N-1, with 95% intervals.", _draw_neurons(records), records),
        ReportTable(
            "neuron-capacities",
            ["e", "N", "trials", "capacity C", "crossing", "limit", paper, "C / limit"],
            [_neuron_row(record) for record in records],
            records,
        ),
        "From the two largest N: the power of N with which C grows, and C / N extrapolated in "
        "1 / sqrt N, which magnifies the noise. The last five columns are per input.",
        ReportTable(
            "neuron-trends",
            ["e", "largest N", "power", "C", "extrapolated", "crossing", "limit", paper],
            trend_rows,
            trends,
        ),
    ]
    left_out = [place for place in _grid(True) if place not in _grid(False)]
    places = " and ".join(f"N = {inputs:,} at e = {e:g}" for inputs, e in left_out)
    cut = f"N-1 leaves out {places}, and has fewer trials at small N."
    return Chapter("Theorem 4: the capacity of N-1", blocks, _neuron_findings(trends), trends, cut)


def _pair_trials(request: Request, inputs: int, pairs: int) -> int:
    samples = 2 * asymptotic_pair_capacity(inputs, pairs)
    return affordable_trials(request, samples * inputs * (1 + pairs / 32))


def pair_cells(request: Request) -> list[Cell]:
    return [
        capacity_cell(request, *shape, _EPSILON, _pair_trials(request, *shape), "grouped")
        for shape in (_FULL_SHAPES if request.full else _SHAPES)
    ]


def _pair_record(cell: Cell, results: Results) -> Record:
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


def _draw_pairs(records: list[Record]) -> Figure:
    figure = new_figure(9.5)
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
    return figure


def _pair_row(record: Record) -> list[str]:
    return [
        network_name(record["inputs"], record["pairs"]),
        f"{record['trials']:,}",
        f"{record['w_over_ln_l']:,.0f}",
        _with_interval(record),
        f"{record['paper']:,.0f}",
        f"{record['capacity'] / record['paper']:.2f}",
        f"{int(record['counting_bound']):,}",
    ]


def pair_chapter(request: Request, results: Results) -> Chapter:
    records = [_pair_record(cell, results) for cell in pair_cells(request)]
    ratios = [record["capacity"] / record["paper"] for record in records]
    figures = {
        "networks": len(records),
        "above_theorem": sum(ratio >= 1 for ratio in ratios),
        "below_counting_bound": sum(row["capacity"] <= row["counting_bound"] for row in records),
        "least_ratio": min(ratios),
        "greatest_ratio": max(ratios),
    }
    header = ["network", "trials", "W / ln L", "capacity C", "paper", "C / paper", "counting bound"]
    blocks: list[Block] = [
        f"The paper's construction, with its grouped labels, k = 0.5 and epsilon = {_EPSILON}. "
        "W = N L counts the weights that are free, since a pair shares its row. Theorem 3 gives "
        "the lower bound (1 - k)² W / (pi ln L), to leading order in L. The counting bound limits "
        "the VC dimension, not a capacity with errors, and is shown for its order W.",
        Plot("pairs", "The capacity of N-2L-1, with 95% intervals.", _draw_pairs(records), records),
        ReportTable("pair-capacities", header, [_pair_row(record) for record in records], records),
    ]
    finding = (
        "Theorem 3: N-2L-1 capacity is {least_ratio:.2f} to {greatest_ratio:.2f} times the "
        "paper's lower bound. Of {networks} networks, {above_theorem} reach that bound and "
        "{below_counting_bound} stay below the counting bound."
    ).format(**figures)
    cut = f"N-2L-1 leaves out N = {_FULL_SHAPES[-1][0]:,}, and has fewer trials at small sizes."
    return Chapter("Theorem 3: the capacity of N-2L-1", blocks, [finding], figures, cut)
