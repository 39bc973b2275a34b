"""Computing the cells that a study's folder lacks, on local threads or on a cluster."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...sim.errors import InputError, argument
from ...sim.kernels.runtime.threads import Checkpoint, check_threads, default_threads, run_tasks
from ...sim.progress import Progress
from .cells import Cell, Results, digest
from .folder import StudyFolder
from .own_values import own_values

# `execute(cells, finished, progress)` computes every cell, and hands it and its result to
# `finished`: in any order, but on the caller's thread. An error in either ends the work.
Executor = Callable[[Sequence[Cell], Callable[[Cell, Any], None], Progress], None]
# Each line of progress wakes the caller's thread, which then competes for the GIL.
_SHOW_SECONDS = 0.05


@contextmanager
def executor(
    threads: int | None, scheduler: str | None, fingerprints: Sequence[Cell]
) -> Iterator[Executor]:
    """Local threads, or the Dask cluster at `scheduler`.

    All workers of a cluster must get the same results for the cells in `fingerprints`.
    """
    threads = None if threads is None else check_threads(threads)
    if scheduler is None:
        yield LocalThreads(threads or default_threads())
        return
    from .cluster import connect

    with connect(scheduler, threads, fingerprints) as cluster:
        yield cluster


@dataclass(frozen=True)
class LocalThreads:
    """Starts cells in order, one to a thread. The last few share all the threads between them."""

    threads: int

    def __call__(
        self, cells: Sequence[Cell], finished: Callable[[Cell, Any], None], progress: Progress
    ) -> None:
        due = 0.0

        def compute(number: int, checkpoint: Checkpoint) -> None:
            cell, share = cells[number], -(-self.threads // (len(cells) - number))

            def show(detail: str) -> None:
                nonlocal due
                if time.monotonic() < due:
                    checkpoint(None)
                    return
                due = time.monotonic() + _SHOW_SECONDS
                checkpoint(partial(progress, ": ".join(filter(None, (cell.label, detail)))))

            show("")
            checkpoint(partial(finished, cell, cell.compute(share, show)))

        run_tasks(compute, len(cells), self.threads)


@dataclass(frozen=True)
class Tally:
    """Every cell's result, and how many of them came from this run and from earlier ones.

    `outdated` means that every result was stored already, but by a version of threshnet, a type of
    CPU or a user's function that computes differently.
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
    noun: str = "jobs",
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
    stored = [cell for cell in distinct if cell.key in journal.results]
    outdated = _outdated(folder, stored, fingerprints, digests)
    if outdated and (missing or not keep_outdated):
        problem, remedy = outdated
        if not missing:
            remedy = f"{argument('keep_outdated', True)} reports them as they are"
        raise InputError(
            f"{folder.path} holds results {problem}; {remedy}, or choose another folder"
        )
    if missing:
        folder.adopt(digests)
        execute(missing, finished, report)
        journal.flush()
    results = {cell: journal.results[cell.key] for cell in distinct}
    return Tally(results, len(missing), reused, outdated=outdated is not None)


def _outdated(
    folder: StudyFolder,
    stored: Sequence[Cell],
    fingerprints: Sequence[Cell],
    digests: Mapping[str, str],
) -> tuple[str, str] | None:
    """What is wrong with the stored results, if anything, and how their study can be finished."""
    ours = {cell.label: digests[cell.label] for cell in fingerprints if not cell.concerns}
    if difference := folder.difference(ours):
        return (
            f"that this threshnet would compute differently ({difference})",
            "finish with the version and the CPU type that began it",
        )
    # A function that has no result yet, as after it failed, is free to change.
    used = {item for cell in stored for item in own_values(cell.arguments).items()}
    own = {cell.label: cell for cell in fingerprints if cell.concerns in used}
    label = folder.first_changed({label: digests[label] for label in own})
    if label is None:
        return None
    if own[label].task == "digest":
        return f"for {label}, which has changed since", "undo the change"
    return (
        f"for {label}, which now behaves differently",
        "see that it draws only from rng, and has the same files and packages",
    )
