"""The arrays that the kernels and the model share: rows of +-1, and rows of 64-bit words.

Bit i of a packed row, least significant first, is input i, and 1 stands for +1.
"""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Packed = NDArray[np.uint64]
Signs = NDArray[np.int8]
Scalar = TypeVar("Scalar", bound=np.generic)

WORD_BITS = 64
_DOUBLED_OCTETS = np.array(
    [sum(3 << 2 * bit for bit in range(8) if octet >> bit & 1) for octet in range(256)], np.uint16
)


def word_count(bits: int) -> int:
    """The number of words that hold `bits` bits."""
    return -(-bits // WORD_BITS)


def slices(count: int, size: int) -> Iterator[slice]:
    """Cut range(count) into runs of `size` items, or of one item if `size` is 0."""
    step = max(size, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def first_true(found: NDArray[np.bool_]) -> tuple[int, int]:
    """The row and column of the first true entry."""
    return divmod(int(found.argmax()), int(found.shape[1]))


def as_items(rows: NDArray[np.generic]) -> NDArray[np.void]:
    """Each row as one item, which numpy can sort and compare."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A contiguous, read-only view. numba would compile a kernel again for any other form."""
    view = (array if array.flags.c_contiguous and array.flags.aligned else array.copy()).view()
    view.flags.writeable = False
    return view


def repeat_bits(packed: Packed, width: int, copies: int) -> Packed:
    """Rows of `width` bits with each bit once, or twice side by side."""
    if copies == 1:
        return packed
    words = _DOUBLED_OCTETS[np.ascontiguousarray(packed).view(np.uint8)].view(np.uint64)
    return np.ascontiguousarray(words[:, : word_count(2 * width)])


def unpack_signs(packed: Packed, width: int) -> Signs:
    """The first `width` bits of each packed row, as +-1. The arguments are not checked."""
    octets = np.ascontiguousarray(packed).view(np.uint8)
    signs = np.unpackbits(octets, axis=1, count=width, bitorder="little").view(np.int8)
    signs += signs
    signs -= 1
    return signs
