"""Which subsets of each size are tried, and which sizes are out of reach."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

from .learners import Learner
from .points import Pool
from .subsets import MAX_SYMMETRY_INPUTS, Subset, random_subsets, symmetry_count, unlike_subsets

# What one unit shatters in 20 dimensions, the most that the paper tries.
MAX_SIZE = 21
MAX_SUBSETS = 1_000_000

_UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60))


@dataclass(frozen=True)
class Plan:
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
            count //= symmetry_count(self._inputs)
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
        """Weights can be permuted and negated with the inputs, but only `exact` must find them."""
        return self.learner.is_exact and self.pool.is_cube and self._inputs <= MAX_SYMMETRY_INPUTS

    def _cost(self, log_trainings: float, size: int) -> str:
        """The time for 10^`log_trainings` trainings, which may be too many for a float."""
        log_seconds = log_trainings + math.log10(self.learner.seconds(size))
        name, seconds = next(
            (unit for unit in _UNITS if log_seconds >= math.log10(2 * unit[1])), ("seconds", 1)
        )
        digits = log_seconds - math.log10(seconds)
        amount = f"{math.ceil(10**digits):,}" if digits < 4 else f"10^{round(digits)}"
        return f"{amount} {name} on one core"
