"""Computes a fully connected layer's fields, or its output bits, for packed patterns.

A unit's field is inputs - 2 * distance, where the distance counts the bits in which the pattern and
the unit's row differ. So the unit fires when the distance is below a limit. Equal and opposite rows
are stored once, in the panels that tiles.py describes.

For output bits, a block of sixteen patterns is compared with eight rows at a time, in registers.
The sign of distance - limit is shifted straight into the output words, so no distance is stored.
Where vectors have no popcount, a large batch goes to the kernels of lookup.py instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...words import WORD_BITS, Packed, Signs, read_only, slices, word_count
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
from . import lookup
from .lookup import Room
from .packing import pack_signs
from .tiles import Tile, distance_limit, last_word_mask, words_of

Fields = NDArray[np.int32]

_BLOCK = 2 * LANES
_PREFETCH_LEAD = 256  # In words. With short rows, the next block is too near to prefetch.

# A kernel call compares about this many words, which takes a few milliseconds.
CALL_WORDS = 1 << 25
_FIELDS_AT_ONCE = 1 << 20


class PackedRows:
    """Rows of weights laid out for the kernels. Its methods trust their arguments."""

    def __init__(self, weights: Signs) -> None:
        self.count, self.inputs = weights.shape
        rows = pack_signs(weights)
        self.panels = aligned_words(whole_vectors(self.count) * rows.shape[1])
        lanes = self.panels.view(np.uint64).reshape(-1, rows.shape[1], LANES)
        for lane in range(LANES):
            lanes[: len(rows[lane::LANES]), :, lane] = rows[lane::LANES]

    def fill_fields(self, packed: Packed, out: Fields) -> None:
        """`out` takes each pattern's fields in turn, and needs LANES spare entries."""
        rows = (self.inputs, self.panels, self.count)
        for part, x, room in self.parts(packed, self.count, self.inputs):
            if room is None:
                fill_fields(x, *rows, out[part.start * self.count :])
            else:
                lookup.fill_fields(x, *rows, room, out[part.start * self.count :])

    def parts(
        self, packed: Packed, units: int, needed: int
    ) -> Iterator[tuple[slice, Packed, Room | None]]:
        """Cut the patterns into runs for one kernel call.

        One to be looked up has a room, in which distances are exact up to `needed`.
        """
        most = CALL_WORDS // (len(self.panels) + units + packed.shape[1] * LANES)
        looked_up = lookup.share_of(len(packed), len(self.panels))
        if looked_up:
            kind = lookup.room_type(self.inputs, needed)
            room = aligned_words(lookup.room_words(self.count, kind)).view(kind)
            for part in slices(looked_up, (most // lookup.BLOCK + 1) * lookup.BLOCK):
                part = slice(min(part.start, looked_up - lookup.BLOCK), part.stop)
                yield part, read_only(packed[part]), room
        size = (most // _BLOCK + 1) * _BLOCK
        for start in range(looked_up, len(packed), size):
            yield (part := slice(start, start + size)), read_only(packed[part]), None


class PackedLayer:
    """A layer laid out for the kernels. Its methods trust their arguments."""

    def __init__(self, distinct: tuple[Signs, Words, Signs], thresholds: NDArray[np.int32]) -> None:
        """With `distinct` = (weights, row, sign), unit u has `sign[u] * weights[row[u]]`."""
        weights, self._row, self._sign = distinct
        self._rows, self._units = PackedRows(weights), len(thresholds)
        self._shares_rows = self._rows.count < self._units
        # An opposite unit fires when -field > threshold: exactly when field > -threshold - 1 fails.
        own = np.where(self._sign > 0, thresholds, -thresholds - 1)
        self._limits = aligned_words(whole_vectors(self._units))
        self._limits[: self._units] = [distance_limit(self._rows.inputs, t) for t in own.tolist()]
        self._highest = int(self._limits.max())
        self._inversions = pack_signs(self._sign[np.newaxis] < 0)
        self._row_of = np.pad(self._row, (0, -self._units % LANES))

    def fire(self, packed: Packed) -> Packed:
        out = np.empty((len(packed), word_count(self._units)), np.uint64)
        layer = (self._rows.inputs, self._rows.panels, self._limits)
        for part, x, room in self._rows.parts(packed, self._units, self._highest):
            if room is not None:
                lookup.fire(x, *layer, self._row_of, self._rows.count, room, out[part])
            elif len(x) < _BLOCK:
                fired = np.empty((_BLOCK, out.shape[1]), np.uint64)
                self._fire_by_popcount(read_only(np.resize(x, (_BLOCK, x.shape[1]))), fired)
                out[part] = fired[: len(x)]
            else:
                self._fire_by_popcount(x, out[part])
        if self._shares_rows:
            out ^= self._inversions
        return out

    def _fire_by_popcount(self, x: Packed, out: Packed) -> None:
        layer = (self._rows.inputs, self._rows.panels, self._limits)
        columns = aligned_words(x.shape[1] * _BLOCK)
        if self._shares_rows:
            distances = aligned_words(whole_vectors(self._rows.count) * _BLOCK)
            fire_shared(x, *layer, self._row_of, distances, columns, out)
        else:
            fire(x, *layer, columns, out)

    def fields(self, packed: Packed) -> Fields:
        if not self._shares_rows:
            return self._row_fields(packed)
        out = np.empty((len(packed), self._units), np.int32)
        for part in slices(len(packed), _FIELDS_AT_ONCE // self._units):
            np.multiply(self._row_fields(packed[part])[:, self._row], self._sign, out[part])
        return out

    def _row_fields(self, packed: Packed) -> Fields:
        flat = np.empty(len(packed) * self._rows.count + LANES, np.int32)
        self._rows.fill_fields(packed, flat)
        return flat[:-LANES].reshape(len(packed), self._rows.count)


@kernel
def fire(x: Packed, inputs: int, panels: Words, limits: Words, columns: Words, out: Packed) -> None:
    """Fire units that each have their own row. `x` is one block or more; `columns` is scratch."""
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
    """As `fire`, where unit u has the row `row_of[u]`. `distances` is scratch for all rows."""
    rows, units = len(distances) // _BLOCK, len(limits)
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
        return [distances.vector(row_of[unit + lane] * _BLOCK, _BLOCK) for lane in range(LANES)]

    words, out_words = words_of(inputs), words_of(units)
    with _block(x, batch, inputs, words, columns) as first:
        with code.loop(0, rows, LANES) as row:
            for lane, distance in enumerate(_distances(columns, panels, words, row)):
                distances[(row + lane) * _BLOCK] = distance
        _threshold(look_up, limits, units, out + first * out_words, out_words)


@contextmanager
def _block(
    x: Memory, batch: Value, inputs: Value, words: Value, columns: Memory
) -> Iterator[Value]:
    """Loop over blocks of patterns. Each is copied to `columns`, a vector for each word."""
    code, mask = x.code, last_word_mask(inputs)
    with code.loop(0, batch, _BLOCK) as start:
        first = start.at_most(batch - _BLOCK)  # The last block overlaps the one before.
        block = x + first * words
        with code.loop(0, words) as word:
            column = code.vector([block[words * lane + word] for lane in range(_BLOCK)])
            columns[word * _BLOCK] = column & word.equals(words - 1).choose(mask, -1)
            # The CPU does not foresee this strided walk, so the next block is fetched early.
            for line in range(0, _BLOCK, LANES):
                block.prefetch((words + word) * _BLOCK + (line + _PREFETCH_LEAD))
        yield first


def _distances(columns: Memory, panels: Memory, words: Value, row: Value) -> list[Value]:
    """For each of eight rows from `row`, its distances to the block's patterns."""
    panel = panels + row * words

    def differences(word: Value | int) -> list[Value]:
        column = columns.vector(word * _BLOCK, _BLOCK)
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
        fired = Variable(code.constant(0).spread(_BLOCK))
        count = (units - word * WORD_BITS).at_most(WORD_BITS)
        with code.loop(0, count, LANES) as done:
            unit = word * WORD_BITS + count - LANES - done  # The lowest unit is shifted in last.
            for lane, distance in reversed(list(enumerate(distances(unit)))):
                fired.value = fired.value.shift_in(distance - limits[unit + lane], 1)
        with code.when(words.equals(1)):
            out[0] = fired.value
        with code.when(~words.equals(1)):
            for lane in range(_BLOCK):
                out[words * lane + word] = fired.value.lane(lane)


@kernel
def fill_fields(x: Packed, inputs: int, panels: Words, rows: int, out: Fields) -> None:
    _field_tiles(x, len(x), inputs, panels, rows, out)


@primitive
def _field_tiles(
    code: Code, x: Memory, batch: Value, inputs: Value, panels: Memory, rows: Value, out: Memory
) -> None:
    """Store the fields as whole vectors.

    The last panel comes first, so that what it writes past a pattern's fields is overwritten later.
    """
    with code.loop(0, batch, LANES) as first:
        # Past the end, the last pattern repeats.
        patterns = [(first + offset).at_most(batch - 1) for offset in range(LANES)]
        tile = Tile([x + pattern * words_of(inputs) for pattern in patterns], inputs)
        with code.loop(0, rows, LANES) as done:
            row = whole_vectors(rows) - LANES - done
            distances = tile.distances(panels + row * words_of(inputs))
            for pattern, distance in zip(patterns, distances, strict=True):
                out[pattern * rows + row] = inputs.resize(32) - distance.resize(32) * 2


@kernel
def winners(scores: NDArray[Any], order: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    """For each row, the first unit in `order` with the highest score."""
    for row in range(len(scores)):
        winner = order[0]
        best = scores[row, winner]
        for unit in order[1:]:
            # The sign of the difference selects, since a branch could not be foreseen.
            winner ^= (winner ^ unit) & (np.int64(best) - scores[row, unit]) >> 63
            best = max(best, scores[row, unit])
        out[row] = winner
