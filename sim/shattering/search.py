"""The search for a shattered subset: which subsets are tried, and their trainings in rounds."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice, permutations

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress
from ..words import Signs
from .labellings import Labellings
from .learners import Learner
from .points import Points, Pool

# What one unit shatters in 20 dimensions, the most that the paper tries.
MAX_SIZE = 21
MAX_SUBSETS = 1_000_000
SUBSET_STREAM = 10

# Up to this many inputs, a subset of the cube fits a 64-bit mask.
_MAX_SYMMETRY_INPUTS = 6
_UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60))
# Each job of a round has its own copy of its points.
_CELLS_A_ROUND = 1 << 24

# Indices into a pool's points, in rising order.
Subset = tuple[int, ...]


@dataclass(frozen=True)
class SubsetPlan:
    """Up to `subsets` subsets of each size, or every one if that is None."""

    learner: Learner
    pool: Pool
    subsets: int | None
    seed: int

    def is_exhaustive(self, size: int) -> bool:
        return self.subsets is None or math.comb(len(self.pool), size) <= self.subsets

    def subsets_of(self, size: int) -> Iterator[Subset]:
        if not self.is_exhaustive(size):
            return islice(random_subsets(len(self.pool), size, self.seed), self.subsets)
        if self._has_symmetry:
            return unlike_subsets(self._inputs, size)
        return combinations(range(len(self.pool)), size)

    def obstacle(self, size: int) -> str | None:
        """Why this size is past a limit, and what it would cost."""
        if size > MAX_SIZE:
            cost = self._cost(size * math.log10(2), size)
            return (
                f"a subset of {size:,} points has 2^{size} labellings, which would take up to "
                f"{cost}; the limit is 2^{MAX_SIZE}"
            )
        count = math.comb(len(self.pool), size)
        if self._has_symmetry:
            count //= math.factorial(self._inputs) << self._inputs  # Permutations and negations.
        if self.subsets is None and count > MAX_SUBSETS:
            return (
                f"there are {count:.2g} different subsets of {size} points, which would take about "
                f"{self._cost(math.log10(count), size)}; the limit is {MAX_SUBSETS:,}"
            )
        return None

    @property
    def _inputs(self) -> int:
        return int(self.pool.points.shape[1])

    @property
    def _has_symmetry(self) -> bool:
        """Whether subsets that differ by permuting and negating the inputs must fare alike.

        The weights can follow any such change, but only an exact rule is sure to find them.
        """
        return self.learner.is_exact and self.pool.is_cube and self._inputs <= _MAX_SYMMETRY_INPUTS

    def _cost(self, log_trainings: float, size: int) -> str:
        """The time for 10^`log_trainings` trainings, which may be too many for a float."""
        log_seconds = log_trainings + math.log10(self.learner.seconds(size))
        name, seconds = next(
            (unit for unit in _UNITS if log_seconds >= math.log10(2 * unit[1])), ("seconds", 1)
        )
        digits = log_seconds - math.log10(seconds)
        amount = f"{math.ceil(10**digits):,}" if digits < 4 else f"10^{round(digits)}"
        return f"{amount} {name} on one core"


def random_subsets(points: int, size: int, seed: int) -> Iterator[Subset]:
    """Uniform subsets by Floyd's algorithm, without repeats. Take fewer than exist."""
    from ..kernels.trials.draws import stream_words

    seen: set[Subset] = set()
    for trial in itertools.count(size << 32):
        chosen: set[int] = set()
        words = stream_words(seed, trial, SUBSET_STREAM, size).tolist()
        for last, word in enumerate(words, points - size):
            place = word % (last + 1)
            chosen.add(last if place in chosen else place)
        if (subset := tuple(sorted(chosen))) not in seen:
            seen.add(subset)
            yield subset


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


@dataclass
class _OpenSubset:
    """A subset that is still in the running: the rule has learned its first labellings."""

    number: int
    subset: Subset
    points: Points
    labellings: Labellings
    learned: int = 0

    def next_labellings(self, count: int) -> Signs:
        return self.labellings.take(self.learned, min(self.learned + count, self.labellings.count))


class SubsetSearch:
    """Finds the first subset whose labellings are all learned, as trying them in turn would.

    In each round the earliest candidates get as many labellings as they have already learned, and
    new subsets fill the places left with their hardest one. The threads do not affect this.
    """

    def __init__(self, learner: Learner, pool: Pool, subsets: Iterator[Subset]) -> None:
        self._learner, self._pool, self._waiting = learner, pool, subsets
        self._candidates: list[_OpenSubset] = []
        self._begun = self._failed = 0
        self._is_closed = False
        self._found: _OpenSubset | None = None
        self.trainings = 0

    @property
    def subsets(self) -> int:
        """How many subsets there are up to the shattered one, or in all."""
        return self._found.number if self._found else self._begun

    def run(self, threads: int, progress: Progress) -> Subset | None:
        while jobs := self._next_round():
            first = jobs[0][0]
            progress(
                f"subset {first.number:,}, {first.learned:,} of {first.labellings.count:,} "
                f"labellings learned, {self.trainings:,} trainings"
            )
            self._train(jobs, threads)
        return self._found.subset if self._found else None

    def _next_round(self) -> list[tuple[_OpenSubset, Signs]]:
        fewest, most = self._learner.batches
        room = min(max(self.trainings // 2, fewest), most)
        jobs: list[tuple[_OpenSubset, Signs]] = []
        # While few have failed an early subset is likely to succeed, so spend the round on those.
        width = max(len(self._candidates), 1 if self._is_closed else 2 + 3 * self._failed)
        share = max(1, fewest // width)
        cells = 0
        for candidate in islice(self._in_turn(), width):
            affordable = max(1, (_CELLS_A_ROUND - cells) // candidate.points.size)
            labels = candidate.next_labellings(min(max(candidate.learned, share), room, affordable))
            jobs.append((candidate, labels))
            room -= len(labels)
            cells += len(labels) * candidate.points.size
            if not room or cells >= _CELLS_A_ROUND:
                break
        return jobs

    def _in_turn(self) -> Iterator[_OpenSubset]:
        """The candidates, and then new ones, until none is left or one is shattered."""
        yield from tuple(self._candidates)
        while not self._is_closed and (subset := next(self._waiting, None)):
            points = self._pool.points[list(subset)]
            kernel = self._learner.kernel(points.astype(np.float64), self._pool.spread)
            labellings = Labellings(kernel, symmetric=self._learner.is_symmetric)
            self._begun += 1
            self._candidates.append(_OpenSubset(self._begun, subset, points, labellings))
            yield self._candidates[-1]
        self._is_closed = True

    def _train(self, jobs: list[tuple[_OpenSubset, Signs]], threads: int) -> None:
        counts = [len(labels) for _, labels in jobs]
        learned = self._learner.learns(
            np.repeat([candidate.points for candidate, _ in jobs], counts, axis=0),
            np.concatenate([labels for _, labels in jobs]),
            threads,
        )
        self.trainings += len(learned)
        passed = np.logical_and.reduceat(learned, np.cumsum([0, *counts[:-1]]))
        survivors: list[_OpenSubset] = []
        for (candidate, labels), has_passed in zip(jobs, passed, strict=True):
            if not has_passed:
                self._failed += 1
                continue
            candidate.learned += len(labels)
            if candidate.learned == candidate.labellings.count:
                self._found, self._candidates, self._is_closed = candidate, survivors, True
                return
            survivors.append(candidate)
        self._candidates[: len(jobs)] = survivors
