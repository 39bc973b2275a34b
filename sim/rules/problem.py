"""Samples as a search sees them: each pattern once, with what it costs to get it wrong."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..model.bits import CHUNK_ENTRIES, pack
from ..words import Packed, Signs
from .rule import MAX_CLASSES, Samples, Settings

if TYPE_CHECKING:
    from ..kernels.runtime.blocks import Blocks

_LABEL_BITS = (MAX_CLASSES - 1).bit_length()
_MULTIPLIER = 0x9E3779B97F4A7C15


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
    threads, time_limit
        How many threads a search may use, and after how many seconds it will be stopped.
    """

    settings: Settings
    patterns: Packed
    labels: Signs
    costs: NDArray[np.int64]
    contradictions: int
    goal: int
    threads: int = 1
    time_limit: float = math.inf

    @classmethod
    def of(cls, samples: Samples, settings: Settings) -> "Problem":
        samples = without_opposites(samples, settings)
        patterns, labels = samples.patterns, samples.labels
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

    def in_blocks(self) -> "Blocks":
        from ..kernels.runtime.blocks import blocks_of  # Loads numba.

        return blocks_of(self.settings.inputs, self.patterns, self.costs * self.labels)


def without_opposites(samples: Samples, settings: Settings) -> Samples:
    """N-1 with odd N answers a pattern's opposite with the opposite, so the two become one."""
    if not settings.is_neuron or settings.inputs % 2 == 0:
        return samples
    turned = samples.patterns[:, :1] & np.uint64(1)
    patterns = turned * pack(np.ones((1, settings.inputs), bool))
    patterns ^= samples.patterns
    return Samples(patterns, samples.labels * (1 - 2 * turned[:, 0].astype(np.int8)))


def count_contradictions(samples: Samples) -> int:
    """How many samples lack the commonest label of their pattern, for any number of classes.

    Sorting whole patterns is slow, so it is left for those whose hashes meet different labels.
    """
    patterns, labels = samples.patterns, np.maximum(samples.labels, 0).astype(np.uint64)
    if patterns.shape[1] == 1 and not int(patterns.max()) >> (64 - _LABEL_BITS):
        return _outvoted(patterns[:, 0], labels)
    hashes = _hashes(patterns)
    keys = np.sort(hashes << _LABEL_BITS | labels)
    changes = keys[1:] ^ keys[:-1]
    disputed = keys[1:][(changes > 0) & (changes < MAX_CLASSES)] >> _LABEL_BITS
    if not len(disputed):
        return 0
    rows = np.flatnonzero(np.isin(hashes, disputed))
    _, kinds = np.unique(_as_rows(patterns[rows]), return_inverse=True)
    return _outvoted(kinds.astype(np.uint64), labels[rows])


def _outvoted(kinds: NDArray[np.uint64], labels: NDArray[np.uint64]) -> int:
    """How many lack the commonest label of their kind."""
    keys, counts = np.unique(kinds << _LABEL_BITS | labels, return_counts=True)
    firsts = np.flatnonzero(np.append(True, keys[1:] ^ keys[:-1] >= MAX_CLASSES))
    return len(kinds) - int(np.maximum.reduceat(counts, firsts).sum())


def _hashes(patterns: Packed) -> NDArray[np.uint64]:
    """A number for each pattern, which leaves room for a label in its word."""
    factors = np.cumprod(np.full(patterns.shape[1], _MULTIPLIER, np.uint64))
    size = max(1, CHUNK_ENTRIES // patterns[0].nbytes)
    pieces = (patterns[first : first + size] for first in range(0, len(patterns), size))
    return np.concatenate([(piece ^ piece >> 32) @ factors >> _LABEL_BITS for piece in pieces])


def _as_rows(patterns: Packed) -> NDArray[np.void]:
    """Each pattern as one item, which numpy can sort and compare."""
    return np.ascontiguousarray(patterns).view(f"V{patterns.shape[1] * 8}").ravel()
