"""Draws a block of samples from any `Distribution`, in integers only. See docs/formats.md.

A trial kernel takes a `Sampler`, or None for fair samples. numba compiles the two cases separately,
so a run on fair samples neither compiles nor runs this code.
"""

from typing import NamedTuple

import numpy as np

from ...distribution import Distribution
from ...words import WORD_BITS, word_count
from ..layers.tiles import last_word_mask, words_of
from ..runtime.jit import kernel, primitive
from ..runtime.threefry import (
    DIGIT_STREAMS,
    DRAW_WORDS,
    LABEL_STREAM,
    PAGE_WORDS,
    PATTERN_STREAM,
    START_STREAM,
    TEACHER_STREAM,
    drawn_vectors,
)
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words

# The labels of this many samples lie within one draw, wherever they start.
LABELS_AT_ONCE = PAGE_WORDS * WORD_BITS
# A trial's fresh inputs are those of the trial with this bit of its number flipped.
_FRESH = 1 << 31
_BIASED, _SPARSE, _CORRELATED, _ROWS = range(4)
_KINDS = {"biased": _BIASED, "sparse": _SPARSE, "correlated": _CORRELATED, "rows": _ROWS}
# The state of a draw: a count, the latest words drawn, the teacher, and then what the kind needs.
_BASE, _DRAWN, _TEACHER = 0, LANES, LANES + DRAW_WORDS


class Sampler(NamedTuple):
    """`Draws` that are not fair, as a kernel takes them. A chance is given by `digit_draws`."""

    seed: np.uint64
    inputs: int
    words: int
    group_size: int
    kind: int
    active: int
    voters: int
    recalls_fresh: bool
    input_digits: Words
    label_digits: Words
    start_digits: Words
    teacher_digits: Words
    rows: Words

    @property
    def state_words(self) -> int:
        own = len(self.rows) // self.words + self.words
        return _TEACHER + self.voters * self.words + own + 2 * DRAW_WORDS


def make_sampler(
    distribution: Distribution, inputs: int, seed: int, group_size: int, recalls_fresh: bool
) -> Sampler:
    rows = distribution.rows
    return Sampler(
        seed=np.uint64(seed),
        inputs=inputs,
        words=word_count(inputs),
        group_size=group_size,
        kind=_KINDS[distribution.kind],
        active=distribution.active,
        voters=distribution.voters,
        recalls_fresh=recalls_fresh,
        input_digits=digit_draws(distribution.input_chance, PATTERN_STREAM),
        label_digits=digit_draws(distribution.label_chance, LABEL_STREAM),
        start_digits=digit_draws(0.5, START_STREAM),
        teacher_digits=digit_draws(0.5, TEACHER_STREAM),
        rows=np.zeros(0, np.int64) if rows is None else rows.view(np.int64).ravel(),
    )


def digit_draws(chance: float, stream: int) -> Words:
    """A row for each binary digit of a chance, from the point on, that says what to draw for it.

    It holds the digit, what to add to the trial's number, and the stream. A chance of 1/2 has one
    digit, and gives the words of `stream` as they are.
    """
    numerator, denominator = chance.as_integer_ratio()
    places = range(denominator.bit_length() - 1)
    rows = [(numerator >> places[~j] & 1, 0, stream + DIGIT_STREAMS * j) for j in places]
    return np.array(rows, np.int64).reshape(-1, 3)


@kernel
def draw_biased(
    out: Words, digits: Words, seed: np.uint64, trial: int, first: int, count: int
) -> None:
    """Write `count` words of bits that are set with a chance. The rest is as for `draw_words`."""
    _draw_biased(out, digits, len(digits), seed, trial, first, count)


@primitive
def _draw_biased(
    code: Code,
    out: Memory,
    digits: Memory,
    places: Value,
    seed: Value,
    trial: Value,
    first: Value,
    count: Value,
) -> None:
    """A bit is the first digit of the chance that its fair bit for that digit equals, or else 0.

    Each digit settles half of the open bits, so the later ones need seldom be drawn.
    """
    offsets = range(0, DRAW_WORDS, LANES)
    with code.loop(0, count, DRAW_WORDS) as done:
        bits = {at: Variable(code.zeros()) for at in offsets}
        wanted = count - done
        unsettled = {
            at: Variable((code.lane_numbers() + at < wanted).choose(-1, 0)) for at in offsets
        }
        place = Variable(code.constant(0))
        with code.repeat_while(lambda: place.value < places):
            row = digits + place.value * 3
            digit, left = row[0] * -1, code.zeros()
            for at, fair in drawn_vectors(code, seed, trial + row[1], row[2], first + done):
                bits[at].value |= unsettled[at].value & fair & digit
                unsettled[at].value &= fair ^ digit
                left |= unsettled[at].value
            is_settled = left.equals(0).as_bits().equals(-1)
            place.value = is_settled.choose(places, place.value + 1)
        for at in offsets:
            out[done + at] = bits[at].value


