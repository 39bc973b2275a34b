"""Where cells are computed: on local threads or on a cluster. Storing results is not done here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from ...sim.kernels.runtime.threads import Checkpoint, check_threads, default_threads, run_tasks
from ...sim.progress import Progress
from .cells import Cell


class Executor(Protocol):
    def __call__(
        self, cells: Sequence[Cell], finished: Callable[[Cell, Any], None], progress: Progress
    ) -> None:
        """Compute every cell, handing each result to `finished` on the caller's thread.

        Results may come in any order. An error, in a cell or in `finished`, ends the work.
        """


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
        def compute(number: int, checkpoint: Checkpoint) -> None:
            cell, share = cells[number], -(-self.threads // (len(cells) - number))

            def show(detail: str) -> None:
                checkpoint(partial(progress, ": ".join(filter(None, (cell.label, detail)))))

            show("")
            checkpoint(partial(finished, cell, cell.compute(share, show)))

        run_tasks(compute, len(cells), self.threads)
