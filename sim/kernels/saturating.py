"""Hebbian counters of B bits that saturate, in bit planes laid out as those of `majority`.

The planes hold the count plus 2^(B-1) - 1. The ends of its range are then all zeros and all ones,
and the top plane is 1 exactly where the count is above 0: that plane is the weight row.
"""

import numpy as np
from numpy.typing import NDArray

from ..bits import Packed, Signs, unpack, word_count
from .jit import kernel, primitive
from .majority import counter_words
from .vectors import LANES, Code, Memory, Value, Variable, Words, aligned_words

_WORDS_A_CALL = 1 << 19


def can_saturate(counter_bits: int | None, largest_group: int) -> bool:
    """Whether the counters can give other weights than a majority vote does."""
    return counter_bits is not None and largest_group > 1 << (counter_bits - 1)


def start_count(code: Code, counter: Memory, planes: Value, words: Value, _voters: Value) -> None:
    """Set every count to 0. The arguments are those of `start_vote`."""
    with code.loop(0, planes) as plane:
        fill = (plane < planes - 1).choose(-1, 0).spread(LANES)
        with code.loop(0, words, LANES) as column:
            counter[column * planes + plane * LANES] = fill


def add_counts(
    code: Code,
    counter: Memory,
    planes: Value,
    words: Value,
    patterns: Memory,
    flips: Memory,
    members: Memory,
    count: Value,
) -> None:
    """Add the first `count` samples that `members` names, in order, each times its label."""
    with code.loop(0, count) as index, code.loop(0, words, LANES) as column:
        sample, cell = members[index], counter + column * planes
        up = patterns.vector(sample * words + column) ^ flips[sample]
        # A count is saturated where every plane equals the direction of its step.
        moving = Variable(code.zeros())
        with code.loop(0, planes) as plane:
            moving.value |= cell.vector(plane * LANES) ^ up
        with code.loop(0, planes) as plane:
            before = cell.vector(plane * LANES)
            cell[plane * LANES] = before ^ moving.value
            moving.value &= ~(before ^ up)


_add_counts = primitive(add_counts)


def saturated_row(
    patterns: Packed,
    labels: NDArray[np.signedinteger],
    rows: NDArray[np.intp],
    inputs: int,
    bits: int,
) -> Signs:
    """The weights that counters of `bits` bits learn from the samples numbered `rows`."""
    words = word_count(inputs)
    counter = aligned_words(counter_words(words, bits))
    planes = counter.reshape(-1, bits, LANES)
    planes[:, :-1] = -1
    step = max(1, _WORDS_A_CALL // words)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        # The last row is read in whole vectors.
        block = np.append(patterns[some].view(np.int64), np.zeros(LANES, np.int64))
        flips = -(labels[some] < 0).astype(np.int64)
        _count(counter, bits, words, block, flips, np.arange(len(some), dtype=np.int64))
    return unpack(planes[:, -1].reshape(1, -1)[:, :words].view(np.uint64), inputs).ravel()


@kernel
def _count(
    counter: Words, planes: int, words: int, patterns: Words, flips: Words, members: Words
) -> None:
    _add_counts(counter, planes, words, patterns, flips, members, len(members))
