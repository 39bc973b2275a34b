"""Peak resident memory of a fresh process, with Python, its imports and the input counted."""

from collections.abc import Iterator

import numpy as np

from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from . import plain
from .isolated import in_fresh_process
from .results import OURS, Comparison

_SHAPE = (784, 1024, 10)
_INPUTS = 100_000


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    batch, few, many = (2_000, 50, 5_000) if quick else (100_000, 1_000, 1_000_000)
    for job in ("predict", "trial"):
        _work(job, OURS, 1, seed)  # Compiles here, so that the compiler's memory is not counted.
    network = shape_text(_SHAPE)
    for job, size, case, with_numpy in (
        ("predict", batch, f"predict {network}, batch {batch:,}", True),
        ("trial", few, f"trial N = {_INPUTS:,}, M = {few:,}", True),
        ("trial", many, f"trial N = {_INPUTS:,}, M = {many:,}", False),  # 5 bytes a bit in numpy.
    ):
        peaks = {OURS: in_fresh_process(_work, job, OURS, size, seed).mebibytes}
        if with_numpy:
            peaks["numpy"] = in_fresh_process(_work, job, "numpy", size, seed).mebibytes
            yield Comparison(case, "MiB", peaks, "numpy", peaks["numpy"] / peaks[OURS], None)
        else:
            yield Comparison(case, "MiB", peaks, None, None, None)


def _work(job: str, contender: str, size: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    if job == "predict":
        network = plain.random_classifier(rng, _SHAPE)
        predict = network.predict if contender == OURS else plain.classifier(network, size)
        predict(random_signs(rng, size, network.inputs))
    elif contender == OURS:
        from ...sim.kernels.trials import Draws, neuron_errors  # numpy's process loads no numba.

        neuron_errors(Draws(_INPUTS, size, seed), range(1), 1)
    else:
        plain.neuron_errors(*plain.random_samples(rng, _INPUTS, size, None))
