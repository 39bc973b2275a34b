"""The order in which a host sends a whole set of samples."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....sim.errors import InputError, check_integer
from ....sim.rules.hebb import split_by_label
from .options import MAX_PAIRS


def learning_groups(y: ArrayLike, pairs: int | None = None) -> list[NDArray[np.intp]]:
    """For each pair in turn, the indices of the samples that `train(x, y, "hebb", pairs)` gives it.

    A group may be empty. Without `pairs` there is one. `y` holds +-1, 0/1 or bool.
    """
    labels = np.asarray(y)
    if labels.ndim != 1 or not len(labels) or not np.isin(labels, (-1, 0, 1)).all():
        raise InputError("y must be a flat list of at least one label, as +-1, 0/1 or bool")
    if pairs is None:
        return [np.arange(len(labels))]
    positives, negatives = split_by_label(labels > 0, check_integer("pairs", pairs, 2, MAX_PAIRS))
    return positives + negatives
