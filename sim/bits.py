"""Between arrays of +-1, 0/1 or bool and rows of 64-bit words.

Bit i of a row, least significant first, is input i, and 1 stands for +1.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError, quote

Packed = NDArray[np.uint64]
Signs = NDArray[np.int8]

WORD_BITS = 64


def word_count(bits: int) -> int:
    """The number of words that hold `bits` bits."""
    return -(-bits // WORD_BITS)


def as_matrix(x: ArrayLike, name: str) -> NDArray[np.generic]:
    """View `x` as a two-dimensional array of numbers or bools."""
    try:
        matrix = np.asarray(x)
    except ValueError:
        raise InputError(f"the rows of {name} must all have the same length") from None
    if matrix.ndim != 2:
        raise InputError(f"{name} must have two dimensions, not the shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers or bools, not {matrix.dtype}")
    return matrix


def pack(x: ArrayLike) -> Packed:
    """Pack a (batch, inputs) array of +-1, 0/1 or bool into (batch, ceil(inputs / 64)) words."""
    matrix = as_matrix(x, "the input")
    bad = np.argwhere((matrix != 1) & (matrix != 0) & (matrix != -1))
    if len(bad):
        row, column = bad[0]
        raise InputError(f"input [{row}, {column}] is {quote(matrix[row, column])}")
    if (matrix == 0).any() and (matrix == -1).any():
        raise InputError("the input mixes 0 with -1")
    octets = np.zeros((len(matrix), 8 * word_count(matrix.shape[1])), np.uint8)
    octets[:, : -(-matrix.shape[1] // 8)] = np.packbits(matrix == 1, axis=1, bitorder="little")
    return octets.view(np.uint64)


def unpack(packed: Packed, width: int) -> Signs:
    """The first `width` bits of each packed row, as +-1."""
    octets = np.ascontiguousarray(packed).view(np.uint8)
    signs = np.unpackbits(octets, axis=1, count=width, bitorder="little").view(np.int8)
    signs += signs
    signs -= 1
    return signs
