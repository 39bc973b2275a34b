"""Hamming distances by look-up in tables, for CPUs whose vectors have no popcount.

A block of patterns is transposed, so that a vector holds the same nibble of each, one to a byte.
A nibble of weights picks a table of its distances to all 16 nibbles, and one instruction looks a
whole vector up in it. Two tricks make that one instruction serve two rows:

- An entry holds the first row's distance in its low half, and the second row's in its high half.
- The distances are halved, so that seven entries add up without a carry between the halves. They
  are rounded up for weights of even parity, and otherwise down. The distance is then twice the sum,
  plus the row's nibbles of odd parity, less the pattern's.

The weights are the panels of tiles.py. The distances of a block to all rows go to a scratch array,
the `room`. Its type is the narrowest that tells them apart as far as the caller needs. If that is
uint8, every distance above 255 is stored as 255.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...words import Packed
from ..runtime.jit import kernel, primitive
from ..runtime.target import cpu_target
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words, whole_vectors
from .tiles import last_word_mask, words_of

Room = NDArray[np.integer[Any]]

BLOCK = 128
# Fewer patterns than this are quicker by popcount than as a block.
LEAST_PATTERNS = 80
# A call that compares fewer words than this saves less than making its room costs.
_LEAST_WORDS = 1 << 16

_NIBBLES = 16  # In a word. It is also the size of a table.
_LOW_NIBBLES = 0x0F0F0F0F0F0F0F0F
_LOWEST_BITS = 0x1111111111111111
_RUNS = (range(6), range(6, 11), range(11, 16))  # Of at most seven nibbles.
_STRETCH = 7  # The words whose halved distances fit a byte. Their nibbles fit the cache, too.
_WORD_BYTES = _NIBBLES * BLOCK
_NIBBLE_BYTES = _STRETCH * _WORD_BYTES
_VECTOR_BYTES = 32

_PARITIES = bytes(nibble.bit_count() & 1 for nibble in range(_NIBBLES))
_HALVES = [
    [((weights ^ nibble).bit_count() + 1 - _PARITIES[weights]) // 2 for nibble in range(_NIBBLES)]
    for weights in range(_NIBBLES)
]
_TABLES = bytes(
    low | high << 4
    for second in _HALVES
    for first in _HALVES
    for low, high in zip(first, second, strict=True)
)


def is_used() -> bool:
    return cpu_target().lookup_lanes > 0


def share_of(batch: int, weight_words: int) -> int:
    """How many of a batch's patterns to look up: none, all, or all but a few at the end."""
    if batch < BLOCK or batch * weight_words < _LEAST_WORDS or not is_used():
        return 0
    return in_blocks(batch)


def in_blocks(count: int) -> int:
    """`count`, less a last few patterns that are not worth a block."""
    return count if count % BLOCK >= LEAST_PATTERNS else count - count % BLOCK


def room_type(largest: int, needed: int) -> np.dtype[Any]:
    """The quickest type for counts up to `largest`, which must be exact up to `needed`."""
    exact = np.min_scalar_type(-largest - 2)  # It also holds a limit just above them.
    return np.dtype(np.uint8) if exact.itemsize > 1 and needed < 1 << 8 else exact


def room_words(rows: int, kind: np.dtype[Any]) -> int:
    return (_NIBBLE_BYTES + whole_vectors(rows) * BLOCK * kind.itemsize) // 8


