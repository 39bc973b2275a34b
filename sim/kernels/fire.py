"""A layer's output bits, with a sample in each lane.

Sixteen samples meet eight weight rows in registers. Each unit then shifts the sign of
distance - limit into its samples' output words, so no distance reaches memory.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ..bits import WORD_BITS, Packed
from .jit import kernel, primitive
from .tiles import last_word_mask, words_of
from .vectors import LANES, Code, Memory, Value, Variable, Words

SAMPLES = 2 * LANES
_PREFETCH_LEAD = 256  # Words; the next block of short rows is too near to hide the wait.


@kernel
def fire(x: Packed, inputs: int, panels: Words, limits: Words, columns: Words, out: Packed) -> None:
    """For units with a row each. `x` has at least SAMPLES rows, and `columns` is scratch."""
    _fire(x, len(x), inputs, panels, limits, len(limits), columns, out)


@kernel
def fire_shared(
    x: Packed,
    inputs: int,
    panels: Words,
    limits: Words,
    row_of: Words,
    distances: Words,
    columns: Words,
    out: Packed,
) -> None:
    """As `fire`, where unit u has the row `row_of[u]`. Each row's distances wait in scratch."""
    rows, units = len(distances) // SAMPLES, len(limits)
    _fire_shared(x, len(x), inputs, panels, limits, units, row_of, rows, distances, columns, out)


@primitive
def _fire(
    code: Code,
    x: Memory,
    batch: Value,
    inputs: Value,
    panels: Memory,
    limits: Memory,
    units: Value,
    columns: Memory,
    out: Memory,
) -> None:
    def blocks(words: Value, out_words: Value) -> None:
        with _block(x, batch, inputs, words, columns) as first:
            distances = partial(_distances, columns, panels, words)
            _threshold(distances, limits, units, out + first * out_words, out_words)

    # The narrowest layers get a copy of the loop without the address arithmetic of wide rows.
    narrow = (inputs < WORD_BITS + 1) & (units < WORD_BITS + 1)
    with code.when(narrow):
        blocks(code.constant(1), code.constant(1))
    with code.when(~narrow):
        blocks(words_of(inputs), words_of(units))


@primitive
def _fire_shared(
    code: Code,
    x: Memory,
    batch: Value,
    inputs: Value,
    panels: Memory,
    limits: Memory,
    units: Value,
    row_of: Memory,
    rows: Value,
    distances: Memory,
    columns: Memory,
    out: Memory,
) -> None:
    def look_up(unit: Value) -> list[Value]:
        return [distances.vector(row_of[unit + lane] * SAMPLES, SAMPLES) for lane in range(LANES)]

    words, out_words = words_of(inputs), words_of(units)
    with _block(x, batch, inputs, words, columns) as first:
        with code.loop(0, rows, LANES) as row:
            for lane, distance in enumerate(_distances(columns, panels, words, row)):
                distances[(row + lane) * SAMPLES] = distance
        _threshold(look_up, limits, units, out + first * out_words, out_words)


@contextmanager
def _block(
    x: Memory, batch: Value, inputs: Value, words: Value, columns: Memory
) -> Iterator[Value]:
    """Loop over blocks of samples, each copied to `columns` as one vector a word, unpadded."""
    code, mask = x.code, last_word_mask(inputs)
    with code.loop(0, batch, SAMPLES) as start:
        first = start.at_most(batch - SAMPLES)  # The last block overlaps the one before.
        block = x + first * words
        with code.loop(0, words) as word:
            column = code.vector([block[words * lane + word] for lane in range(SAMPLES)])
            columns[word * SAMPLES] = column & word.equals(words - 1).choose(mask, -1)
            # The CPU does not foresee this strided walk, so the next block is fetched early.
            for line in range(0, SAMPLES, LANES):
                block.prefetch((words + word) * SAMPLES + (line + _PREFETCH_LEAD))
        yield first


def _distances(columns: Memory, panels: Memory, words: Value, row: Value) -> list[Value]:
    """For each of eight rows from `row`, its distances to the block's samples."""
    panel = panels + row * words

    def differences(word: Value | int) -> list[Value]:
        column = columns.vector(word * SAMPLES, SAMPLES)
        return [(column ^ panel[word * LANES + lane]).popcount() for lane in range(LANES)]

    sums = [Variable(count) for count in differences(0)]
    with columns.code.loop(1, words) as word:
        for total, count in zip(sums, differences(word), strict=True):
            total.value += count
    return [total.value for total in sums]


def _threshold(
    distances: Callable[[Value], list[Value]],
    limits: Memory,
    units: Value,
    out: Memory,
    words: Value,
) -> None:
    """Store the block's output words. `distances(u)` gives those of eight units from u."""
    code = out.code
    with code.loop(0, words) as word:
        fired = Variable(code.constant(0).spread(SAMPLES))
        count = (units - word * WORD_BITS).at_most(WORD_BITS)
        with code.loop(0, count, LANES) as done:
            unit = word * WORD_BITS + count - LANES - done  # The lowest unit is shifted in last.
            for lane, distance in reversed(list(enumerate(distances(unit)))):
                fired.value = fired.value.shift_in(distance - limits[unit + lane], 1)
        with code.when(words.equals(1)):
            out[0] = fired.value
        with code.when(~words.equals(1)):
            for lane in range(SAMPLES):
                out[words * lane + word] = fired.value.lane(lane)
