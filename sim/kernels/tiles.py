"""Hamming distances for eight samples at a time, kept in registers.

Weights are stored in panels of eight rows, word by word with a row in each lane. A sample's
word is broadcast against the panel's, so nothing is summed across lanes.
"""

from collections.abc import Sequence

from .vectors import LANES, Code, Memory, Value, Variable


def words_of(inputs: Value) -> Value:
    return (inputs + 63) >> 6


def last_word_mask(inputs: Value) -> Value:
    """Ones in the bits of a row's last word that are not padding."""
    return inputs.code.constant(-1) >> (words_of(inputs) * 64 - inputs)


def distance_limit(inputs: Value, threshold: Value) -> Value:
    """A unit fires when its distance is below this, since its field is inputs - 2 * distance."""
    return (inputs - threshold + 1) >> 1


def tile_samples(first: Value, count: Value) -> list[Value]:
    """Eight sample numbers from `first`. Past the end, the last sample repeats."""
    return [(first + offset).at_most(count - 1) for offset in range(LANES)]


def panel_distances(
    code: Code, samples: Sequence[Memory], panel: Memory, inputs: Value
) -> list[Value]:
    """For each sample, its distances to the panel's rows. Padding bits do not count."""
    last = words_of(inputs) - 1
    weights, mask = panel.vector(last * LANES), last_word_mask(inputs)
    sums = [Variable(((weights ^ sample[last]) & mask).popcount()) for sample in samples]
    with code.loop(0, last) as word:
        weights = panel.vector(word * LANES)
        for total, sample in zip(sums, samples, strict=True):
            total.value += (weights ^ sample[word]).popcount()
    return [total.value for total in sums]


def lane_sums(vectors: Sequence[Value]) -> Value:
    """A vector whose lane i is the sum of the lanes of vectors[i]."""
    span = 1
    while len(vectors) > 1:
        halves = (_exchange(a, b, span) for a, b in zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [low + high for low, high in halves]
        span *= 2
    return vectors[0]


def transposed(vectors: Sequence[Value]) -> list[Value]:
    """Eight vectors, with lane j of vector i moved to lane i of vector j."""
    rows = list(vectors)
    for span in (1, 2, 4):
        for row in range(LANES):
            if not row & span:
                rows[row], rows[row + span] = _exchange(rows[row], rows[row + span], span)
    return rows


def _exchange(a: Value, b: Value, span: int) -> tuple[Value, Value]:
    """Swap the odd runs of `span` lanes in `a` with the even runs in `b`."""
    low = [lane - span + LANES if lane & span else lane for lane in range(LANES)]
    return a.shuffle(b, low), a.shuffle(b, [lane + span for lane in low])
