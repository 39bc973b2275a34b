"""The random samples of a trial, as a function of (seed, trial, position)."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError, check_field, check_integer
from ...limits import MAX_INPUTS, MAX_SEED
from ...words import WORD_BITS, Packed, Signs, unpack_signs, word_count
from ..runtime.jit import helper, kernel, primitive
from ..runtime.threefry import DRAW_WORDS, LABEL_STREAM, PAGE_WORDS, PATTERN_STREAM, draw_words
from ..runtime.vectors import LANES, Code, Memory, Value, Words

MAX_SAMPLES = (1 << 31) - 1
MAX_TRIAL = (1 << 63) - 1
# The labels of this many samples lie within one draw, wherever they start.
LABELS_AT_ONCE = PAGE_WORDS * WORD_BITS
_WORDS_A_CALL = 1 << 22


@dataclass(frozen=True)
class Draws:
    """The samples of every trial of one experiment: uniformly random patterns and labels.

    With `groups`, sample p shares the label of group p // (samples // groups), as in the paper.
    Without, labels are independent. A pattern depends on neither `samples` nor `groups`.
    """

    inputs: int
    samples: int
    seed: int
    groups: int | None = None

    def __post_init__(self) -> None:
        check_field(self, "inputs", check_integer, 1, MAX_INPUTS)
        check_field(self, "samples", check_integer, 1, MAX_SAMPLES)
        check_field(self, "seed", check_integer, 0, MAX_SEED)
        if self.groups is not None:
            check_field(self, "groups", check_integer, 1, MAX_SAMPLES)
            if self.samples % self.groups:
                raise InputError(
                    f"{self.samples} samples do not make {self.groups} equal groups; "
                    f"use a multiple of {self.groups}, or independent labels"
                )

    @property
    def group_size(self) -> int:
        """How many samples in a row share a label."""
        return 1 if self.groups is None else self.samples // self.groups

    def patterns(self, trial: int) -> Packed:
        """The packed patterns as (samples, words), with padding bits 0."""
        words = word_count(self.inputs)
        stream = stream_words(self.seed, trial, PATTERN_STREAM, self.samples * words)
        patterns = stream.reshape(self.samples, words)
        patterns[:, -1] &= ~np.uint64(0) >> np.uint64(-self.inputs % WORD_BITS)
        return patterns

    def labels(self, trial: int) -> Signs:
        """The labels as (samples,) of +-1."""
        count = self.samples // self.group_size
        stream = stream_words(self.seed, trial, LABEL_STREAM, word_count(count))
        return unpack_signs(stream[None], count).repeat(self.group_size)


def check_trial(trial: object) -> int:
    """Return `trial` as an int, provided that it can number a trial."""
    return check_integer("a trial's number", trial, 0, MAX_TRIAL)


def stream_words(seed: int, trial: int, stream: int, count: int) -> Packed:
    """The first `count` words of one of a trial's streams."""
    trial = check_trial(trial)
    out = np.empty(count + DRAW_WORDS, np.uint64)
    for first in range(0, count, _WORDS_A_CALL):
        _fill(out[first:], np.uint64(seed), trial, stream, first, min(_WORDS_A_CALL, count - first))
    return out[:count]


@kernel
def _fill(out: Packed, seed: np.uint64, trial: int, stream: int, first: int, count: int) -> None:
    draw_words(out, seed, trial, stream, first, count)


@helper
def draw_labels(
    flips: Words, bits: Words, seed: np.uint64, trial: int, group_size: int, first: int, count: int
) -> None:
    """Write the labels of `count` samples: a word of ones for -1, and 0 for +1.

    `first` is a multiple of LANES, `count` at most LABELS_AT_ONCE, and `bits` is scratch.
    """
    group = first // group_size
    page = group // LABELS_AT_ONCE
    draw_words(bits, seed, trial, LABEL_STREAM, page * PAGE_WORDS, DRAW_WORDS)
    _spread_labels(flips, bits, group % LABELS_AT_ONCE, first % group_size, group_size, count)


@primitive
def _spread_labels(
    code: Code, flips: Memory, bits: Memory, bit: Value, begun: Value, size: Value, count: Value
) -> None:
    """Give each run of `size` samples the next bit. `begun` of the first run came earlier."""

    def from_bit(index: Value) -> Value:
        return bits[index >> 6] >> (index & 63)

    with code.when(size.equals(1)), code.loop(0, count, LANES) as sample:
        flips[sample] = ((from_bit(bit + sample) >> code.lane_numbers()) & 1) - 1
    with code.when(~size.equals(1)), code.loop(0, (begun + count + size - 1) // size) as run:
        flip = ((from_bit(bit + run) & 1) - 1).spread(LANES)
        start = run * size - begun
        with code.loop(
            (start < 0).choose(0, start), (start + size).at_most(count), LANES
        ) as sample:
            flips[sample] = flip
