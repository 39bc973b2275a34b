"""Imperfect hardware inside the trial kernels.

One word of a stream gives one gap, by a table of integers, so the work follows the number of set
bits and no CPU rounds differently. docs/random-draws.md fixes the layout.

A kernel takes a `Damage` or None. numba compiles the two cases apart and drops the branches that
None rules out, so a run on perfect hardware neither compiles nor runs any of this.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...words import WORD_BITS, Packed
from ..runtime.jit import helper, kernel, primitive
from ..runtime.threefry import DRAW_WORDS, FIRST_FAULT_STREAM, write_words
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words
from .draws import check_trial
from .steps import Shape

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


Chances = tuple[float, float, float, float]
PERFECT: Chances = (0.0, 0.0, 0.0, 0.0)

# A set bit of a mask takes about as long as this many words drawn.
_FAULT_WORK = 8


class Damage(NamedTuple):
    """Whether the counters saturate, and the chance and the table of each kind of mask."""

    saturating: bool
    chances: Chances
    tables: Words


def damage_of(saturating: bool, chances: Chances) -> Damage | None:
    if not saturating and not any(chances):
        return None
    return Damage(saturating, chances, np.stack([gap_table(chance) for chance in chances]))


def damage_work(words: int, counter_bits: int | None, chances: Chances) -> int:
    """What saturation and flipped inputs add to the work of a sample."""
    counting = (counter_bits or 0) * -(-words // LANES)
    return counting + int(words * 64 * chances[INPUT_FLIPS] * _FAULT_WORK)


def damage_scratch(shape: Shape) -> int:
    """Room for a cursor, and for one row of a mask."""
    return CURSOR_WORDS + shape.words


@kernel
def damage_weights(
    damage: Damage,
    shape: Shape,
    trial: int,
    scratch: Words,
    store: Words,
    rows: int,
    vector_stride: int,
    word_stride: int,
) -> None:
    """Strike the weights in `store`, and leave the cursor ready for `damage_inputs`.

    Word 8 v + w of a row lies v * vector_stride + w * word_stride past the row's start. Rows
    start one word apart within a panel of eight.
    """
    words, mask = shape.words, scratch[CURSOR_WORDS:]
    panel_words = (words + LANES - 1) // LANES * vector_stride
    for kind in (WEIGHT_FLIPS, STUCK_AT_1, STUCK_AT_0):
        _clear(scratch, CURSOR_WORDS)
        for row in range(rows if damage.chances[kind] else 0):
            _clear(mask, words)
            toggle(mask, words, damage.tables[kind], scratch, shape.seed, trial, kind)
            start = row // LANES * panel_words + row % LANES
            for word in range(words):
                place = start + word // LANES * vector_stride + word % LANES * word_stride
                if kind == WEIGHT_FLIPS:
                    store[place] ^= mask[word]
                elif kind == STUCK_AT_1:
                    store[place] |= mask[word]
                else:
                    store[place] &= ~mask[word]
    _clear(scratch, CURSOR_WORDS)


@helper
def damage_inputs(
    damage: Damage, shape: Shape, trial: int, scratch: Words, patterns: Words, count: int
) -> None:
    """Flip bits in the next `count` samples, which have been learnt already."""
    if damage.chances[INPUT_FLIPS]:
        table = damage.tables[INPUT_FLIPS]
        toggle(patterns, count * shape.words, table, scratch, shape.seed, trial, INPUT_FLIPS)


@helper
def _clear(array: Words, count: int) -> None:
    for index in range(count):
        array[index] = 0
