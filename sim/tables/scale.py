"""Noticing data on another scale than its encoders expect, such as 0 to 1 for 0 to 255."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import NEVER, Numeric, Quantiser
from ..errors import argument
from .amounts import UnitCheck
from .table import Block, Indices, Table

# Data whose range is this many times wider or narrower than expected is on another scale.
_FACTOR = 10
# A quantiser may have room to spare, so data among its levels must be narrower still.
_QUANTISER_FACTOR = 50
# Fewer values than this may lie close together by chance.
_ENOUGH_VALUES = 50
# Numbers up to this size may be percentages that were written as fractions.
_FRACTION = 2


class ScaleCheck:
    """Follows the ranges and the units of the columns that are compared with levels."""

    def __init__(self, table: Table, columns: Indices, encoders: Sequence[Numeric]) -> None:
        self._table, self._columns, self._encoders = table, columns, encoders
        self._lows, self._highs = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
        self._rows = 0
        self._units = UnitCheck(table, columns)

    def add(self, block: Block, values: NDArray[Any]) -> None:
        """Take the next block, of which `values` are the numbers in these columns."""
        self._units.check(block, values)
        self._lows = np.fmin(self._lows, np.fmin.reduce(values).astype(np.float64))
        self._highs = np.fmax(self._highs, np.fmax.reduce(values).astype(np.float64))
        self._rows += len(values)

    def warning(self) -> Iterator[str]:
        """Warn if most columns are on another scale than in training, or one is by percent.

        Columns with equal encoders are judged together.
        """
        groups: dict[Numeric, list[int]] = {}
        for index, encoder in enumerate(self._encoders):
            groups.setdefault(encoder, []).append(index)
        off_scale, by_percent = [], []
        for encoder, members in groups.items():
            low, high = float(self._lows[members].min()), float(self._highs[members].max())
            if _is_off_scale(encoder, low, high, self._rows * len(members)):
                off_scale += [(index, encoder, low, high) for index in members]
            if _is_off_by_percent(encoder, low, high, self._units.has_percent(members[0])):
                by_percent.append((members[0], encoder, low, high))
        is_general = 2 * len(off_scale) > len(self._encoders)
        if found := off_scale if is_general else by_percent:
            table, (index, encoder, low, high) = self._table, found[0]
            inputs = "quantised already" if isinstance(encoder, Quantiser) else "input bits"
            as_bits = f", or give {argument('bits', True)} if it is {inputs}"
            advice = as_bits if is_general and table.may_be_bits else ""
            yield (
                f"{table.source}: the data seems to be on another scale. In "
                f"{table.column(int(self._columns[index]))} and those like it, values run from "
                f"{low:g} to {high:g}, but {_expected(encoder)}; rescale it{advice}"
            )


def _expected(encoder: Numeric) -> str:
    if encoder.span:
        return "those in training ran from {:g} to {:g}".format(*encoder.span)
    if isinstance(encoder, Quantiser):
        return f"the network's levels run from {encoder.cuts[0]:g} to {encoder.cuts[-1]:g}"
    return f"the network compares them with {encoder.cuts[0]:g}"


def _is_off_scale(encoder: Numeric, low: float, high: float, count: int) -> bool:
    first, last = encoder.cuts[0], encoder.cuts[-1]
    if NEVER in (first, -last):
        return False
    # The two levels of a sign that can give 0 are only a rounding apart.
    last = first if math.isclose(first, last, rel_tol=1e-6, abs_tol=1e-30) else last
    is_varied = count >= _ENOUGH_VALUES and low < high
    all_alike = is_varied and (high < first or low >= last)
    if encoder.span is None and first == last == 0:
        return all_alike  # A sign is the same on every scale, but not after a shift.
    has_steps = isinstance(encoder, Quantiser) and first < last
    # With no record of training, take a bit's levels to lie midway in a range that starts at 0.
    usual = (first, last) if has_steps else (min(0, 2 * first), max(0, 2 * last))
    least, most = encoder.span or usual
    width = most - least
    reach = _FACTOR * (width if encoder.span else max(width, 1))
    too_wide = width > 0 and (high > most + reach or low < least - reach)
    too_narrow = has_steps and is_varied and _QUANTISER_FACTOR * (high - low) < width
    return too_wide or too_narrow or (all_alike and _FACTOR * (high - low) < width)


def _is_off_by_percent(encoder: Numeric, low: float, high: float, has_percent: bool) -> bool:
    """Whether a column seems to have 47% where training had 0.47, or the other way round."""
    if encoder.span is None or low > high:
        return False
    size = max(-low, high)
    if has_percent:
        return max(map(abs, encoder.span)) <= min(_FRACTION, size / _FACTOR)
    # Equal steps, unlike a thermometer's levels, say nothing of where most values were.
    middle = sorted(map(abs, encoder.cuts))[len(encoder.cuts) // 2]
    usual = abs(encoder.fill or 0) if isinstance(encoder, Quantiser) else middle
    return low < high and size <= _FRACTION and _FACTOR * size < usual <= 100 * _FRACTION