def block_distances(
    x: Memory, inputs: Value, panels: Memory, panel_words: Value, rows: Value, room: Memory
) -> Memory:
    """Compare BLOCK patterns with the rows. Entry `row * BLOCK + pattern` is their distance.

    A row takes up `panel_words` words of its panel. Padding bits do not count.
    """
    code, words = x.code, words_of(inputs)
    nibbles, distances = room.viewed(8), room + _NIBBLE_BYTES * 8 // room.bits
    plus = Value.add_bytes if room.is_uint8 else add
    with code.loop(0, words, _STRETCH) as start:
        count = (words - start).at_most(_STRETCH)

        def mask(word: Value) -> Value:
            return (start + word).equals(words - 1).choose(last_word_mask(inputs), -1)

        with code.loop(0, count) as word:
            _transpose(x + (start + word), words, mask(word), nibbles + word * _WORD_BYTES)
        pattern_odd = _odd_nibbles(nibbles, count).resize(room.bits)
        with code.loop(0, rows, 2) as row:
            lane = panels + ((row & -LANES) * panel_words + (row & LANES - 1) + start * LANES)
            for which, (halves, row_odd) in enumerate(_two_rows(nibbles, lane, mask, count)):
                place = (row + which) * BLOCK
                halves, rest = halves.resize(room.bits), row_odd.resize(room.bits) - pattern_odd
                # What a distance has beyond its half is no less than 0, and fits a byte as well.
                more = plus(halves, halves + rest)
                with code.when(start.equals(0)):
                    distances[place] = more
                with code.when(~start.equals(0)):
                    distances[place] = plus(distances.vector(place, BLOCK), more)
    return distances


def _transpose(column: Memory, stride: Value, mask: Value, nibbles: Memory) -> None:
    """Store a vector for each nibble of one word of the block's patterns."""
    code = column.code
    # Each half of a vector is riffled apart, so the upper halves take the later 16 patterns.
    fours = [[2 * pair + offset for offset in (0, 1, 16, 17)] for pair in range(LANES)]
    with code.loop(0, BLOCK, _VECTOR_BYTES) as first:
        words = [code.vector([column[(first + n) * stride] for n in four]) for four in fours]
        for index, octets in enumerate(_riffled([(each & mask).viewed(8) for each in words], 4)):
            nibbles[first + 2 * index * BLOCK] = octets & 15
            nibbles[first + (2 * index + 1) * BLOCK] = octets >> 4


def _odd_nibbles(nibbles: Memory, words: Value) -> Value:
    """For each pattern, how many of its nibbles have odd parity."""
    code = nibbles.code
    parities, odd = code.table(_PARITIES).vector(0, _NIBBLES), Variable(code.zeros(8, BLOCK))
    with code.loop(0, words * _WORD_BYTES, BLOCK) as place:
        odd.value += nibbles.vector(place, BLOCK).look_up(parities)
    return odd.value


def _two_rows(
    nibbles: Memory, lane: Memory, mask: Callable[[Value], Value], words: Value
) -> Iterator[tuple[Value, Value]]:
    """For a panel's `lane` and the next: the sums of halved distances, and the odd nibbles."""
    code = nibbles.code
    tables = code.table(_TABLES)
    plain, shifted = (Variable(code.zeros(8, BLOCK)) for _ in range(2))
    odd = [Variable(code.constant(0)) for _ in range(2)]
    with code.loop(0, words) as word:
        first, second = (lane[word * LANES + which] & mask(word) for which in range(2))
        for total, row in zip(odd, (first, second), strict=True):
            folded = row ^ row >> 2
            total.value += ((folded ^ folded >> 1) & _LOWEST_BITS).popcount()
        # Each byte is the number of a table: for the even nibbles, and for the odd ones.
        numbers = [(first >> n & _LOW_NIBBLES) | (second >> n & _LOW_NIBBLES) << 4 for n in (0, 4)]

        def entries(nibble: int) -> Value:
            number = numbers[nibble % 2] >> nibble // 2 * 8 & 255
            patterns = nibbles.vector(word * _WORD_BYTES + nibble * BLOCK, BLOCK)
            return patterns.look_up(tables.vector(number * _NIBBLES, _NIBBLES))

        for run in _RUNS:
            both = reduce(add, map(entries, run))
            plain.value += both
            # There is no shift of bytes, so an odd byte's low half spills into the byte below.
            shifted.value += (both.viewed(16) >> 4).viewed(8)
    seconds = shifted.value - (plain.value.viewed(16) >> 4 & 0xF0).viewed(8)
    yield plain.value - (seconds << 4), odd[0].value
    yield seconds, odd[1].value


