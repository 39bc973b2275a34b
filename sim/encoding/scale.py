"""Noticing data on another scale than an encoding was made for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .encoders import Numeric

# How many times wider, or narrower, than the expected range is plainly another scale.
_FACTOR = 10
# Fewer values may well lie close together by chance.
_ENOUGH_VALUES = 50


class ScaleWatch:
    """Keeps each numeric column's range. Columns with equal encoders are judged together."""

    def __init__(self, encoders: Sequence[Numeric]) -> None:
        self._encoders = encoders
        self._lows = np.full(len(encoders), np.inf)
        self._highs = np.full(len(encoders), -np.inf)
        self._rows = 0

    def add(self, values: NDArray[Any]) -> None:
        """`values` has a row for each encoder, and NaN where one is missing."""
        self._lows = np.fmin(self._lows, np.fmin.reduce(values, axis=1))
        self._highs = np.fmax(self._highs, np.fmax.reduce(values, axis=1))
        self._rows += values.shape[1]

    def complaint(self) -> tuple[int, str] | None:
        """If most columns are on another scale: the first of them, and how it differs."""
        groups: dict[Numeric, list[int]] = {}
        for index, encoder in enumerate(self._encoders):
            groups.setdefault(encoder, []).append(index)
        complaints, columns = [], 0
        for encoder, members in groups.items():
            low, high = float(self._lows[members].min()), float(self._highs[members].max())
            if _is_off_scale(encoder, low, high, self._rows * len(members)):
                columns += len(members)
                expected = (
                    "those in training ran from {:g} to {:g}".format(*encoder.span)
                    if encoder.span
                    else f"the network compares them with {encoder.cuts[0]:g}"
                )
                complaints.append(
                    (members[0], f"values run from {low:g} to {high:g}, but {expected}")
                )
        return complaints[0] if 2 * columns > len(self._encoders) else None


def _is_off_scale(encoder: Numeric, low: float, high: float, count: int) -> bool:
    first, last = encoder.cuts[0], encoder.cuts[-1]
    all_alike = count >= _ENOUGH_VALUES and low < high and (high < first or low >= last)
    if encoder.span is None and first == last == 0:
        return all_alike  # A sign is the same on every scale, but not after a shift.
    # With no record of training, take the levels to lie midway in a range that starts at 0.
    least, most = encoder.span or (min(0, 2 * first), max(0, 2 * last))
    width = most - least
    reach = _FACTOR * (width if encoder.span else max(width, 1))
    too_wide = width > 0 and (high > most + reach or low < least - reach)
    return too_wide or (all_alike and _FACTOR * (high - low) < width)
