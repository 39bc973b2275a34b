"""The points from which subsets are taken. docs/formats.md fixes how they are drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, argument
from ..model.bits import unpack
from ..words import as_items, word_count
from .labellings import Floats, signs

POINT_STREAM = 9
MAX_CELLS = 1 << 25

Points = NDArray[Any]


@dataclass(frozen=True)
class Pool:
    """Distinct points, since equal ones cannot take different labels.

    Attributes
    ----------
    indices
        Where each point first occurs in the data, from 0.
    is_cube
        Whether these are all 2^N patterns, in the order of their numbers.
    notes
        What the user should know about how the data was read.
    """

    points: Points
    indices: NDArray[np.intp]
    is_cube: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Points) -> "Pool":
        plain = rows + 0  # Adding 0 turns -0.0 into 0.0.
        _, first = np.unique(as_items(plain), return_index=True)
        first.sort()
        return cls(plain[first], first)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def spread(self) -> float:
        """The sum of the columns' variances."""
        return float(self.points.var(axis=0).sum())


def check_cells(rows: int, inputs: int) -> None:
    if rows * inputs > MAX_CELLS:
        raise InputError(
            f"points times inputs must be at most {MAX_CELLS:,}, not {rows:,} times {inputs:,}; "
            f"give {argument('points', MAX_CELLS // inputs)} or less"
        )


def normal_points(count: int, inputs: int, seed: int) -> Floats:
    """Independent standard normal coordinates."""
    from scipy.special import ndtri

    from ..kernels.trials.draws import stream_words

    check_cells(count, inputs)
    words = stream_words(seed, 0, POINT_STREAM, count * inputs)
    return np.asarray(ndtri(((words >> np.uint64(12)) + 0.5) / 2**52)).reshape(count, inputs)


def binary_pool(count: int, inputs: int, seed: int) -> Pool:
    """Fair +-1 patterns, or the whole cube if it has no more than `count`."""
    from ..kernels.trials.draws import stream_words

    if inputs < count.bit_length():
        numbers = np.arange(1 << inputs)
        return Pool(signs(numbers, inputs), numbers, is_cube=True)
    check_cells(count, inputs)
    words = stream_words(seed, 0, POINT_STREAM, count * word_count(inputs))
    return Pool.of(unpack(words.reshape(count, -1), inputs))
