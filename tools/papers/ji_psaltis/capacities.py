"""The Hebbian capacities: linear in N for N-1 (Theorem 4), NL / ln L for N-2L-1 (Theorem 3).

Theorem 3's denominator is unreadable in our copy of the paper, and rebuilt by us.
"""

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
from ...reports.plot_text import setting, state_above
from ...reports.plots import INK, finish, legend_below, new_figure, series_style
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
    paper_counting_bound,
    size_axis,
    stated_capacity,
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
_REBUILT = "denominator rebuilt by us"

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
        "share_of_limit": last["capacity"] / last["limit"],
        "share_of_paper": last["capacity"] / last["paper"],
    }


def _draw_neurons(records: list[Record]) -> Figure:
    figure = new_figure(11, 4.6)
    left, middle, right = panels = figure.subplots(1, 3)
    right.sharey(middle)
    for index, (tolerance, curve) in enumerate(grouped(records, "tolerance").items()):
        inputs, style = column(curve, "inputs"), series_style(index)
        line = {"color": style["color"], "linewidth": 1}
        label = f"{setting('tolerance', tolerance)}, {setting('epsilon', curve[0]['epsilon'])}"
        draw_capacities(left, curve, "inputs", linestyle="none", label=label, **style)
        left.plot(inputs, column(curve, "limit"), **line)
        left.plot(inputs, column(curve, "paper"), "--", **line)
        draw_capacities(middle, curve, "inputs", "limit", **style)
        crossings = [record["mean_error_crossing"] / record["limit"] for record in curve]
        middle.plot(inputs, crossings, "x:", markersize=4, **line)
        draw_capacities(right, curve, "inputs", "paper", **style)
    for axes in panels:
        size_axis(axes, records, "inputs")
    finish(left, yscale="log", ylabel="capacity $C$, with 95% intervals", legend=False)
    finish(middle, ylabel="$C$ over our limit", ylim=(0, None))
    finish(right, ylabel="$C$ over the paper's short form")
    for axes, form, label in (
        (middle, "-", r"our limit, $2N / (\pi\, Q^{-1}(1/2 - \tau)^2)$"),
        (right, "--", r"the paper's short form, $N / (\pi \tau)^2$"),
    ):
        axes.axhline(1, color=INK, linestyle=form, linewidth=1, label=label)
    right.plot([], [], "x:", color=INK, linewidth=1, label=r"exact mean error crosses $\epsilon$")
    state_above(figure, ["N-1", r"$\epsilon = 1/2 - \tau$", *stated_capacity(records)])
    legend_below(figure, panels)
    return figure


def _neuron_row(record: Record) -> list[str]:
    return [
        f"{record['tolerance']:g}",
        f"{record['epsilon']:g}",
        f"{record['inputs']:,}",
        f"{record['trials']:,}",
        _with_interval(record),
        *(f"{record[key]:,.0f}" for key in ("mean_error_crossing", "limit", "paper")),
        *(f"{record['capacity'] / record[key]:.3f}" for key in ("limit", "paper")),
    ]


def _span(values: list[float], style: str) -> str:
    return f"{min(values):{style}} to {max(values):{style}}"


def _neuron_findings(trends: list[Record]) -> list[str]:
    def share(key: str, style: str = ".1%") -> str:
        return _span([trend[key] / trend["limit_over_n"] for trend in trends], style)

    powers = _span(column(trends, "exponent"), ".2f")
    least, most = (
        "{share_of_paper:.0%} of it at tolerance {tolerance:g}".format(**trends[end])
        for end in (0, -1)
    )
    excess = trends[-1]["paper_over_n"] / trends[-1]["limit_over_n"]
    return [
        f"Theorem 4: N-1 capacity grows as N to the power {powers}. At the largest N it is "
        f"{share('capacity_over_n')} of our limit for a finite tolerance, and extrapolates to "
        f"{share('extrapolated_over_n')}; the exact mean error crosses at "
        f"{share('crossing_over_n', '.2%')}.",
        f"Theorem 4, the paper's short form: the capacity is {least}, but {most}. That form is "
        f"meant for a small tolerance, and at the largest it is {excess:.1f} times our limit.",
    ]


