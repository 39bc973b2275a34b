"""Where to put the levels of numeric encoders."""

import math

import numpy as np
from numpy.typing import NDArray

from .encoders import Threshold
from .survey import Survey

# A table this wide is taken for an image if its columns share a range. So is a narrower one whose
# values mostly lie near the ends of the range, where one bit loses little.
_SURELY_IMAGE, _MAYBE_IMAGE = 256, 64
_NEAR_THE_ENDS = 0.85


def default_levels(numeric_columns: int) -> int:
    """4, and up to 16 where columns are few and each has to say more."""
    return min(max(128 // max(numeric_columns, 1), 4), 16)


def quantile_levels(values: NDArray[np.float64], count: int) -> tuple[float, ...]:
    """Up to `count` levels that part the values as evenly as their ties allow."""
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
    """The lower one, which is a value that occurs."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else None


def shared_threshold(survey: Survey, columns: list[int], at: float) -> Threshold:
    """One encoder for like columns, which knows the range and the median of them all."""
    low, high = float(survey.lows[columns].min()), float(survey.highs[columns].max())
    span = (low, high) if low <= high else None
    return Threshold(at, fill=median(survey.sample(columns)), span=span)


def image_threshold(survey: Survey, columns: list[int]) -> float | None:
    """The middle of the columns' common range, if they look like the pixels of an image."""
    if len(columns) < _MAYBE_IMAGE:
        return None
    lows, highs = survey.lows[columns], survey.highs[columns]
    low, high = float(lows.min()), float(highs.max())
    if not 0 < (width := high - low) < math.inf:
        return None
    if np.mean((lows <= low + width / 10) & (highs >= high - width / 10)) < 0.25:
        return None
    middle = low + width / 2
    if len(columns) < _SURELY_IMAGE:
        near_the_ends = np.abs(survey.sample(columns) - middle) >= width / 4
        if near_the_ends.mean() < _NEAR_THE_ENDS:
            return None
    # Bytes, or bytes scaled to 0..1, need not reach both ends to be cut in the usual place.
    whole = survey.whole[columns].all()
    for top, usual in ((255, 128.0), (1, 0.5)):
        if 0 <= low <= top / 10 and 0.9 * top <= high <= top:
            return usual
    return float(math.ceil(middle)) if whole else middle
