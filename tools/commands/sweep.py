"""`threshnet sweep`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import CHECK_FAILED, show, table
from . import options as flags
from .resuming import resumable, tally, warn_outdated

if TYPE_CHECKING:
    from ..studies.sweeping import Sweep

_MOST_ROWS = 40


def command(
    study: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY.toml",
            help="Options of `capacity`, with lists for those that vary: inputs = [63, 255].",
        ),
    ],
    folder: flags.Folder,
    scheduler: flags.Scheduler = None,
    keep_outdated: flags.KeepOutdated = False,
    threads: flags.Threads = None,
    as_json: flags.Json = False,
) -> None:
    """Measure a grid of networks into results.csv and plots.

    The same command resumes after an interruption.
    """
    from ..studies.sweeping import sweep

    with resumable("sweep", folder) as report:
        result = sweep(
            study,
            folder,
            threads=threads,
            scheduler=scheduler,
            keep_outdated=keep_outdated,
            progress=report,
        )
    show(vars(result), _lines(result), as_json=as_json)
    if result.outdated:
        warn_outdated(folder)
    if result.failed:
        raise typer.Exit(CHECK_FAILED)


def _lines(result: "Sweep") -> Iterator[str]:
    def brief(value: object) -> str:
        return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)

    if result.points <= _MOST_ROWS:
        shown = ("capacity", "capacity_low", "capacity_high", "success", "mean_error")
        columns = [
            key for key in (*(result.varying or ["inputs"]), *shown) if key in result.rows[0]
        ]
        yield from table(columns, ([brief(row[key]) for key in columns] for row in result.rows))
        yield ""
    yield tally(result.computed, result.reused, "point")
    if result.failed:
        first = next(row["error"] for row in result.rows if row["error"])
        yield f"{result.failed:,} failed, as the column error says. The first: {first}"
    yield f"Wrote {', '.join(map(str, (result.results, *result.plots)))}."
