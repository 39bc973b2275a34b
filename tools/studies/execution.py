"""Where cells are computed. Nothing here knows how results are stored."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from ...sim.kernels.runtime.threads import check_threads, default_threads
from ...sim.progress import Progress
from .cells import Cell

# A wait without a timeout misses a signal that the system hands to another thread.
_POLL_SECONDS = 0.1
# How long an abandoned cell may take to unwind before it is left behind.
_GRACE_SECONDS = 3.0


class Executor(Protocol):
    def __call__(
        self, cells: Sequence[Cell], finished: Callable[[Cell, Any], None], progress: Progress
    ) -> None:
        """Compute every cell, handing each result to `finished` on the caller's thread.

        Results may come in any order. An error, in a cell or in `finished`, ends the work.
        """


@contextmanager
def executor(
    threads: int | None, scheduler: str | None, probes: Sequence[Cell]
) -> Iterator[Executor]:
    """Local threads, or the Dask cluster at `scheduler`, whose workers must agree on `probes`."""
    threads = None if threads is None else check_threads(threads)
    if scheduler is None:
        yield LocalThreads(threads or default_threads())
        return
    from .cluster import connect

    with connect(scheduler, threads, probes) as cluster:
        yield cluster


class _AbandonedError(Exception):
    """Unwinds a cell whose result is no longer wanted."""


@dataclass(frozen=True)
class LocalThreads:
    """Starts cells in order, one to a thread. The last few share all the threads between them."""

    threads: int

    def __call__(
        self, cells: Sequence[Cell], finished: Callable[[Cell, Any], None], progress: Progress
    ) -> None:
        run = _Run(cells, self.threads)
        workers, left = [], len(cells)
        try:
            # Daemons, so that Ctrl-C need not wait for a cell that is compiling its kernel.
            for _ in range(min(self.threads, left)):
                worker = threading.Thread(target=run.work, name="threshnet-cell", daemon=True)
                worker.start()
                workers.append(worker)
            while left:
                try:
                    event = run.events.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                if isinstance(event, BaseException):
                    raise event
                if isinstance(event, str):
                    progress(event)
                else:
                    finished(*event)
                    left -= 1
        finally:
            run.stop.set()
            deadline = time.monotonic() + _GRACE_SECONDS
            for worker in workers:
                worker.join(max(0, deadline - time.monotonic()))


class _Run:
    """What the threads share. `events` are results, lines of progress, or a cell's error."""

    def __init__(self, cells: Sequence[Cell], threads: int) -> None:
        self.events: queue.SimpleQueue[tuple[Cell, Any] | str | BaseException] = queue.SimpleQueue()
        self.stop = threading.Event()
        self._waiting, self._turn = deque(cells), threading.Lock()
        self._threads = threads

    def work(self) -> None:
        try:
            while not self.stop.is_set():
                with self._turn:
                    if not self._waiting:
                        return
                    share = -(-self._threads // len(self._waiting))
                    cell = self._waiting.popleft()
                self._relay(cell, "")
                self.events.put((cell, cell.compute(share, partial(self._relay, cell))))
        except BaseException as error:
            self.events.put(error)

    def _relay(self, cell: Cell, detail: str) -> None:
        if self.stop.is_set():
            raise _AbandonedError
        self.events.put(": ".join(filter(None, (cell.label, detail))))
