"""Timing in alternating rounds, so that a drift in the machine's speed affects all alike."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .results import OURS, Comparison

_SECONDS_A_CASE = 3.0
_LEAST_ROUNDS = 5
_SHORTEST = 1e-9  # A coarse clock may not move at all.


class Contender(NamedTuple):
    """A call, and how much work it does."""

    run: Callable[[], object]
    work: float


def best_rates(
    contenders: Mapping[str, Contender], quick: bool, clock: Callable[[], float] = time.process_time
) -> dict[str, float]:
    """Each contender's best work per second, over rounds in which they take turns.

    A turn is two calls, so that the second finds the CPU's caches warm.
    """
    best = dict.fromkeys(contenders, 0.0)
    rounds, least = 0, 1 if quick else _LEAST_ROUNDS
    deadline = time.monotonic() + (0 if quick else _SECONDS_A_CASE)
    while rounds < least or time.monotonic() < deadline:
        for name, (run, work) in contenders.items():
            for _ in range(2):
                start = clock()
                run()
                best[name] = max(best[name], work / max(clock() - start, _SHORTEST))
        rounds += 1
    return best


def beside_numpy(
    case: str, unit: str, ours: Contender, numpy: Contender, agrees: bool, quick: bool
) -> Comparison:
    """Time threshnet and plain numpy on one case."""
    rates = best_rates({OURS: ours, "numpy": numpy}, quick)
    return Comparison(case, unit, rates, "numpy", rates[OURS] / rates["numpy"], agrees)
