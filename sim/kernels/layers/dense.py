"""A layer's fields and output bits for packed inputs, by register-blocked popcounts.

Sixteen samples meet eight weight rows in registers. Each unit then shifts the sign of
distance - limit into its samples' output words, so no distance reaches memory.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...model.bits import pack
from ...model.layer import DistinctRows
from ...words import WORD_BITS, Packed, read_only, word_count
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import (
    LANES,
    Code,
    Memory,
    Value,
    Variable,
    Words,
    aligned_words,
    whole_vectors,
)
from .tiles import Tile, distance_limit, last_word_mask, words_of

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


Fields = NDArray[np.int32]

# The words compared in one call: a few milliseconds, so that Ctrl-C is heard.
CALL_WORDS = 1 << 25
_FIELDS_A_CALL = 1 << 20


class PackedLayer:
    """A layer laid out for the kernels. Its methods trust their arguments."""

    def __init__(self, distinct: DistinctRows, thresholds: NDArray[np.int32]) -> None:
        self._rows, self._inputs = distinct.weights.shape
        self._units = len(thresholds)
        self._distinct = distinct
        self._panels = _as_panels(pack(distinct.weights))
        # An opposite unit fires when -field > threshold: exactly when field > -threshold - 1 fails.
        own = np.where(distinct.sign > 0, thresholds, -thresholds - 1)
        self._limits = aligned_words(whole_vectors(self._units))
        self._limits[: self._units] = [distance_limit(self._inputs, t) for t in own.tolist()]
        self._inversions = pack(distinct.sign[np.newaxis] < 0)
        self._row_of = np.pad(distinct.row, (0, -self._units % LANES))

    def fire(self, packed: Packed) -> Packed:
        out = np.empty((len(packed), word_count(self._units)), np.uint64)
        layer = (self._inputs, self._panels, self._limits)
        columns = aligned_words(packed.shape[1] * SAMPLES)
        for part, x in self._parts(packed, len(packed)):
            short = len(x) < SAMPLES
            block = read_only(np.resize(x, (SAMPLES, x.shape[1]))) if short else x
            fired = np.empty((SAMPLES, out.shape[1]), np.uint64) if short else out[part]
            if self._rows == self._units:
                fire(block, *layer, columns, fired)
            else:
                distances = aligned_words(whole_vectors(self._rows) * SAMPLES)
                fire_shared(block, *layer, self._row_of, distances, columns, fired)
                fired ^= self._inversions
            if short:
                out[part] = fired[: len(x)]
        return out

    def fields(self, packed: Packed) -> Fields:
        if self._rows == self._units:
            return self._row_fields(packed)
        out = np.empty((len(packed), self._units), np.int32)
        for part, x in self._parts(packed, _FIELDS_A_CALL // self._units):
            np.multiply(self._row_fields(x)[:, self._distinct.row], self._distinct.sign, out[part])
        return out

    def _row_fields(self, packed: Packed) -> Fields:
        flat = np.empty(len(packed) * self._rows + LANES, np.int32)
        for part, x in self._parts(packed, _FIELDS_A_CALL // self._rows):
            _fields(x, self._inputs, self._panels, self._rows, flat[part.start * self._rows :])
        return flat[:-LANES].reshape(len(packed), self._rows)

    def _parts(self, packed: Packed, most: int) -> Iterator[tuple[slice, Packed]]:
        """Runs of about `most` samples at most, each contiguous and short enough for one call."""
        work = len(self._panels) + self._units + packed.shape[1] * LANES
        size = (min(most, CALL_WORDS // work) // SAMPLES + 1) * SAMPLES
        for start in range(0, len(packed), size):
            part = slice(start, start + size)
            yield part, read_only(packed[part])


def _as_panels(rows: Packed) -> Words:
    count, words = rows.shape
    panels = aligned_words(whole_vectors(count) * words)
    lanes = panels.view(np.uint64).reshape(-1, words, LANES)
    for lane in range(LANES):
        lanes[: len(rows[lane::LANES]), :, lane] = rows[lane::LANES]
    return panels


@kernel
def _fields(x: Packed, inputs: int, panels: Words, rows: int, out: Fields) -> None:
    _field_tiles(x, len(x), inputs, panels, rows, out)


@primitive
def _field_tiles(
    code: Code, x: Memory, batch: Value, inputs: Value, panels: Memory, rows: Value, out: Memory
) -> None:
    """Stores whole vectors, so `out` needs LANES spare entries.

    The last panel goes first: what it spills into the next sample's fields is then overwritten.
    """
    with code.loop(0, batch, LANES) as first:
        # Past the end, the last sample repeats.
        samples = [(first + offset).at_most(batch - 1) for offset in range(LANES)]
        tile = Tile([x + sample * words_of(inputs) for sample in samples], inputs)
        with code.loop(0, rows, LANES) as done:
            row = whole_vectors(rows) - LANES - done
            distances = tile.distances(panels + row * words_of(inputs))
            for sample, distance in zip(samples, distances, strict=True):
                out[sample * rows + row] = inputs.resize(32) - distance.resize(32) * 2
