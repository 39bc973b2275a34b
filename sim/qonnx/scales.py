"""Finds small integer scales and biases that rank the classes as real-valued scores do.

`table` has the score of each class, in its columns, for each of the `fields`, in its rows.
"""

import numpy as np

from ..limits import MAX_BIAS, MAX_SCALE
from .graph import Tensor

_LARGEST_EXACT = 1 << 26  # Larger scales could only follow the errors of float32 more closely.
_MOST_SCORES = 1 << 20  # Among so many, float32 has rounded some out of any line's order.
_MOST_WORK = 1 << 26
_MOST_PASSES = 32


def fit_lines(fields: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's slope, and its score at the field 0."""
    centred, means = fields[:, 0] - fields.mean(), table.mean(axis=0)
    slopes = centred @ (table - means) / (centred @ centred)
    return slopes, means - slopes * fields.mean()


def exact_scales(fields: Tensor, table: Tensor, places: Tensor) -> tuple[Tensor, Tensor] | None:
    """Scales and biases that sort every (field, class) as `table` does, if any are found.

    A tie goes to the class with the lower of the `places`. Each size of scales is tried in turn.
    Every two neighbours in the order then bound the difference of two biases, and raising biases
    until no bound is broken finds a solution if there is one.
    """
    if table.size > _MOST_SCORES:
        return None
    slopes, intercepts = _in_steepest_slopes(fields, table)
    rows, classes = np.indices(table.shape).reshape(2, -1)
    order = np.lexsort((-rows * slopes[classes], places[classes], -table.ravel()))
    field, classes = fields[rows[order], 0], classes[order]
    # Neighbours of the same two classes stand together, and only the tightest of them counts.
    pairs = classes[:-1] * len(slopes) + classes[1:]
    upper = np.argsort(pairs, kind="stable")
    starts = np.flatnonzero(np.diff(pairs[upper], prepend=-1))
    winner, loser, winning, losing = (a[upper + i] for a in (classes, field) for i in (0, 1))
    strict = places[winner] > places[loser]
    raised, raising = winner[starts], loser[starts]
    passes = min(len(slopes), _MOST_PASSES)
    tries = np.clip(_MOST_WORK // (table.size + passes * len(starts)), 16, 4096)
    for size in _sizes(fields, _LARGEST_EXACT, tries):
        scales, biases = (np.rint(size * each).astype(np.int64) for each in (slopes, intercepts))
        leads = scales[loser] * losing - scales[winner] * winning + strict
        leads = np.maximum.reduceat(leads, starts)
        for _ in range(passes + 1):
            needed = biases[raising] + leads
            if (biases[raised] >= needed).all():
                return scales, biases - (biases.min() + biases.max()) // 2
            np.maximum.at(biases, raised, needed)
    return None


def close_scales(fields: Tensor, table: Tensor, tolerance: float) -> tuple[Tensor, Tensor, float]:
    """Scales and biases whose scores follow `table` to within about `tolerance`.

    The last result is the greatest difference of two scores that they can rank otherwise.
    """
    slopes, intercepts = _in_steepest_slopes(fields, table)
    steepest = abs(fit_lines(fields, table)[0]).max()
    for size in _sizes(fields, MAX_SCALE, 1024):
        scales, biases = np.rint(size * slopes), np.rint(size * intercepts)
        errors = abs(scales / size - slopes) * fields.max() + abs(biases / size - intercepts)
        if errors.max() * steepest <= tolerance:
            break
    spread = np.ptp(table - (scales * fields + biases) * (steepest / size))
    return scales.astype(np.int64), biases.astype(np.int64), float(spread)


def _in_steepest_slopes(fields: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    slopes, intercepts = fit_lines(fields, table)
    steepest = abs(slopes).max()
    return slopes / steepest, (intercepts - (intercepts.min() + intercepts.max()) / 2) / steepest


def _sizes(fields: Tensor, most: int, count: int) -> Tensor:
    """Rising candidates for the largest scale."""
    largest = min(most, MAX_BIAS // (8 * int(fields.max())))
    return np.unique(np.rint(np.geomspace(1, largest, count)))
