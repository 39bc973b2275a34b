"""Counts the levels that each cell of a table reaches, at a cost that does not grow with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..words import read_only
from .runtime.jit import kernel

Floats = NDArray[np.float64]

# With up to this many lists, the counts for all 256 bytes stay in a cache.
_MOST_TABLES = 256


class Ladders:
    """Lists of levels that never fall. Column i is compared with the list `which[i]`."""

    def __init__(self, lists: Sequence[Sequence[float]], which: NDArray[np.intp]) -> None:
        # No value is below the first rung or, as NaN, reaches the last.
        self._rungs = np.concatenate([np.array((-np.inf, *each, np.nan)) for each in lists])
        counts = np.array([len(each) for each in lists])
        starts = np.cumsum(counts + 2) - (counts + 2)
        firsts = self._rungs[starts + 1]
        with np.errstate(all="ignore"):
            slopes = (counts - 1) / (self._rungs[starts + counts] - firsts)
        self._columns = starts[which], counts[which], firsts[which], slopes[which]
        self._which = which
        self._by_byte = None
        if len(lists) <= _MOST_TABLES:
            counted = [np.searchsorted(each, np.arange(256), "right") for each in lists]
            self._by_byte = np.array(counted, np.uint16)

    def reached(self, cells: NDArray[Any]) -> NDArray[np.uint16]:
        """How many of its column's levels each cell reaches, in float64. NaN reaches none."""
        out = np.empty(cells.shape, np.uint16)
        if cells.dtype == np.uint8 and self._by_byte is not None:
            _look_up(read_only(cells), self._by_byte, self._which, out)
        else:
            floats = cells if cells.dtype == np.float32 else cells.astype(np.float64, copy=False)
            _reached(read_only(floats), self._rungs, *self._columns, out)
        return out


@kernel
def _look_up(
    cells: NDArray[np.uint8],
    tables: NDArray[np.uint16],
    which: NDArray[np.intp],
    out: NDArray[np.uint16],
) -> None:
    for row in range(len(cells)):
        for column in range(len(which)):
            out[row, column] = tables[which[column], cells[row, column]]


@kernel
def _reached(
    cells: NDArray[Any],
    rungs: Floats,
    starts: NDArray[np.int64],
    counts: NDArray[np.int64],
    firsts: Floats,
    slopes: Floats,
    out: NDArray[np.uint16],
) -> None:
    for row in range(len(cells)):
        for column in range(len(starts)):
            value, start, count = np.float64(cells[row, column]), starts[column], counts[column]
            # Levels are nearly always evenly spaced, and then this guess is at most one off.
            guess = (value - firsts[column]) * slopes[column] + 1
            rung = start + int(min(guess if guess > 0 else 0.0, count))
            rung += np.int64(value >= rungs[rung + 1]) - np.int64(value < rungs[rung])
            if value < rungs[rung] or value >= rungs[rung + 1]:
                rung, beyond = start, start + count + 1
                while beyond - rung > 1:
                    middle = (rung + beyond) >> 1
                    rung, beyond = (middle, beyond) if value >= rungs[middle] else (rung, middle)
            out[row, column] = rung - start
