"""Packs an array of any number type into bits, 64 entries at a time.

Entries are compared with 1, -1 and 0 as raw bits, so one kernel serves all types of a size.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...words import WORD_BITS, Packed, read_only, word_count
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import Code, Memory, Value, Variable
from .tiles import last_word_mask, words_of

Codes = NDArray[np.unsignedinteger[Any]]

# Flags for the values other than 1 that an array holds.
SAW_ZERO, SAW_MINUS_ONE, SAW_OTHER = 1, 2, 4

_LINE_BITS = 512
_PREFETCH_LINES = 64


def pack_signs(rows: NDArray[np.generic]) -> Packed:
    """Pack a matrix that is known to hold +-1 or bools."""
    return pack_rows(rows)[0]


def pack_rows(rows: NDArray[np.generic]) -> tuple[Packed, int]:
    """Pack a matrix that is not empty, with a set bit for each 1. Also return its SAW_ flags."""
    values: NDArray[Any] = rows
    if values.itemsize > 8:  # A long double has padding bytes, so its bits cannot be compared.
        values = np.select([values == 1, values == 0, values == -1], [1, 0, -1], 2)
    codes = _codes(values.dtype)
    entries = read_only(values).view(codes.dtype)
    # The kernel reads 64 entries at a time, so the last rows go through a longer copy.
    width = rows.shape[1]
    overrun = -width % WORD_BITS
    safe = max(len(rows) - math.ceil(overrun / width), 0)
    rest = np.zeros(entries[safe:].size + WORD_BITS, codes.dtype)
    rest[:-WORD_BITS] = entries[safe:].ravel()
    is_bool = rows.dtype.kind == "b"
    out = np.empty((len(rows), word_count(width)), np.uint64)
    saw = _pack(entries.ravel(), width, codes, is_bool, out[:safe])
    return out, saw | _pack(read_only(rest), width, codes, is_bool, out[safe:])


@cache
def _codes(dtype: np.dtype[Any]) -> Codes:
    """The bits of 1, of -1 (of 1 again where there is none), and of -0."""
    minus_one = -1 if dtype.kind in "if" else 1
    return np.array([1, minus_one, -0.0]).astype(dtype).view(f"u{dtype.itemsize}")


@kernel
def _pack(entries: Codes, width: int, codes: Codes, is_bool: bool, out: Packed) -> int:
    return _pack_words(entries, len(out), width, codes, is_bool, out)


@primitive
def _pack_words(
    code: Code,
    entries: Memory,
    batch: Value,
    width: Value,
    codes: Memory,
    is_bool: Value,
    out: Memory,
) -> Value:
    words = words_of(width)
    one, minus_one, sign_bit = codes[0], codes[1], codes[2]
    saw = {flag: Variable(code.constant(0)) for flag in (SAW_ZERO, SAW_MINUS_ONE, SAW_OTHER)}

    def pack_word(row: Value, word: Value, mask: Value) -> None:
        source = entries + (row * width + word * WORD_BITS)
        for line in range(entries.bits // 8):
            source.prefetch((_PREFETCH_LINES + line) * _LINE_BITS // entries.bits)
        values = source.vector(0, WORD_BITS)
        zeros = (values & ~sign_bit).equals(0).as_bits()
        # numpy takes any byte but 0 as True, and some image libraries write 255.
        ones = is_bool.equals(1).choose(~zeros, values.equals(one).as_bits())
        minus_ones = values.equals(minus_one).as_bits() & ~ones
        out[row * words + word] = ones & mask
        saw[SAW_ZERO].value |= zeros & mask
        saw[SAW_MINUS_ONE].value |= minus_ones & mask
        saw[SAW_OTHER].value |= ~(zeros | ones | minus_ones) & mask

    with code.loop(0, batch) as row:
        with code.loop(0, words - 1) as word:
            pack_word(row, word, code.constant(-1))
        pack_word(row, words - 1, last_word_mask(width))
    flags = code.constant(0)
    for flag, places in saw.items():
        flags |= places.value.equals(0).choose(0, flag)
    return flags
