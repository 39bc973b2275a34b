"""Which samples each hidden pair stores, and its window, worked out before the trials run.

A trial's samples fall on one or two sides, and each side is cut into groups for its own run of
pairs. The groups of a side differ in size by at most one, so a side needs two windows.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ..errors import check_integer
from .draws import draw_labels
from .jit import kernel
from .steps import Shape, Span, run_steps
from .threefry import DRAW_WORDS
from .vectors import LANES, Words

Window = Callable[[int], tuple[int, int]]
Plans = NDArray[np.int64]

# A plan is indexed by side and then by these. WINDOWS is a, b for the smaller groups, then a, b
# for the larger.
SAMPLES, PAIRS, FIRST_PAIR, WINDOWS = range(4)


def grouped_plans(shape: Shape, pairs: int, window: Window) -> Plans:
    """The paper's one plan: a single side that holds every sample."""
    return np.array([[_side(shape.samples, pairs, 0, _checked(window, shape.inputs))]], np.int64)


def labelled_plans(
    shape: Shape, pairs: int, window: Window, positives: Words, positive_only: bool
) -> Plans:
    """A plan for each number of positive samples. Side 0 holds those, and side 1 the rest."""
    window = _checked(window, shape.inputs)

    def plan(count: int) -> list[list[int]]:
        if positive_only:
            return [_side(count, pairs, 0, lambda size: (window(size)[0], shape.inputs))]
        nearest = (2 * pairs * count + shape.samples) // (2 * shape.samples)
        share = min(max(nearest, 1), pairs - 1)
        return [
            _side(count, share, 0, window),
            _side(shape.samples - count, pairs - share, share, window),
        ]

    return np.array([plan(count) for count in positives.tolist()], np.int64)


def count_positives(shape: Shape, trials: range, threads: int) -> Words:
    """For each trial, how many of its samples have the label +1."""
    return run_steps(
        partial(_count_positives, shape),
        shape,
        trials,
        threads,
        steps=shape.blocks,
        sample_work=0,
        scratch=[shape.block + LANES, DRAW_WORDS],
    )


def _side(samples: int, pairs: int, first_pair: int, window: Window) -> list[int]:
    smaller, larger = (
        window(size) if size else (0, 0) for size in (samples // pairs, -(-samples // pairs))
    )
    return [samples, pairs, first_pair, *smaller, *larger]


def _checked(window: Window, inputs: int) -> Window:
    @cache
    def checked(size: int) -> tuple[int, int]:
        a, b = (
            check_integer(f"an edge of the window for {size} samples", edge, -inputs, inputs)
            for edge in window(size)
        )
        return a, b

    return checked


@kernel
def _count_positives(shape: Shape, span: Span, positives: Words, flips: Words, bits: Words) -> None:
    for index in range(len(positives)):
        trial = span.first_trial + index * span.trial_stride
        total = 0
        for step in range(span.first_step, span.stop_step):
            first = step * shape.block
            count = min(shape.block, shape.samples - first)
            draw_labels(flips, bits, shape.seed, trial, shape.group_size, first, count)
            for sample in range(count):
                total += 1 + flips[sample]
        positives[index] += total
