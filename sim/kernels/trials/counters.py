"""The counters of Hebbian learning, one for each weight, stored in bit planes.

For each run of 512 inputs, plane p is one vector that holds bit p of their counts. A sample steps a
count by its input times its label. There are two kinds, and in both the top plane is the row of
weights:

- A majority vote (`add_votes`) counts the steps up. It starts at a value from which
  the top plane turns 1 exactly where they are a strict majority, so a tie gives -1.
- A saturating counter of B bits (`add_counts`) steps up and down, and stores the
  count plus 2^(B-1) - 1. The ends of its range are then all zeros and all ones, and the top plane
  is 1 exactly where the count is above 0.
"""

import numpy as np
from numpy.typing import NDArray

from ...words import Packed, Signs, slices, unpack_signs, word_count
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import (
    LANES,
    Code,
    Memory,
    Value,
    Variable,
    Words,
    aligned_words,
    whole_vectors,
)

_ADDER_PLANES = 4
ROWS_AT_ONCE = 1 << _ADDER_PLANES
_WORDS_A_CALL = 1 << 19


def counter_planes(counter_bits: int | None, largest_group: int) -> tuple[int, bool]:
    """The planes of a counter, and whether it saturates. If it cannot, a majority vote will do."""
    if counter_bits is not None and largest_group > 1 << (counter_bits - 1):
        return counter_bits, True
    return max(_ADDER_PLANES, (largest_group // 2).bit_length() + 1), False


def counter_words(words: int, planes: int) -> int:
    """The size of a counter for rows of `words` words."""
    return whole_vectors(words) * planes


def weight_words(counter: Memory, planes: Value, column: Value) -> Memory:
    """The eight words of the weight row from word `column`, a multiple of eight."""
    return counter + (column * planes + (planes - 1) * LANES)


def reset(code: Code, counter: Memory, planes: Value, words: Value, voters: Value) -> None:
    """Prepare a counter for a vote among `voters` rows, or with 0 for a saturating count."""
    bias = (code.constant(1) << (planes - 1)) - (voters >> 1) - 1
    with code.loop(0, planes) as plane:
        fill = (((bias >> plane) & 1) * -1).spread(LANES)
        with code.loop(0, words, LANES) as column:
            counter[column * planes + plane * LANES] = fill


def add_votes(
    code: Code,
    counter: Memory,
    planes: Value,
    words: Value,
    patterns: Memory,
    flips: Memory,
    members: Memory,
    count: Value,
) -> None:
    """Add the first `count` samples that `members` names, each times its label.

    Up to ROWS_AT_ONCE further entries of `members` are read, and must name samples too.
    """
    with code.loop(0, words, LANES) as column:
        cell = counter + column * planes
        low = [Variable(cell.vector(plane * LANES)) for plane in range(_ADDER_PLANES)]
        with code.loop(0, count, ROWS_AT_ONCE) as first:

            def carry_out(plane: int, offset: int) -> Value:
                """Add 2**plane rows to the planes below `plane`, and return their overflow."""
                if plane == 0:
                    sample = members[first + offset]
                    row = patterns.vector(sample * words + column) ^ flips[sample]
                    return (first + offset < count).choose(row, 0)
                a = carry_out(plane - 1, offset)
                b = carry_out(plane - 1, offset + (1 << (plane - 1)))
                c = low[plane - 1].value
                low[plane - 1].value = a ^ b ^ c
                return (a & b) | (c & (a ^ b))

            carry = Variable(carry_out(_ADDER_PLANES, 0))
            with code.loop(_ADDER_PLANES, planes) as upper:
                before = cell.vector(upper * LANES)
                cell[upper * LANES] = before ^ carry.value
                carry.value &= before
        for plane, register in enumerate(low):
            cell[plane * LANES] = register.value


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
    for part in slices(len(rows), _WORDS_A_CALL // words):
        some = rows[part]
        # The last row is read in whole vectors.
        block = np.append(patterns[some].view(np.int64), np.zeros(LANES, np.int64))
        flips = -(labels[some] < 0).astype(np.int64)
        _count(counter, bits, words, block, flips, np.arange(len(some), dtype=np.int64))
    return unpack_signs(planes[:, -1].reshape(1, -1)[:, :words].view(np.uint64), inputs).ravel()


@kernel
def _count(
    counter: Words, planes: int, words: int, patterns: Words, flips: Words, members: Words
) -> None:
    _add_counts(counter, planes, words, patterns, flips, members, len(members))
