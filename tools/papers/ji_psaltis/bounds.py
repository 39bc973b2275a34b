"""The paper's bounds: h and its constant A (Theorem 1), and those on the VC dimension."""

import math
from bisect import bisect_left
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from ....sim.progress import Progress
from ....sim.theory import (
    counting_bound,
    deviation_bound,
    sample_bound_constant,
    universal_sample_bound,
)
from ...reports.plot_text import setting, state, state_above
from ...reports.plots import COLOURS, finish, legend_below, new_figure
from ...studies.cells import Cell, Results
from ..report import Block, Plot, ReportTable, Request
from .common import (
    Chapter,
    Record,
    capacity_cell,
    capacity_record,
    column,
    grouped,
    network_name,
    paper_counting_bound,
    size_axis,
    stated_capacity,
)

# The settings for Theorem 1.
_TOLERANCES = (0.05, 0.1, 0.25, 0.49)
_DIMENSIONS = (10, 1000, 10**9)
_PLOTTED_TOLERANCE, _PLOTTED_DIMENSIONS = 0.1, (1, 3, 10, 100, 10**9)

# The settings for the VC dimension.
_SHAPES = (
    *((inputs, None) for inputs in (63, 255, 1023, 4095)),
    *((1023, pairs) for pairs in (4, 16, 64, 256)),
)
_EPSILONS, _TRIALS = (0.0, 0.1), 500
_COUNTED_INPUTS = range(2, 9)


def _halfway(dimension: int, tolerance: float) -> int:
    """The fewest samples, past d, for which h is at most 1/2."""
    sizes = range(dimension, math.ceil(3 * universal_sample_bound(dimension, tolerance)))
    return sizes[
        bisect_left(
            sizes, True, key=lambda size: deviation_bound(size, dimension, tolerance) <= 0.5
        )
    ]


def _constant(tolerance: float) -> Record:
    return {
        "tolerance": tolerance,
        "a": sample_bound_constant(tolerance),
        "paper_upper_bound": 128 * math.log(1 / tolerance) / tolerance**2,
        **{f"halfway_over_d_at_{d}": _halfway(d, tolerance) / d for d in _DIMENSIONS},
    }


def _h_curves() -> list[Record]:
    records = []
    for dimension in _PLOTTED_DIMENSIONS:
        bound = universal_sample_bound(dimension, _PLOTTED_TOLERANCE)
        for step in range(160, 321):
            samples = round(bound * step / 200)
            h = deviation_bound(samples, dimension, _PLOTTED_TOLERANCE)
            records.append({"d": dimension, "samples": samples, "over_ad": samples / bound, "h": h})
    return records


def _draw_h(records: list[Record]) -> Figure:
    figure = new_figure()
    axes = figure.add_subplot()
    for colour, (dimension, curve) in zip(COLOURS, grouped(records, "d").items(), strict=False):
        label = f"$d$ = {dimension:,}"
        axes.plot(column(curve, "over_ad"), column(curve, "h"), color=colour, label=label)
    constant = f"$A$ = {sample_bound_constant(_PLOTTED_TOLERANCE):,.0f}"
    state(axes, ["Theorem 1", f"tolerance {setting('tolerance', _PLOTTED_TOLERANCE)}", constant])
    finish(axes, xlabel="samples, as $M / (A d)$", ylabel=r"bound $h(2M; d, \tau)$")
    return figure


def theorem_chapter(request: Request, results: Results) -> Chapter:
    constants, curves = [_constant(tolerance) for tolerance in _TOLERANCES], _h_curves()
    below = sum(row["a"] < row["paper_upper_bound"] for row in constants)
    largest = _DIMENSIONS[-1]
    gap = max(abs(row[f"halfway_over_d_at_{largest}"] / row["a"] - 1) for row in constants)
    header = ["tolerance τ", "A", "paper: A < 128 ln(1/τ) / τ²"]
    header += [f"M / d, d = {d:,}" for d in _DIMENSIONS]
    rows = [
        [f"{tolerance:g}", *(f"{value:,.2f}" for value in rest)]
        for tolerance, *rest in (row.values() for row in constants)
    ]
    blocks: list[Block] = [
        "h(2M; d, τ) bounds the chance that any network's training and true errors differ by more "
        "than τ. The paper says that it falls sharply at M = A d, where A solves "
        "ln(2A) + 1 - τ² A / 8 = 0. The last columns give M / d where h reaches 1/2.",
        ReportTable("constant-a", header, rows, constants),
        Plot("bound-h", "The fall of h sharpens as d grows.", _draw_h(curves), curves),
    ]
    finding = (
        f"Theorem 1: A is below the paper's bound at {below} of {len(constants)} tolerances, and "
        f"at d = {largest:,} h falls within a fraction {gap:.1e} of A d."
    )
    return Chapter("Theorem 1: the universal sample bound", blocks, [finding], constants)


def count_pair_functions(*, inputs: int, threads: int, progress: Progress) -> int:
    """How many Boolean functions N-2L-1 computes with one pair, by trying every network."""
    corners = np.array(list(product((-1, 1), repeat=inputs)))
    thresholds = np.arange(-inputs, inputs + 1)
    tables = set()
    for fields in corners @ corners.T:
        fires = fields > thresholds[:, None]
        outputs = np.packbits(fires[:, None] & ~fires[None], axis=2)
        tables.update({table.tobytes() for table in outputs.reshape(len(thresholds) ** 2, -1)})
    return len(tables)


def _count_cell(inputs: int) -> Cell:
    return Cell(
        "pair-functions", count_pair_functions, {"inputs": inputs}, f"functions of {inputs} inputs"
    )


