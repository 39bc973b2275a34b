"""Computes cells on a Dask cluster. Results come back to the client, so workers share no disk."""

import asyncio
import logging
import pickle
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from ...sim.errors import InputError, ThreshnetError, argument, missing_extra, quote
from ...sim.kernels.runtime.threads import MAX_THREADS
from ...sim.progress import Progress
from .cells import Cell
from .worker import FINGERPRINT, Batch, BatchResult, entry_point

# How long the scheduler may take to answer, and the cluster may be without workers.
ANSWER_SECONDS = 10.0
WORKERLESS_SECONDS = 15.0

# A task costs Dask milliseconds, so cheap cells travel in batches that last about this long.
_BATCH_SECONDS, _LARGEST_BATCH = 1.0, 512
_POLL_SECONDS, _SURVEY_SECONDS = 0.1, 1.0
# Dask sets the levels of some child loggers, so silencing their parents is not enough.
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
_RESUME = "finished work is kept, and the same command resumes"


class ClusterError(ThreshnetError):
    """The scheduler or a worker is missing, or cannot be used."""


@contextmanager
def connect(address: str, threads: int | None, fingerprints: Sequence[Cell]) -> Iterator["Cluster"]:
    """Connect to the scheduler at `address`. Wait for a worker, and check every one's version."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise missing_extra(f"{argument('scheduler')} needs Dask", "cluster") from None
    if not isinstance(address, str) or not address.rpartition(":")[2].isdigit():
        raise InputError(f"a scheduler's address looks like tcp://HOST:8786, not {quote(address)}")
    with _silenced(*_LOGGERS):
        try:
            client = _client(distributed, address)
        except Exception as error:
            reason = error.__cause__ or error
            raise ClusterError(
                f"cannot reach a Dask scheduler at {address} ({_brief(reason)}); "
                "check the address, or start one with `dask scheduler`"
            ) from error
        try:
            cluster = Cluster(client, address, threads or MAX_THREADS, fingerprints)
            while not cluster.survey():
                time.sleep(_POLL_SECONDS)
            yield cluster
        finally:
            with suppress(Exception, asyncio.CancelledError):
                client.close(timeout=2)


def _client(distributed: Any, address: str) -> Any:
    """Connect on a thread, since Dask waits for ever on a port that accepts and stays silent."""
    made: Future[Any] = Future()

    def make() -> None:
        try:
            client = distributed.Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
            made.set_result(client)
        except Exception as error:
            made.set_exception(error)

    threading.Thread(target=make, name="threshnet-connect", daemon=True).start()
    return made.result(1.25 * ANSWER_SECONDS)


class Cluster:
    """An `Executor` on Dask, which itself gives a lost worker's batches to another worker."""

    def __init__(
        self, client: Any, address: str, threads: int, fingerprints: Sequence[Cell]
    ) -> None:
        self._client, self._address = client, address
        # Workers keep theirs from run to run, while a user's function may change in between.
        self._threads, self._fingerprints = threads, [c for c in fingerprints if not c.concerns]
        self._entry = entry_point()
        self._workers: dict[str, int] = {}
        self._had_workers_at = time.monotonic()
        self._first_fingerprints: tuple[str, dict[str, str]] | None = None

    def survey(self) -> int:
        """Check the workers that have joined since the last call, and count all their threads."""
        with self._connection_errors():
            workers = self._ask(self._client.nthreads)
        if joined := [address for address in workers if address not in self._workers]:
            answers = {}
            # A worker that is slow to answer is no danger, since each batch checks it again.
            with self._connection_errors(), suppress(TimeoutError):
                answers = self._ask(
                    self._client.run, self._entry, "", b"", workers=joined, on_error="ignore"
                )
            for address, version, _ in answers.values():
                _check_version(address, version)
        self._workers = workers
        if workers:
            self._had_workers_at = time.monotonic()
        elif time.monotonic() - self._had_workers_at > WORKERLESS_SECONDS:
            raise ClusterError(
                f"the scheduler at {self._address} has had no workers for "
                f"{WORKERLESS_SECONDS:g} s; start some with `dask worker {self._address}`, "
                "and run the same command again"
            )
        return sum(workers.values())

    def __call__(
        self, cells: Sequence[Cell], finished: Callable[[Cell, Any], None], progress: Progress
    ) -> None:
        waiting = deque(cells)
        running: dict[Any, list[Cell]] = {}
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        size, slots, survey_due = 1, 0, 0.0
        while waiting or running:
            if time.monotonic() >= survey_due:
                slots, survey_due = self.survey(), time.monotonic() + _SURVEY_SECONDS
                progress(f"{len(self._workers)} workers, {slots} threads")
            # A few batches more than threads, so that none waits for the network.
            while waiting and len(running) < 1.5 * slots:
                share = min(-(-slots // len(waiting)), self._threads)
                count = max(1, min(size, len(waiting) // (2 * slots)))
                batch = [waiting.popleft() for _ in range(count)]
                future = self._submit(Batch(batch, self._fingerprints, share, _BATCH_SECONDS))
                running[future] = batch
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            batch, outcome = running.pop(future), self._collect(future)
            for cell, result in zip(batch, outcome.results, strict=False):
                finished(cell, result)
            if outcome.error:
                raise outcome.error
            waiting.extendleft(reversed(batch[len(outcome.results) :]))
            size = min(4 * len(outcome.results), _LARGEST_BATCH)

    def _submit(self, batch: Batch) -> Any:
        with self._connection_errors():
            return self._client.submit(self._entry, FINGERPRINT, pickle.dumps(batch), pure=False)

    def _collect(self, future: Any) -> BatchResult:
        try:
            with self._connection_errors():
                if future.status == "error":
                    reason = _brief(self._ask(future.exception))
                    raise ClusterError(
                        f"the cluster failed to run a task ({reason}); "
                        f"see that its workers have enough memory and this Python; {_RESUME}"
                    )
                with suppress(TimeoutError):
                    ((worker, version, pickled),) = self._ask(self._client.gather, [future])
                    _check_version(worker, version)
                    outcome: BatchResult = pickle.loads(pickled)
                    if outcome.results:
                        self._check_fingerprints(worker, outcome.fingerprints)
                    return outcome
            return BatchResult({}, [], None)  # Its worker was lost just now, so it is sent again.
        finally:
            future.release()

    def _check_fingerprints(self, worker: str, fingerprints: dict[str, str]) -> None:
        self._first_fingerprints = self._first_fingerprints or (worker, fingerprints)
        first, expected = self._first_fingerprints
        for label, found in fingerprints.items():
            if found != expected[label]:
                raise ClusterError(
                    f"the workers {first} and {worker} get different results for {label}; "
                    "use workers with one CPU type and the same packages"
                )

    def _ask(self, method: Callable[..., Any], *arguments: object, **options: object) -> Any:
        """Call a method of the client with a timeout, without which it could wait for ever."""
        return self._client.sync(method, *arguments, callback_timeout=ANSWER_SECONDS, **options)

    @contextmanager
    def _connection_errors(self) -> Iterator[None]:
        """Turn the many errors by which Dask reports a lost connection into one."""
        try:
            yield
        except ThreshnetError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            raise ClusterError(f"lost the scheduler at {self._address}; {_RESUME}") from error


def _check_version(worker: str, version: str | None) -> None:
    if version != FINGERPRINT:
        found = f"another version of threshnet ({version})" if version else "no threshnet"
        raise ClusterError(
            f"the worker {worker} has {found}; install this one ({FINGERPRINT}) there, "
            "restart the worker, and run the same command again"
        )


def _brief(error: BaseException) -> str:
    """The end of Dask's message, whose start names its own objects."""
    return str(error).partition("\n")[0].rpartition(">: ")[2][:200] or "no answer"


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """Silence loggers. Dask logs tracebacks for failures that are reported here in one line."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
