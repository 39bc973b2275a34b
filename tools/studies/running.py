"""Computing the cells that a study's folder lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...sim.errors import InputError, argument
from ...sim.progress import Progress
from .cells import Cell, Results, digest
from .execution import Executor
from .folder import StudyFolder


@dataclass(frozen=True)
class Tally:
    """Every cell's result, and how many of them came from this run and from earlier ones.

    `outdated` means that every result was stored already, but by a version of threshnet or a type
    of CPU that computes differently.
    """

    results: Results
    computed: int
    reused: int
    outdated: bool


def run_cells(
    folder: StudyFolder,
    cells: Iterable[Cell],
    execute: Executor,
    progress: Progress | None = None,
    fingerprints: Sequence[Cell] = (),
    noun: str = "cells",
    *,
    keep_outdated: bool = False,
) -> Tally:
    """Get the result of every cell, computing equal cells once and stored ones not at all.

    `fingerprints` are cheap cells that every run computes afresh. New results are added to stored
    ones only if the fingerprints come out as they did for those. If they do not, `keep_outdated`
    still opens a study that is finished.
    """
    journal = folder.journal
    distinct = list(dict.fromkeys(cells))
    missing = [cell for cell in distinct if cell.key not in journal.results]
    done = reused = len(distinct) - len(missing)

    def report(detail: str) -> None:
        journal.flush(only_if_due=True)
        if progress:
            progress(f"{done:,} of {len(distinct):,} {noun} done" + f"; {detail}" * bool(detail))

    def finished(cell: Cell, result: Any) -> None:
        nonlocal done
        if cell.key not in journal.results:  # A cluster may deliver a cell twice.
            journal.record(cell, result)
            done += 1
            report("")

    found: dict[Cell, Any] = {}
    if fingerprints:
        execute(fingerprints, found.__setitem__, lambda _: report("preparing"))
    digests = {cell.label: digest(found[cell]) for cell in fingerprints}
    difference = folder.difference(digests)
    if difference and (missing or not keep_outdated):
        remedy = (
            "finish with the version and the CPU type that began it"
            if missing
            else f"{argument('keep_outdated', True)} reports them as they are"
        )
        raise InputError(
            f"{folder.path} holds results that this threshnet would compute differently "
            f"({difference}); {remedy}, or choose another folder"
        )
    if missing:
        folder.adopt(digests)
        execute(missing, finished, report)
        journal.flush()
    results = {cell: journal.results[cell.key] for cell in distinct}
    return Tally(results, len(missing), reused, outdated=difference is not None)