def _capacity_cells(request: Request) -> list[Cell]:
    return [
        capacity_cell(request, *shape, epsilon, _TRIALS, "independent")
        for shape, epsilon in product(_SHAPES, _EPSILONS)
    ]


def vc_cells(request: Request) -> list[Cell]:
    return [*map(_count_cell, _COUNTED_INPUTS), *_capacity_cells(request)]


def _vc_record(cell: Cell, results: Results) -> Record:
    record = capacity_record(cell, results)
    printed = paper_counting_bound(record["inputs"], record["pairs"])
    return {**record, **dict(sorted(results[cell]["bounds"].items())), "paper_counting": printed}


def _count(inputs: int, results: Results) -> Record:
    return {
        "inputs": inputs,
        "functions": results[_count_cell(inputs)],
        "paper": round(2 ** paper_counting_bound(inputs, 1)),
        "corrected": round(2 ** counting_bound(inputs, 1)),
    }


def _draw_vc(records: list[Record]) -> Figure:
    figure = new_figure(9.5)
    left = figure.add_subplot(1, 2, 1)
    right = figure.add_subplot(1, 2, 2, sharey=left)
    none, few = (setting("epsilon", each) for each in _EPSILONS)
    for axes, across in ((left, "inputs"), (right, "pairs")):
        rows = [row for row in records if bool(row["pairs"]) == (across == "pairs")]
        exact, loose = ([row for row in rows if row["epsilon"] == each] for each in _EPSILONS)
        lines = (
            (exact, "counting", "v-", "upper: our count"),
            (exact, "sauer", "^-", f"lower: Sauer, {none}"),
            (loose, "sauer", "s-", f"lower: Sauer, {few}"),
            (exact, "construction", "D-", "lower: a pair for each point"),
            (loose, "asymptotic_c_over_a", "x:", f"asymptotic: $C/A$, {few}"),
        )
        for colour, (some, key, style, label) in zip(COLOURS, lines, strict=False):
            if any(values := column(some, key)):
                heights = [value or math.nan for value in values]
                axes.plot(column(some, across), heights, style, color=colour, ms=4, label=label)
        size_axis(axes, rows, across)
        finish(axes, yscale="log", legend=False)
    left.set_ylabel("VC dimension $d$")
    state(left, ["N-1"])
    state(right, ["N-2L-1", setting("inputs", _SHAPES[-1][0]), setting("k", 0.5)])
    state_above(figure, stated_capacity(records))
    legend_below(figure, [right, left])
    return figure


def _vc_row(record: Record) -> list[object]:
    confidence = record["sauer_confidence"]
    sureness = confidence and ("certain" if confidence == 1 else f"{confidence:.0%}")
    return [
        network_name(record["inputs"], record["pairs"]),
        f"{record['epsilon']:g}",
        f"{record['capacity']:,}",
        f"{record['asymptotic_c_over_a']:.3g}",
        record["sauer"] and f"{record['sauer']:,} ({sureness})",
        record["construction"],
        f"{int(record['counting']):,}",
        f"{int(record['paper_counting']):,}",
    ]


def vc_chapter(request: Request, results: Results) -> Chapter:
    records = [_vc_record(cell, results) for cell in _capacity_cells(request)]
    counts = [_count(inputs, results) for inputs in _COUNTED_INPUTS]
    gains = [(row["sauer"] or 0) / row["asymptotic_c_over_a"] for row in records if row["capacity"]]
    figures = {
        "rows": len(records),
        "consistent": sum((row["sauer"] or 0) <= row["counting"] for row in records),
        "least_gain": min(gains),
        "greatest_gain": max(gains),
        "counts": len(counts),
        "above_paper": sum(row["functions"] > row["paper"] for row in counts),
        "above_corrected": sum(row["functions"] > row["corrected"] for row in counts),
    }
    header = ["network", "allowed error ε", "capacity C", "paper: C/A, asymptotic"]
    header += ["d ≥, Sauer", "d ≥ min(L, 2^N)", "d ≤, our count", "d ≤, paper's count"]
    blocks: list[Block] = [
        "A capacity is no bound on d. Corollary 1 gives d ≥ C/A, but only asymptotically, and A "
        "is in the hundreds. Sauer's lemma gives a bound that holds at each size, with the "
        "confidence in brackets. Both need independent labels, so N-2L-1 is built here from "
        "samples split by label.",
        ReportTable("vc-bounds", header, [_vc_row(record) for record in records], records),
        Plot("vc", "Bounds on the VC dimension.", _draw_vc(records), records),
        "The paper counts at most 2^W (2N)^L networks, with W = 2NL. That holds for its network, "
        "in which a pair shares its row. We count the shared row once and both thresholds, which "
        "gives 2^(NL) (N + 1)^(2L) and is never larger. Here are the functions of one pair, by "
        "enumeration.",
        ReportTable(
            "function-counts",
            ["N", "functions", "paper's count: 2^(2N) 2N", "our count: 2^N (N + 1)²"],
            [[f"{value:,}" for value in row.values()] for row in counts],
            counts,
        ),
    ]
    findings = [
        "VC dimension: the Sauer bound is {least_gain:.0f} to {greatest_gain:.0f} times the "
        "paper's asymptotic C/A, and below our counting bound in {consistent} of {rows} rows.",
        "Counting: the paper's count of networks, with its W = 2NL, holds for one pair at "
        "{within_paper} of {counts} sizes, and our tighter count at {within_ours}.",
    ]
    within = {
        "within_paper": len(counts) - figures["above_paper"],
        "within_ours": len(counts) - figures["above_corrected"],
    }
    return Chapter(
        "Bounds on the VC dimension",
        blocks,
        [finding.format(**figures, **within) for finding in findings],
        figures,
    )
