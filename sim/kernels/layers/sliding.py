"""Computes a convolution's fields, or its output bits, over bits or over integers.

What the kernel sees at one position is a pattern for a fully connected kernel. Bits are first
copied into such patterns, still packed, and integers are read in place. A few images at a time go
through all the steps, so that their fields stay in the cache. If all units come in pairs on one
row, as ternary activations do, each pair's field is computed and pooled once.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...convolution import Convolution, Window
from ...words import WORD_BITS, Packed, Signs, read_only, slices, word_count
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, aligned
from . import integers
from .dense import CALL_WORDS, Fields, PackedRows
from .integers import Places
from .tiles import words_of

_CACHED_VALUES = 1 << 17
_SPARE = WORD_BITS  # Entries past the end of an array, since kernels move whole vectors.
_PIECE_BITS = WORD_BITS - 8  # So many lie in the eight bytes from the one that holds the first.
_LIMITS = np.iinfo(np.int32)


class SlidingLayer:
    """A convolution laid out for the kernels. Its methods trust their arguments."""

    def __init__(
        self, weights: Signs, thresholds: Fields, shape: Convolution, reach: int | None
    ) -> None:
        """`reach` bounds the fields over integers, and is None for a layer of bits."""
        self._paired = np.array_equal(weights[::2], weights[1::2])
        weights = weights[::2] if self._paired else weights
        self._shape, self._rows = shape, len(weights)
        self._patterns = (
            _IntegerPatterns(weights, shape, reach) if reach else _BitPatterns(weights, shape)
        )
        self._outputs = len(thresholds) * math.prod(shape.pooled)
        self._thresholds = aligned(np.int32, word_count(self._outputs) * WORD_BITS)
        self._thresholds[: self._outputs] = np.resize(thresholds, self._outputs)
        self._thresholds[self._outputs :] = _LIMITS.max  # So that padding bits are 0.
        self._spans = [_spans(shape.pool, axis, shape) for axis in (0, 1)] if shape.pool else []
        positions = math.prod(shape.positions)
        values = max(positions * self._rows, math.prod(shape.padded) // (1 if reach else 4))
        # With few units, this also bounds the words that the patterns of bits take up.
        words = positions * word_count(shape.fan_in) * max(self._rows, WORD_BITS)
        self._images_a_call = max(min(_CACHED_VALUES // values, CALL_WORDS // words), 1)

    def fire(self, x: NDArray[Any]) -> Packed:
        out = np.empty((len(x), word_count(self._outputs)), np.uint64)
        for part, fields in self._parts(x):
            _compare(fields, self._paired, self._outputs, self._thresholds, out[part])
        return out

    def fields(self, x: NDArray[Any]) -> Fields:
        out = np.empty((len(x), self._outputs), np.int32)
        for part, fields in self._parts(x):
            by_row = out[part].reshape(-1, 1 + self._paired)
            by_row[:] = fields[: len(by_row), np.newaxis]
        return out

    def _parts(self, x: NDArray[Any]) -> Iterator[tuple[slice, Fields]]:
        """A few images at a time, with a flat array that starts with their pooled fields."""
        shape, most = self._shape, min(len(x), self._images_a_call)
        fields = aligned(np.int32, most * math.prod(shape.positions) * self._rows + _SPARE)
        pooled = aligned(np.int32, most * self._outputs + _SPARE) if shape.pool else fields
        for part in slices(len(x), most):
            self._patterns.fill_fields(x[part], fields)
            if shape.pool:
                count, (rows, columns) = part.stop - part.start, self._spans
                _pool(fields, count, *shape.positions, self._rows, rows, columns, pooled)
            yield part, pooled


class _IntegerPatterns:
    def __init__(self, weights: Signs, shape: Convolution, reach: int) -> None:
        self._shape, self._units = shape, len(weights)
        self._panels = integers.as_panels(weights, reach)
        self._starts = _starts(shape)
        height, width = shape.kernel.size
        self._offsets = _grid(height, math.prod(shape.padded[1:]), width * shape.image[2], 1)

    def fill_fields(self, values: NDArray[np.int32], out: Fields) -> None:
        images = read_only(_padded(values.astype(self._panels.dtype, copy=False), self._shape))
        starts = np.add.outer(np.arange(len(images)) * images.shape[1], self._starts).ravel()
        integers.fill_fields(images.ravel(), starts, self._offsets, self._panels, self._units, out)


class _BitPatterns:
    def __init__(self, weights: Signs, shape: Convolution) -> None:
        self._shape, self._rows = shape, PackedRows(weights)
        self._starts = _starts(shape)
        self._correction: Fields | None = None
        if any(shape.kernel.padding):
            # A bit of padding counts as -1. That error is all that two opposite images share.
            opposites = np.zeros((2, word_count(math.prod(shape.image))), np.uint64)
            opposites[1] = ~opposites[0]
            fields = np.empty(2 * len(self._starts) * len(weights) + _SPARE, np.int32)
            self.fill_fields(opposites, fields)
            self._correction = fields[:-_SPARE].reshape(2, -1).sum(axis=0, dtype=np.int32) // -2

    def fill_fields(self, packed: Packed, out: Fields) -> None:
        shape, count = self._shape, len(packed)
        octets = np.ascontiguousarray(packed).view(np.uint8)
        if shape.channels_first or any(shape.kernel.padding):
            bits = np.unpackbits(octets, axis=1, count=math.prod(shape.image), bitorder="little")
            octets = np.packbits(_padded(bits, shape), axis=1, bitorder="little")
        images = np.empty((count, octets.shape[1] + _SPARE), np.uint8)
        images[:, :-_SPARE] = octets
        rows = count * len(self._starts)
        patterns = np.empty((rows + LANES, word_count(shape.fan_in)), np.uint64)
        _gather(images, self._starts, shape.kernel.size, *shape.padded[1:], patterns)
        self._rows.fill_fields(patterns[:rows], out)
        if self._correction is not None:
            out[: count * len(self._correction)].reshape(count, -1)[:] += self._correction


def _padded(rows: NDArray[Any], shape: Convolution) -> NDArray[Any]:
    """Flat images with their channels last, and zeros around them."""
    if not (shape.channels_first or any(shape.kernel.padding)):
        return rows
    (height, width, channels), (top, left, _, _) = shape.image, shape.kernel.padding
    images = np.zeros((len(rows), *shape.padded), rows.dtype)
    inside = images[:, top : top + height, left : left + width]
    if shape.channels_first:  # A plane at a time, since numpy copies runs of three slowly.
        planes = rows.reshape(-1, channels, height, width)
        for channel in range(channels):
            inside[..., channel] = planes[:, channel]
    else:
        inside[:] = rows.reshape(inside.shape)
    return images.reshape(len(rows), -1)


def _grid(rows: int, row_step: int, columns: int, column_step: int) -> Places:
    return np.add.outer(np.arange(rows) * row_step, np.arange(columns) * column_step).ravel()


def _starts(shape: Convolution) -> Places:
    """For each position of the kernel, the place of its first value in a padded image."""
    (rows, columns), (down, across) = shape.positions, shape.kernel.stride
    _, width, channels = shape.padded
    return _grid(rows, down * width * channels, columns, across * channels)


def _spans(pool: Window, axis: int, shape: Convolution) -> Places:
    """Where each window starts and stops along one axis, without its padding."""
    starts = np.arange(shape.pooled[axis]) * pool.stride[axis] - pool.padding[axis]
    return np.add.outer(starts, [0, pool.size[axis]]).clip(0, shape.positions[axis])


@kernel
def _gather(
    images: NDArray[np.uint8],
    starts: Places,
    size: tuple[int, int],
    width: int,
    channels: int,
    out: Packed,
) -> None:
    """Join a run of bits from each row of a kernel of that `size`. `out` needs a spare vector."""
    for image in range(len(images)):
        patterns = out[image * len(starts) :]
        _gather_image(
            images[image], starts, len(starts), size[0], size[1], width, channels, patterns
        )


@primitive
def _gather_image(
    code: Code,
    image: Memory,
    starts: Memory,
    positions: Value,
    runs: Value,
    run_pixels: Value,
    width: Value,
    channels: Value,
    out: Memory,
) -> None:
    run_bits, row_bits = run_pixels * channels, width * channels

    def piece(first: Value, count: Value) -> Value:
        word = (image + (first >> 3)).viewed(WORD_BITS)[0]
        return word >> (first & 7) & ~(code.constant(-1) << count)

    def in_one_word(start: Value, pattern: Memory) -> None:
        joined = Variable(code.constant(0))
        with code.loop(0, runs) as done:
            last = start + (runs - 1 - done) * row_bits
            joined.value = joined.value << run_bits | piece(last, run_bits)
        pattern.viewed(WORD_BITS)[0] = joined.value

    def in_whole_bytes(start: Value, pattern: Memory) -> None:
        with code.loop(0, runs) as run, code.loop(0, run_bits >> 3, _SPARE) as done:
            source = image + (start + run * row_bits >> 3)
            pattern[(run * run_bits >> 3) + done] = source.vector(done, _SPARE)

    def in_pieces(start: Value, pattern: Memory) -> None:
        unfinished = Variable(code.constant(0))  # The last byte, which each piece writes again.
        with code.loop(0, runs) as run, code.loop(0, run_bits, _PIECE_BITS) as done:
            target, count = run * run_bits + done, (run_bits - done).at_most(_PIECE_BITS)
            joined = unfinished.value | piece(start + run * row_bits + done, count) << (target & 7)
            pattern[target >> 3] = joined
            unfinished.value = joined >> ((target & 7) + count & -8)

    short, whole = runs * run_bits < _PIECE_BITS + 1, (channels & 7).equals(0)
    ways = (short, in_one_word), (~short & whole, in_whole_bytes), (~short & ~whole, in_pieces)
    for condition, copy in ways:
        with code.when(condition), code.loop(0, positions) as position:
            copy(starts[position], (out + position * words_of(runs * run_bits)).viewed(8))


@kernel
def _pool(
    fields: Fields,
    count: int,
    height: int,
    width: int,
    units: int,
    rows: Places,
    columns: Places,
    out: Fields,
) -> None:
    """Take each unit's greatest field in every span of rows and columns."""
    done = 0
    for image in range(count):
        for top, bottom in rows:
            first = (image * height + top) * width
            for left, right in columns:
                window = fields[(first + left) * units :]
                _greatest(window, bottom - top, right - left, width, units, out[done:])
                done += units


