"""`fit_transition`: the critical load that curves at several sizes point to, if they can tell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, argument, check_integer
from ..limits import MAX_SEED
from ..words import slices
from .scaling_law import Floats, ScalingLaw

# Sizes count as different only from this ratio on, and the largest needs this ratio to the least.
_APART, _LEAST_RANGE = 1.2, 2
# A curve must begin above 1 - _ENDS and end below _ENDS, and have two points off its plateaus.
_ENDS, _PLATEAU = 0.25, 0.02
_LEAST_P_VALUE = 0.01
# At a lower rate, halving the width would take over a thousand times the size.
_LEAST_RATE = 0.1
# How far the estimate may lie from the largest size's midpoint, as a share of that midpoint.
_FARTHEST = 0.25
_POINTS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class ScaledPoint:
    """One measured point of a `Transition`.

    Attributes
    ----------
    size, load, successes, trials
        As given.
    fitted
        The chance of success by the fit.
    scaled_load
        (load - midpoint) * size^(1 / exponent), where the midpoint is the load at which the fit has
        this size succeed half the time, with this point's rounding of its allowed errors. Against
        this, all sizes fall on one curve.
    """

    size: float
    load: float
    successes: int
    trials: int
    fitted: float
    scaled_load: float


@dataclass(frozen=True)
class Transition:
    """The result of `fit_transition`. Its intervals cover sampling error, and not the model's.

    Attributes
    ----------
    critical_load, interval
        Where success would drop from 1 to 0 at an infinite size, and its 95% interval.
    exponent, exponent_interval
        nu, for a transition whose width falls as size^(-1 / nu), and its 95% interval.
    deviance, degrees_of_freedom, p_value
        The misfit, the points less the parameters, and the share of resamples that fit no better.
    points : tuple of ScaledPoint
        In order of size and load.
    """

    critical_load: float
    interval: tuple[float, float]
    exponent: float
    exponent_interval: tuple[float, float]
    deviance: float
    degrees_of_freedom: int
    p_value: float
    points: tuple[ScaledPoint, ...]


def fit_transition(
    sizes: ArrayLike,
    loads: ArrayLike,
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    resamples: int = 1000,
    seed: int = 0,
    allowed_errors: ArrayLike = 0,
) -> Transition:
    """Fit success curves at several sizes by finite-size scaling, and find their critical load.

    The chance of success is taken to be F((load - critical_load - b / size) * size^(1 / exponent)),
    for one falling curve F of a flexible shape. The likelihood is binomial, and the intervals come
    from fitting counts that are drawn from the fitted curves.

    Parameters
    ----------
    sizes, loads, successes, trials : arrays of numbers
        For each point: N, its load, and how many of how many trials succeeded. They are broadcast
        against each other, so `trials` may be one number.
    resamples, seed : int
        How many sets of counts the bootstrap draws, and what decides them.
    allowed_errors : array of numbers
        For each point, epsilon * samples, not rounded. A trial is allowed only the whole part,
        which makes curves jagged, so b gains a fitted multiple of the remainder.

    Returns
    -------
    Transition

    Raises
    ------
    InputError
        If the numbers are wrong, or cannot carry an extrapolation. It says what to measure instead.

    Examples
    --------
    >>> n, load = np.meshgrid([100, 400, 1600], np.linspace(0.5, 0.9, 21))
    >>> successes = np.round(500 / (1 + np.exp(2 * (load - 0.7) * n**0.5)))
    >>> found = fit_transition(n, load, successes, 500)
    >>> round(found.critical_load, 2), round(found.exponent, 1)
    (0.7, 2.0)
    """
    resamples = check_integer(argument("resamples"), resamples, 200, 10**6)
    rng = np.random.default_rng(check_integer(argument("seed"), seed, 0, MAX_SEED))
    size, load, won, tried, allowed = _checked(sizes, loads, successes, trials, allowed_errors)
    distinct, which = np.unique(size, return_inverse=True)
    _check_sizes(distinct)
    for each in distinct:
        _check_span(each, load[size == each], (won / tried)[size == each])

    logs = np.log(distinct)
    left = np.rint(allowed * 1e6) % 1e6 / 1e6  # 0.29 * 100 falls just short of 29.
    law = ScalingLaw(logs - logs.mean(), which, load, tried, left - left.mean())
    if len(load) < law.unknowns + 3:
        raise InputError(f"{len(load)} points are too few to test a fit; measure more loads")
    best = law.fit(won[None], law.first_guess(won))
    chances = law.chances(best)
    (deviance,), (rate,) = law.deviance(chances, won[None]), law.rate(best)
    criticals, rates, deviances = _bootstrap(law, best, resamples, rng)
    (low, high), (slow, fast) = _interval(criticals), _interval(rates)
    p_value = (1 + int(np.count_nonzero(deviances >= deviance))) / (1 + resamples)

    if p_value < _LEAST_P_VALUE:
        raise InputError(
            f"the curves do not collapse onto one (p = {p_value:.2g}); leave out the smallest N "
            "or the loads far from the transition, and do not mix odd and even N or samples"
        )
    if min(slow, rate) < _LEAST_RATE:
        raise InputError(
            f"the transition does not clearly sharpen: its width goes as N to a power from "
            f"{-fast:.2f} to {-slow:.2f}; measure a wider range of N, or more trials"
        )
    critical, (midpoints,) = float(law.critical_load(best)[0]), law.midpoints(best)
    _check_reach(critical, high - low, distinct[-1], midpoints[-1])
    scaled = law.distances(best)[0] * size**rate
    columns = (size, load, won.astype(int), tried.astype(int), chances[0], scaled)
    return Transition(
        critical_load=critical,
        interval=(low, high),
        exponent=1 / float(rate),
        exponent_interval=(1 / fast, 1 / slow),
        deviance=float(deviance),
        degrees_of_freedom=len(load) - law.unknowns,
        p_value=p_value,
        points=tuple(map(ScaledPoint, *(column.tolist() for column in columns))),
    )


def _bootstrap(law: ScalingLaw, best: Floats, resamples: int, rng: np.random.Generator) -> Floats:
    """The critical loads, rates and deviances of fits to counts that are drawn from `best`."""
    trials, chances = law.trials.astype(np.int64), law.chances(best)[0]
    found = np.empty((3, resamples))
    for part in slices(resamples, max(1, _POINTS_AT_ONCE // len(trials))):
        counts = rng.binomial(trials, chances, (found[0, part].size, len(trials)))
        fits = law.fit(counts, best)
        deviances = law.deviance(law.chances(fits), counts)
        found[:, part] = law.critical_load(fits), law.rate(fits), deviances
    return found


def _interval(resampled: Floats) -> list[float]:
    # numpy's default quantiles lie too far in: between them are 94% of further draws, from 200.
    return list(map(float, np.quantile(resampled, [0.025, 0.975], method="weibull")))


def _checked(*columns: ArrayLike) -> Floats:
    """The five columns, with the points in order of size and load."""
    try:
        arrays = np.broadcast_arrays(*(np.asarray(column, float) for column in columns))
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            "sizes, loads, successes, trials and allowed_errors need one number for every point"
        ) from None
    points = np.reshape(arrays, (5, arrays[0].size))
    if not ((np.abs(points) < 1e15).all() and (points[:2] > 0).all()):
        raise InputError("sizes and loads must be above 0, and every number finite and below 1e15")
    if (points[4] < 0).any():
        raise InputError("allowed_errors must be at least 0; give epsilon * samples")
    counts = np.rint(points[2:4])
    won, tried = counts
    if (np.abs(points[2:4] - counts) > 0.01).any() or (
        (won < 0) | (won > tried) | (tried < 1)
    ).any():
        raise InputError(
            "successes must be whole numbers from 0 to trials, and trials whole numbers from 1; "
            "give counts, not fractions"
        )
    points[2:4] = counts
    points = points[:, np.lexsort(points[1::-1])]
    for size, load in points[:2, 1:].T[(np.diff(points[:2]) == 0).all(axis=0)]:
        raise InputError(
            f"the load {load:g} at N = {size:.10g} is given twice; add its counts up if they are "
            "from different trials, and else keep one"
        )
    return points


def _check_sizes(sizes: Floats) -> None:
    if len(sizes) < 3:
        raise InputError(
            f"a fit needs at least three sizes, not {len(sizes)}; measure four or more N, "
            "each about twice the last"
        )
    count, last = 0, 0.0
    for size in sizes:
        if size >= _APART * last:
            count, last = count + 1, size
    if count < 3 or sizes[-1] < _LEAST_RANGE * sizes[0]:
        raise InputError(
            f"the sizes from {sizes[0]:.10g} to {sizes[-1]:.10g} lie too close together; measure "
            f"three N that are {_APART - 1:.0%} apart, the largest at least twice the smallest"
        )


def _check_span(size: float, loads: Floats, success: Floats) -> None:
    where = f"at N = {size:.10g}"
    for end, falls_short, side in (
        (0, success[0] < 1 - _ENDS, "lower"),
        (-1, success[-1] > _ENDS, "higher"),
    ):
        if falls_short:
            raise InputError(
                f"the curve {where} does not span the transition: it {'ends' if end else 'begins'} "
                f"with a success of {success[end]:.2f} at the load {loads[end]:.4g}; "
                f"measure {side} loads too"
            )
    if np.count_nonzero(np.abs(success - 0.5) < 0.5 - _PLATEAU) < 2:
        after = int(np.argmax(success < 0.5))
        raise InputError(
            f"fewer than two loads lie within the transition {where}; measure more trials, or "
            f"more loads from {loads[after - 1]:.4g} to {loads[min(after + 1, len(loads) - 1)]:.4g}"
        )


def _check_reach(critical: float, width: float, largest: float, midpoint: float) -> None:
    """Refuse an estimate that rests on the law far more than on the measurements."""
    if abs(critical - midpoint) > _FARTHEST * midpoint:
        raise InputError(
            f"the transition is at {midpoint:.3g} for N = {largest:.10g}, and its limit would lie "
            "far from there, if it has one; measure larger N"
        )
    if width > 2 * _FARTHEST * midpoint:
        raise InputError(
            "the critical load is too uncertain to be of use; measure more trials, or a wider "
            "range of N"
        )
