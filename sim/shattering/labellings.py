"""The labellings of a subset, hardest first. Bit i of a labelling's number is point i's label."""

import numpy as np
from numpy.typing import NDArray

from ..words import Signs

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

# Most subsets fail early, so only this many labellings are ranked at first.
_HEAD = 64
_RIDGE = 1e-9


def signs(numbers: Numbers, size: int) -> Signs:
    """The labellings with these numbers, as (labellings, size) of +-1."""
    return (2 * (numbers[:, None] >> np.arange(size) & 1) - 1).astype(np.int8)


def gaussian_kernel(points: Floats, spread: float) -> Floats:
    """Similarities of points whose columns' variances add up to `spread`."""
    offsets = points - points[0]
    products = offsets @ offsets.T
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return np.asarray(np.exp(-distances / (8 * spread or 1)))


def linear_kernel(points: Floats) -> Floats:
    """Similarities of +-1 points, as a unit without a bias sees them."""
    return np.asarray(points @ points.T / points.shape[1])


class Labellings:
    """A subset's labellings, the hardest to learn first.

    Hardness is y' K^-1 y: the squared norm of the smoothest function with the values y.
    A labelling and its complement rank alike and mostly fare alike, so the complements come after
    all the others, or not at all if the rule is `symmetric`.
    """

    def __init__(self, kernel: Floats, *, symmetric: bool) -> None:
        self._size = len(kernel)
        self._half = 1 << (self._size - 1)
        self._inverse = np.linalg.inv(kernel + _RIDGE * np.eye(self._size))
        self._ranked: Numbers = np.empty(0, np.int64)
        self.count = self._half if symmetric else 2 * self._half

    def take(self, start: int, stop: int) -> Signs:
        """The labellings from rank `start` up to rank `stop`."""
        if min(stop, self._half) > len(self._ranked):
            self._ranked = self._hardest(min(_HEAD, self._half) if stop <= _HEAD else self._half)
        is_complement, place = np.divmod(np.arange(start, stop), self._half)
        return signs(self._ranked[place] ^ -is_complement, self._size)

    def _hardest(self, count: int) -> Numbers:
        """The first `count` or more of the labellings that give the last point -1."""
        # Splitting the points in two makes the table of all scores one small matrix product.
        cut, inverse = self._size // 2, self._inverse
        low = signs(np.arange(1 << cut), cut)
        high = signs(np.arange(self._half >> cut), self._size - cut)
        scores = 2 * (high @ inverse[cut:, :cut]) @ low.T
        scores += (low @ inverse[:cut, :cut] * low).sum(axis=1)
        scores += (high @ inverse[cut:, cut:] * high).sum(axis=1)[:, None]
        ease = -scores.ravel()
        kept = np.flatnonzero(ease <= np.partition(ease, count - 1)[count - 1])
        return kept[np.argsort(ease[kept], kind="stable")][:count]
