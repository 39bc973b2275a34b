"""Samples as a search sees them: each pattern once, with what it costs to get it wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..bits import Packed, Signs, pack
from .rule import Samples, Settings


@dataclass(frozen=True)
class Problem:
    """Distinct patterns, each with the label that most of its copies have.

    Attributes
    ----------
    costs
        How many more samples are wrong if a pattern gets the other label.
    contradictions
        The samples that are wrong whatever the network, since their pattern has both labels.
    goal
        A search may stop once the costs of its wrong patterns add up to no more than this.
    """

    settings: Settings
    patterns: Packed
    labels: Signs
    costs: NDArray[np.int64]
    contradictions: int
    goal: int

    @classmethod
    def of(cls, samples: Samples, settings: Settings) -> "Problem":
        patterns, labels = samples.patterns, samples.labels
        if settings.pairs is None and settings.inputs % 2:
            # Such a neuron answers a pattern's opposite with the opposite, so the two are one.
            turned = (patterns[:, 0] & np.uint64(1)).astype(bool)
            ones = pack(np.ones((1, settings.inputs), bool))
            patterns = np.where(turned[:, None], patterns ^ ones, patterns)
            labels = np.where(turned, -labels, labels)
        rows = np.ascontiguousarray(patterns).view(f"V{patterns.shape[1] * 8}").ravel()
        _, first, kind = np.unique(rows, return_index=True, return_inverse=True)
        balance = np.bincount(kind, labels).astype(np.int64)
        contradictions = (len(labels) - int(np.abs(balance).sum())) // 2
        kept = np.flatnonzero(balance)
        kept = kept[np.argsort(first[kept])]
        return cls(
            settings,
            patterns[first[kept]],
            np.sign(balance[kept]).astype(np.int8),
            np.abs(balance[kept]),
            contradictions,
            goal=max(0, settings.allowed_errors(len(labels)) - contradictions),
        )

    def __len__(self) -> int:
        return len(self.labels)
