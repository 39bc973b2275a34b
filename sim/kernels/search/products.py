"""The matrix products of a fully connected layer in training, forwards and backwards.

Every factor lies on a grid on which its products are exact. So they are the same in whatever order
they are added, be it by BLAS and its threads or by the kernels here. A grid is given by its power:
its step is 2 to that power.

The kernels take the factors as integers of 16 bits, of which x86 multiplies twice as many at once
as of floats. They first copy them to panels. A panel holds WIDTH lines, which are rows of the left
factor or columns of the right one. It has a vector for each two terms of the sum, with a line's
two values side by side in each lane.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from ..runtime.floats import WIDTH, Floats, Real
from ..runtime.jit import kernel, primitive, subroutine
from ..runtime.target import cpu_target
from ..runtime.vectors import Code, Memory, Value, Variable, aligned

# A batch of centred rows.
Batch = NDArray[np.floating[Any]]
Panels = NDArray[np.int32]

# Inputs are multiples of one over this, so that sums of them are exact.
INPUT_STEPS = 8

_INPUT_POWER = -int(math.log2(INPUT_STEPS))
# One bit fewer than float32's mantissa has, which leaves room for rounding each term up.
_EXACT_BITS = 23
_FINEST_POWER = -40
# The kernels beat BLAS only with x86's wide vectors, and only where their copying pays.
_FEWEST_WEIGHTS = 1 << 11

_LOW, _HIGH = -(1 << 15), (1 << 15) - 1
_ROWS = 4  # At a time. With twice as many, their sums would not fit AVX2's registers.
_SQUARE = WIDTH // 2
# So many vectors of the right factor meet all rows of the left while they are in the cache.
_BLOCK_VECTORS = 1 << 11
# Two units' weights share 16 bits, the second shifted by this. So one product serves both.
_TWIN_SHIFT = 14
# Over so many pairs of inputs within +-2, the first unit's sum stays below the second's bits.
_TWIN_PAIRS = (1 << _TWIN_SHIFT - 1) // (2 * 2 * INPUT_STEPS) - 1


def products_for(units: int, inputs: int, *, takes_integers: bool) -> "Products":
    """The quickest way to the products of a layer."""
    suits = not takes_integers and units > 1 and units * inputs >= _FEWEST_WEIGHTS
    return ShortProducts() if suits and cpu_target().vectors.startswith("AVX") else Products()


class Products:
    """What `Filters` does for a convolution, by BLAS. Weights are +-1 or 0."""

    def fields(self, x: Batch, weights: Floats) -> Floats:
        return np.asarray(x @ weights.T, np.float32)

    def weight_slopes(self, x: Batch, slopes: Floats, out: Floats) -> None:
        step = 2.0 ** _grid(slopes)[0]
        self._slopes: Floats = np.rint(slopes / step) * step
        np.matmul(self._slopes.T, x, out)

    def input_slopes(self, weights: Floats) -> Floats:
        """For the slopes that `weight_slopes` was last given."""
        return self._slopes @ weights


class ShortProducts(Products):
    """The same bits by the kernels, for contiguous float32 and inputs within +-2."""

    _scratch = aligned(np.int32, 0)

    def fields(self, x: Batch, weights: Floats) -> Floats:
        out = np.empty((len(x), len(weights)), np.float32)
        # Room for any two of the three matrices, padded to whole panels and their twins.
        sides = [side + 2 * WIDTH for side in (len(x), *weights.shape)]
        if len(self._scratch) < (size := math.prod(sides) // min(sides)):
            self._scratch = aligned(np.int32, size)
        _fields(x, weights, self._scratch, out)
        return out

    def weight_slopes(self, x: Batch, slopes: Floats, out: Floats) -> None:
        self._slopes, (self._power, self._peaks) = slopes, _grid(slopes)
        _back(slopes, True, self._power, self._peaks, x, _INPUT_POWER, self._scratch, out)

    def input_slopes(self, weights: Floats) -> Floats:
        out = np.empty((len(self._slopes), weights.shape[1]), np.float32)
        _back(self._slopes, False, self._power, self._peaks, weights, 0, self._scratch, out)
        return out


def _grid(slopes: Floats) -> tuple[int, Floats]:
    """The power at which the products of these slopes are exact, and each unit's largest size."""
    totals, peaks = np.zeros((2, slopes.shape[1]), np.float32)
    power = math.frexp(_largest_product(slopes, totals, peaks))[1] - _EXACT_BITS
    return max(power, _FINEST_POWER), peaks


@kernel
def _largest_product(slopes: Floats, totals: Floats, peaks: Floats) -> np.float32:
    """How far a product with inputs, in their steps, or with weights can get from 0."""
    rows, units = slopes.shape
    for row in range(rows):
        for unit in range(units):
            size = abs(slopes[row, unit])
            totals[unit] += size
            peaks[unit] = size if size > peaks[unit] else peaks[unit]
    largest = row_bound = np.float32(0)
    for unit in range(units):
        largest = max(largest, totals[unit] * np.float32(2 * INPUT_STEPS))
        row_bound += peaks[unit]
    # Sums along a row are slow, and seldom matter.
    for row in range(rows if row_bound > largest else 0):
        total = np.float32(0)
        for unit in range(units):
            total += abs(slopes[row, unit])
        largest = max(largest, total)
    return largest