def _riffled(vectors: Sequence[Value], times: int) -> Sequence[Value]:
    """Interleave the first four vectors with the last four, in each half of 128 bits apart."""
    lanes = vectors[0].lanes
    quarter = lanes // 4
    low = [
        half + lane + other
        for half in (0, lanes // 2)
        for lane in range(quarter)
        for other in (0, lanes)
    ]
    orders = low, [lane + quarter for lane in low]
    for _ in range(times):
        pairs = zip(vectors[:4], vectors[4:], strict=True)
        vectors = [a.shuffle(b, order) for a, b in pairs for order in orders]
    return vectors


def _by_pattern(vectors: Sequence[Value]) -> list[Value]:
    """Transpose eight vectors. Each result has the eight entries of one lane."""
    half, riffled = vectors[0].lanes // 2, _riffled(vectors, 3)
    code = vectors[0].code
    joined = code.join([vector.part(start, half) for start in (0, half) for vector in riffled])
    return [joined.part(start, LANES) for start in range(0, joined.lanes, LANES)]


@contextmanager
def _blocks(
    x: Memory, batch: Value, inputs: Value, panels: Memory, rows: Value, room: Memory
) -> Iterator[tuple[Value, Memory]]:
    """Loop over the blocks, with each one's first pattern and its distances."""
    words = words_of(inputs)
    with x.code.loop(0, batch, BLOCK) as start:
        first = start.at_most(batch - BLOCK)  # The last block overlaps the one before.
        yield first, block_distances(x + first * words, inputs, panels, words, rows, room)


@kernel
def fire(
    x: Packed,
    inputs: int,
    panels: Words,
    limits: Words,
    row_of: Words,
    rows: int,
    room: Room,
    out: Packed,
) -> None:
    """Unit u fires if its distance to the row `row_of[u]` is below its limit. `x` fills a block."""
    _fire(x, len(x), inputs, panels, rows, limits, len(limits), row_of, room, out)


@primitive
def _fire(
    code: Code,
    x: Memory,
    batch: Value,
    inputs: Value,
    panels: Memory,
    rows: Value,
    limits: Memory,
    units: Value,
    row_of: Memory,
    room: Memory,
    out: Memory,
) -> None:
    words, octets = words_of(units), room.viewed(8)  # The nibbles are no longer needed.
    with _blocks(x, batch, inputs, panels, rows, room) as (first, distances):
        with code.loop(0, words) as word:
            with code.loop(0, LANES) as octet:
                fired, lowest = Variable(code.zeros(8, BLOCK)), (word * LANES + octet) * LANES
                with code.when(lowest < units):
                    for unit in (lowest + bit for bit in reversed(range(LANES))):
                        distance = distances.vector(row_of[unit] * BLOCK, BLOCK)
                        limit = limits[unit].resize(room.bits)
                        fires = distance.below(limit) if room.is_uint8 else distance < limit
                        fired.value = fired.value + fired.value - fires.extend(8)
                octets[octet * BLOCK] = fired.value
            with code.loop(0, BLOCK, _VECTOR_BYTES) as lane:
                eight = [octets.vector(lane + n * BLOCK, _VECTOR_BYTES) for n in range(LANES)]
                for offset, pattern in enumerate(_by_pattern(eight)):
                    out[(first + lane + offset) * words + word] = pattern


@kernel
def fill_fields(
    x: Packed, inputs: int, panels: Words, rows: int, room: Room, out: NDArray[np.int32]
) -> None:
    """`out` takes each pattern's fields in turn, and needs LANES spare entries."""
    _fill_fields(x, len(x), inputs, panels, rows, room, out)


@primitive
def _fill_fields(
    code: Code,
    x: Memory,
    batch: Value,
    inputs: Value,
    panels: Memory,
    rows: Value,
    room: Memory,
    out: Memory,
) -> None:
    with _blocks(x, batch, inputs, panels, rows, room) as (first, distances):
        with code.loop(0, BLOCK, LANES) as lane, code.loop(0, rows, LANES) as done:
            # The last rows come first, so that what they write past a pattern is overwritten.
            row = whole_vectors(rows) - LANES - done
            eight = [distances.vector((row + n) * BLOCK + lane).resize(32) for n in range(LANES)]
            for offset, distance in enumerate(_by_pattern(eight)):
                out[(first + lane + offset) * rows + row] = inputs.resize(32) - distance * 2
