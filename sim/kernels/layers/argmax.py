"""The unit with the highest score in each row. numpy's argmax is slow on such short rows."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.jit import kernel


@kernel
def winners(scores: NDArray[np.int32], order: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    """For each row, the first unit in `order` with the highest score."""
    last = len(order) - 1
    for row in range(len(scores)):
        # The low bits hold the place in `order`, so one maximum also breaks ties without a branch.
        best = np.int64(scores[row, order[0]]) << 32 | last
        for place in range(1, len(order)):
            best = max(best, np.int64(scores[row, order[place]]) << 32 | last - place)
        out[row] = order[last - (best & 0xFFFFFFFF)]
