"""Finite-size scaling: how often its interval holds a known answer, and what it finds for rules."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from ...sim import InputError, Transition, fit_transition
from ..studies.sweeping import sweep
from .measuring import Comparison

CRITICAL_LOAD = 0.7


class Truth(NamedTuple):
    """Curves with a known critical load. `chance` takes N, and the load less the critical one."""

    exponent: float
    chance: Callable[[Any, Any], Any]
    sizes: tuple[int, ...] = (101, 201, 401, 801)

    def fit(self, rng: np.random.Generator) -> Transition:
        sizes, loads = np.meshgrid(self.sizes, np.linspace(0.56, 0.92, 19))
        successes = rng.binomial(200, self.chance(sizes, loads - CRITICAL_LOAD))
        seed = int(rng.integers(1 << 62))
        return fit_transition(sizes, loads, successes, 200, resamples=200, seed=seed)


# Only the logistic shapes are among those of the fit. The last two cases break its law as well.
TRUTHS = {
    "logistic": Truth(2, lambda n, x: expit(-3 * x * n**0.5)),
    "logistic, three sizes": Truth(2, lambda n, x: expit(1 - 3 * x * n**0.5), (101, 301, 801)),
    "normal, drifting": Truth(2, lambda n, x: ndtr(1 - 2 * x * n**0.5)),
    "Gumbel, drifting": Truth(1.5, lambda n, x: np.exp(-np.exp(0.8 * x * n ** (2 / 3) - 1))),
    "normal, shift 3 / N": Truth(2, lambda n, x: ndtr(-2 * (x - 3 / n) * n**0.5)),
    "the same, three sizes": Truth(
        2, lambda n, x: ndtr(-2 * (x - 3 / n) * n**0.5), (101, 301, 801)
    ),
    "shift 0.2 / ln N": Truth(2, lambda n, x: ndtr(-2 * (x - 0.2 / np.log(n)) * n**0.5)),
}

_STUDIES: dict[str, dict[str, Any]] = {
    "exact, odd N = 9 to 25": {
        "rule": "exact",
        "inputs": range(9, 26, 2),
        "load": [load / 100 for load in range(60, 133, 4)],
        "trials": 500,
    },
    "sbpi, N = 101 to 801": {
        "rule": "sbpi",
        "sweeps": 300,
        "inputs": [101, 201, 401, 801],
        "load": [load / 100 for load in range(60, 85, 2)],
        "trials": 400,
    },
}
_QUICK_STUDIES = {
    "exact, N = 5 to 15": _STUDIES["exact, odd N = 9 to 25"]
    | {"inputs": [5, 9, 15], "load": [load / 10 for load in range(5, 17)], "trials": 40}
}


def run_coverage(seed: int, quick: bool) -> Iterator[Comparison]:
    """Fit many sets of counts from each truth. The shares are of the fits that were not refused."""
    sets = 2 if quick else 400
    for number, (name, truth) in enumerate(TRUTHS.items()):
        rng, fits = np.random.default_rng([seed, number]), []
        for _ in range(sets):
            with suppress(InputError):
                fits.append(truth.fit(rng))
        figures: dict[str, float | None] = {"refused": sets - len(fits)}
        if fits:
            loads = np.array([fit.interval for fit in fits])
            exponents = np.array([fit.exponent_interval for fit in fits])
            figures["% hold the load"] = _percent_holding(loads, CRITICAL_LOAD)
            figures["% hold the exponent"] = _percent_holding(exponents, truth.exponent)
            figures["median width"] = float(np.median(np.diff(loads)))
        yield Comparison(name, f"{sets} sets", figures)


def _percent_holding(intervals: Any, value: float) -> float:
    return 100 * float(np.mean((intervals[:, 0] <= value) & (value <= intervals[:, 1])))


def run_rules(seed: int, quick: bool) -> Iterator[Comparison]:
    columns = {"load": "critical_load", "from": "critical_low", "to": "critical_high"}
    columns |= {"nu": "exponent", "nu from": "exponent_low", "nu to": "exponent_high"}
    for name, study in (_QUICK_STUDIES if quick else _STUDIES).items():
        start = time.process_time()
        with TemporaryDirectory() as folder:
            (row,) = sweep({**study, "seed": seed}, folder).transitions
        figures: dict[str, Any] = {title: row[column] for title, column in columns.items()}
        figures |= {"p": row["p_value"], "CPU s": time.process_time() - start}
        yield Comparison(name, "95% intervals", figures)
