"""Cells, numbers and words out of lines of text.

`data` is bytes that end in a line feed, which stops every scan. A span is a cell's start and end.
Positions are unsigned where they index, which spares numba's test for a negative index.
"""

# A test against a tuple would compile to a loop.
# ruff: noqa: SIM109

import functools
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .runtime.jit import helper, kernel

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int32]
Reals = NDArray[np.float64]

_TAB, _LINE_FEED, _SPACE, _PLUS, _MINUS, _ZERO, _LOWER_E = b"\t\n +-0e"
_LOWER_CASE = 0x20
# Within these powers of ten, no step of `_scaled` overflows or underflows.
_LARGEST_POWER = 250
_LARGEST_EXACT_POWER = 22
_FULL = 10**17
_SPLITTER = 2.0**27 + 1
_DOUBT = 2.0**-90
_PROBES = 8


@functools.cache
def powers_of_ten() -> Reals:
    """Each power as the nearest float64 and what that leaves over."""
    powers = (Fraction(10) ** power for power in range(-_LARGEST_POWER, _LARGEST_POWER + 1))
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in powers])


@helper
def _at(data: Bytes, position: int) -> int:
    return np.int64(data[np.uint64(position)])  # type: ignore[return-value]


@kernel
def split_cells(
    data: Bytes,
    separator: int,
    quote: int,
    margin: int,
    width: int,
    longest: int,
    spans: Indices,
    lines: NDArray[np.int64],
) -> int:
    """Find each row's spans, without spaces and quotes, and its line. Blank rows are left out.

    Returns the number of rows, or -1 at an uneven row, an odd quote or a cell over `longest`.
    A space as the separator stands for any run of spaces and tabs.
    """
    gap = _TAB if separator == _SPACE else _SPACE
    other_separator = _TAB if separator == _SPACE else separator
    position = rows = line = 0
    while position < len(data):
        column, filled, byte = -margin, False, 0
        while byte != _LINE_FEED:
            byte = _at(data, position)
            while byte == _SPACE or byte == gap:
                position += 1
                byte = _at(data, position)
            if byte == _LINE_FEED and separator == _SPACE:
                position += 1
                break
            start = position
            if byte == quote:
                start += 1
                while byte == quote:
                    position += 1
                    while _at(data, position) != quote:
                        byte = _at(data, position)
                        if byte == _LINE_FEED or (byte == _TAB and separator == _SPACE):
                            return -1
                        position += 1
                    position += 1
                    byte = _at(data, position)
                end = position - 1
                while byte == _SPACE and separator != _SPACE:
                    position += 1
                    byte = _at(data, position)
                if byte != separator and byte != other_separator and byte != _LINE_FEED:
                    return -1
            else:
                while byte != separator and byte != other_separator and byte != _LINE_FEED:
                    position += 1
                    byte = _at(data, position)
                    if byte == quote and _at(data, position + 1) == quote:
                        return -1
                end = position
            position += 1
            while end > start and _at(data, end - 1) == _SPACE:
                end -= 1
            filled |= end > start
            if 0 <= column < width and rows < len(lines) and end - start <= longest:
                cell = np.uint64(rows * width + column)
                spans[cell, 0], spans[cell, 1] = start, end
            elif end > start:
                return -1
            column += 1
        if filled:
            if column < width:
                return -1
            lines[rows] = line
            rows += 1
        line += 1
    return rows


@helper
def _upper_half(value: float) -> float:
    spread = _SPLITTER * value
    return spread - (spread - value)


@helper
def _scaled(digits: int, tail: float, power: float, power_rest: float) -> float:
    """(digits + tail) * (power + power_rest) correctly rounded, or NaN if too near a tie.

    Dekker's exact product of two floats keeps about 100 bits, well beyond `_DOUBT`.
    """
    head = float(digits)
    rest = float(digits - int(head)) + tail
    product = head * power
    head_high, power_high = _upper_half(head), _upper_half(power)
    head_low, power_low = head - head_high, power - power_high
    error = head_high * power_high - product + head_high * power_low + head_low * power_high
    error = error + head_low * power_low + (head * power_rest + rest * power)
    below, above = product + (error - product * _DOUBT), product + (error + product * _DOUBT)
    return below if below == above else np.nan


@kernel
def parse_numbers(data: Bytes, spans: Indices, mark: int, powers: Reals, values: Reals) -> int:
    """Give each span its correctly rounded value, or NaN to leave it to Python. Count the NaNs."""
    others = 0
    for cell in range(len(spans)):
        position, end = spans[cell, 0] + 0, spans[cell, 1] + 0
        sign = _at(data, position)
        position += sign == _PLUS or sign == _MINUS
        digits = count = exponent = marks = 0
        tail, weight = 0.0, 1.0
        while position < end:
            digit = _at(data, position) - _ZERO
            if 0 <= digit <= 9:
                count += 1
                if digits < _FULL:
                    digits = 10 * digits + digit
                    exponent -= marks
                else:
                    weight *= 0.1
                    tail += weight * digit
                    exponent += 1 - marks
            elif digit == mark - _ZERO and not marks:
                marks = 1
            else:
                break
            position += 1
        if count and position + 1 < end and _at(data, position) | _LOWER_CASE == _LOWER_E:
            power_sign, power = _at(data, position + 1), 0
            position += 1 + (position + 2 < end and (power_sign == _PLUS or power_sign == _MINUS))
            while position < end and power < 1000 and 0 <= _at(data, position) - _ZERO <= 9:
                power = 10 * power + _at(data, position) - _ZERO
                position += 1
            exponent += -power if power_sign == _MINUS else power
        # "1," is a word, though "1." is a number.
        if not count or position != end or _at(data, end - 1) == mark:
            value = np.nan
        elif digits < 1 << 53 and -_LARGEST_EXACT_POWER <= exponent <= 0:
            value = digits / powers[_LARGEST_POWER - exponent, 0]
        elif abs(exponent) <= _LARGEST_POWER:
            row = _LARGEST_POWER + exponent
            value = _scaled(digits, tail, powers[row, 0], powers[row, 1])
        else:
            value = np.nan
        others += value != value
        values[cell] = value * (1 - 2 * (sign == _MINUS))
    return others


@kernel
def gather_words(
    data: Bytes, spans: Indices, values: Reals, slots: Indices, firsts: Indices, places: Indices
) -> int:
    """Number the words of the cells whose value is NaN; the others get the place -1.

    `slots` is a hash table of -1s, a power of two long. Once it is crowded a word may get several
    numbers, so no file can make it slow. `firsts` gets a cell for each number. Returns how many.
    """
    count = 0
    for cell in range(len(spans)):
        place = -1
        if values[cell] != values[cell]:
            start, length = spans[cell, 0] + 0, spans[cell, 1] - spans[cell, 0]
            key = 0
            for offset in range(length):
                key = ((key ^ _at(data, start + offset)) * 16777619) & 0xFFFFFFFF
            for probe in range(_PROBES):
                slot = np.uint64((key + (key >> 16) + probe) & (len(slots) - 1))
                if slots[slot] < 0:
                    slots[slot] = count
                    break
                first = np.uint64(firsts[np.uint64(slots[slot])])
                if spans[first, 1] - spans[first, 0] == length:
                    difference = 0
                    for offset in range(length):
                        difference |= _at(data, start + offset) ^ _at(
                            data, spans[first, 0] + offset
                        )
                    if not difference:
                        place = slots[slot]
                        break
            if place < 0:
                place, firsts[count] = count, cell
                count += 1
        places[cell] = place
    return count