@kernel
def _fields(x: Batch, weights: Floats, scratch: Panels, out: Floats) -> None:
    (rows, terms), units = x.shape, len(weights)
    right = _fill(x, False, _INPUT_POWER, scratch, 0)
    _fill(weights, False, 0, scratch, right)
    _twin_tiles(scratch, right, rows, terms, units, out)


@kernel
def _back(
    slopes: Floats,
    by_columns: bool,
    power: int,
    peaks: Floats,
    other: Batch,
    other_power: int,
    scratch: Panels,
    out: Floats,
) -> None:
    """Multiply `slopes`, or `by_columns` their transpose, by `other`.

    The grid lets a few slopes pass 16 bits. The units' `peaks` show where to look for them.
    """
    (rows, columns), terms = out.shape, len(other)
    right = _fill(slopes, by_columns, power, scratch, 0)
    _fill(other, True, other_power, scratch, right)
    _tiles(scratch, right, rows, terms, columns, power + other_power, out)
    step = np.float32(2.0**power)
    for unit in range(len(peaks)):
        for sample in range(len(slopes) if peaks[unit] > _HIGH * step else 0):
            whole = np.rint(slopes[sample, unit] / step)
            excess = (whole - min(max(whole, np.float32(_LOW)), np.float32(_HIGH))) * step
            row, term = (unit, sample) if by_columns else (sample, unit)
            for column in range(columns if excess else 0):
                out[row, column] += excess * other[term, column]


@subroutine
def _fill(matrix: Batch, by_columns: bool, power: int, scratch: Panels, start: int) -> int:
    """Copy a matrix's rows or columns to panels from `start` on. Return where those end."""
    height, width = matrix.shape
    if by_columns:
        return start + _fill_from_columns(matrix, width, height, power, scratch, start)
    return start + _fill_from_rows(matrix, height, width, power, scratch, start)


@primitive
def _fill_from_columns(
    code: Code,
    matrix: Memory,
    lines: Value,
    terms: Value,
    power: Value,
    scratch: Memory,
    start: Value,
) -> Value:
    with code.loop(0, lines, WIDTH) as line:
        panel, mask = scratch + start + _place(line, terms), _first(lines - line)
        with code.loop(0, terms, 2) as term:
            low = _shorts(matrix + (term * lines + line), mask, power)
            # A last term that stands alone is paired with 0.
            high = _shorts(matrix + ((term + 1) * lines + line), mask & (term + 1 < terms), power)
            panel[term * _SQUARE] = low.shuffle(high, _zipped(WIDTH))
    return _place(_padded(lines), terms)


@primitive
def _fill_from_rows(
    code: Code,
    matrix: Memory,
    lines: Value,
    terms: Value,
    power: Value,
    scratch: Memory,
    start: Value,
) -> Value:
    with code.loop(0, lines, _SQUARE) as line:
        # Past the end, the last line repeats.
        rows = [matrix + (line + lane).at_most(lines - 1) * terms for lane in range(_SQUARE)]
        panel = scratch + start + _place(line, terms)
        with code.loop(0, terms, WIDTH) as term:
            mask = _first(terms - term)
            for row in rows:
                row.prefetch(terms * _SQUARE + term)
            square = [_recast(_shorts(row + term, mask, power), 32) for row in rows]
            for pair, vector in enumerate(_transposed(square)):
                panel[term * _SQUARE + pair * WIDTH] = vector
    return _place(_padded(lines), terms)


