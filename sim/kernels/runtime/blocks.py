"""Training samples in blocks of 64, as the kernels of the rules `bp` and `anneal` read them."""

from typing import NamedTuple

import numpy as np

from ...words import Packed, slices
from .floats import Floats, aligned_floats
from .vectors import Words, aligned

BLOCK = 64

_BITS_AT_ONCE = 1 << 22


class Blocks(NamedTuple):
    """Samples whose bits are stored twice: by input, and by pattern.

    The samples that pad the last block have label 0 and cost 0.
    """

    inputs: int
    by_input: Packed  # (blocks, inputs): an input's bit in all 64 patterns
    words: Packed  # (blocks, words, 64): one word of each pattern
    labels: Floats
    signed_costs: Words
    centres: Floats  # Each input's mean.
    present: Floats  # 1 for an input, and 0 for the padding of a last word.


def blocks_of(inputs: int, patterns: Packed, signed_costs: Words) -> Blocks:
    """Arrange samples in blocks. A signed cost is the label times the cost of getting it wrong."""
    count, words = patterns.shape
    blocks = -(-count // BLOCK)
    by_pattern = aligned(np.uint64, blocks, words, BLOCK)
    by_input = np.empty((blocks, inputs, BLOCK // 8), np.uint8)
    ones = np.zeros(inputs, np.int64)
    for part in slices(blocks, _BITS_AT_ONCE // (BLOCK * inputs)):
        rows = patterns[part.start * BLOCK : part.stop * BLOCK]
        rows = np.pad(rows, ((0, -len(rows) % BLOCK), (0, 0))).reshape(-1, BLOCK, words)
        by_pattern[part] = rows.transpose(0, 2, 1)
        bits = np.unpackbits(rows.view(np.uint8), axis=2, count=inputs, bitorder="little")
        by_input[part] = np.packbits(bits.transpose(0, 2, 1).copy(), axis=2, bitorder="little")
        ones += bits.sum(axis=1, dtype=np.uint8).sum(axis=0, dtype=np.int64)
    costs = np.pad(signed_costs, (0, -count % BLOCK)).reshape(blocks, BLOCK)
    centres, present = aligned_floats(2, words * BLOCK)
    means = 2 * ones / count - 1
    # An input is centred only if its mean is too far from 0 to be due to chance.
    centres[:inputs] = np.where(np.abs(means) > 4 / count**0.5, means, 0)
    present[:inputs] = 1
    columns = by_input.reshape(blocks, -1).view(np.uint64)
    labels = np.sign(costs).astype(np.float32)
    return Blocks(inputs, columns, by_pattern, labels, costs, centres, present)
