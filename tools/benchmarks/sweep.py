"""What a sweep pays for Dask, how well cheap points use threads, and a large grid's memory."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...sim.kernels.threads import default_threads
from ..studies.sweeping import sweep
from .isolated import in_fresh_process
from .loopback import loopback_cluster
from .results import OURS, Comparison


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
        "trials": 130_000,
        "seed": seed,
    }
    _timed({**long, "samples": 36, "trials": 10})  # Compiles the kernels.
    for name, study in ((f"a long study, {cores} cores", long), (f"{case}, {cores} cores", cheap)):
        local, expected = _timed(study)
        if not find_spec("distributed"):
            yield Comparison(
                f"{name}; no Dask installed", "s", {"threads": local}, None, None, None
            )
            continue
        # Fresh workers each time: loading threshnet is part of what Dask costs.
        with loopback_cluster(cores) as cluster:
            remote, found = _timed(study, scheduler=cluster.address)
        figures = {"dask": remote, "threads": local}
        yield Comparison(name, "s", figures, None, None, found == expected, relative=remote / local)
    alone, found = _timed(cheap, threads=1)
    figures = {"one thread": alone, "threads": local}
    yield Comparison(case, "s", figures, None, None, found == expected, relative=alone / local)
    usage = in_fresh_process(_timed, cheap)
    yield Comparison(f"{case}: peak MiB", "MiB", {OURS: usage.mebibytes}, None, None, None)


def _timed(study: dict[str, Any], **options: Any) -> tuple[float, bytes]:
    with TemporaryDirectory(prefix="threshnet-") as folder:
        start = time.perf_counter()
        results: Path = sweep(study, folder, **options).results
        return time.perf_counter() - start, results.read_bytes()
