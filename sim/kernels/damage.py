"""Imperfect hardware inside the trial kernels.

A kernel takes a `Damage` or None. numba compiles the two cases apart and drops the branches that
None rules out, so a run on perfect hardware neither compiles nor runs any of this.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, kernel
from .masks import (
    CURSOR_WORDS,
    INPUT_FLIPS,
    STUCK_AT_0,
    STUCK_AT_1,
    WEIGHT_FLIPS,
    gap_table,
    toggle,
)
from .steps import Shape
from .vectors import LANES, Words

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
