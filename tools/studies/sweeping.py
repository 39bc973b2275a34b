"""`sweep`: measure a grid of networks in a folder, and write results.csv and plots there."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

from ...sim.errors import InputError, naming, quote
from ...sim.files import PathLike, check_writable
from ...sim.progress import Progress
from ..reports.plots import checked_formats
from .fingerprints import fingerprints_for
from .folder import holds_study, open_study
from .grid import Grid, grid_of, read_study
from .grid_plots import draw_plots, plot_names
from .points import Row, check_kept_trials, point_cell
from .running import executor, run_cells
from .tables import RESULTS, TRIALS, result_rows, trial_rows, write_table
from .transitions import COLLAPSE, TRANSITIONS, draw_collapses, fit_study, has_transitions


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
    notes : tuple of str
        How each file of rows among the patterns was read.
    """

    results: Path
    plots: tuple[Path, ...]
    points: int
    computed: int
    reused: int
    failed: int
    outdated: bool
    varying: tuple[str, ...]
    rows: tuple[Row, ...] = field(repr=False)
    per_trial: Path | None = field(default=None, kw_only=True)
    transitions: tuple[Row, ...] = field(default=(), kw_only=True)
    loads: tuple[float, ...] = field(default=(), kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)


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
        otherwise the capacity is searched. A file may name your own functions, which are found
        from its folder and then run.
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
    if per_trial:
        check_kept_trials(points)
    outputs = _output_names(grid, per_trial, formats)
    is_begun = holds_study(folder, grid.identity, outputs)
    for name in outputs:
        check_writable(Path(folder, name))
    fingerprints = fingerprints_for(points)

    with executor(threads, scheduler, fingerprints) as execute:
        if not is_begun:  # A finished study opens even if today's limits would refuse it.
            with blame():
                grid.check(progress)
        with open_study(folder, grid.identity, outputs) as opened:
            cells = [point_cell(point, per_trial, opened.journal.results) for point in points]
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
            results = [tally.results[cell] for cell in cells]
            rows = result_rows(grid, results)
            write_table(opened.path / RESULTS, rows)
            if per_trial:
                write_table(opened.path / TRIALS, trial_rows(rows, results, grid.varying))
            plots = draw_plots(rows, grid, opened.path, formats)
            fits = list(fit_study(grid, rows, progress)) if has_transitions(grid) else []
            if fits:
                write_table(opened.path / TRANSITIONS, (fit.row for fit in fits))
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
        notes=grid.notes,
    )


def _output_names(grid: Grid, per_trial: bool, formats: Sequence[str]) -> list[str]:
    """The files that the sweep may write, beside its manifest and journal."""
    names = [RESULTS, *plot_names(grid.searches, formats)]
    if per_trial:
        names.append(TRIALS)
    if has_transitions(grid):
        names += [TRANSITIONS, *(f"{COLLAPSE}.{suffix}" for suffix in formats)]
    return names