@kernel
def draw_block(
    sampler: Sampler,
    trial: int,
    is_fresh: bool | np.bool_,
    first: int,
    count: int,
    patterns: Words,
    flips: Words,
    state: Words,
) -> None:
    """Write `count` samples as `prepare_step` does. Blocks come in order, and share `state`.

    `first` is a multiple of PAGE_WORDS, and `count` at most LABELS_AT_ONCE.
    """
    seed, inputs, words, digits = sampler.seed, sampler.inputs, sampler.words, sampler.input_digits
    drawn, teacher = state[_DRAWN:], state[_TEACHER:]
    own = teacher[sampler.voters * words + DRAW_WORDS :]
    number = trial ^ _FRESH if is_fresh else trial
    if sampler.kind == _SPARSE:
        for word in range(count * words):
            patterns[word] = 0
        total = count * sampler.active
        for done in range(0, total, DRAW_WORDS):
            some = min(total - done, DRAW_WORDS)
            draw_biased(drawn, digits, seed, number, first * sampler.active + done, some)
            _set_active(patterns, drawn, inputs, sampler.active, done, some)
    elif sampler.kind == _ROWS:
        total = len(sampler.rows) // words
        if first == 0:
            state[_BASE] += total
        for done in range(0, count, DRAW_WORDS):
            some, out = min(count - done, DRAW_WORDS), patterns[done * words :]
            draw_biased(drawn, digits, seed, number, first + done, some)
            _deal_rows(
                out, drawn, sampler.rows, total, words, own, state[_BASE], first + done, some
            )
    else:
        draw_biased(patterns, digits, seed, number, first * words, count * words)
    if sampler.kind == _CORRELATED:
        if first == 0:
            draw_biased(own, sampler.start_digits, seed, number, first, words)
        for sample in range(count):
            for word in range(words):
                own[word] ^= patterns[sample * words + word]
                patterns[sample * words + word] = own[word]

    group, size = first // sampler.group_size, sampler.group_size
    bit, digits = group % LABELS_AT_ONCE, sampler.label_digits
    needed = (bit + count) // WORD_BITS + 1
    # With no digits no bit is set, so fresh labels have no noise.
    digits = digits[: 0 if is_fresh else len(digits)]
    draw_biased(drawn, digits, seed, trial, group // LABELS_AT_ONCE * PAGE_WORDS, needed)
    spread_labels(flips, drawn, bit, first % size, size, count)
    if sampler.voters:
        if first == 0:
            draw_biased(teacher, sampler.teacher_digits, seed, trial, first, sampler.voters * words)
        _teach(flips, patterns, teacher, sampler.voters, inputs, count)


def _below(word: Value, limit: Value) -> Value:
    """A uniform integer from 0 to `limit` - 1."""
    uniform = word >> 1
    return uniform - uniform // limit * limit


@primitive
def _set_active(
    code: Code, out: Memory, drawn: Memory, inputs: Value, active: Value, done: Value, count: Value
) -> None:
    """Take `count` more steps of Floyd's method, which chooses a pattern's `active` inputs."""
    words, sample = words_of(inputs), done // active
    start, step = Variable(sample * words), Variable(done - sample * active)
    with code.loop(0, count) as index:
        pattern, top = out + start.value, inputs - active + step.value
        choice = _below(drawn[index], top + 1)
        choice = ((pattern[choice >> 6] >> (choice & 63)) & 1).equals(1).choose(top, choice)
        pattern[choice >> 6] |= code.constant(1) << (choice & 63)
        is_full = (top + 1).equals(inputs)
        start.value += is_full.choose(words, 0)
        step.value = is_full.choose(0, step.value + 1)


@primitive
def _deal_rows(
    code: Code,
    out: Memory,
    drawn: Memory,
    rows: Memory,
    total: Value,
    words: Value,
    order: Memory,
    base: Value,
    first: Value,
    count: Value,
) -> None:
    """Take `count` more steps of a Fisher-Yates shuffle, and copy the rows that they choose.

    `order` holds `base` plus the row at each place. Each shuffle has a higher base, so a lower
    entry is a place not yet moved, and a few samples of a long file need no long reset.
    """

    def row_at(place: Value) -> Value:
        return (order[place] < base).choose(place, order[place] - base)

    with code.loop(0, count) as index:
        sample = first + index
        place = sample + _below(drawn[index], total - sample)
        row = rows + row_at(place) * words
        order[place] = row_at(sample) + base
        with code.loop(0, words) as word:
            out[index * words + word] = row[word]


@primitive
def _teach(
    code: Code,
    flips: Memory,
    patterns: Memory,
    teacher: Memory,
    voters: Value,
    inputs: Value,
    count: Value,
) -> None:
    """Turn the noise in `flips`, where a label of +1 stands for a flip, into the labels."""
    words, mask = words_of(inputs), last_word_mask(inputs)
    with code.loop(0, count) as sample:
        pattern, votes = patterns + sample * words, Variable(code.constant(0))
        with code.loop(0, voters) as voter:
            row = teacher + voter * words
            distance = Variable(((row[words - 1] ^ pattern[words - 1]) & mask).popcount())
            with code.loop(0, words - 1) as word:
                distance.value += (row[word] ^ pattern[word]).popcount()
            votes.value += (distance.value * 2 < inputs).resize(64)
        flips[sample] ^= (voters < votes.value * 2).choose(-1, 0)


@primitive
def spread_labels(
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
