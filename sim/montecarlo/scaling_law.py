"""The law of finite-size scaling, and its fit to many sets of counts at once.

At size N the chance of success is F((load - midpoint) / width). The width falls as N^-rate, and the
midpoint is the critical load, plus a multiple of the width, plus a shift that falls as 1 / N.
A point's remainder, which rounding took from its allowed errors, adds to that shift.
F is a logistic curve with a bend in each tail, which also comes close to normal and Gumbel curves.

The parameters describe the curve at the middle size, and how it moves with log N. The data fix
those well, whereas the critical load runs off to infinity as the rate nears 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The columns of an array of parameters, which has a row for each fit.
_MIDPOINT, _LOG_SLOPE, _RATE, _DRIFT, _BEND_BELOW, _BEND_ABOVE, _SHIFT, _ROUNDING = range(8)
# A weak pull towards a smooth logistic curve, for data that say little about tails or rounding.
_PULL = np.array([0, 0, 0, 0, 1.0, 1.0, 0, 0.1])
# No outcome is impossible, or one odd trial far out in a tail would decide the fit.
_LEAST_CHANCE = 1e-6
_MOST_STEPS, _SETTLED = 100, 1e-4


def _growth(rate: Floats, logs: Floats) -> Floats:
    """(n^rate - 1) / rate, which becomes log n at a rate of 0."""
    rate = np.where(np.abs(rate) < 1e-9, 1e-9, rate)
    return np.expm1(rate * logs) / rate


def _bent(place: Floats, bend: Floats) -> tuple[Floats, Floats, Floats]:
    """`place`, growing exponentially for a positive bend, and like a logarithm for a negative.

    Also returns the derivatives by both.
    """
    size = np.maximum(np.abs(bend), 1e-6)
    reach = size * np.abs(place)
    grown = np.where(bend > 0, np.expm1(np.minimum(reach, 30)), np.log1p(reach))
    value = np.copysign(grown / size, place)
    steepness = np.where(bend > 0, 1 + grown, 1 / (1 + reach))
    return value, steepness, (place * steepness - value) / np.where(bend > 0, size, -size)


@dataclass(frozen=True)
class ScalingLaw:
    """The law at given points.

    `logs` holds log N for each size, less their mean, and `remainders` are less their mean too.
    Point i is at the size `which[i]`.
    """

    logs: Floats
    which: NDArray[np.intp]
    loads: Floats
    trials: Floats
    remainders: Floats

    @property
    def unknowns(self) -> int:
        return _ROUNDING + bool(np.ptp(self.remainders))

    def rate(self, fits: Floats) -> Floats:
        return fits[:, _RATE]

    def critical_load(self, fits: Floats) -> Floats:
        rate = np.maximum(self.rate(fits), 1e-9)
        way = fits[:, _DRIFT] / (rate * np.exp(fits[:, _LOG_SLOPE]))
        return np.asarray(fits[:, _MIDPOINT] - way)

    def midpoints(self, fits: Floats) -> Floats:
        """The load at which each size succeeds half the time."""
        return np.asarray(fits[:, [_MIDPOINT]] - self._offsets(fits) / self._slopes(fits))

    def distances(self, fits: Floats) -> Floats:
        """How far each load lies above its size's midpoint, with what its remainder adds."""
        rounding = fits[:, [_ROUNDING]] * self._teeth(fits) / self._slopes(fits)[:, self.which]
        return np.asarray(self.loads - self.midpoints(fits)[:, self.which] + rounding)

    def _teeth(self, fits: Floats) -> Floats:
        """The remainders over N, in widths, but for a common factor."""
        return self.remainders * np.exp((fits[:, [_RATE]] - 1) * self.logs)[:, self.which]

    def _slopes(self, fits: Floats) -> Floats:
        return np.exp(fits[:, [_LOG_SLOPE]] + fits[:, [_RATE]] * self.logs)

    def _offsets(self, fits: Floats, nudge: float = 0.0) -> Floats:
        """How far each size's midpoint lies below that of the middle size, in widths."""
        rate = fits[:, [_RATE]] + nudge
        drift = fits[:, [_DRIFT]] * _growth(rate, self.logs)
        return drift + fits[:, [_SHIFT]] * _growth(rate - 1, self.logs)

    def chances(self, fits: Floats) -> Floats:
        return self._evaluate(fits)[0]

    def _evaluate(self, fits: Floats) -> tuple[Floats, Floats]:
        """The chance of success at each point, and its derivative by each parameter."""
        at, rate, slopes = self.which, fits[:, [_RATE]], self._slopes(fits)[:, self.which]
        stretched = (self.loads - fits[:, [_MIDPOINT]]) * slopes
        teeth = self._teeth(fits)
        rounding = fits[:, [_ROUNDING]] * teeth
        place = stretched + self._offsets(fits)[:, at] + rounding
        is_above = place > 0
        bend = np.where(is_above, fits[:, [_BEND_ABOVE]], fits[:, [_BEND_BELOW]])
        logit, steepness, bending = _bent(place, bend)
        signed = np.tanh(-logit / 2)
        by_logit = (signed**2 - 1) / 4
        by_place, by_bend = by_logit * steepness, by_logit * bending
        by_rate = (self._offsets(fits, 1e-4) - self._offsets(fits, -1e-4)) / 2e-4
        derivatives = (
            -by_place * slopes,
            by_place * stretched,
            by_place * ((stretched + rounding) * self.logs[at] + by_rate[:, at]),
            by_place * _growth(rate, self.logs)[:, at],
            by_bend * ~is_above,
            by_bend * is_above,
            by_place * _growth(rate - 1, self.logs)[:, at],
            by_place * teeth,
        )
        return 0.5 + (0.5 - _LEAST_CHANCE) * signed, np.stack(derivatives, axis=1)

    def deviance(self, chances: Floats, successes: NDArray[Any]) -> Floats:
        """Twice the binomial log-likelihood that is lost against meeting every point exactly."""
        from scipy.special import rel_entr

        expected = self.trials * chances
        lost = rel_entr(successes, expected)
        lost += rel_entr(self.trials - successes, self.trials - expected)
        return np.asarray(2 * lost.sum(axis=1))

    def first_guess(self, successes: Floats) -> Floats:
        """From each size alone: the areas under p and p (1 - p) give its midpoint and its width."""
        midpoints, widths = np.empty((2, len(self.logs)))
        for size in range(len(self.logs)):
            loads, p = (x[self.which == size] for x in (self.loads, successes / self.trials))
            midpoints[size] = loads[0] + np.trapezoid(p, loads)
            widths[size] = np.trapezoid(p * (1 - p), loads)
        fits = np.zeros((1, len(_PULL)))
        fits[0, [_RATE, _LOG_SLOPE]] = np.polyfit(self.logs, -np.log(widths), 1)
        moved = (_growth(fits[:, [_RATE]], self.logs) / self._slopes(fits))[0]
        terms = np.column_stack([np.ones_like(moved), -moved])
        fits[0, [_MIDPOINT, _DRIFT]] = np.linalg.lstsq(terms, midpoints)[0]
        return fits

    def fit(self, successes: NDArray[Any], start: Floats) -> Floats:
        """The likeliest parameters for each row of counts, by Fisher scoring with damping.

        Written out, since a bootstrap's thousand fits then take one pass over arrays.
        """
        fits = np.repeat(start, len(successes), axis=0)
        damping, active = np.full(len(fits), 1e-4), np.arange(len(fits))
        chances, slopes = (np.repeat(x, len(fits), axis=0) for x in self._evaluate(start))
        costs = self.deviance(chances, successes) + fits**2 @ _PULL
        for _ in range(_MOST_STEPS):
            now, counts, p, by = fits[active], successes[active], chances[active], slopes[active]
            weighted = by / (p * (1 - p))[:, None]
            score = weighted @ (counts - self.trials * p)[..., None] - (now * _PULL)[..., None]
            information = (weighted * self.trials) @ by.swapaxes(1, 2) + np.diag(_PULL + 1e-9)
            information *= 1 + damping[active, None, None] * np.eye(len(_PULL))
            step = np.linalg.solve(information, score)
            tried = now + step[..., 0]
            with np.errstate(all="ignore"):  # A step that overflows is no better, and is dropped.
                p, by = self._evaluate(tried)
                cost = self.deviance(p, counts) + tried**2 @ _PULL
            gains = (cost < costs[active]) & np.isfinite(by).all(axis=(1, 2))
            better = active[gains]
            fits[better], costs[better] = tried[gains], cost[gains]
            chances[better], slopes[better] = p[gains], by[gains]
            damping[active] *= np.where(gains, 0.2, 10)
            active = active[(step * score).sum(axis=(1, 2)) > _SETTLED]
            if not len(active):
                break
        return fits
