"""The rows of bits that a network takes, on every backend."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..encoding.encoders import Encoding
from ..errors import InputError, quote, warn_caller
from .bits import as_matrix, pack, unpack

Matrix = NDArray[np.generic]


def input_rows(x: ArrayLike, inputs: int, copies: int, encoding: Encoding | None) -> Matrix:
    """`x` as a (batch, inputs) array. With two `copies`, it may also hold each bit once."""
    matrix = as_matrix(x, "the input")
    width = matrix.shape[1]
    if width == inputs // copies:
        if encoding and (order := _frame_order(x, encoding)):
            matrix = matrix[:, order]
        # Packing checks the values while a message can still name the caller's own column.
        return matrix if copies == 1 else unpack(pack(matrix), width).repeat(copies, axis=1)
    if width != inputs:
        once = f", or its {inputs // copies} bits once each" * (copies > 1)
        raise InputError(f"the network takes {inputs} inputs{once}, but each row has {width}")
    check_pairs(matrix)
    return matrix


def check_pairs(matrix: Matrix, first_row: int = 0) -> None:
    """Refuse a row in which the two copies of a bit differ, since an unrolled core reads one."""
    differing = matrix[:, ::2] != matrix[:, 1::2]
    if differing.any():
        pack(matrix)  # A value that is no bit has the better message.
        row, bit = divmod(int(differing.argmax()), differing.shape[1])
        raise InputError(
            f"inputs {2 * bit} and {2 * bit + 1} are copies of one bit, but differ in row "
            f"{first_row + row}, counted from 0; make them equal, or give each bit once"
        )


def _frame_order(x: object, encoding: Encoding) -> list[int] | None:
    """Where a data frame has each bit, if the bits have names and it has them in another order."""
    labels = list(getattr(x, "columns", ()))
    if not (encoding.names and labels and all(isinstance(label, str) for label in labels)):
        return None
    pairs = zip(encoding.names, encoding.columns, strict=True)
    wanted = [name.strip() for name, column in pairs if column.width]
    given = [label.strip() for label in labels]
    if given == wanted or len(given) != len(wanted):  # Some columns give several bits.
        return None
    places = {name: place for place, name in enumerate(given)}
    if Counter(wanted) == Counter(places.keys()):
        return [places[name] for name in wanted]
    place = next(place for place, name in enumerate(given) if name != wanted[place])
    warn_caller(
        f"the input has the column {quote(given[place])} where the network has "
        f"{quote(wanted[place])}, and the names do not all match; the columns are taken in order"
    )
    return None
