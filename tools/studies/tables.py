"""A sweep's tables: results.csv has a row for each grid point, and trials.csv for each trial."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, cast

from ...sim.files import write_file
from ...sim.montecarlo.patterns import PatternSource
from ..reports.csv_text import csv_text
from .grid import Grid
from .own_values import OwnValue, own_values
from .points import (
    CAPACITY_COLUMNS,
    CURVE_COLUMNS,
    OPTIONS,
    SEARCH_ONLY,
    Point,
    Row,
    applies,
    rounded,
    setup_at,
    value_text,
)

RESULTS, TRIALS = "results.csv", "trials.csv"
# Only a study that sets one of these has its column, so that others' columns never move.
_OPTIONAL_COLUMNS = {"load", "margin", "patterns"}


def write_table(path: Path, rows: Iterable[Row]) -> None:
    fields = ({key: "" if x is None else value_text(x) for key, x in row.items()} for row in rows)
    write_file(path, csv_text(fields))


def result_rows(grid: Grid, results: Sequence[Row]) -> list[Row]:
    """`results` are those of the grid's points, in order."""
    blank = _blank_row(grid)
    return [_row(blank, point, result) for point, result in zip(grid.points, results, strict=True)]


def _blank_row(grid: Grid) -> Row:
    """Every column, with each option at its default."""
    absent = {"samples"} if grid.searches else set(SEARCH_ONLY)
    absent |= _OPTIONAL_COLUMNS - set(grid.axes)
    row = {key: option.default for key, option in OPTIONS.items() if key not in absent}
    if grid.searches:
        return row | dict.fromkeys([*CAPACITY_COLUMNS, "error"])
    built_in = (name for name in grid.axes.get("patterns", ()) if not isinstance(name, OwnValue))
    fresh = ["fresh_error"] if any(PatternSource.of(name).has_teacher for name in built_in) else []
    return row | dict.fromkeys([*CURVE_COLUMNS, *fresh, "error"])


def _row(blank: Row, point: Point, result: Row) -> Row:
    known = {**point, **result} | {key: str(name) for key, name in own_values(point).items()}
    if "load" in blank:
        known["load"] = rounded(cast(int, point["samples"]) / setup_at(point).weights)
    return {
        key: known.get(key, default if default is not None and applies(key, point) else None)
        for key, default in blank.items()
    }


def trial_rows(rows: Sequence[Row], results: Sequence[Any], keys: Sequence[str]) -> Iterator[Row]:
    """Each trial of each grid point, after the values of `keys`, which tell those apart."""
    for row, result in zip(rows, results, strict=True):
        point = {key: row[key] for key in keys if key != "samples"}
        # A grid point that failed keeps one empty row.
        for samples, errors, sweeps, budget in result.get("per_trial", [(None, [None], [], None)]):
            for trial, (wrong, made) in enumerate(zip_longest(errors, sweeps)):
                yield point | {
                    "samples": samples,
                    "trial": None if samples is None else trial,
                    "trial_errors": wrong,
                    "trial_sweeps": made,
                    "sweep_budget": budget,
                }
