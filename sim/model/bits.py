"""Converts between arrays of +-1, 0/1 or bool and packed rows of 64-bit words."""

import sys
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, argument, check_integer, quote, warn_caller
from ..words import WORD_BITS, Packed, Signs, first_true, slices, unpack_signs, word_count

CHUNK_ENTRIES = 1 << 22


def as_matrix(x: ArrayLike, name: str) -> NDArray[np.generic]:
    """View `x` as a two-dimensional array of numbers or bools."""
    warn_if_masked(x, name)
    try:
        matrix = np.asarray(x)
    except ValueError:
        raise InputError(f"the rows of {name} must all have the same length") from None
    if matrix.ndim != 2:
        raise InputError(f"{name} must have two dimensions, not the shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers or bools, not {matrix.dtype}")
    return matrix


def warn_if_masked(x: object, name: str) -> None:
    """A bit cannot be missing, so numpy's conversion of a masked array drops its mask."""
    if hasattr(x, "mask") and np.ma.is_masked(x):
        warn_caller(
            f"{name} has masked values, and what lies under the mask is used; "
            "fill them, or leave their rows out"
        )


def as_packed(packed: object, width: int) -> Packed:
    """Refuse anything but a (batch, words) array of uint64 for rows of `width` bits."""
    if not isinstance(packed, np.ndarray) or packed.dtype != np.uint64:
        kind = getattr(packed, "dtype", type(packed).__name__)
        raise InputError(f"packed rows must be an array of uint64, not {kind}; use pack(x)")
    if packed.ndim != 2 or packed.shape[1] != word_count(width):
        raise InputError(
            f"packed rows of {width} bits must have the shape (batch, {word_count(width)}), "
            f"not {packed.shape}"
        )
    return np.asarray(packed)


def pack(x: ArrayLike) -> Packed:
    """Pack patterns into 64-bit words, as `Layer.fire` and `Layer.fields` take them.

    Parameters
    ----------
    x : (batch, inputs) array of +-1, 0/1 or bool

    Returns
    -------
    (batch, ceil(inputs / 64)) array of uint64
        Bit i of a row, least significant first, is 1 where input i is 1. Padding bits are 0.

    Raises
    ------
    InputError
        If `x` has another shape, holds another value, or mixes 0 with -1.

    Examples
    --------
    >>> pack([[1, -1, 1]]).tolist()
    [[5]]
    """
    matrix = as_matrix(x, "the input")
    packed = np.empty((len(matrix), word_count(matrix.shape[1])), np.uint64)
    for part, words in packed_chunks(matrix, matrix.shape[1]):
        packed[part] = words
    return packed


def packed_chunks(matrix: NDArray[np.generic], widest: int) -> Iterator[tuple[slice, Packed]]:
    """Check and pack a matrix in chunks, small enough for the caller to hold `widest` a row."""
    if not matrix.size:
        return
    from ..kernels.layers.packing import SAW_MINUS_ONE, SAW_OTHER, SAW_ZERO, pack_rows

    seen = 0
    for part in slices(len(matrix), CHUNK_ENTRIES // max(widest, WORD_BITS)):
        rows = matrix[part]
        words, saw = pack_rows(rows)
        if saw & SAW_OTHER:
            wrong = (rows != 1) & (rows != 0) & (rows != -1)
            raise InputError(
                f"the input must be +-1, 0/1 or bool, but {_first(wrong, part.start)} "
                f"is {quote(rows.flat[wrong.argmax()])}; threshold the data first"
            )
        if (seen := seen | saw) == SAW_ZERO | SAW_MINUS_ONE:
            zero, minus_one = (_first(matrix[: part.stop] == value, 0) for value in (0, -1))
            raise InputError(
                f"the input mixes 0 ({zero}) with -1 ({minus_one}); use either +-1 or 0/1"
            )
        yield part, words


def unpack(packed: Packed, width: int) -> Signs:
    """Unpack rows of 64-bit words into +-1. This is the inverse of `pack`.

    Parameters
    ----------
    packed : (batch, ceil(width / 64)) array of uint64
    width : int
        The number of bits in a row.

    Returns
    -------
    (batch, width) array of int8
        Convert it with `astype(int)` before a product such as `x @ w`, which overflows in int8.

    Raises
    ------
    InputError
        If `packed` has another type or shape.
    """
    width = check_integer(argument("width"), width, 0, sys.maxsize)
    return unpack_signs(as_packed(packed, width), width)


def _first(found: NDArray[np.bool_], first_row: int) -> str:
    row, column = first_true(found)
    return f"row {first_row + row}, column {column}"


def random_signs(rng: np.random.Generator, *shape: int) -> Signs:
    """Fair +-1, for test vectors and benchmarks. Trials draw from their own streams."""
    signs = rng.integers(0, 2, shape, np.int8)
    signs += signs
    signs -= 1
    return signs
