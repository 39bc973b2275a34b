"""Runs kernels that release the GIL on several threads, in calls short enough for Ctrl-C.

Plain threads that end with the call survive a fork and a caller's own threads, which numba's
parallel back ends do not.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from ...errors import check_integer

MAX_THREADS = 1 << 12
# A wait without a timeout misses a signal that the system hands to another thread.
_POLL_SECONDS = 0.1


def default_threads() -> int:
    """The number of CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_threads(threads: object) -> int:
    """Return `threads` as an int, provided that it is a possible number of threads."""
    return check_integer("the number of threads", threads, 1, MAX_THREADS)


def run_chunks(
    work: Callable[[slice], Iterable[object]], count: int, chunk: int, threads: int
) -> None:
    """Cover range(count) with slices of at most `chunk` items, and exhaust `work` on each.

    `work` is a generator that yields after each short kernel call. That is where it is
    abandoned when the user interrupts or another chunk fails.
    """
    starts = range(0, count, chunk)
    workers = min(check_threads(threads), len(starts))
    waiting, turn, stop = iter(starts), threading.Lock(), threading.Event()

    def drain() -> None:
        while not stop.is_set():
            with turn:
                start = next(waiting, None)
            if start is None:
                return
            for _ in work(slice(start, min(start + chunk, count))):
                if stop.is_set():
                    return

    if workers <= 1:
        drain()
        return
    with ThreadPoolExecutor(workers, "threshnet") as pool:
        try:
            running = {pool.submit(drain) for _ in range(workers)}
            while running:
                finished, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
        finally:
            stop.set()
