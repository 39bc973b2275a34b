"""The search for a shattered subset of one size, in rounds of trainings that run side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..progress import Progress
from ..words import Signs
from .labellings import Labellings
from .learners import Learner
from .points import Points, Pool
from .subsets import Subset

# Each job of a round has its own copy of its points.
_CELLS_A_ROUND = 1 << 24


@dataclass
class _Candidate:
    """A subset that has taken its first `learned` labellings."""

    number: int
    subset: Subset
    points: Points
    labellings: Labellings
    learned: int = 0

    def next_labellings(self, count: int) -> Signs:
        return self.labellings.take(self.learned, min(self.learned + count, self.labellings.count))


class Search:
    """Finds the first of some subsets that takes all its labellings, as trying them in turn would.

    In each round the earliest candidates get as many labellings as they have already learned, and
    new subsets fill the places left with their hardest one. The threads have no say in this.
    """

    def __init__(self, learner: Learner, pool: Pool, subsets: Iterator[Subset]) -> None:
        self._learner, self._pool, self._waiting = learner, pool, subsets
        self._candidates: list[_Candidate] = []
        self._begun = self._failed = 0
        self._is_closed = False
        self._found: _Candidate | None = None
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

    def _next_round(self) -> list[tuple[_Candidate, Signs]]:
        fewest, most = self._learner.batches
        room = min(max(self.trainings // 2, fewest), most)
        jobs: list[tuple[_Candidate, Signs]] = []
        # While few have failed, an early subset is likely to do: lanes had better look ahead in it.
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

    def _in_turn(self) -> Iterator[_Candidate]:
        """The candidates, and then new ones, until none is left or one is shattered."""
        yield from tuple(self._candidates)
        while not self._is_closed and (subset := next(self._waiting, None)):
            points = self._pool.points[list(subset)]
            kernel = self._learner.kernel(points.astype(np.float64), self._pool.spread)
            labellings = Labellings(kernel, symmetric=self._learner.is_symmetric)
            self._begun += 1
            self._candidates.append(_Candidate(self._begun, subset, points, labellings))
            yield self._candidates[-1]
        self._is_closed = True

    def _train(self, jobs: list[tuple[_Candidate, Signs]], threads: int) -> None:
        counts = [len(labels) for _, labels in jobs]
        learned = self._learner.learns(
            np.repeat([candidate.points for candidate, _ in jobs], counts, axis=0),
            np.concatenate([labels for _, labels in jobs]),
            threads,
        )
        self.trainings += len(learned)
        passed = np.logical_and.reduceat(learned, np.cumsum([0, *counts[:-1]]))
        survivors: list[_Candidate] = []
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
