"""Counting the samples that must be wrong, since their pattern also occurs with another label."""

import numpy as np
from numpy.typing import NDArray

from ..limits import MAX_CLASSES
from ..model.bits import CHUNK_ENTRIES, pack
from ..words import as_items, slices
from .rule import Patterns, Samples, Setup

_LABEL_BITS = (MAX_CLASSES - 1).bit_length()
_MULTIPLIER = 0x9E3779B97F4A7C15


def without_opposites(samples: Samples, setup: Setup) -> Samples:
    """Negate the samples whose first input is +1, so that opposite patterns become equal.

    That is done only for N-1 with odd N, which always gives opposite patterns opposite answers.
    """
    if not setup.is_neuron or setup.inputs % 2 == 0 or setup.copies == 2:
        return samples
    turned = samples.patterns[:, :1] & np.uint64(1)
    patterns = turned * pack(np.ones((1, setup.inputs), bool))
    patterns ^= samples.patterns
    return Samples(patterns, samples.labels * (1 - 2 * turned[:, 0].astype(np.int8)))


def count_contradictions(samples: Samples) -> int:
    """How many samples lack the commonest label of their pattern, for any number of classes.

    Sorting whole patterns is slow, so only those whose hash occurs with two labels are sorted.
    """
    patterns, labels = samples.patterns, np.maximum(samples.labels, 0).astype(np.uint64)
    if patterns.shape[1] == 1:
        words = patterns[:, 0].astype(np.uint64, copy=False)
        if not int(words.max()) >> (64 - _LABEL_BITS):
            return _outvoted(words, labels)
    hashes = _hashes(patterns)
    keys = np.sort(hashes << _LABEL_BITS | labels)
    changes = keys[1:] ^ keys[:-1]
    disputed = keys[1:][(changes > 0) & (changes < MAX_CLASSES)] >> _LABEL_BITS
    if not len(disputed):
        return 0
    rows = np.flatnonzero(np.isin(hashes, disputed))
    _, kinds = np.unique(as_items(patterns[rows]), return_inverse=True)
    return _outvoted(kinds.astype(np.uint64), labels[rows])


def _outvoted(kinds: NDArray[np.uint64], labels: NDArray[np.uint64]) -> int:
    """Count the samples that lack the commonest label among those of the same kind."""
    keys, counts = np.unique(kinds << _LABEL_BITS | labels, return_counts=True)
    firsts = np.flatnonzero(np.append(True, keys[1:] ^ keys[:-1] >= MAX_CLASSES))
    return len(kinds) - int(np.maximum.reduceat(counts, firsts).sum())


def _hashes(patterns: Patterns) -> NDArray[np.uint64]:
    """A hash of each pattern, short enough to share a 64-bit word with a label."""
    factors = np.cumprod(np.full(patterns.shape[1], _MULTIPLIER, np.uint64))
    parts = slices(len(patterns), CHUNK_ENTRIES // factors.nbytes)
    pieces = (patterns[part].astype(np.uint64, copy=False) for part in parts)
    return np.concatenate([(piece ^ piece >> 32) @ factors >> _LABEL_BITS for piece in pieces])
