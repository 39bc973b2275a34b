"""Theorem 1: the bound h, and the constant A that says where it falls."""

import math
from bisect import bisect_left
from functools import partial
from typing import TYPE_CHECKING

from ....sim.theory import deviation_bound, sample_bound_constant, universal_sample_bound
from ...reports.plots import COLOURS
from ...studies import Results
from ..report import Plot, Request, Section, Table
from .common import Chapter, Part, Record, column, finish, grouped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOLERANCES = (0.05, 0.1, 0.25, 0.49)
_DIMENSIONS = (10, 1000, 10**9)
_PLOTTED_TOLERANCE, _PLOTTED_DIMENSIONS = 0.1, (1, 3, 10, 100, 10**9)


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


def _curves() -> list[Record]:
    records = []
    for dimension in _PLOTTED_DIMENSIONS:
        bound = universal_sample_bound(dimension, _PLOTTED_TOLERANCE)
        for step in range(160, 321):
            samples = round(bound * step / 200)
            h = deviation_bound(samples, dimension, _PLOTTED_TOLERANCE)
            records.append({"d": dimension, "samples": samples, "over_ad": samples / bound, "h": h})
    return records


def _draw(records: list[Record], figure: "Figure") -> None:
    axes = figure.add_subplot()
    for colour, (dimension, curve) in zip(COLOURS, grouped(records, "d").items(), strict=True):
        label = f"d = {dimension:,}"
        axes.plot(column(curve, "over_ad"), column(curve, "h"), color=colour, label=label)
    finish(axes, xlabel="samples M / (A d)", ylabel=f"h(2M; d, {_PLOTTED_TOLERANCE})")


def _chapter(request: Request, results: Results) -> Chapter:
    constants, curves = [_constant(tolerance) for tolerance in _TOLERANCES], _curves()
    below = sum(row["a"] < row["paper_upper_bound"] for row in constants)
    largest = _DIMENSIONS[-1]
    gap = max(abs(row[f"halfway_over_d_at_{largest}"] / row["a"] - 1) for row in constants)
    header = ["e", "A", "paper: A < 128 ln(1/e) / e²", *(f"M / d, d = {d:,}" for d in _DIMENSIONS)]
    rows = [
        [f"{tolerance:g}", *(f"{value:,.2f}" for value in rest)]
        for tolerance, *rest in (row.values() for row in constants)
    ]
    blocks: list[str | Table | Plot] = [
        "h(2M; d, e) bounds the chance that any network's training and true errors differ by more "
        "than e. The paper says that it falls sharply at M = A d, where A solves "
        "ln(2A) + 1 - e² A / 8 = 0. The last columns give M / d where h reaches 1/2.",
        Table("constant-a", header, rows, constants),
        Plot("bound-h", "The fall of h sharpens as d grows.", partial(_draw, curves), curves),
    ]
    finding = (
        f"Theorem 1: A is below the paper's bound at {below} of {len(constants)} tolerances, and "
        f"at d = {largest:,} h falls within a fraction {gap:.1e} of A d."
    )
    return Chapter(Section("Theorem 1: the universal sample bound", blocks), [finding], constants)


PART = Part(lambda request: (), _chapter)
