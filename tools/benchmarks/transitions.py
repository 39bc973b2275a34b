"""Finite-size scaling: how often its interval holds a known answer, and what it finds for rules."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri
from scipy.stats import binom

from ...sim import InputError, Transition, fit_transition, success_curve
from ..studies.sweeping import sweep
from .measuring import Comparison

_RESAMPLES = 200


class Curves(NamedTuple):
    """Made-up curves. `chance` takes N, and the load less the critical one.

    At an equal number of samples, the counts of neighbouring sizes have the correlation `shared`.
    """

    exponent: float
    chance: Callable[[Any, Any], Any]
    sizes: Sequence[int] = (101, 201, 401, 801)
    loads: tuple[float, float] = (0.56, 0.92)
    trials: int = 200
    critical_load: float = 0.7
    shared: float = 0.0

    def fit(self, seed: int) -> Transition:
        rng, listed = np.random.default_rng(seed), np.linspace(*self.loads, 19)
        points = {(n, round(n * load)) for n in self.sizes for load in listed.tolist()}
        n, samples = np.transpose(sorted(points))
        luck = rng.standard_normal((len(self.sizes), samples.max() + 1))
        for row in range(1, len(luck)):
            luck[row] = self.shared * luck[row - 1] + (1 - self.shared**2) ** 0.5 * luck[row]
        ranks = ndtr(luck[np.searchsorted(self.sizes, n), samples])
        chances = self.chance(n, samples / n - self.critical_load)
        won = binom.ppf(ranks, self.trials, np.clip(chances, 1e-12, 1 - 1e-12))
        return fit_transition(n, samples / n, won, self.trials, resamples=_RESAMPLES, seed=seed)


class HebbCurves(NamedTuple):
    """Real curves. The mean error tends to Phi(-sqrt(2 / (pi load))), and scatters as N^(-1/2)."""

    epsilon: float
    loads: tuple[float, float]
    exponent: float = 2

    @property
    def critical_load(self) -> float:
        return float(2 / (np.pi * ndtri(self.epsilon) ** 2))

    def fit(self, seed: int) -> Transition:
        loads, sizes = np.linspace(*self.loads, 16), (101, 201, 401, 801)
        run = partial(success_curve, load=loads, epsilon=self.epsilon, trials=200, seed=seed)
        points = [(n, point.samples, point.success) for n in sizes for point in run(n).curve]
        n, samples, success = np.transpose(points)
        fit = partial(fit_transition, resamples=_RESAMPLES, seed=seed)
        return fit(n, samples / n, success * 200, 200, allowed_errors=self.epsilon * samples)


def _shifted(shift: Callable[[Any], Any]) -> Curves:
    return Curves(2, lambda n, x: ndtr(-2 * (x - shift(n)) * n**0.5))


_CLOSE = Curves(1.25, lambda n, x: ndtr(1 - x * n**0.8), range(9, 26, 2), (0.4, 1.3), 1000)
# Only the logistic shape is among those of the fit. From "shift 1 / N^0.75" on, its law is broken.
TRUTHS: dict[str, Curves | HebbCurves] = {
    "logistic": Curves(2, lambda n, x: expit(-3 * x * n**0.5)),
    "normal": Curves(2, lambda n, x: ndtr(1 - 2 * x * n**0.5)),
    "normal, 30 trials": Curves(2, lambda n, x: ndtr(1 - 2 * x * n**0.5), trials=30),
    "Gumbel": Curves(1.5, lambda n, x: np.exp(-np.exp(0.8 * x * n ** (2 / 3) - 1))),
    "Cauchy": Curves(2, lambda n, x: 0.5 - np.arctan(4 * x * n**0.5 - 1) / np.pi),
    "shift 3 / N": _shifted(lambda n: 3 / n),
    "the same, three sizes": _shifted(lambda n: 3 / n)._replace(sizes=(101, 301, 801)),
    "N = 9 to 25": _CLOSE,
    "the same, correlated": _CLOSE._replace(shared=0.5),
    "shift 1 / N^0.75": _shifted(lambda n: n**-0.75),
    "shift 0.2 / N^0.25": _shifted(lambda n: 0.2 * n**-0.25),
    "shift 0.2 / ln N": _shifted(lambda n: 0.2 / np.log(n)),
    "hebb, epsilon 0.1": HebbCurves(0.1, (0.25, 0.55)),
}

_STUDIES: dict[str, dict[str, Any]] = {
    "exact, odd N = 9 to 25": {
        "rule": "exact",
        "inputs": range(9, 26, 2),
        "load": [load / 100 for load in range(60, 133, 4)],
        "trials": 1000,
    },
    "sbpi, N = 101 to 801": {
        "rule": "sbpi",
        "sweeps": 300,
        "inputs": [101, 201, 401, 801],
        "load": [load / 100 for load in range(60, 85, 2)],
        "trials": 400,
    },
}
_QUICK_STUDIES = {"sbpi, N = 101 to 801": _STUDIES["sbpi, N = 101 to 801"] | {"trials": 20}}


def run_coverage(seed: int, quick: bool) -> Iterator[Comparison]:
    """Fit many sets of counts from each truth. The shares are of the fits that were not refused."""
    sets = 2 if quick else 300
    for number, (name, truth) in enumerate(TRUTHS.items()):
        rng, fits = np.random.default_rng([seed, number]), []
        for _ in range(sets):
            with suppress(InputError):
                fits.append(truth.fit(int(rng.integers(1 << 62))))
        figures: dict[str, float | None] = {"refused": sets - len(fits)}
        if fits:
            loads = np.array([fit.interval for fit in fits])
            exponents = np.array([fit.exponent_interval for fit in fits])
            figures["% hold the load"] = _percent_holding(loads, truth.critical_load)
            figures["% hold the exponent"] = _percent_holding(exponents, truth.exponent)
            figures["median width"] = float(np.median(np.diff(loads)))
            found = np.median([fit.critical_load for fit in fits])
            figures["median error"] = float(found - truth.critical_load)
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