@primitive
def _greatest(
    code: Code, window: Memory, rows: Value, columns: Value, width: Value, units: Value, out: Memory
) -> None:
    with code.loop(0, units, LANES) as unit:
        best = Variable(code.constant(_LIMITS.min).resize(32).spread(LANES))
        with code.loop(0, rows) as row, code.loop(0, columns) as column:
            fields = window.vector((row * width + column) * units + unit)
            best.value = (best.value < fields).choose(fields, best.value)
        out[unit] = best.value


@kernel
def _compare(fields: Fields, paired: bool, outputs: int, thresholds: Fields, out: Packed) -> None:
    _compare_words(fields, paired, len(out), outputs, thresholds, out)


@primitive
def _compare_words(
    code: Code,
    fields: Memory,
    paired: Value,
    count: Value,
    outputs: Value,
    thresholds: Memory,
    out: Memory,
) -> None:
    words = words_of(outputs)
    for shift in (0, 1):
        with code.when(paired.equals(shift)), code.loop(0, count) as image:
            first = fields + (image * outputs >> shift)
            with code.loop(0, words) as word:
                own = first.vector(word * (WORD_BITS >> shift), WORD_BITS >> shift)
                own = own.shuffle(own, [lane >> shift for lane in range(WORD_BITS)])
                fired = thresholds.vector(word * WORD_BITS, WORD_BITS) < own
                out[image * words + word] = fired.as_bits()
