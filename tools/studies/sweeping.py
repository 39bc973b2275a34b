"""`sweep`: measure a grid of networks in a folder, and write results.csv and plots there."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

from ...sim.errors import InputError, naming, quote
from ...sim.files import PathLike, check_writable, write_file
from ...sim.montecarlo.patterns import PatternSource
from ...sim.progress import Progress
from ..reports.csv_text import csv_text
from ..reports.plots import checked_formats
from ..reports.terminal import brief, table, tally_text
from .fingerprints import fingerprints_for
from .folder import holds_study, open_study
from .grid import Grid, grid_of, read_study
from .grid_plots import draw_plots, plot_names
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
from .running import executor, run_cells
from .transitions import (
    COLLAPSE,
    TRANSITIONS,
    draw_collapses,
    fit_study,
    has_transitions,
    transition_lines,
)
from .trial_table import TRIALS, cell_for, check_size, trial_rows

RESULTS = "results.csv"
_MOST_ROWS = 40
_SHOWN = ("capacity", "capacity_low", "capacity_high", "success", "mean_error")


@dataclass(frozen=True)
class Sweep:
    """The result of `sweep`: its rows, the files that it wrote, and what it had to compute.

    Attributes
    ----------
    results, plots : Path, tuple of Path
        The file results.csv, and the plots beside it.
    rows : tuple of dict
        The rows of that file, one for each grid point, with None for an empty field.
    points, computed, reused : int
        How many grid points there are, how many this call computed, and how many the folder held.
    failed : int
        How many grid points met a limit part-way. Their rows have an "error".
    outdated : bool
        Whether all were reused although they would now come out differently.
    varying : tuple of str
        The keys that have several values.
    per_trial : Path or None
        The file trials.csv, if it was asked for.
    transitions : tuple of dict
        With "load" and several "inputs", the rows of transitions.csv: for each setting of the other
        keys, the critical load that `fit_transition` finds, or the "refusal" that says why not.
    loads : tuple of float
        The loads that the study lists. A row has the load that its whole number of samples gives.
    """

    results: Path
    plots: tuple[Path, ...]
    points: int
    computed: int
    reused: int
    failed: int
    outdated: bool
    varying: tuple[str, ...]
    rows: tuple[Row, ...]
    per_trial: Path | None = None
    transitions: tuple[Row, ...] = ()
    loads: tuple[float, ...] = field(default=(), kw_only=True)


def sweep(
    study: PathLike | Mapping[str, Any],
    folder: PathLike,
    *,
    threads: int | None = None,
    scheduler: str | None = None,
    keep_outdated: bool = False,
    progress: Progress | None = None,
    per_trial: bool = False,
    plot_formats: str | Sequence[str] | None = None,
) -> Sweep:
    """Measure capacities or success curves over a grid of networks, in a folder that can resume.

    Grid points are stored as they finish, so the same call continues after an interruption.

    Parameters
    ----------
    study : path or mapping
        A TOML file, or the mapping that one would hold. Its keys are the options of `capacity`,
        and its lists span the grid. With "samples" or "load" those sizes are measured, and
        otherwise the capacity is searched.
        A file may name your own functions, which are found from its folder and then run.
    folder : path
        Where to store the grid points, results.csv and the plots.
    threads, progress
        As for `capacity`.
    scheduler : str, optional
        The address of a Dask scheduler, whose cluster then does the work.
    keep_outdated : bool
        Report a finished study even if its results would now come out differently.
    per_trial : bool
        Also write each trial's errors and sweeps to trials.csv. The study stays the same one, but
        grid points that were stored without their trials are computed again.
    plot_formats : {"pdf", "svg"} or a list of them, optional
        Save each plot in these formats too, beside its PNG. They change no result.

    Returns
    -------
    Sweep

    Raises
    ------
    InputError
        If the study is wrong, or the folder holds another study or outdated results.
    """
    if not isinstance(study, Mapping | str | os.PathLike):
        raise InputError(f"a study is a TOML file's path or a mapping, not {quote(study)}")
    formats = checked_formats(plot_formats)
    progress = progress or (lambda _: None)
    blame = nullcontext if isinstance(study, Mapping) else partial(naming, study)
    with blame():
        if isinstance(study, Mapping):
            grid = grid_of(study)
        else:
            grid = grid_of(read_study(study), Path(study).parent)
        points = grid.points
    outputs: tuple[str, ...] = (RESULTS, *plot_names(grid.searches, formats))
    if per_trial:
        check_size(points)
        outputs += (TRIALS,)
    if has_transitions(grid):
        outputs += (TRANSITIONS, *(f"{COLLAPSE}.{suffix}" for suffix in formats))
    is_begun = holds_study(folder, grid.identity, outputs)
    for name in outputs:
        check_writable(Path(folder, name))
    fingerprints = fingerprints_for(points)

    with executor(threads, scheduler, fingerprints) as execute:
        if not is_begun:  # A finished study opens even if today's limits would refuse it.
            with blame():
                grid.check(progress)
        with open_study(folder, grid.identity, outputs) as opened:
            cells = [cell_for(point, per_trial, opened.journal.results) for point in points]
            tally = run_cells(
                opened,
                cells,
                execute,
                progress,
                fingerprints,
                "grid points",
                keep_outdated=keep_outdated,
            )
            progress("writing the results")
            blank = _blank_row(grid)
            rows = [_row(blank, cell.arguments, tally.results[cell]) for cell in cells]
            write_file(opened.path / RESULTS, csv_text([_fields(row) for row in rows]))
            if per_trial:
                trials = trial_rows(rows, [tally.results[cell] for cell in cells], grid.varying)
                write_file(opened.path / TRIALS, csv_text(map(_fields, trials)))
            plots = draw_plots(rows, grid, opened.path, formats)
            fits = list(fit_study(grid, rows, progress)) if has_transitions(grid) else []
            if fits:
                write_file(opened.path / TRANSITIONS, csv_text([_fields(fit.row) for fit in fits]))
                plots += draw_collapses(fits, opened.path, formats)
    return Sweep(
        results=opened.path / RESULTS,
        plots=tuple(plots),
        points=len(rows),
        computed=tally.computed,
        reused=tally.reused,
        failed=sum(row["error"] is not None for row in rows),
        outdated=tally.outdated,
        varying=tuple(grid.varying),
        rows=tuple(rows),
        per_trial=opened.path / TRIALS if per_trial else None,
        transitions=tuple(fit.row for fit in fits),
        loads=cast(tuple[float, ...], grid.axes.get("load", ())),
    )


def _blank_row(grid: Grid) -> Row:
    """Every column, with each option at its default."""
    absent = {"samples"} if grid.searches else set(SEARCH_ONLY)
    absent |= {"load", "margin", "patterns"} - set(grid.axes)
    row = {key: option.default for key, option in OPTIONS.items() if key not in absent}
    if grid.searches:
        return row | dict.fromkeys([*CAPACITY_COLUMNS, "error"])
    names = (str(name) for name in grid.axes.get("patterns", ()) if not isinstance(name, OwnValue))
    fresh = ["fresh_error"] * any(PatternSource.of(name).has_teacher for name in names)
    return row | dict.fromkeys([*CURVE_COLUMNS, *fresh, "error"])


def _row(blank: Row, point: Point, result: Row) -> Row:
    known = {**point, **result} | {key: str(name) for key, name in own_values(point).items()}
    if "load" in blank:
        known["load"] = rounded(cast(int, point["samples"]) / setup_at(point).weights)
    return {
        key: known.get(key, default if default is not None and applies(key, point) else None)
        for key, default in blank.items()
    }


def _fields(row: Row) -> dict[str, str]:
    return {key: "" if value is None else value_text(value) for key, value in row.items()}


def sweep_lines(result: Sweep) -> Iterator[str]:
    """What the command prints."""
    if result.points <= _MOST_ROWS:
        shown = ("samples",) * ("load" in result.rows[0]) + _SHOWN
        columns = [
            key for key in (*(result.varying or ["inputs"]), *shown) if key in result.rows[0]
        ]
        yield from table(columns, ([brief(row[key]) for key in columns] for row in result.rows))
        yield ""
    tables = [result.results, result.per_trial]
    if result.transitions:
        yield from transition_lines(result.transitions, result.varying)
        tables.append(result.results.with_name(TRANSITIONS))
    yield tally_text(result.computed, result.reused, "grid point")
    if result.failed:
        first = next(row["error"] for row in result.rows if row["error"])
        yield f"{result.failed:,} failed, as the column error says. The first: {first}"
    files = filter(None, (*tables, *result.plots))
    yield f"Wrote {', '.join(map(str, files))}."
