"""Peak resident memory of a fresh process, with Python, its imports and the input counted."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...sim import ThreshnetError
from . import plain
from .results import OURS, Comparison

_SHAPE = (784, 1024, 10)
_INPUTS = 100_000
_MEBIBYTE = 1 << 20


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    batch, few, many = (2_000, 50, 5_000) if quick else (100_000, 1_000, 1_000_000)
    for job in ("predict", "trial"):
        _work(job, OURS, 1, seed)  # Compiles here, so that the compiler's memory is not counted.
    network = "-".join(map(str, _SHAPE))
    for job, size, case, with_numpy in (
        ("predict", batch, f"predict {network}, batch {batch:,}", True),
        ("trial", few, f"trial N = {_INPUTS:,}, M = {few:,}", True),
        ("trial", many, f"trial N = {_INPUTS:,}, M = {many:,}", False),  # 5 bytes a bit in numpy.
    ):
        peaks = {OURS: _in_fresh_process(job, OURS, size, seed)}
        if with_numpy:
            peaks["numpy"] = _in_fresh_process(job, "numpy", size, seed)
            yield Comparison(case, "MiB", peaks, "numpy", peaks["numpy"] / peaks[OURS], None)
        else:
            yield Comparison(case, "MiB", peaks, None, None, None)


def peak_bytes() -> int:
    """The most memory that this process has had resident."""
    # On Linux, getrusage would report the parent's peak if that was higher.
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _in_fresh_process(job: str, contender: str, size: int, seed: int) -> float:
    command = [sys.executable, "-P", "-m", __name__, json.dumps([job, contender, size, seed])]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise ThreshnetError(f"measuring the memory of {contender} failed ({reason}); try --quick")
    return int(child.stdout) / _MEBIBYTE


def _work(job: str, contender: str, size: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    if job == "predict":
        network = plain.random_classifier(rng, _SHAPE)
        predict = network.predict if contender == OURS else plain.classifier(network, size)
        predict(plain.random_signs(rng, size, network.inputs))
    elif contender == OURS:
        from ...sim.kernels.trials import Draws, neuron_errors  # numpy's process loads no numba.

        neuron_errors(Draws(_INPUTS, size, seed), range(1), 1)
    else:
        plain.neuron_errors(*plain.random_samples(rng, _INPUTS, size, None))


if __name__ == "__main__":
    _work(*json.loads(sys.argv[1]))
    print(peak_bytes())
