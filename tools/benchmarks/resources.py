"""The suites `memory` and `scaling`: what a job needs, and how that grows with its size."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...sim import success_curve, train
from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from . import plain
from .isolated import in_fresh_process
from .measuring import OURS, Comparison, Contender, best_rates, in_proportion

Job = Callable[[], object]

_MEBIBYTE = 1 << 20

_MEMORY_SHAPE = (784, 1024, 10)
_MEMORY_INPUTS = 100_000


def run_memory(seed: int, quick: bool) -> Iterator[Comparison]:
    """The peak resident memory of a fresh process, with Python, imports and input included."""
    batch, few, many = (2_000, 50, 5_000) if quick else (100_000, 1_000, 1_000_000)
    for job in ("predict", "trial"):
        _work(job, OURS, 1, seed)  # Compiles here, so that the compiler's memory is not counted.
    trial = f"trial N = {_MEMORY_INPUTS:,}, M ="
    for job, size, case in (
        ("predict", batch, f"predict {shape_text(_MEMORY_SHAPE)}, batch {batch:,}"),
        ("trial", few, f"{trial} {few:,}"),
    ):
        ours = in_fresh_process(_work, job, OURS, size, seed).mebibytes
        numpy = in_fresh_process(_work, job, "numpy", size, seed).mebibytes
        gain = numpy / ours if ours and numpy else None
        yield Comparison(case, "MiB", {OURS: ours, "numpy": numpy}, "numpy", gain)
    # numpy would need 5 bytes a bit.
    peak = in_fresh_process(_work, "trial", OURS, many, seed).mebibytes
    yield Comparison(f"{trial} {many:,}", "MiB", {OURS: peak})


def _work(job: str, contender: str, size: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    if job == "predict":
        network = plain.random_classifier(rng, _MEMORY_SHAPE)
        predict = network.predict if contender == OURS else plain.classifier(network, size)
        predict(random_signs(rng, size, network.inputs))
    elif contender == OURS:
        from ...sim.kernels.trials import Draws, neuron_errors  # numpy's process loads no numba.

        neuron_errors(Draws(_MEMORY_INPUTS, size, seed), range(1), 1)
    else:
        plain.neuron_errors(*plain.random_samples(rng, _MEMORY_INPUTS, size, None))


def run_scaling(seed: int, quick: bool) -> Iterator[Comparison]:
    """How time and memory grow when one size, and with it the work, grows tenfold."""
    rng = np.random.default_rng(seed)
    batch, trials = (100, 2) if quick else (10_000, 400)

    def capacity(inputs: int, pairs: int | None, samples: int) -> Job:
        return partial(
            success_curve, inputs, pairs, samples=[samples], trials=trials, seed=seed, threads=1
        )

    def predict(inputs: int, rows: int) -> Job:
        network = plain.random_classifier(rng, (inputs, 64, 64, 64, 10))
        return partial(network.predict, random_signs(rng, rows, inputs))

    def learn(inputs: int, rows: int) -> Job:
        return partial(train, random_signs(rng, rows, inputs), random_signs(rng, rows), "hebb")

    cases: dict[str, Callable[[int], Job]] = {
        "N-1 trials, N from 1,023": lambda by: capacity(1023 * by, None, 101),
        "N-1 trials, P from 1,001": lambda by: capacity(1023, None, 1001 * by),
        "L = 32 trials, N from 1,023": lambda by: capacity(1023 * by, 32, 480),
        "L = 32 trials, P from 480": lambda by: capacity(1023, 32, 480 * by),
        "predict, N from 784": lambda by: predict(784 * by, batch),
        f"predict, batch from {batch:,}": lambda by: predict(784, batch * by),
        "train hebb, N from 255": lambda by: learn(255 * by, batch),
        f"train hebb, P from {batch:,}": lambda by: learn(255, batch * by),
    }
    for case, make in cases.items():
        jobs = {"tenfold": make(10), "usual": make(1)}
        rates = best_rates({name: Contender(job, 1) for name, job in jobs.items()}, quick)
        times = {name: 1000 / rate for name, rate in rates.items()}
        peaks = {name: _peak_mebibytes(job) for name, job in jobs.items()}
        yield in_proportion(f"{case}: ms", "ms or MiB", times)
        yield in_proportion(f"{case}: MiB", "ms or MiB", peaks)


def _peak_mebibytes(job: Job) -> float:
    """What the job allocates beyond its input."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / _MEBIBYTE
    finally:
        tracemalloc.stop()
