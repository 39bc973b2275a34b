"""The thread runner, for kernels that release the GIL and for the cells of a study.

It uses plain threads that end with the call. Unlike numba's parallel back ends, these survive a
fork and can be started from a caller's own threads.
"""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextvars import copy_context

from ...errors import argument, check_integer
from ...words import slices

MAX_THREADS = 1 << 12
# A wait without a timeout misses a signal that the system hands to another thread.
_POLL_SECONDS = 0.1
# How long the caller waits for an abandoned task to end before it leaves the thread behind.
_GRACE_SECONDS = 3.0

# A task calls this often. It raises if the run has ended, which abandons the task. Otherwise it
# has the caller's thread run the function that it is given, if any.
Checkpoint = Callable[[Callable[[], object] | None], None]


class _AbandonedError(Exception):
    """Unwinds a task whose result is no longer wanted."""


def default_threads() -> int:
    """The number of CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_threads(threads: object) -> int:
    """Return `threads` as an int, provided that it is a possible number of threads."""
    return check_integer(argument("threads"), threads, 1, MAX_THREADS)


def run_tasks(task: Callable[[int, Checkpoint], None], count: int, threads: int) -> None:
    """Call `task(number, checkpoint)` for each number in range(count), in order, on new threads.

    Ctrl-C or an error stops the other tasks at their next checkpoint, and is raised to the caller.
    """
    waiting, turn, stop = iter(range(count)), threading.Lock(), threading.Event()
    # What the caller's thread must do: call a function, raise an error, or count a thread as done.
    events: queue.SimpleQueue[Callable[[], object] | BaseException | None] = queue.SimpleQueue()

    def checkpoint(action: Callable[[], object] | None) -> None:
        if stop.is_set():
            raise _AbandonedError
        if action:
            events.put(action)

    def drain() -> None:
        try:
            while not stop.is_set():
                with turn:
                    number = next(waiting, None)
                if number is None:
                    break
                task(number, checkpoint)
            events.put(None)
        except BaseException as error:
            events.put(error)

    workers = []
    try:
        for _ in range(min(threads, count)):
            # A daemon, so that Ctrl-C need not wait for a kernel to compile. It gets the caller's
            # context, so that its errors spell arguments as the caller's do.
            worker = threading.Thread(
                target=copy_context().run, args=(drain,), name="threshnet-task", daemon=True
            )
            worker.start()
            workers.append(worker)
        running = len(workers)
        while running:
            try:
                event = events.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if event is None:
                running -= 1
            elif isinstance(event, BaseException):
                raise event
            else:
                event()
    finally:
        stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in workers:
            worker.join(max(0, deadline - time.monotonic()))


def run_chunks(
    work: Callable[[slice], Iterable[object]], count: int, chunk: int, threads: int
) -> None:
    """Cut range(count) into slices of at most `chunk` items, and run `work` on each.

    `work` is a generator that yields after each short kernel call, where it can be abandoned.
    If one thread is enough, the caller's own does the work.
    """
    parts = list(slices(count, chunk))

    def task(number: int, checkpoint: Checkpoint) -> None:
        for _ in work(parts[number]):
            checkpoint(None)

    if min(check_threads(threads), len(parts)) > 1:
        run_tasks(task, len(parts), threads)
    else:
        for number in range(len(parts)):
            task(number, lambda _: None)
