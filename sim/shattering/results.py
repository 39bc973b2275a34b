"""What `shatter` returns."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .labellings import signs
from .learners import choose_learner

Ending = Literal["failed", "most", "points", "limit"]

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Witness:
    """A shattered subset, in the order in which the rule is given it.

    Attributes
    ----------
    indices
        The points' places among the drawn points or the rows of the data, from 0.
    points
        The points as they are trained on: encoded and scaled.
    """

    indices: list[int]
    points: list[list[float]]


@dataclass(frozen=True)
class SizeTried:
    """The search at one size.

    Attributes
    ----------
    subsets
        How many subsets were tried, up to the first shattered one.
    trainings
        How many trainings ran, with those that ran ahead on later subsets.
    exhaustive
        Whether every subset of this size was in line to be tried.
    """

    size: int
    shattered: bool
    subsets: int
    trainings: int
    exhaustive: bool


@dataclass(frozen=True)
class Shattering:
    """How many points a rule gave all their labellings.

    Attributes
    ----------
    ended
        "failed": no subset tried of the next size was shattered. "points": all the points were.
        "most" or "limit": the next size was not tried, and the capacity is at least this.
    exhaustive
        Whether no subset of the next size was left untried.
    vc_dimension
        The architecture's true VC dimension, if `exact` ruled out every larger subset of the cube.
    bounds
        On the VC dimension: for a binary rule "counting" and, with pairs, "construction"; for
        backprop "baum_lower", "baum_lower_rough" and "baum_haussler_upper",
        with the number of "weights".
    settings
        The rule's options, as `shatter` takes them.
    points
        How many distinct points the subsets came from.
    subsets
        The most subsets for each size, or None for all.
    notes
        How the data was read, and what limit was met.
    """

    effective_capacity: int
    ended: Ending
    exhaustive: bool
    vc_dimension: int | None
    bounds: dict[str, int]
    witness: Witness
    sizes: list[SizeTried]
    rule: str
    inputs: int
    settings: dict[str, Any]
    points: int
    scale: float
    subsets: int | None
    seed: int
    notes: list[str]

    def recheck(self, threads: int | None = None) -> bool:
        """Train on every labelling of the witness, skipping none. True if all are learned."""
        from ..kernels.runtime.threads import check_threads, default_threads

        threads = default_threads() if threads is None else check_threads(threads)
        learner = choose_learner(self.rule, self.inputs, self.seed, self.settings)
        points, size = np.array(self.witness.points), len(self.witness.points)
        if not size:
            return True
        step = max(1, _CELLS_AT_ONCE // points.size)
        for start in range(0, 1 << size, step):
            labels = signs(np.arange(start, min(start + step, 1 << size)), size)
            copies = np.repeat(points[None], len(labels), axis=0)
            if not learner.learns(copies, labels, threads).all():
                return False
        return True
