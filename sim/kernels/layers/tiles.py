"""Hamming distances for eight samples at a time, kept in registers.

Weights are stored in panels of eight rows, word by word with a row in each lane. A sample's
word is broadcast against the panel's, so nothing is summed across lanes.
"""

from collections.abc import Sequence

from ..runtime.vectors import LANES, Memory, Number, Value, Variable


def words_of(inputs: Value) -> Value:
    return (inputs + 63) >> 6


def last_word_mask(inputs: Value) -> Value:
    """Ones in the bits of a row's last word that are not padding."""
    return inputs.code.constant(-1) >> (words_of(inputs) * 64 - inputs)


def distance_limit(inputs: Number, threshold: Number) -> Number:
    """A unit fires when its distance is below this, since its field is inputs - 2 * distance."""
    return (inputs - threshold + 1) >> 1


class Tile:
    """Eight packed samples, to be compared with one panel after another."""

    def __init__(self, samples: Sequence[Memory], inputs: Value) -> None:
        self._samples = samples
        self._last = words_of(inputs) - 1
        self._mask = last_word_mask(inputs)
        self._ends = [(sample[self._last] & self._mask).spread(LANES) for sample in samples]

    def distances(self, panel: Memory) -> list[Value]:
        """For each sample, its distances to the panel's rows. Padding bits do not count."""
        weights = panel.vector(self._last * LANES) & self._mask
        sums = [Variable((weights ^ end).popcount()) for end in self._ends]
        with panel.code.loop(0, self._last) as word:
            weights = panel.vector(word * LANES)
            for total, sample in zip(sums, self._samples, strict=True):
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


def _exchange(a: Value, b: Value, span: int) -> tuple[Value, Value]:
    """Swap the odd runs of `span` lanes in `a` with the even runs in `b`."""
    low = [lane - span + LANES if lane & span else lane for lane in range(LANES)]
    return a.shuffle(b, low), a.shuffle(b, [lane + span for lane in low])
