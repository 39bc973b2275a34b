"""Masks whose bits are set independently with a given chance, drawn as the gaps between them.

One word of a stream gives one gap, by a table of integers, so the work follows the number of set
bits and no CPU rounds differently. docs/random-draws.md fixes the layout.
"""

from functools import lru_cache

import numpy as np

from ..bits import WORD_BITS, Packed
from .draws import check_trial
from .jit import kernel, primitive
from .threefry import DRAW_WORDS, FIRST_FAULT_STREAM, write_words
from .vectors import Code, Memory, Value, Variable, Words

# The kinds of mask, in the order of their streams.
WEIGHT_FLIPS, STUCK_AT_0, STUCK_AT_1, INPUT_FLIPS = range(4)

LONGEST_GAP = 1 << 10
_UNIFORM_BITS = 63
# After the limits, a table holds the shortest gap for each value of a draw's top bits.
_GUIDE_BITS = 12
_GUIDE = LONGEST_GAP + 1
# A cursor holds the place reached, whether that bit is set, the words used, and the last drawn.
_PLACE, _IS_SET, _USED, _DRAWN = 0, 1, 2, 8
CURSOR_WORDS = _DRAWN + DRAW_WORDS
_WORDS_A_CALL = 1 << 17


@lru_cache(maxsize=64)
def gap_table(chance: float) -> Words:
    """Entry g is 2^63 times the chance of more than g clear bits in a row. The guide follows."""
    hits, whole = chance.as_integer_ratio()
    limits, limit = [], 1 << _UNIFORM_BITS
    for _ in range(LONGEST_GAP):
        limit = min(limit * (whole - hits) // whole, (1 << _UNIFORM_BITS) - 1)
        limits.append(limit)
    shift = _UNIFORM_BITS - _GUIDE_BITS
    highest = (np.arange(1 << _GUIDE_BITS, dtype=np.int64) << shift) + ((1 << shift) - 1)
    guide = LONGEST_GAP - np.searchsorted(np.array(limits[::-1], np.int64), highest, "right")
    return np.concatenate([limits, [0], guide], dtype=np.int64)


def mask_words(seed: int, trial: int, kind: int, chance: float, count: int) -> Packed:
    """The first `count` words of one of a trial's masks."""
    out = np.zeros(count, np.int64)
    cursor = np.zeros(CURSOR_WORDS, np.int64)
    for first in range(0, count if chance else 0, _WORDS_A_CALL):
        part = out[first : first + _WORDS_A_CALL]
        toggle(
            part, len(part), gap_table(chance), cursor, np.uint64(seed), check_trial(trial), kind
        )
    return out.view(np.uint64)


@kernel
def toggle(
    out: Words, count: int, table: Words, cursor: Words, seed: np.uint64, trial: int, kind: int
) -> None:
    """XOR a mask's next `count` words into `out`. A zeroed cursor is at the mask's start."""
    _toggle(out, count, table, cursor, seed, trial, FIRST_FAULT_STREAM + kind)


@primitive
def _toggle(
    code: Code,
    out: Memory,
    count: Value,
    table: Memory,
    cursor: Memory,
    seed: Value,
    trial: Value,
    stream: Value,
) -> None:
    place, is_set, used = (Variable(cursor[index]) for index in (_PLACE, _IS_SET, _USED))
    drawn, end = cursor + _DRAWN, count * WORD_BITS
    with code.repeat_while(lambda: place.value < end):
        out[place.value >> 6] ^= is_set.value << (place.value & 63)
        slot = used.value & (DRAW_WORDS - 1)
        with code.when(slot.equals(0)):
            write_words(code, drawn, seed, trial, stream, used.value, code.constant(DRAW_WORDS))
        uniform = drawn[slot] >> 1
        gap = Variable(table[(uniform >> (_UNIFORM_BITS - _GUIDE_BITS)) + _GUIDE])
        with code.repeat_while(lambda: uniform < table[gap.value]):
            gap.value += 1
        place.value += is_set.value + gap.value
        is_set.value = (gap.value < LONGEST_GAP).resize(64)
        used.value += 1
    cursor[_PLACE], cursor[_IS_SET], cursor[_USED] = place.value - end, is_set.value, used.value
