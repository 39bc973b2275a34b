"""The random samples of a trial, as a function of (seed, trial, position)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...distribution import FAIR, Distribution
from ...errors import InputError, check_field, check_integer
from ...limits import MAX_INPUTS, MAX_SEED
from ...words import WORD_BITS, Packed, Signs, slices, unpack_signs, word_count
from ..runtime.jit import helper, kernel
from ..runtime.threefry import DRAW_WORDS, LABEL_STREAM, PAGE_WORDS, PATTERN_STREAM, draw_words
from ..runtime.vectors import LANES, Words
from .sampler import LABELS_AT_ONCE, Sampler, draw_biased, draw_block, make_sampler, spread_labels

MAX_SAMPLES = (1 << 31) - 1
MAX_TRIAL = (1 << 63) - 1
_WORDS_A_CALL = 1 << 22


@dataclass(frozen=True)
class Draws:
    """The samples of every trial of one experiment: by default, fair patterns and labels.

    With `groups`, sample p shares the label of group p // (samples // groups), as in the paper.
    Without, labels are independent. A pattern depends on neither `samples` nor `groups`.
    With `recalls_fresh`, a trial kernel counts the errors on a teacher's fresh samples instead.
    """

    inputs: int
    samples: int
    seed: int
    groups: int | None = None
    distribution: Distribution = FAIR
    recalls_fresh: bool = False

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
        if self.distribution.rows is not None:
            check_field(self, "samples", check_integer, 1, len(self.distribution.rows))

    @property
    def group_size(self) -> int:
        """How many samples in a row share a label."""
        return 1 if self.groups is None else self.samples // self.groups

    @cached_property
    def sampler(self) -> Sampler | None:
        if self.distribution.is_fair:
            return None
        return make_sampler(
            self.distribution, self.inputs, self.seed, self.group_size, self.recalls_fresh
        )

    def patterns(self, trial: int) -> Packed:
        """The packed patterns as (samples, words), with padding bits 0."""
        return self.samples_of(trial)[0]

    def labels(self, trial: int) -> Signs:
        """The labels as (samples,) of +-1."""
        if self.sampler is not None:
            return self.samples_of(trial)[1]
        count = self.samples // self.group_size
        stream = stream_words(self.seed, trial, LABEL_STREAM, word_count(count))
        return unpack_signs(stream[None], count).repeat(self.group_size)

    def samples_of(self, trial: int, *, fresh: bool = False) -> tuple[Packed, Signs]:
        """The patterns and the labels; or as many `fresh` ones, labelled by the same teacher."""
        words = word_count(self.inputs)
        if self.sampler is None:
            stream = stream_words(self.seed, trial, PATTERN_STREAM, self.samples * words)
            labels = self.labels(trial)
        else:
            stream, labels = _sampled(self.sampler, check_trial(trial), self.samples, fresh)
        patterns = stream.reshape(self.samples, words)
        patterns[:, -1] &= ~np.uint64(0) >> np.uint64(-self.inputs % WORD_BITS)
        return patterns, labels


def _sampled(sampler: Sampler, trial: int, samples: int, fresh: bool) -> tuple[Packed, Signs]:
    words = sampler.words
    stream, labels = np.empty(samples * words + DRAW_WORDS, np.int64), np.empty(samples, np.int8)
    flips, state = (np.zeros(n, np.int64) for n in (LABELS_AT_ONCE + LANES, sampler.state_words))
    for part in slices(samples, LABELS_AT_ONCE):
        first, count = part.start, part.stop - part.start
        draw_block(sampler, trial, fresh, first, count, stream[first * words :], flips, state)
        labels[part] = flips[:count] | 1
    return stream[: samples * words].view(np.uint64), labels


def biased_words(seed: int, trial: int, digits: Words, count: int) -> Packed:
    """The first `count` words of bits that are set with the chance of these `digit_draws`."""
    out = np.empty(count + DRAW_WORDS, np.int64)
    for part in slices(count, _WORDS_A_CALL):
        some = part.stop - part.start
        draw_biased(out[part.start :], digits, np.uint64(seed), trial, part.start, some)
    return out[:count].view(np.uint64)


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
    spread_labels(flips, bits, group % LABELS_AT_ONCE, first % group_size, group_size, count)
