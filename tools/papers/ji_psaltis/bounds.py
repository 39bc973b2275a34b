"""Corollary 1 and the counting argument: what the capacities say of the VC dimension."""

import math
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ....sim.progress import Progress
from ....sim.theory import counting_bound
from ....sim.theory.bounds import printed_counting_bound
from ...reports.plots import COLOURS
from ...studies import Cell, Results
from ..report import Plot, Request, Section, Table
from .common import (
    Chapter,
    Part,
    Record,
    capacity_cell,
    capacity_record,
    column,
    finish,
    network_name,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHAPES = (
    *((inputs, None) for inputs in (63, 255, 1023, 4095)),
    *((1023, pairs) for pairs in (4, 16, 64, 256)),
)
_EPSILONS, _TRIALS = (0.0, 0.1), 500
_COUNTED_INPUTS = range(2, 9)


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


def _cells(request: Request) -> list[Cell]:
    return [*map(_count_cell, _COUNTED_INPUTS), *_capacity_cells(request)]


def _record(cell: Cell, results: Results) -> Record:
    record = capacity_record(cell, results)
    printed = printed_counting_bound(record["inputs"], record["pairs"])
    return {**record, **dict(sorted(results[cell]["bounds"].items())), "paper_counting": printed}


def _count(inputs: int, results: Results) -> Record:
    return {
        "inputs": inputs,
        "functions": results[_count_cell(inputs)],
        "paper": round(2 ** printed_counting_bound(inputs, 1)),
        "corrected": round(2 ** counting_bound(inputs, 1)),
    }


def _draw(records: list[Record], figure: "Figure") -> None:
    left = figure.add_subplot(1, 2, 1)
    right = figure.add_subplot(1, 2, 2, sharey=left)
    for axes, across in ((left, "inputs"), (right, "pairs")):
        rows = [row for row in records if bool(row["pairs"]) == (across == "pairs")]
        exact, loose = ([row for row in rows if row["epsilon"] == each] for each in _EPSILONS)
        lines = (
            (exact, "counting", "v-", "upper: counting"),
            (exact, "sauer", "^-", f"lower: Sauer, epsilon {_EPSILONS[0]:g}"),
            (loose, "sauer", "^-", f"lower: Sauer, epsilon {_EPSILONS[1]:g}"),
            (exact, "construction", "^-", "lower: a pair for each point"),
            (loose, "asymptotic_c_over_a", "x:", f"asymptotic: C/A, epsilon {_EPSILONS[1]:g}"),
        )
        for colour, (some, key, style, label) in zip(COLOURS, lines, strict=True):
            if any(values := column(some, key)):
                heights = [value or math.nan for value in values]
                axes.plot(column(some, across), heights, style, color=colour, label=label)
    logs = {"xscale": "log", "yscale": "log"}
    finish(left, title="N-1", xlabel="inputs N", ylabel="VC dimension", **logs)
    finish(right, title=f"N-2L-1, N = {_SHAPES[-1][0]:,}", xlabel="pairs L", **logs)


def _row(record: Record) -> list[object]:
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


def _chapter(request: Request, results: Results) -> Chapter:
    records = [_record(cell, results) for cell in _capacity_cells(request)]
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
    header = ["network", "epsilon", "capacity C", "paper: C/A, asymptotic"]
    header += ["d ≥, Sauer", "d ≥ min(L, 2^N)", "d ≤, counting", "paper: d ≤"]
    blocks: list[str | Table | Plot] = [
        "A capacity is no bound on d. Corollary 1 gives d ≥ C/A, but only asymptotically, and A "
        "is in the hundreds. Sauer's lemma gives a bound that holds at each size, with the "
        "confidence in brackets. Both need independent labels, so N-2L-1 is built here from "
        "samples split by label.",
        Table("vc-bounds", header, [_row(record) for record in records], records),
        Plot("vc", "Bounds on the VC dimension.", partial(_draw, records), records, (9.5, 4.5)),
        "The paper counts 2^W (2N)^L networks, which allows for L thresholds where there are 2L. "
        "Here are the functions of one pair, by enumeration, with W = N. The paper's count holds "
        "if W takes both copies of a shared row, and its order O(W) stands either way.",
        Table(
            "function-counts",
            ["N", "functions", "paper: 2^N 2N", "corrected: 2^N (N + 1)²"],
            [[f"{value:,}" for value in row.values()] for row in counts],
            counts,
        ),
    ]
    findings = [
        "VC dimension: the Sauer bound is {least_gain:.0f} to {greatest_gain:.0f} times the "
        "paper's asymptotic C/A, and below the counting bound in {consistent} of {rows} rows.",
        "Counting: one pair computes more functions than the paper's count at {above_paper} of "
        "{counts} sizes, and more than the corrected count at {above_corrected}.",
    ]
    section = Section("Bounds on the VC dimension", blocks)
    return Chapter(section, [finding.format(**figures) for finding in findings], figures)


PART = Part(_cells, _chapter)
