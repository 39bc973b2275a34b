"""Computes the cells that a folder lacks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .cells import Cell, Progress, Results
from .execution import Executor
from .folder import StudyFolder


@dataclass(frozen=True)
class Tally:
    """Every cell's result, and how many of them came from this run and from earlier ones."""

    results: Results
    computed: int
    reused: int


def run_cells(
    folder: StudyFolder, cells: Iterable[Cell], execute: Executor, progress: Progress | None = None
) -> Tally:
    """Get the result of every cell, computing equal cells once and stored ones not at all."""
    stored = folder.journal.results
    distinct = list(dict.fromkeys(cells))
    missing = [cell for cell in distinct if cell.key not in stored]
    done = reused = len(distinct) - len(missing)

    def report(detail: str) -> None:
        if progress:
            progress(f"{done} of {len(distinct)} cells done" + f"; {detail}" * bool(detail))

    def finished(cell: Cell, result: Any) -> None:
        nonlocal done
        if cell.key not in stored:  # A cluster may deliver a cell twice.
            folder.journal.record(cell, result)
            done += 1
            report("")

    if missing:
        execute(missing, finished, report)
    return Tally({cell: stored[cell.key] for cell in distinct}, len(missing), reused)
