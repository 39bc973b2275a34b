"""A convolution with 2 x 2 pooling in float32, forwards and backwards, for training.

Each lane of a vector is a unit, and the four corners of a pool are computed side by side. The code
fixes the order of every sum, and no patch of an image is ever copied.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...convolution import POOL
from ..runtime.floats import WIDTH, Floats, Real, aligned_floats
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import Code, Memory, Value, Variable, Words

_CORNERS = POOL * POOL


class Filters:
    """Square kernels of `size` on flat images, at every place where they fit.

    `places`, of the shape (height, width, channels), says where a flat image has each value.
    Weights are (units, fan-in), and fields and slopes are (images, pools x units).
    """

    def __init__(self, places: NDArray[np.int64], size: int) -> None:
        rows, columns = ((length - size + 1) // POOL * POOL for length in places.shape[:2])
        self._pools = places[:rows:POOL, :columns:POOL, 0].flatten()
        self._corners = places[:POOL, :POOL, 0].flatten()
        self._taps = places[:size, :size].flatten()
        self._lines = places[:size, 0, 0].flatten()
        self._inputs = places.size

    def fields(self, x: Floats, weights: Floats) -> Floats:
        """The greatest field in each pool. The other methods go back through the latest call."""
        by_tap = _padded(weights.T)
        fields = np.empty((len(x) * len(self._pools), by_tap.shape[1]), np.float32)
        self._winners = np.empty_like(fields)
        _fields(x, self._pools, self._corners, self._taps, by_tap, fields, self._winners)
        self._units = len(weights)
        return fields[:, : self._units].reshape(len(x), -1)

    def weight_slopes(self, x: Floats, slopes: Floats, out: Floats) -> None:
        self._slopes = slopes.reshape(-1, self._units)
        by_tap = aligned_floats(len(self._taps), self._winners.shape[1])
        geometry = self._pools, self._corners, self._taps
        _weight_slopes(x, *geometry, _padded(self._slopes), self._winners, by_tap)
        out[:] = by_tap[:, : self._units].T

    def input_slopes(self, weights: Floats) -> Floats:
        """For the slopes that `weight_slopes` was last given.

        Only for channels last, where each line of a kernel covers a run of neighbours.
        """
        lines = _padded(weights.reshape(len(weights), len(self._lines), -1))
        # The zeros that pad a line may reach past the image.
        out = aligned_floats(len(self._slopes) // len(self._pools), self._inputs + WIDTH)
        geometry = self._pools, self._corners, self._lines
        _input_slopes(out, *geometry, lines, self._slopes, self._winners)
        return out[:, : self._inputs].copy()


def _padded(array: Floats) -> Floats:
    """Contiguous, and with zeros that fill the last axis up to whole vectors."""
    *others, length = array.shape
    if length % WIDTH == 0:
        return np.ascontiguousarray(array)
    padded = aligned_floats(*others, math.ceil(length / WIDTH) * WIDTH)
    padded[..., :length] = array
    return padded


@kernel
def _fields(
    x: Floats,
    pools: Words,
    corners: Words,
    taps: Words,
    weights: Floats,
    fields: Floats,
    winners: Floats,
) -> None:
    lanes = fields.shape[1]
    for image in range(len(x)):
        for pool in range(len(pools)):
            start, row = image * x.shape[1] + pools[pool], (image * len(pools) + pool) * lanes
            _pool_fields(x, start, corners, taps, len(taps), weights, lanes, fields, winners, row)


@primitive
def _pool_fields(
    code: Code,
    x: Memory,
    start: Value,
    corners: Memory,
    taps: Memory,
    fan_in: Value,
    weights: Memory,
    lanes: Value,
    fields: Memory,
    winners: Memory,
    row: Value,
) -> None:
    """Write one pool's greatest fields, and the first corner that has each."""
    patches = [x + (start + corners[corner]) for corner in range(_CORNERS)]
    with code.loop(0, lanes, WIDTH) as unit:
        sums = [Variable(Real.constant(code, 0)) for _ in patches]
        with code.loop(0, fan_in) as tap:
            weight, place = Real.load(weights, tap * lanes + unit), taps[tap]
            for total, patch in zip(sums, patches, strict=True):
                total.value = weight * Real.repeat(patch, place) + total.value
        best, winner = sums[0].value, Real.constant(code, 0)
        for corner in range(1, _CORNERS):
            wins = sums[corner].value > best
            best = sums[corner].value.where(wins, best)
            winner = Real.constant(code, corner).where(wins, winner)
        best.store(fields, row + unit)
        winner.store(winners, row + unit)


@kernel
def _weight_slopes(
    x: Floats,
    pools: Words,
    corners: Words,
    taps: Words,
    slopes: Floats,
    winners: Floats,
    out: Floats,
) -> None:
    lanes = slopes.shape[1]
    for image in range(len(x)):
        for pool in range(len(pools)):
            start, row = image * x.shape[1] + pools[pool], (image * len(pools) + pool) * lanes
            _add_patches(x, start, corners, taps, len(taps), out, lanes, slopes, winners, row)


@primitive
def _add_patches(
    code: Code,
    x: Memory,
    start: Value,
    corners: Memory,
    taps: Memory,
    fan_in: Value,
    out: Memory,
    lanes: Value,
    slopes: Memory,
    winners: Memory,
    row: Value,
) -> None:
    """Add to each unit the patch that won one pool, times the unit's slope there."""
    patches = [x + (start + corners[corner]) for corner in range(_CORNERS)]
    with code.loop(0, lanes, WIDTH) as unit:
        slope, winner = Real.load(slopes, row + unit), Real.load(winners, row + unit)
        shares = [
            slope.where(winner.bits.equals(Real.constant(code, corner).bits), 0)
            for corner in range(_CORNERS)
        ]
        with code.loop(0, fan_in) as tap:
            total, place = Real.load(out, tap * lanes + unit), taps[tap]
            for share, patch in zip(shares, patches, strict=True):
                total = share * Real.repeat(patch, place) + total
            total.store(out, tap * lanes + unit)


@kernel
def _input_slopes(
    out: Floats,
    pools: Words,
    corners: Words,
    lines: Words,
    weights: Floats,
    slopes: Floats,
    winners: Floats,
) -> None:
    units, size, run = weights.shape
    for image in range(len(out)):
        for pool in range(len(pools)):
            row = image * len(pools) + pool
            for unit in range(units):
                start = image * out.shape[1] + pools[pool] + corners[int(winners[row, unit])]
                for line in range(size):
                    source = (unit * size + line) * run
                    _add_run(
                        out, start + lines[line], weights, source, run, slopes, row * units + unit
                    )


@primitive
def _add_run(
    code: Code,
    out: Memory,
    start: Value,
    weights: Memory,
    source: Value,
    run: Value,
    slopes: Memory,
    index: Value,
) -> None:
    slope = Real.repeat(slopes, index)
    with code.loop(0, run, WIDTH) as step:
        (slope * Real.load(weights, source + step)).add_to(out, start + step)