@primitive
def _tiles(
    code: Code,
    scratch: Memory,
    right: Value,
    rows: Value,
    terms: Value,
    columns: Value,
    power: Value,
    out: Memory,
) -> None:
    with _tile(rows, terms, columns, WIDTH) as (row, column):
        panels = scratch + _place(row, terms), scratch + right + _place(column, terms)
        for lane in range(_ROWS):
            out.prefetch((row + lane) * columns + column)
        sums = _sums(*panels, code.constant(0), (terms + 1) // 2)
        results = [Real.of_integers(total) * _step(power) for total in sums]
        _store(results, out, row, column, rows, columns)


@primitive
def _twin_tiles(
    code: Code, scratch: Memory, right: Value, rows: Value, terms: Value, units: Value, out: Memory
) -> None:
    """As `_tiles`, for inputs and weights. Every other panel of weights takes in the next."""
    size, pairs, half = _place(code.constant(WIDTH), terms), (terms + 1) // 2, 1 << _TWIN_SHIFT - 1
    with code.loop(0, units, 2 * WIDTH) as unit, code.loop(0, size, WIDTH) as place:
        panel = scratch + right + _place(unit, terms)
        own, twin = (_recast(panel.vector(at, WIDTH), 16) for at in (place, place + size))
        panel[place] = own + (twin << _TWIN_SHIFT)
    with _tile(rows, terms, units, 2 * WIDTH) as (row, unit):
        panels = scratch + _place(row, terms), scratch + right + _place(unit, terms)
        owns, twins = ([Variable(Real.constant(code, 0)) for _ in range(_ROWS)] for _ in range(2))
        with code.loop(0, pairs, _TWIN_PAIRS) as first:
            for lane, both in enumerate(_sums(*panels, first, pairs.at_most(first + _TWIN_PAIRS))):
                own = (both + half & 2 * half - 1) - half
                owns[lane].value += Real.of_integers(own) / INPUT_STEPS
                twins[lane].value += Real.of_integers(both - own) / (INPUT_STEPS << _TWIN_SHIFT)
        for column, fields in (unit, owns), (unit + WIDTH, twins):
            _store([field.value for field in fields], out, row, column, rows, units)


@contextmanager
def _tile(rows: Value, terms: Value, columns: Value, width: int) -> Iterator[tuple[Value, Value]]:
    """Loop over the first row and column of each tile."""
    code, start = rows.code, Variable(rows.code.constant(0))
    block = (code.constant(2 * _BLOCK_VECTORS) // terms + 1) * width
    with code.repeat_while(lambda: start.value < columns):
        stop = columns.at_most(start.value + block)
        with code.loop(0, rows, _ROWS) as row, code.loop(start.value, stop, width) as column:
            yield row, column
        start.value = stop


def _sums(left: Memory, right: Memory, first: Value, stop: Value) -> list[Value]:
    """For _ROWS lines of one panel, their products with all of another, over a range of pairs."""
    sums = [Variable(Real.constant(left.code, 0).bits) for _ in range(_ROWS)]
    with left.code.loop(first * WIDTH, stop * WIDTH, WIDTH) as pair:
        shorts = _recast(right.vector(pair, WIDTH), 16).extend(32)
        for lane, total in enumerate(sums):
            # LLVM finds x86's one instruction for the products and the sum of each two.
            each = shorts * _recast(left[pair + lane].spread(WIDTH), 16).extend(32)
            low, high = (each.shuffle(each, range(half, 2 * WIDTH, 2)) for half in range(2))
            total.value += low + high
    return [total.value for total in sums]


def _store(
    tile: list[Real], out: Memory, row: Value, column: Value, rows: Value, columns: Value
) -> None:
    """Store those values of a tile that lie within `out`."""
    code, is_cut = out.code, columns - column < WIDTH
    for lane, values in enumerate(tile):
        place = out + ((row + lane) * columns + column)
        with code.when((row + lane < rows) & ~is_cut):  # A masked store is slow on AMD's CPUs.
            values.store(place, 0)
        with code.when((row + lane < rows) & is_cut):
            arguments = values.ir, *_masked(place, _first(columns - column))
            code.call(f"masked.store.v{WIDTH}f32.p0", ir.VoidType(), *arguments)


def _shorts(floats: Memory, mask: Value, power: Value) -> Value:
    """Floats in steps of a grid, clipped to 16 bits. Outside `mask`, 0 is given and none read."""
    code, zeros = floats.code, Real.constant(floats.code, 0).ir
    loaded = code.call(f"masked.load.v{WIDTH}f32.p0", zeros.type, *_masked(floats, mask), zeros)
    whole = (Real(code, loaded) * _step(code.constant(0) - power)).rounded()
    return (~(whole < _LOW)).choose(whole, _LOW).at_most(_HIGH).resize(16)


def _masked(floats: Memory, mask: Value) -> tuple[Any, ...]:
    """LLVM's arguments for a masked load or store: the address, its alignment, and the mask."""
    pointer = ir.VectorType(ir.FloatType(), WIDTH).as_pointer()
    return floats.code.builder.bitcast(floats.address(0), pointer), ir.IntType(32)(4), mask.ir


def _first(count: Value) -> Value:
    """A condition that holds in the first `count` of WIDTH lanes."""
    numbers = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), list(range(WIDTH)))
    return Value(count.code, numbers) < count.resize(32)


def _step(power: Value) -> Real:
    return Real.of_bits((power + 127).resize(32) << 23)


def _padded(count: Value) -> Value:
    return (count + (WIDTH - 1)) & -WIDTH


def _place(line: Value, terms: Value) -> Value:
    """Where panels hold a line's first pair."""
    return (line & -WIDTH) * (_padded(terms) // 2) + (line & WIDTH - 1)


def _recast(vector: Value, bits: int) -> Value:
    """The same bytes as lanes of another width."""
    kind = ir.VectorType(ir.IntType(bits), vector.lanes * vector.bits // bits)
    return Value(vector.code, vector.code.builder.bitcast(vector.ir, kind))


def _zipped(lanes: int) -> list[int]:
    """The order in which a shuffle takes lanes from two vectors in turn."""
    return [lane + side for lane in range(lanes) for side in (0, lanes)]


def _transposed(square: list[Value]) -> list[Value]:
    order, half = _zipped(_SQUARE), _SQUARE // 2
    for _ in range(half.bit_length()):
        square = [
            a.shuffle(b, picks)
            for a, b in zip(square[:half], square[half:], strict=True)
            for picks in (order[:_SQUARE], order[_SQUARE:])
        ]
    return square
