"""The paper's networks seen as a vote, which is what the iterative rules train."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ..model.layer import Layer
from ..model.network import Network
from ..words import Signs
from .problem import Problem
from .rule import Settings


@dataclass(frozen=True)
class Committee:
    """Each row votes yes if its field exceeds `threshold`, and `quorum` such votes give +1.

    N-1 has one voter. With free rows every hidden unit is one. With shared rows every pair is one,
    and its other unit never fires. The voters share `threshold`, or have one each.
    """

    settings: Settings
    voters: int
    quorum: int
    threshold: int | NDArray[np.int64]

    @classmethod
    def balanced(cls, problem: Problem) -> "Committee":
        """The threshold at which random rows say +1 about as often as the labels do."""
        settings = problem.settings
        if settings.pairs is None:
            return cls(settings, 1, 1, 0)
        voters = settings.rows
        quorum = voters // 2 + 1
        positives = (np.count_nonzero(problem.labels > 0) + 0.5) / (len(problem) + 1)
        yes = _chance_of_a_vote(voters, quorum, positives)
        cut = NormalDist().inv_cdf(1 - yes) * settings.inputs**0.5
        # The best cut lies halfway between two possible fields, which have the parity of N.
        threshold = 2 * round((cut - 1 - settings.inputs) / 2) + settings.inputs
        return cls(
            settings, voters, quorum, min(max(threshold, -settings.inputs), settings.inputs - 1)
        )

    def network(self, rows: Signs) -> Network:
        """A unit with output weight -1 fires for a no, so it takes the opposite row."""
        settings, voters = self.settings, np.arange(self.voters)
        thresholds = np.broadcast_to(self.threshold, self.voters)
        if settings.pairs is None:
            return Network([Layer(rows, thresholds)])
        is_against = voters % 2 == 1 if settings.free_rows else voters < self.quorum - 1
        rows = np.where(is_against[:, None], -rows, rows)
        thresholds = np.where(is_against, -thresholds - 1, thresholds)
        if settings.free_rows:
            return paired(rows, thresholds.tolist())
        both = np.full((self.voters, 2), settings.inputs)
        both[voters, is_against.astype(int)] = thresholds
        return paired(np.repeat(rows, 2, axis=0), both.ravel().tolist())


def paired(rows: Signs, thresholds: list[int]) -> Network:
    """N-2L-1 with these hidden units."""
    return Network([Layer(rows, thresholds), Layer([[1, -1] * (len(rows) // 2)], [0])])


def _chance_of_a_vote(voters: int, quorum: int, chance_of_quorum: float) -> float:
    from scipy.special import betaincinv

    return float(betaincinv(quorum, voters - quorum + 1, chance_of_quorum))
