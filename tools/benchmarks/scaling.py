"""How time and memory grow when one size, and with it the work, grows tenfold."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...sim import success_curve, train
from ...sim.model.bits import random_signs
from . import plain
from .results import Comparison
from .timing import Contender, best_rates

Job = Callable[[], object]

_MEBIBYTE = 1 << 20


def run(seed: int, quick: bool) -> Iterator[Comparison]:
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
        yield _growth(f"{case}: ms", {name: 1000 / rate for name, rate in rates.items()})
        yield _growth(f"{case}: MiB", {name: _peak_mebibytes(job) for name, job in jobs.items()})


def _growth(case: str, figures: dict[str, float]) -> Comparison:
    relative = figures["tenfold"] / figures["usual"]
    return Comparison(case, "ms or MiB", figures, None, None, None, relative=relative)


def _peak_mebibytes(job: Job) -> float:
    """What the job allocates beyond its input."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / _MEBIBYTE
    finally:
        tracemalloc.stop()
