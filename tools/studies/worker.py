"""What runs on a Dask worker: a batch of cells, if its threshnet is the same as the client's."""

import hashlib
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ...sim.progress import Progress
from .cells import Cell, digest


def _source_version() -> str:
    """The version, and a hash of the source, since many commits share one version."""
    source = hashlib.sha256()
    for package in ("sim", "hdl", "boards", "tools"):
        spec = find_spec(f"threshnet.{package}")  # An import would load Amaranth.
        root = Path(spec.origin).parent if spec and spec.origin else None
        for path in sorted(root.rglob("[!.]*.py"), key=Path.as_posix) if root else ():
            source.update(path.name.encode() + path.read_bytes().replace(b"\r\n", b"\n"))
    version = "unknown"
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version("threshnet")
    return f"{version}+{source.hexdigest()[:12]}"


# Computed on import, since a worker that outlives an upgrade still runs the old code. Clients of
# other versions read it to name this one, so its name and its module must stay.
FINGERPRINT = _source_version()

_digests: dict[Cell, str] = {}


class Batch(NamedTuple):
    """Cells to compute in order, until `seconds` have passed. Each may take up to `threads`."""

    cells: Sequence[Cell]
    fingerprints: Sequence[Cell]
    threads: int
    seconds: float


class BatchResult(NamedTuple):
    """The results of a batch's first cells, and the error that ended it, if one did."""

    fingerprints: dict[str, str]
    results: list[Any]
    error: Exception | None


def entry_point() -> Callable[..., tuple[str, str | None, bytes]]:
    """The function that Dask runs. It returns the worker's address, version and `BatchResult`.

    It is nested and uses no global, so it is pickled as code and not as a name. It therefore runs
    on a worker with any version of threshnet or none, and the scheduler needs none.
    """
    module = __name__

    def threshnet_batch(
        wanted: str, batch: bytes, dask_worker: Any = None
    ) -> tuple[str, str | None, bytes]:
        from importlib import import_module

        address = (dask_worker or import_module("distributed").get_worker()).address
        try:
            worker = import_module(module)
        except Exception as error:
            is_absent = isinstance(error, ImportError) and error.name == "threshnet"
            return address, None if is_absent else f"unknown: {error}", b""
        is_wanted = batch and wanted == worker.FINGERPRINT
        return address, worker.FINGERPRINT, worker.compute(batch) if is_wanted else b""

    return threshnet_batch


def compute(pickled: bytes) -> bytes:
    worker = import_module("distributed").get_worker()
    results, failure, fingerprints = [], None, {}
    try:
        batch: Batch = pickle.loads(pickled)
        progress = _stop_if_cancelled(worker)
        for cell in batch.fingerprints:
            if cell not in _digests:
                _digests[cell] = digest(cell.compute(1, progress))
            fingerprints[cell.label] = _digests[cell]
        deadline = time.monotonic() + batch.seconds
        for cell in batch.cells:
            results.append(cell.compute(min(batch.threads, worker.state.nthreads), progress))
            if time.monotonic() > deadline:
                break
    except Exception as error:
        failure = error
    return pickle.dumps(BatchResult(fingerprints, results, failure))


def _stop_if_cancelled(worker: Any) -> Progress:
    """A progress function that raises once the task is cancelled.

    Dask cannot stop a running task, which would otherwise hold its thread long after a Ctrl-C.
    """
    key = worker.get_current_task()

    def check(_: str) -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            raise InterruptedError("the batch was cancelled")

    return check
