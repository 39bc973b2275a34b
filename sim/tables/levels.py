"""Fitting the levels with which columns of numbers are compared."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import Numeric, Quantiser, Thermometer, Threshold, even_levels
from .survey import Survey

# 256 columns that share a range are taken for an image. So are 64, if most values lie near the
# ends of the range, since one bit then loses little.
_SURELY_IMAGE, _MAYBE_IMAGE = 256, 64
_NEAR_THE_ENDS = 0.85
# A quantiser's level lies this far along its step. Short decimals would fall on the very middle,
# and then a float32 copy of the data could give other integers.
_NEARLY_HALF = 0.5 - 1 / 1009

Span = tuple[float, float]


def default_levels(numeric_columns: int) -> int:
    """A thermometer's levels: 4, or up to 16 if there are few numeric columns."""
    return min(max(512 // max(numeric_columns, 1), 4), 16)


def quantile_levels(values: NDArray[np.float64], count: int) -> tuple[float, ...]:
    """Up to `count` levels that split the values as evenly as their ties allow."""
    distinct, repeats = np.unique(values, return_counts=True)
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > count:
        below = np.cumsum(repeats)[:-1]
        wanted = np.arange(1, count + 1) * len(values) / (count + 1)
        gaps = np.unique(np.searchsorted((below[:-1] + below[1:]) / 2, wanted))
    return tuple(_between(float(distinct[gap]), float(distinct[gap + 1])) for gap in gaps)


def _between(low: float, high: float) -> float:
    """A short decimal well inside a gap, so that rounding the data cannot change a bit."""
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    for digits in range(1, 18):
        level = float(f"{middle:.{digits}g}")
        if abs(level - middle) <= slack and low < level <= high:
            return level
    return high


def median(values: NDArray[np.float64]) -> float | None:
    """The lower median, which is always one of the values."""
    # np.partition takes ten times as long where most values are equal, as pixels are.
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else None


def bit_encoder(levels: tuple[float, ...], **common: Any) -> Numeric:
    return Thermometer(levels, **common) if levels[1:] else Threshold(levels[0], **common)


def equal_steps(
    ends: Span, low: int, count: int, fill: float | None, span: Span | None
) -> Quantiser:
    """Round the numbers between two `ends` to `count` integers, of which the least is `low`."""
    step = (ends[1] - ends[0]) / (count - 1)
    first, last = ends[0] + _NEARLY_HALF * step, ends[1] - (1 - _NEARLY_HALF) * step
    # A step may be finer than a float, and the least value must still reach no level.
    first = max(first, math.nextafter(ends[0], math.inf))
    return Quantiser(even_levels(first, max(first, last), count - 1), low, fill=fill, span=span)


def common_span(survey: Survey, columns: list[int]) -> Span | None:
    """The least and the greatest finite number in some columns, if they hold any."""
    low, high = float(survey.lows[columns].min()), float(survey.highs[columns].max())
    return (low, high) if low <= high else None


def shared_encoder(survey: Survey, columns: list[int], levels: tuple[float, ...]) -> Numeric:
    """One encoder for several columns, with the range and the median of them all."""
    fill = median(survey.sample(columns))
    return bit_encoder(levels, fill=fill, span=common_span(survey, columns))


def looks_like_pixels(survey: Survey, columns: list[int]) -> bool:
    """Whether there are many columns, and a good share of them fill their common range."""
    if len(columns) < _MAYBE_IMAGE:
        return False
    lows, highs = survey.lows[columns], survey.highs[columns]
    low, high = float(lows.min()), float(highs.max())
    if not 0 < (width := high - low) < math.inf:
        return False
    return bool(np.mean((lows <= low + width / 10) & (highs >= high - width / 10)) >= 0.25)


def image_threshold(survey: Survey, columns: list[int]) -> float | None:
    """The `middle_level` of the columns, if they look like pixels for which one bit will do."""
    if not looks_like_pixels(survey, columns):
        return None
    if len(columns) < _SURELY_IMAGE:
        low, high = survey.lows[columns].min(), survey.highs[columns].max()
        width = high - low
        near_the_ends = np.abs(survey.sample(columns) - (low + width / 2)) >= width / 4
        if near_the_ends.mean() < _NEAR_THE_ENDS:
            return None
    return middle_level(survey, columns)


def middle_level(survey: Survey, columns: list[int]) -> float:
    """A level in the middle of the columns' common range."""
    low, high = float(survey.lows[columns].min()), float(survey.highs[columns].max())
    middle = low + (high - low) / 2
    # Bytes, or bytes scaled to 0..1, get the usual threshold even if they miss the range's ends.
    for top, usual in ((255, 128.0), (1, 0.5)):
        if 0 <= low <= top / 10 and 0.9 * top <= high <= top:
            middle = usual
    return math.ceil(middle) if survey.whole[columns].all() else middle
