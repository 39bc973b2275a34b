"""Computes a convolution's fields, or its output bits, over bits or over integers.

What the kernel sees at one position is a pattern for a fully connected kernel. Bits are first
copied into such patterns, still packed, and integers are read in place. A few images at a time go
through all the steps, so that their fields stay in the cache.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...convolution import Convolution, Window
from ...words import WORD_BITS, Packed, Signs, read_only, slices, word_count
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable
from . import dense, integers
from .dense import CALL_WORDS, Fields
from .integers import Places
from .packing import pack_signs
from .tiles import words_of

_CACHED_VALUES = 1 << 17
_SPARE = max(LANES, integers.PANEL_UNITS)  # Kernels read and write whole vectors.
_PIECE_BITS = WORD_BITS - 8  # So many lie in the eight bytes from the one that holds the first.
_LEAST_FIELD = -(1 << 31)


class SlidingLayer:
    """A convolution laid out for the kernels. Its methods trust their arguments."""

    def __init__(
        self, weights: Signs, thresholds: NDArray[np.int32], shape: Convolution, *, bits: bool
    ) -> None:
        self._shape, self._units = shape, len(weights)
        self._patterns = _BitPatterns(weights, shape) if bits else _IntegerPatterns(weights, shape)
        self._thresholds = np.tile(thresholds, math.prod(shape.pooled))
        self._spans = [_spans(shape.pool, axis, shape) for axis in (0, 1)] if shape.pool else []
        positions = math.prod(shape.positions)
        # The words that are compared are also a bound for the patterns of bits that are stored.
        values = max(positions * self._units, math.prod(shape.padded) // (32 if bits else 1))
        words = positions * word_count(shape.fan_in) * max(self._units, WORD_BITS)
        self._images_a_call = min(_CACHED_VALUES // values, CALL_WORDS // words)

    def fire(self, x: NDArray[Any]) -> Packed:
        out = np.zeros((len(x), word_count(len(self._thresholds))), np.uint64)
        for part, fields in self._parts(x):
            octets = np.packbits(fields > self._thresholds, axis=1, bitorder="little")
            out.view(np.uint8)[part, : octets.shape[1]] = octets
        return out

    def fields(self, x: NDArray[Any]) -> Fields:
        out = np.empty((len(x), len(self._thresholds)), np.int32)
        for part, fields in self._parts(x):
            out[part] = fields
        return out

    def _parts(self, x: NDArray[Any]) -> Iterator[tuple[slice, Fields]]:
        shape, outputs = self._shape, len(self._thresholds)
        for part in slices(len(x), self._images_a_call):
            count = part.stop - part.start
            fields = np.empty(count * math.prod(shape.positions) * self._units + _SPARE, np.int32)
            self._patterns.fill_fields(x[part], fields)
            if shape.pool:
                fields, unpooled = np.empty(count * outputs + _SPARE, np.int32), fields
                rows, columns = self._spans
                _pool(unpooled, count, *shape.positions, self._units, rows, columns, fields)
            yield part, fields[:-_SPARE].reshape(count, outputs)


class _IntegerPatterns:
    def __init__(self, weights: Signs, shape: Convolution) -> None:
        self._shape, self._units = shape, len(weights)
        self._masks = integers.as_masks(weights)
        self._starts = _starts(shape)
        height, width = shape.kernel.size
        self._offsets = _grid(height, math.prod(shape.padded[1:]), width * shape.image[2], 1)

    def fill_fields(self, values: NDArray[np.int32], out: Fields) -> None:
        images = read_only(_padded(values, self._shape))
        starts = np.add.outer(np.arange(len(images)) * images.shape[1], self._starts).ravel()
        integers.fill_fields(images.ravel(), starts, self._offsets, self._masks, self._units, out)


class _BitPatterns:
    def __init__(self, weights: Signs, shape: Convolution) -> None:
        self._shape, self._units = shape, len(weights)
        self._panels = dense.as_panels(pack_signs(weights))
        self._starts = _starts(shape)
        self._correction: Fields | None = None
        if any(shape.kernel.padding):
            # A bit of padding counts as -1. That error is all that two opposite images share.
            opposites = np.zeros((2, word_count(math.prod(shape.image))), np.uint64)
            opposites[1] = ~opposites[0]
            fields = np.empty(2 * len(self._starts) * self._units + _SPARE, np.int32)
            self.fill_fields(opposites, fields)
            self._correction = fields[:-_SPARE].reshape(2, -1).sum(axis=0, dtype=np.int32) // -2

    def fill_fields(self, packed: Packed, out: Fields) -> None:
        shape, count = self._shape, len(packed)
        octets = np.ascontiguousarray(packed).view(np.uint8)
        if shape.channels_first or any(shape.kernel.padding):
            bits = np.unpackbits(octets, axis=1, count=math.prod(shape.image), bitorder="little")
            octets = np.packbits(_padded(bits, shape), axis=1, bitorder="little")
        images = np.empty((count, octets.shape[1] + 8), np.uint8)  # Pieces are read as words.
        images[:, :-8] = octets
        patterns = np.empty((count * len(self._starts) + 1, word_count(shape.fan_in)), np.uint64)
        runs, row_bits = shape.kernel.size[0], math.prod(shape.padded[1:])
        _gather(images, self._starts, runs, shape.fan_in // runs, row_bits, patterns)
        dense.fill_fields(read_only(patterns[:-1]), shape.fan_in, self._panels, self._units, out)
        if self._correction is not None:
            out[:-_SPARE].reshape(count, -1)[:] += self._correction


def _padded(rows: NDArray[Any], shape: Convolution) -> NDArray[Any]:
    """Flat images with their channels last, and zeros around them."""
    height, width, channels = shape.image
    if shape.channels_first:
        rows = rows.reshape(-1, channels, height, width).transpose(0, 2, 3, 1)
    elif not any(shape.kernel.padding):
        return rows
    top, left = shape.kernel.padding[:2]
    images = np.zeros((len(rows), *shape.padded), rows.dtype)
    images[:, top : top + height, left : left + width] = rows.reshape(-1, *shape.image)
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
    images: NDArray[np.uint8], starts: Places, runs: int, run_bits: int, row_bits: int, out: Packed
) -> None:
    """Join `runs` runs of bits, one from each row of the kernel. `out` needs a spare pattern."""
    for image in range(len(images)):
        patterns = out[image * len(starts) :]
        _gather_image(images[image], starts, len(starts), runs, run_bits, row_bits, patterns)


@primitive
def _gather_image(
    code: Code,
    image: Memory,
    starts: Memory,
    positions: Value,
    runs: Value,
    run_bits: Value,
    row_bits: Value,
    out: Memory,
) -> None:
    with code.loop(0, positions) as position:
        pattern = (out + position * words_of(runs * run_bits)).viewed(8)
        # The bits of the byte that is not yet full, which each piece writes again.
        unfinished = Variable(code.constant(0))
        start = starts[position]
        with code.loop(0, runs) as run, code.loop(0, run_bits, _PIECE_BITS) as done:
            source, target = start + run * row_bits + done, run * run_bits + done
            count = (run_bits - done).at_most(_PIECE_BITS)
            piece = (image + (source >> 3)).viewed(WORD_BITS)[0] >> (source & 7)
            joined = unfinished.value | (piece & ~(code.constant(-1) << count)) << (target & 7)
            pattern[target >> 3] = joined
            unfinished.value = joined >> ((target & 7) + count & -8)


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
        best = Variable(code.constant(_LEAST_FIELD).resize(32).spread(LANES))
        with code.loop(0, rows) as row, code.loop(0, columns) as column:
            fields = window.vector((row * width + column) * units + unit)
            best.value = (best.value < fields).choose(fields, best.value)
        out[unit] = best.value
