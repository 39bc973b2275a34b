"""Computes the cells that a folder lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...sim.errors import InputError
from ...sim.progress import Progress
from .cells import Cell, Results, digest
from .execution import Executor
from .folder import StudyFolder


@dataclass(frozen=True)
class Tally:
    """Every cell's result, and how many of them came from this run and from earlier ones.

    `outdated` says that all were stored, by a threshnet or a CPU that computes differently.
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
    probes: Sequence[Cell] = (),
    noun: str = "cells",
    *,
    keep_outdated: bool = False,
) -> Tally:
    """Get the result of every cell, computing equal cells once and stored ones not at all.

    `probes` are cheap cells that every run computes afresh. New results join stored ones only if
    the probes come out as they did then. If not, `keep_outdated` still opens a finished study.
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
    if probes:
        execute(probes, found.__setitem__, lambda _: report("preparing"))
    digests = {probe.label: digest(found[probe]) for probe in probes}
    difference = folder.difference(digests)
    if difference and (missing or not keep_outdated):
        remedy = (
            "finish with the version and the CPU type that began it"
            if missing
            else "--keep-outdated reports them as they are"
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
