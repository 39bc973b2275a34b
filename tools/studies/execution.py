"""Where cells are computed. Nothing here knows how results are stored."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from .cells import Cell, Progress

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


class _AbandonedError(Exception):
    """Unwinds a cell whose result is no longer wanted."""


@dataclass(frozen=True)
class LocalThreads:
    """Starts cells in order, one to a thread. The last few share all the threads between them."""

    threads: int

    def __call__(
        self, cells: Sequence[Cell], finished: Callable[[Cell, Any], None], progress: Progress
    ) -> None:
        waiting, turn, stop = deque(cells), threading.Lock(), threading.Event()
        # Each is a call for the caller's thread to make, or a cell's error.
        events: queue.SimpleQueue[Callable[[], None] | BaseException] = queue.SimpleQueue()
        left = len(cells)

        def deliver(cell: Cell, result: Any) -> None:
            nonlocal left
            finished(cell, result)
            left -= 1

        def relay(cell: Cell, detail: str) -> None:
            if stop.is_set():
                raise _AbandonedError
            events.put(partial(progress, ": ".join(filter(None, (cell.label, detail)))))

        def work() -> None:
            try:
                while True:
                    with turn:
                        if not waiting:
                            return
                        share = -(-self.threads // len(waiting))
                        cell = waiting.popleft()
                    relay(cell, "")
                    events.put(partial(deliver, cell, cell.compute(share, partial(relay, cell))))
            except BaseException as error:
                events.put(error)

        workers = []
        try:
            # Daemons, so that Ctrl-C need not wait for a cell that is compiling its kernel.
            for _ in range(min(self.threads, left)):
                worker = threading.Thread(target=work, name="threshnet-cell", daemon=True)
                worker.start()
                workers.append(worker)
            while left:
                try:
                    event = events.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                if isinstance(event, BaseException):
                    raise event
                event()
        finally:
            stop.set()
            deadline = time.monotonic() + _GRACE_SECONDS
            for worker in workers:
                worker.join(max(0, deadline - time.monotonic()))
