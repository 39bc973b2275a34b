"""What a sweep pays for Dask, how well cheap points use threads, and a large grid's memory."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...sim.kernels.threads import default_threads
from ..studies.sweeping import sweep
from .isolated import in_fresh_process
from .loopback import loopback_cluster
from .results import OURS, Comparison

Study = dict[str, Any]
Timed = tuple[float, bytes]  # Seconds, and results.csv.

_ROUNDS = 3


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
        yield Comparison(case, "s", {"threads": _timed(cheap)[0]}, None, None, None)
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
            yield Comparison(f"{name}; no Dask installed", "s", figures, None, None, None)
    yield _beside_threads(case, cheap, "one thread", partial(_timed, threads=1))
    usage = in_fresh_process(_timed, cheap)
    yield Comparison(f"{case}: peak MiB", "MiB", {OURS: usage.mebibytes}, None, None, None)


def _beside_threads(
    case: str, study: Study, name: str, timed: Callable[[Study], Timed]
) -> Comparison:
    """Both take turns and keep their best time, since a machine drifts by more than Dask costs."""
    turns = [(timed(study), _timed(study)) for _ in range(_ROUNDS)]
    other, local = (min(seconds for seconds, _ in runs) for runs in zip(*turns, strict=True))
    agrees = len({results for turn in turns for _, results in turn}) == 1
    figures = {name: other, "threads": local}
    return Comparison(case, "s", figures, None, None, agrees, relative=other / local)


def _timed_on_dask(study: Study) -> Timed:
    # Fresh workers each time: loading threshnet is part of what Dask costs.
    with loopback_cluster(default_threads()) as cluster:
        return _timed(study, scheduler=cluster.address)


def _timed(study: Study, **options: Any) -> Timed:
    with TemporaryDirectory(prefix="threshnet-") as folder:
        start = time.perf_counter()
        results: Path = sweep(study, folder, **options).results
        return time.perf_counter() - start, results.read_bytes()
