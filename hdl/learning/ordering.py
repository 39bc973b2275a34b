"""The order in which a host sends a whole set of samples."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...sim.errors import InputError, check_integer
from .options import MAX_PAIRS


def learning_groups(y: ArrayLike, pairs: int | None = None) -> list[NDArray[np.intp]]:
    """For each pair in turn, the indices of the samples that `train(x, y, "hebb", pairs)` gives it.

    A group may be empty. Without `pairs` there is one. `y` holds +-1, 0/1 or bool.
    """
    labels = np.asarray(y)
    if labels.ndim != 1 or not len(labels) or not np.isin(labels, (-1, 0, 1)).all():
        raise InputError("y must be a flat list of at least one label, as +-1, 0/1 or bool")
    positive, count = labels > 0, len(labels)
    if pairs is None:
        return [np.arange(count)]
    pairs = check_integer("pairs", pairs, 2, MAX_PAIRS)
    share = (2 * pairs * int(positive.sum()) + count) // (2 * count)  # Half rounds up.
    share = min(max(share, 1), pairs - 1)
    return _cut(np.flatnonzero(positive), share) + _cut(np.flatnonzero(~positive), pairs - share)


def _cut(rows: NDArray[np.intp], groups: int) -> list[NDArray[np.intp]]:
    return np.split(rows, np.arange(1, groups) * len(rows) // groups)
