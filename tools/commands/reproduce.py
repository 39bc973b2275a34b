"""`threshnet reproduce`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import show
from . import options as flags
from .resuming import resumable, tally, warn_outdated

if TYPE_CHECKING:
    from ..papers import Reproduction


def command(
    paper: Annotated[str, typer.Argument(metavar="ji-psaltis|kraaijveld-duin", help="The paper.")],
    folder: flags.Folder,
    full: Annotated[
        bool,
        typer.Option("--full", help="Use the paper's settings, not a cut that takes minutes."),
    ] = False,
    only: Annotated[
        str | None,
        typer.Option(metavar="PART[,PART...]", help="Run only these parts, such as table-2."),
    ] = None,
    scheduler: flags.Scheduler = None,
    keep_outdated: flags.KeepOutdated = False,
    threads: flags.Threads = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Repeat a paper's experiments, and write a report.

    The same command resumes after an interruption.
    """
    from ..papers import reproduce

    parts = None if only is None else flags.names(only)
    with resumable(paper, folder) as report:
        result = reproduce(
            paper,
            folder,
            full=full,
            only=parts,
            seed=seed,
            threads=threads,
            scheduler=scheduler,
            keep_outdated=keep_outdated,
            progress=report,
        )
    show(result, _lines(result), as_json=as_json)
    if result.outdated:
        warn_outdated(folder)


def _lines(result: "Reproduction") -> Iterator[str]:
    yield from result.findings
    yield from (f"Cut: {cut}" for cut in result.cuts)
    yield ""
    yield tally(result.computed, result.reused, "cell")
    yield f"Wrote {result.report}, with {len(result.files)} files of plots and data."
