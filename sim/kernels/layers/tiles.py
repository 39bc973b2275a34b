"""Hamming distances between packed patterns and rows of weights, kept in registers.

Weights are stored in panels of eight rows. A panel's vector w holds word w of each row, one row to
a lane. A pattern's word is compared with the whole vector, so nothing is summed across lanes.

The kernel `spin` runs the same three instructions (xor, popcount and add) with no memory traffic.
Benchmarks use its speed as the upper limit for any such kernel on the CPU.
"""

from collections.abc import Sequence

from ...words import WORD_BITS
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Number, Value, Variable, Words

_CHAINS = 16  # Enough independent sums in `spin` to hide the three instructions' latency.
PRODUCTS_A_ROUND = _CHAINS * LANES * WORD_BITS
STATE_WORDS = (_CHAINS + 1) * LANES


def words_of(inputs: Value) -> Value:
    """The number of 64-bit words in a row."""
    return (inputs + 63) >> 6


def last_word_mask(inputs: Value) -> Value:
    """Ones in the bits of a row's last word that are not padding."""
    return inputs.code.constant(-1) >> (words_of(inputs) * 64 - inputs)


def distance_limit(inputs: Number, threshold: Number) -> Number:
    """A unit fires when its distance is below this, since its field is inputs - 2 * distance."""
    return (inputs - threshold + 1) >> 1


class Tile:
    """Eight packed patterns, to be compared with one panel after another."""

    def __init__(self, patterns: Sequence[Memory], inputs: Value) -> None:
        self._patterns = patterns
        self._last = words_of(inputs) - 1
        self._mask = last_word_mask(inputs)
        self._ends = [(pattern[self._last] & self._mask).spread(LANES) for pattern in patterns]

    def distances(self, panel: Memory) -> list[Value]:
        """For each pattern, its distances to the panel's rows. Padding bits do not count."""
        weights = panel.vector(self._last * LANES) & self._mask
        sums = [Variable((weights ^ end).popcount()) for end in self._ends]
        with panel.code.loop(0, self._last) as word:
            weights = panel.vector(word * LANES)
            for total, pattern in zip(sums, self._patterns, strict=True):
                total.value += (weights ^ pattern[word]).popcount()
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


@kernel
def spin(state: Words, rounds: int) -> None:
    """Each round adds popcount(word ^ key) to every word. The last vector holds the keys."""
    _spin(state, rounds)


@primitive
def _spin(code: Code, state: Memory, rounds: Value) -> None:
    key = state.vector(_CHAINS * LANES)
    chains = [Variable(state.vector(chain * LANES)) for chain in range(_CHAINS)]
    with code.loop(0, rounds):
        for total in chains:
            total.value += (total.value ^ key).popcount()
    for chain, total in enumerate(chains):
        state[chain * LANES] = total.value
