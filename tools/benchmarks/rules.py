"""How often the rules that search store a heavy load without error, and how long they take."""

import math
import time
from collections.abc import Iterator
from statistics import median

from ...sim import capacity, random_samples, train
from .measuring import Comparison

# Rule, inputs, pairs, whether rows are free, and samples per distinct weight.
_Case = tuple[str, int, int | None, bool, float]
_CASES: tuple[_Case, ...] = (
    ("sbpi", 1001, None, False, 0.70),
    ("bp", 1001, None, False, 0.74),
    ("bp", 1001, None, False, 0.75),
    ("bp", 201, 4, False, 0.65),
    ("bp", 201, 8, False, 0.55),
    ("bp", 201, 4, True, 0.50),
    ("bp", 201, 8, True, 0.40),
)
_QUICK_CASES: tuple[_Case, ...] = (("sbpi", 63, None, False, 0.4), ("bp", 63, 2, False, 0.3))


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """Compare each load with what hebb stores half the time in a network of as many units."""
    instances = 2 if quick else 20
    for rule, inputs, pairs, free_rows, load in _QUICK_CASES if quick else _CASES:
        samples = math.ceil(load * inputs * (pairs or 1) * (1 + free_rows))
        train(*random_samples(inputs, 2), rule, pairs, free_rows=free_rows)  # Loads the kernels.
        solved, seconds = 0, []
        for trial in range(instances):
            x, y = random_samples(inputs, samples, seed=seed, trial=trial)
            start = time.process_time()
            solved += train(x, y, rule, pairs, seed, free_rows=free_rows).errors == 0
            seconds.append(time.process_time() - start)
        hebb = capacity(inputs, pairs, eta=0.5, trials=400, seed=seed).capacity
        network = f"L = {pairs} {'free' if free_rows else 'shared'}" if pairs else "one neuron"
        figures = {
            "solved": solved,
            "median ms": 1000 * median(seconds),
            "samples": samples,
            "hebb": hebb,
        }
        case = f"{rule}, N = {inputs}, {network}, {load:.2f}"
        yield Comparison(case, f"of {instances}", figures, "hebb", samples / hebb)
