"""Samples as a search sees them: each pattern once, with what it costs to get it wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..bits import CHUNK_ENTRIES, Packed, Signs, pack
from .rule import MAX_CLASSES, Samples, Settings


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
        rows = _as_rows(patterns)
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


def count_contradictions(samples: Samples) -> int:
    """How many samples lack the commonest label of their pattern, for any number of classes."""
    rows = _as_rows(samples.patterns)
    order = np.argsort(rows)
    # Compared in pieces, so that the patterns are never held twice.
    starts = np.zeros(len(rows), bool)
    size = max(1, CHUNK_ENTRIES // rows.itemsize)
    for first in range(1, len(rows), size):
        piece = rows[order[first - 1 : first + size]]
        starts[first : first + size] = piece[1:] != piece[:-1]
    labels = np.maximum(samples.labels[order], 0)
    keys, counts = np.unique(np.cumsum(starts) * MAX_CLASSES + labels, return_counts=True)
    firsts = np.flatnonzero(np.diff(keys // MAX_CLASSES, prepend=-1))
    return len(rows) - int(np.maximum.reduceat(counts, firsts).sum())


def _as_rows(patterns: Packed) -> NDArray[np.void]:
    """Each pattern as one item, which numpy can sort and compare."""
    return np.ascontiguousarray(patterns).view(f"V{patterns.shape[1] * 8}").ravel()
