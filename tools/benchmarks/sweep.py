"""The suite `sweep`: the overhead of Dask, the gain from threads, and a large grid's memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...hdl.toolchain.processes import started
from ...sim import ThreshnetError
from ...sim.kernels.runtime.threads import default_threads
from ..studies.sweeping import sweep
from .isolated import in_fresh_process
from .measuring import OURS, Comparison, in_proportion, require

_HOST = "127.0.0.1"
_START_SECONDS = 60
_ROUNDS = 3

Study = dict[str, Any]
Timed = tuple[float, bytes]  # Seconds, and results.csv.


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """The quick form starts no cluster and no process, since either takes seconds."""
    cores = default_threads()
    side = 3 if quick else 100
    cheap = {
        "inputs": list(range(20, 20 + 4 * side, 4)),
        "samples": list(range(1, side + 1)),
        "trials": 1000,
        "seed": seed,
    }
    case = f"{side**2:,} cheap points"
    if quick:
        yield Comparison(case, "s", {"threads": _timed(cheap)[0]})
        return

    # About a minute on two cores.
    long = {
        "inputs": [511, 1023, 2047, 4095],
        "pairs": [0, 4],
        "samples": list(range(36, 36 + 8 * 15 * cores, 8)),
        "trials": 100_000,
        "seed": seed,
    }
    _timed({**long, "samples": 36, "trials": 10})  # Compiles the kernels.
    for name, study in ((f"a long study, {cores} cores", long), (f"{case}, {cores} cores", cheap)):
        if find_spec("distributed"):
            yield _beside_threads(name, study, "dask", _timed_on_dask)
        else:
            figures = {"threads": _timed(study)[0]}
            yield Comparison(f"{name}; no Dask installed", "s", figures)
    yield _beside_threads(case, cheap, "one thread", partial(_timed, threads=1))
    usage = in_fresh_process(_timed, cheap)
    yield Comparison(f"{case}: peak MiB", "MiB", {OURS: usage.mebibytes})


def _beside_threads(
    case: str, study: Study, name: str, timed: Callable[[Study], Timed]
) -> Comparison:
    """Compare `timed` with local threads. They alternate, since a machine's speed drifts."""
    turns = [(timed(study), _timed(study)) for _ in range(_ROUNDS)]
    other, local = (min(seconds for seconds, _ in runs) for runs in zip(*turns, strict=True))
    agrees = len({results for turn in turns for _, results in turn}) == 1
    return in_proportion(case, "s", {name: other, "threads": local}, agrees)


def _timed_on_dask(study: Study) -> Timed:
    # Fresh workers each time: loading threshnet is part of what Dask costs.
    with loopback_cluster(default_threads()) as cluster:
        return _timed(study, scheduler=cluster.address)


def _timed(study: Study, **options: Any) -> Timed:
    with TemporaryDirectory(prefix="threshnet-") as folder:
        start = time.perf_counter()
        results: Path = sweep(study, folder, **options).results
        return time.perf_counter() - start, results.read_bytes()


class Loopback:
    """A Dask cluster on this machine. Its processes take free ports and have their own folder."""

    def __init__(self, folder: Path, running: ExitStack) -> None:
        self._folder, self._running = folder, running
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
        program = started(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *private],
            cwd=self._folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        process, _ = self._running.enter_context(program)
        self.processes.append(process)
        return process


@contextmanager
def loopback_cluster(workers: int) -> Iterator[Loopback]:
    """A running cluster, whose workers have one thread each."""
    with TemporaryDirectory(prefix="threshnet-") as folder, ExitStack() as running:
        cluster = Loopback(Path(folder), running)
        cluster.start_scheduler()
        for _ in range(workers):
            cluster.start_worker()
        if workers:
            cluster.wait_for_workers(workers)
        yield cluster
