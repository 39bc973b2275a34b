"""A Dask scheduler and workers as processes of their own, reachable from this machine alone."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ...sim import ThreshnetError
from .environment import require

_HOST = "127.0.0.1"
_START_SECONDS = 60


class Loopback:
    """Each process takes free ports, and works in a folder that the client does not use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.processes: list[subprocess.Popen[bytes]] = []
        self.address = ""

    def start_scheduler(self) -> None:
        note = self._folder / "scheduler.json"
        scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(note))
        deadline = time.monotonic() + _START_SECONDS
        while not self.address:
            if scheduler.poll() is not None or time.monotonic() > deadline:
                raise ThreshnetError("a Dask scheduler did not start; try `dask scheduler`")
            time.sleep(0.05)
            with suppress(OSError, ValueError):
                self.address = json.loads(note.read_bytes())["address"]

    def start_worker(self, environment: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", str(self._folder))
        return self._start("worker", self.address, *options, environment=environment)

    def wait_for_workers(self, count: int) -> None:
        with require("distributed").Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, _START_SECONDS)

    def _start(
        self, role: str, *options: str, environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        # Without a dashboard there is still an HTTP port, which would listen on every interface.
        private = ("--host", _HOST, "--no-dashboard", "--dashboard-address", f"{_HOST}:0")
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *private],
            cwd=self._folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process


@contextmanager
def loopback_cluster(workers: int) -> Iterator[Loopback]:
    """A running cluster, whose workers have one thread each."""
    with TemporaryDirectory(prefix="threshnet-") as folder:
        cluster = Loopback(Path(folder))
        try:
            cluster.start_scheduler()
            for _ in range(workers):
                cluster.start_worker()
            if workers:
                cluster.wait_for_workers(workers)
            yield cluster
        finally:
            for process in cluster.processes:
                process.kill()
                process.wait()
