"""The arrays that the kernels and the model share: rows of +-1, and rows of 64-bit words.

Bit i of a packed row, least significant first, is input i, and 1 stands for +1.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Packed = NDArray[np.uint64]
Signs = NDArray[np.int8]
Scalar = TypeVar("Scalar", bound=np.generic)

WORD_BITS = 64


def word_count(bits: int) -> int:
    """The number of words that hold `bits` bits."""
    return -(-bits // WORD_BITS)


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """The one form in which kernels take input, so that each is compiled only once."""
    view = (array if array.flags.c_contiguous and array.flags.aligned else array.copy()).view()
    view.flags.writeable = False
    return view
