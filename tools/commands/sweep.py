"""`threshnet sweep`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..terminal import CHECK_FAILED, progress, show, table, warn
from .options import Folder, Json

if TYPE_CHECKING:
    from ..studies.sweeping import Sweep

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://HOST:8786."),
]
Threads = Annotated[
    int | None,
    typer.Option(
        metavar="J", help="By default one for each CPU. On a cluster, the most for one task."
    ),
]

_MOST_ROWS = 40


def command(
    study: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY.toml",
            help="Options of `capacity`, with lists for those that vary: inputs = [63, 255].",
        ),
    ],
    folder: Folder,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Measure a grid of networks into results.csv and plots.

    The same command resumes after an interruption.
    """
    from ..studies.sweeping import sweep

    with resumable("sweep", folder) as report:
        result = sweep(study, folder, threads=threads, scheduler=scheduler, progress=report)
    show(vars(result), _lines(result), as_json=as_json)
    if result.outdated:
        warn_outdated(folder)
    if result.failed:
        raise typer.Exit(CHECK_FAILED)


@contextmanager
def resumable(title: str, folder: Path) -> Iterator[Callable[[str], None]]:
    """Show progress, and on Ctrl-C say how to go on."""
    try:
        with progress(title) as report:
            yield report
    except KeyboardInterrupt:
        warn([f"interrupted; finished work is kept in {folder}, and the same command resumes"])
        raise


def warn_outdated(folder: Path) -> None:
    warn(
        [
            f"{folder} was finished by a threshnet or a CPU that computes differently; its results "
            "are given as they were, so for new ones choose another folder"
        ]
    )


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
    reused = f" and reused {result.reused:,} from earlier runs" * bool(result.reused)
    yield f"Computed {result.computed:,} point{'s' * (result.computed != 1)}{reused}."
    if result.failed:
        first = next(row["error"] for row in result.rows if row["error"])
        yield f"{result.failed:,} failed, as the column error says. The first: {first}"
    yield f"Wrote {', '.join(map(str, (result.results, *result.plots)))}."
