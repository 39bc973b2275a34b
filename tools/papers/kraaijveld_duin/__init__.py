"""Kraaijveld and Duin (1994): the linear check and tables 2 to 7, their values beside ours."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...reports.plot_text import setting, state_above
from ...reports.plots import COLOURS, legend_below, new_figure
from ...studies.cells import Cell, Results
from ...studies.fingerprints import BACKPROP_FINGERPRINT
from ..report import Attachment, Paper, Plot, Report, ReportTable, Request, Section
from .experiments import (
    LINEAR,
    STANDARD,
    SUBSETS,
    TABLES,
    EntryOutcome,
    PaperTable,
    cell_of,
    outcomes,
    rough_cost,
)

_INTRODUCTION = (
    "M. A. Kraaijveld and R. P. W. Duin, *The effective capacity of multilayer feedforward network "
    "classifiers*, ICPR 1994. The effective capacity V\\* is the most points that backpropagation "
    "can give all their labellings. The standard experiment draws subsets from 200 standard normal "
    "points in 2 dimensions, and trains 100 hidden units from weights within 0.01 of zero, for "
    "100,000 updates at the learning rate 0.1. A size fails when 1,000 subsets do. Each table "
    "changes one setting.\n\n"
    "The paper's points and initial weights are not published, so ours are another draw. Its own "
    "five draws of the weights differ by 1, so a cell counts as agreeing when it is within 1. "
    "Fewer subsets, where marked, can only lower a value."
)
# Each row's heading and its key among the bounds of `shatter`, in the order of Entry.sizes.
_SIZES = (
    ("weights W", "weights"),
    ("lower bound (1)", "baum_lower"),
    ("upper bound (3)", "baum_haussler_upper"),
)
_PAPER_COLOUR, _OUR_COLOUR = "#555555", COLOURS[0]

_REMARKS = {
    "linear": "One unit with a bias shatters d + 1 points and no more.",
    "table-2": "For h = 1 the paper prints the lower bound 3, where its formula (1), "
    "2 floor(h / 2) d, gives 0. We give the formula's value. The printed 3 is a true bound as "
    "well: it is d + 1, and also formula (2), W - 2h.",
    "table-3": "Realisations 1 to 5 are the initial weights' seeds 0 to 4. They are not the "
    "paper's draws, so the pairing within a range is arbitrary.",
}


def _tables(request: Request) -> list[PaperTable]:
    return [table for table in (LINEAR, *TABLES) if table.name in request.parts]


def cells(request: Request) -> list[Cell]:
    entries = (entry for table in _tables(request) for entry in table.entries)
    return sorted((cell_of(entry.experiment, request) for entry in entries), key=rough_cost)


def report(request: Request, results: Results) -> Report:
    measured = [(table, outcomes(table, request, results)) for table in _tables(request)]
    everything = [outcome for _, found in measured for outcome in found]
    plot = Plot(
        "effective-capacity",
        "The paper's effective capacities and ours.",
        draw_tables(measured),
        [_record(outcome) for outcome in everything],
    )
    figures = _figures(everything)
    return Report(
        "Kraaijveld and Duin: the effective capacity of backpropagation",
        _INTRODUCTION,
        [
            Section("Overview", [plot]),
            *(_section(table, found) for table, found in measured),
            Section("Witnesses", [_witnesses(everything)]),
        ],
        findings=list(_findings(everything, figures)),
        cuts=[cut for table, found in measured for cut in _cuts(table, found)],
        figures=figures,
    )


def _section(table: PaperTable, found: Sequence[EntryOutcome]) -> Section:
    columns = [_columns(outcome) for outcome in found]
    rows = [list(row.values()) for row in columns]
    shown = ReportTable(table.name, list(columns[0]), rows, [_record(each) for each in found])
    remarks = [_REMARKS[table.name]] if table.name in _REMARKS else []
    return Section(table.title, [shown, *remarks])


def _columns(outcome: EntryOutcome) -> dict[str, object]:
    table, experiment = outcome.table, outcome.entry.experiment
    row: dict[str, object] = {
        table.symbol: outcome.setting + " (standard)" * (experiment == STANDARD)
    }
    if table.has_realisations:
        row["realisation"] = experiment.init_seed + 1
    row["paper V\\*"] = outcome.entry.paper
    row["our V\\*"] = outcome.capacity
    row["within 1"] = "yes" if outcome.agrees else "**no**"
    row["subsets"] = f"{outcome.subsets:,}" + " (cut)" * (outcome.subsets < SUBSETS)
    for heading, _, printed, ours in _sizes(outcome):
        row[f"{heading}: paper / ours"] = f"{printed} / {ours}"
    return row


def _sizes(outcome: EntryOutcome) -> Iterator[tuple[str, str, int, int]]:
    """The heading, key, printed value and our value of each size that the paper gives."""
    for (heading, key), printed in zip(_SIZES, outcome.entry.sizes, strict=False):
        yield heading, key, printed, outcome.result["bounds"][key]


def _record(outcome: EntryOutcome) -> dict[str, object]:
    record = {
        "table": outcome.table.name,
        **outcome.cell.arguments,
        "paper": outcome.entry.paper,
        "ours": outcome.capacity,
        "within_1": outcome.agrees,
    }
    printed = {key: value for _, key, value, _ in _sizes(outcome)}
    for _, key in _SIZES:
        record |= {f"paper_{key}": printed.get(key), key: outcome.result["bounds"][key]}
    return record


def _figures(everything: Sequence[EntryOutcome]) -> dict[str, Any]:
    tabled = [outcome for outcome in everything if outcome.table is not LINEAR]
    tables: dict[str, dict[str, list[Any]]] = {}
    for outcome in everything:
        row = {"paper": outcome.entry.paper, "ours": outcome.capacity, "subsets": outcome.subsets}
        for key, value in row.items():
            tables.setdefault(outcome.table.name, {}).setdefault(key, []).append(value)
    return {
        "cells": len(tabled),
        "within_1": sum(outcome.agrees for outcome in tabled),
        "equal": sum(outcome.capacity == outcome.entry.paper for outcome in tabled),
        "tables": tables,
    }


def _findings(everything: Sequence[EntryOutcome], figures: dict[str, Any]) -> Iterator[str]:
    if linear := [outcome for outcome in everything if outcome.table is LINEAR]:
        right = sum(outcome.capacity == outcome.entry.paper for outcome in linear)
        values = ", ".join(str(outcome.capacity) for outcome in linear)
        yield f"The linear check gives d + 1 in {right} of {len(linear)} dimensions: {values}."
    if count := figures["cells"]:
        yield (
            f"Within 1 of the paper: {figures['within_1']} of {count} cells "
            f"({figures['within_1'] / count:.0%}). Equal to it: {figures['equal']}."
        )
    for outcome in everything:
        if not outcome.agrees:
            yield (
                f"Miss: {outcome.place} gives {outcome.capacity}, the paper {outcome.entry.paper}"
                + f", with {outcome.subsets:,} subsets" * (outcome.subsets < SUBSETS)
                + "."
            )
    if sizes := [(outcome, *size) for outcome in everything for size in _sizes(outcome)]:
        unequal = [
            f" In {outcome.place}, the {heading} is printed {printed}; the formula gives {ours}."
            for outcome, heading, _, printed, ours in sizes
            if printed != ours
        ]
        yield (
            f"Weight counts and bounds equal to the paper's: {len(sizes) - len(unequal)} of "
            f"{len(sizes)}.{''.join(unequal)}"
        )


def _cuts(table: PaperTable, found: Sequence[EntryOutcome]) -> Iterator[str]:
    settings: dict[int, dict[str, None]] = {}
    for outcome in found:
        if outcome.subsets < SUBSETS:
            settings.setdefault(outcome.subsets, {})[outcome.setting] = None
    if settings:
        groups = (f"{count:,} for {' / '.join(values)}" for count, values in settings.items())
        yield (
            f"In {table.mention} ({table.symbol}), fewer subsets than 1,000: {'; '.join(groups)}"
            + ", except in the standard experiment" * table.has_realisations
            + "."
        )


def _witnesses(everything: Sequence[EntryOutcome]) -> Attachment:
    entries = (
        {
            "table": outcome.table.name,
            "settings": outcome.cell.arguments,
            "effective_capacity": outcome.capacity,
            **outcome.result["witness"],
        }
        for outcome in everything
    )
    return Attachment(
        "witnesses.json",
        "The shattered subset of every cell, scaled and in the order of training, with the "
        "arguments of `threshnet.sim.shatter` that find it",
        "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n",
    )


def draw_tables(measured: Sequence[tuple[PaperTable, Sequence[EntryOutcome]]]) -> Figure:
    """Draw a panel for each table, with the paper's effective capacities and ours."""
    columns = min(len(measured), 2)
    rows = -(-len(measured) // columns)
    figure = new_figure(2 + 4 * columns, 1 + 2.5 * rows)
    for number, (table, found) in enumerate(measured, 1):
        _draw_table(figure.add_subplot(rows, columns, number), table, found)
    standard = (
        f"unless a panel says otherwise: $d$ = {STANDARD.inputs}",
        f"$h$ = {STANDARD.hidden}",
        f"initial range {STANDARD.init_range:g}",
        f"learning rate {STANDARD.learning_rate:g}",
        f"{STANDARD.updates:,} updates",
        f"scale {STANDARD.scale:g}",
        f"{SUBSETS:,} subsets",
        setting("seed", measured[0][1][0].cell.arguments["seed"]),
    )
    state_above(figure, ["backpropagation", *standard])
    legend_below(figure, figure.axes)
    return figure


def _draw_table(axes: Axes, table: PaperTable, found: Sequence[EntryOutcome]) -> None:
    places = range(len(found))
    paper = [outcome.entry.paper for outcome in found]
    band = "paper, give or take 1"
    axes.bar(
        places, 2, 0.7, [value - 1 for value in paper], color=_PAPER_COLOUR, alpha=0.15, label=band
    )
    axes.hlines(paper, [x - 0.35 for x in places], [x + 0.35 for x in places], _PAPER_COLOUR)
    for place, outcome in enumerate(found):
        is_cut = outcome.subsets < SUBSETS
        label, filling = ("ours, with fewer subsets", "white") if is_cut else ("ours", _OUR_COLOUR)
        style: dict[str, Any] = {"color": _OUR_COLOUR, "mfc": filling, "clip_on": False}
        axes.plot(place, outcome.capacity, "o", label=label, **style)

    # Realisations of one setting share a tick.
    groups: dict[str, list[int]] = {}
    for place, outcome in enumerate(found):
        groups.setdefault(_tick(outcome.value, table), []).append(place)
    axes.set_xticks([sum(group) / len(group) for group in groups.values()], list(groups))
    if table.has_realisations:
        for group in list(groups.values())[1:]:
            axes.axvline(group[0] - 0.5, color=_PAPER_COLOUR, linewidth=0.5)
    axes.tick_params(labelsize="small")
    axes.set_ylim(0, max(*paper, *(outcome.capacity for outcome in found)) + 1.5)
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.set_title(table.title + ", $h$ = 0" * (table is LINEAR), fontsize="medium")
    symbol = re.sub(r" (\w)$", r" $\1$", table.symbol)
    axes.set_xlabel(symbol + ", five realisations of each" * table.has_realisations)
    axes.set_ylabel("effective capacity $V^*$")
    axes.grid(axis="y", alpha=0.25)


def _tick(value: float, table: PaperTable) -> str:
    is_power = table.varies in ("learning_rate", "updates")
    return f"$10^{{{round(math.log10(value))}}}$" if is_power else f"{value:g}"


_PARTS = tuple(table.name for table in (LINEAR, *TABLES))
PAPER = Paper(cells, lambda request: [BACKPROP_FINGERPRINT], report, _PARTS)
