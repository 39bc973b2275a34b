"""Subsets of a pool's points, each as rising places in the pool."""

from collections.abc import Iterator
from functools import cache
from itertools import count, permutations
from math import factorial

import numpy as np
from numpy.typing import NDArray

SUBSET_STREAM = 10
# Up to here, a subset of the cube fits a word.
MAX_SYMMETRY_INPUTS = 6

Subset = tuple[int, ...]


def random_subsets(points: int, size: int, seed: int) -> Iterator[Subset]:
    """Uniform subsets by Floyd's algorithm, without repeats. Take fewer than there are."""
    from ..kernels.trials.draws import stream_words

    seen: set[Subset] = set()
    for trial in count(size << 32):
        chosen: set[int] = set()
        words = stream_words(seed, trial, SUBSET_STREAM, size).tolist()
        for last, word in enumerate(words, points - size):
            place = word % (last + 1)
            chosen.add(last if place in chosen else place)
        if (subset := tuple(sorted(chosen))) not in seen:
            seen.add(subset)
            yield subset


def symmetry_count(inputs: int) -> int:
    """The ways to permute and negate the inputs."""
    return factorial(inputs) << inputs


def unlike_subsets(inputs: int, size: int) -> Iterator[Subset]:
    """The subsets of the cube that no symmetry turns into an earlier one, in lexicographic order.

    Such a subset without its last point is one as well, so they are grown a point at a time.
    """
    images = _point_images(inputs)

    def grow(subset: Subset, masks: NDArray[np.uint64]) -> Iterator[Subset]:
        if len(subset) == size:
            yield subset
            return
        room = len(images) - (size - len(subset))
        for point in range(subset[-1] + 1 if subset else 0, room + 1):
            grown = masks | images[point]
            if grown[0] == grown.max():
                yield from grow((*subset, point), grown)

    return grow((), np.zeros(images.shape[1], np.uint64))


@cache
def _point_images(inputs: int) -> NDArray[np.uint64]:
    """Where each symmetry, the identity first, takes each point, as (points, symmetries).

    Point p is bit 63 - p, so that of two subsets the earlier has the larger mask.
    """
    points = np.arange(1 << inputs)
    orders = np.array(list(permutations(range(inputs))))
    permuted = (points[:, None, None] >> orders & 1) @ (1 << np.arange(inputs))
    moved = (permuted[:, :, None] ^ points).reshape(len(points), -1)
    return np.asarray(np.uint64(1) << (63 - moved).astype(np.uint64))