def neuron_chapter(request: Request, results: Results) -> Chapter:
    records = [_neuron_record(request, results, *place) for place in _grid(request.full)]
    trends = [_trend(curve) for curve in grouped(records, "tolerance").values()]
    trend_rows = [
        [
            f"{tolerance:g}",
            f"{inputs:,}",
            *(f"{value:#.4g}" for value in rest),
            f"{of_limit:.0%}",
            f"{of_paper:.0%}",
        ]
        for tolerance, inputs, *rest, of_limit, of_paper in (trend.values() for trend in trends)
    ]
    formulas = ["crossing", "our limit", "paper: N / (πτ)²", "C / our limit", "C / paper"]
    blocks: list[Block] = [
        "The paper gives the short form N / (πτ)² for the capacity at the allowed error "
        "ε = 1/2 - τ. The limit 2N / (π Qinv(1/2 - τ)²) is ours, where Q is the upper tail of the "
        "standard normal. The short form follows from it if Qinv(1/2 - τ) is replaced by its "
        "tangent √(2π) τ. So the two agree for a small tolerance, which is what the paper has in "
        "mind. As τ nears 1/2, Qinv grows without bound and the tangent does not, so the short "
        "form is far too high there.",
        "The capacity nears our limit slowly: nine trials in ten must succeed, so the mean error "
        "must lie below ε by a margin that shrinks only as 1 / √N. The size at which the exact "
        "mean error crosses ε needs no margin, and is no capacity.",
        Plot("neuron", "The capacity of N-1, with 95% intervals.", _draw_neurons(records), records),
        ReportTable(
            "neuron-capacities",
            ["tolerance τ", "allowed error ε", "N", "trials", "capacity C", *formulas],
            [_neuron_row(record) for record in records],
            records,
        ),
        "From the two largest N: the power of N with which C grows, and C / N extrapolated in "
        "1 / √N, which magnifies the noise. C and the four columns after it are per input.",
        ReportTable(
            "neuron-trends",
            ["tolerance τ", "largest N", "power", "C", "extrapolated", *formulas],
            trend_rows,
            trends,
        ),
    ]
    left_out = [place for place in _grid(True) if place not in _grid(False)]
    places = " and ".join(f"N = {inputs:,} at tolerance {each:g}" for inputs, each in left_out)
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
        "paper_counting_bound": paper_counting_bound(inputs, pairs),
        "paper_formula": f"(1 - k)^2 N L / (pi ln L), {_REBUILT}",
    }


def _draw_pairs(records: list[Record]) -> Figure:
    figure = new_figure(9.5)
    left, right = panels = figure.subplots(1, 2)
    for index, (inputs, curve) in enumerate(grouped(records, "inputs").items()):
        style, label = series_style(index), f"capacity, {setting('inputs', inputs)}"
        draw_capacities(left, curve, "w_over_ln_l", label=label, **style)
        bounds = column(curve, "counting_bound")
        left.plot(column(curve, "w_over_ln_l"), bounds, "--", color=style["color"], linewidth=1)
        draw_capacities(right, curve, "pairs", "paper", **style)
    ordered = sorted(records, key=lambda record: record["paper"])
    left.plot(column(ordered, "w_over_ln_l"), column(ordered, "paper"), color=INK, linewidth=1)
    theorem = rf"Theorem 3, $(1 - k)^2 NL / (\pi \ln L)$, {_REBUILT}"
    right.axhline(1, color=INK, linewidth=1, label=theorem)
    right.plot([], [], "--", color=INK, linewidth=1, label="our counting bound on $d$")
    size_axis(right, records, "pairs")
    ylabel = "capacity $C$, with 95% intervals"
    finish(left, xscale="log", yscale="log", xlabel=r"$NL / \ln L$", ylabel=ylabel, legend=False)
    finish(right, ylabel="$C$ over Theorem 3 as rebuilt", ylim=(0, None), legend=False)
    fixed = "N-2L-1", setting("k", 0.5), setting("epsilon", _EPSILON)
    state_above(figure, [*fixed, *stated_capacity(records)])
    legend_below(figure, panels)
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
        "theorem_formula": records[0]["paper_formula"],
    }
    header = ["network", "trials", "NL / ln L", "capacity C", f"Theorem 3, {_REBUILT}"]
    header += ["C / Theorem 3 as rebuilt", "our counting bound"]
    blocks: list[Block] = [
        f"The paper's construction, with its grouped labels, k = 0.5 and ε = {_EPSILON}. "
        f"Theorem 3 gives the lower bound (1 - k)² NL / (π ln L), with the **{_REBUILT}**. Our "
        "copy of the paper shows only the numerator and the order W / ln L. We derived π ln L to "
        "leading order in L, so the ratios below test our constant, and not the paper's. The "
        "counting bound limits the VC dimension, not a capacity with errors, and is shown for its "
        "order W.",
        Plot("pairs", "The capacity of N-2L-1, with 95% intervals.", _draw_pairs(records), records),
        ReportTable("pair-capacities", header, [_pair_row(record) for record in records], records),
    ]
    finding = (
        "Theorem 3, {rebuilt}: N-2L-1 capacity is {least_ratio:.2f} to {greatest_ratio:.2f} times "
        "that lower bound. Of {networks} networks, {above_theorem} reach it and "
        "{below_counting_bound} stay below our counting bound."
    ).format(**figures, rebuilt=_REBUILT)
    cut = f"N-2L-1 leaves out N = {_FULL_SHAPES[-1][0]:,}, and has fewer trials at small sizes."
    return Chapter(
        f"Theorem 3, {_REBUILT}: the capacity of N-2L-1", blocks, [finding], figures, cut
    )
