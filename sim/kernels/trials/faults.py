"""Hardware faults in the trial kernels: flipped or stuck weights, and flipped inputs.

Each kind of fault is a mask, a run of random bits that are set with a given chance. A mask is drawn
as the gaps between its set bits: one random word gives one gap, through a table of integers. So the
work is proportional to the number of faults, and no CPU rounds differently. docs/formats.md
fixes the layout.

A trial kernel takes `FaultTables` or None. numba compiles the two cases separately and drops the
branches that None rules out, so a run on perfect hardware neither compiles nor runs this code.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...words import WORD_BITS, Packed, slices
from ..runtime.jit import helper, kernel, primitive, subroutine
from ..runtime.threefry import DRAW_WORDS, FIRST_FAULT_STREAM, write_words
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words
from .draws import check_trial
from .steps import Shape, clear

# The kinds of mask, in the order of their streams.
WEIGHT_FLIPS, STUCK_AT_0, STUCK_AT_1, INPUT_FLIPS = range(4)

# The chance of each kind.
Chances = tuple[float, float, float, float]
PERFECT: Chances = (0.0, 0.0, 0.0, 0.0)

# One fault takes about as long as drawing this many words.
_FAULT_WORK = 8

_LONGEST_GAP = 1 << 10
_UNIFORM_BITS = 63
# A gap table ends with a guide: the shortest gap for each value of a random word's top bits.
_GUIDE_BITS = 12
_GUIDE = _LONGEST_GAP + 1
# A cursor is a position in a mask. It holds the bit reached, whether that bit is set, how many
# random words were used, and the latest words drawn.
_PLACE, _IS_SET, _USED, _DRAWN = 0, 1, 2, 8
_CURSOR_WORDS = _DRAWN + DRAW_WORDS
_WORDS_A_CALL = 1 << 17


class FaultTables(NamedTuple):
    """Whether the counters saturate, and the chance and the table of each kind of mask."""

    saturating: bool
    chances: Chances
    tables: Words


def fault_tables(saturating: bool, chances: Chances) -> FaultTables | None:
    if not saturating and not any(chances):
        return None
    return FaultTables(saturating, chances, np.stack([_gap_table(chance) for chance in chances]))


def fault_work(words: int, counter_bits: int | None, chances: Chances) -> int:
    """What saturation and flipped inputs add to the work of a sample."""
    counting = (counter_bits or 0) * -(-words // LANES)
    return counting + int(words * 64 * chances[INPUT_FLIPS] * _FAULT_WORK)


def fault_scratch(shape: Shape) -> int:
    """Room for a cursor, and for one row of a mask."""
    return _CURSOR_WORDS + shape.words


@subroutine
def corrupt_weights(
    faults: FaultTables,
    shape: Shape,
    trial: int,
    scratch: Words,
    store: Words,
    rows: int,
    vector_stride: int,
    word_stride: int,
) -> None:
    """Apply the weight faults to `store`, and reset the cursor for `corrupt_inputs`.

    Word 8 v + w of a row lies v * vector_stride + w * word_stride past the row's start. Rows start
    one word apart within a panel of eight.
    """
    words, mask = shape.words, scratch[_CURSOR_WORDS:]
    panel_words = (words + LANES - 1) // LANES * vector_stride
    for kind in (WEIGHT_FLIPS, STUCK_AT_1, STUCK_AT_0):
        clear(scratch, _CURSOR_WORDS)
        for row in range(rows if faults.chances[kind] else 0):
            clear(mask, words)
            _apply_mask(mask, words, faults.tables[kind], scratch, shape.seed, trial, kind)
            start = row // LANES * panel_words + row % LANES
            for word in range(words):
                place = start + word // LANES * vector_stride + word % LANES * word_stride
                if kind == WEIGHT_FLIPS:
                    store[place] ^= mask[word]
                elif kind == STUCK_AT_1:
                    store[place] |= mask[word]
                else:
                    store[place] &= ~mask[word]
    clear(scratch, _CURSOR_WORDS)


@helper
def corrupt_inputs(
    faults: FaultTables, shape: Shape, trial: int, scratch: Words, patterns: Words, count: int
) -> None:
    """Flip bits in the next `count` patterns, after they are learned and before their recall."""
    if faults.chances[INPUT_FLIPS]:
        table = faults.tables[INPUT_FLIPS]
        _apply_mask(patterns, count * shape.words, table, scratch, shape.seed, trial, INPUT_FLIPS)


def mask_words(seed: int, trial: int, kind: int, chance: float, count: int) -> Packed:
    """The first `count` words of one of a trial's masks."""
    out = np.zeros(count, np.int64)
    cursor = np.zeros(_CURSOR_WORDS, np.int64)
    key = np.uint64(seed), check_trial(trial), kind
    for part in slices(count if chance else 0, _WORDS_A_CALL):
        _apply_mask(out[part], part.stop - part.start, _gap_table(chance), cursor, *key)
    return out.view(np.uint64)


@lru_cache(maxsize=64)
def _gap_table(chance: float) -> Words:
    """Entry g is 2^63 times the chance of more than g clear bits in a row. The guide follows."""
    hits, whole = chance.as_integer_ratio()
    limits, limit = [], 1 << _UNIFORM_BITS
    for _ in range(_LONGEST_GAP):
        limit = min(limit * (whole - hits) // whole, (1 << _UNIFORM_BITS) - 1)
        limits.append(limit)
    shift = _UNIFORM_BITS - _GUIDE_BITS
    highest = (np.arange(1 << _GUIDE_BITS, dtype=np.int64) << shift) + ((1 << shift) - 1)
    guide = _LONGEST_GAP - np.searchsorted(np.array(limits[::-1], np.int64), highest, "right")
    return np.concatenate([limits, [0], guide], dtype=np.int64)


@kernel
def _apply_mask(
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
        is_set.value = (gap.value < _LONGEST_GAP).resize(64)
        used.value += 1
    cursor[_PLACE], cursor[_IS_SET], cursor[_USED] = place.value - end, is_set.value, used.value
