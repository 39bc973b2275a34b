"""The rows of bits or integers that a network takes, on every backend."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..encoding.encoders import Encoding, Range
from ..errors import InputError, quote, warn_caller
from ..words import first_true
from .bits import as_matrix, pack, unpack

Matrix = NDArray[np.generic]


def input_rows(
    x: ArrayLike,
    inputs: int,
    copies: int,
    encoding: Encoding | None,
    input_range: Range | None = None,
) -> Matrix:
    """`x` as a (batch, inputs) array. With two `copies`, it may also hold each bit once."""
    matrix = as_matrix(x, "the input")
    width = matrix.shape[1]
    if width == inputs // copies:
        if encoding and (order := _frame_order(x, encoding)):
            matrix = matrix[:, order]
        if copies == 1:
            return matrix
        # The values are checked while a message can still name the caller's own column.
        return checked_values(matrix, input_range).repeat(copies, axis=1)
    if width != inputs:
        once = f", or its {inputs // copies} bits once each" * (copies > 1)
        raise InputError(f"the network takes {inputs} inputs{once}, but each row has {width}")
    check_pairs(matrix, input_range=input_range)
    return matrix


def checked_values(matrix: Matrix, input_range: Range | None) -> NDArray[np.signedinteger[Any]]:
    """A matrix as +-1, or as integers in `input_range`, provided that it holds nothing else."""
    if input_range:
        return checked_integers(matrix, input_range)
    return unpack(pack(matrix), matrix.shape[1])


def checked_integers(matrix: Matrix, input_range: Range, first_row: int = 0) -> NDArray[np.int32]:
    """A matrix as int32, provided that it holds only whole numbers in `input_range`."""
    low, high = input_range
    values: NDArray[Any] = matrix
    if not values.size or low <= values.min().item() <= values.max().item() <= high:
        whole = values.astype(np.int32, copy=False)
        if values.dtype.kind != "f" or (whole == values).all():
            return whole
    exact = values.astype(np.longdouble)
    wrong = (exact < low) | (exact > high) | (exact != np.floor(exact))
    row, column = first_true(wrong)
    raise InputError(
        f"the input must be whole numbers from {low} to {high}, but row {first_row + row}, "
        f"column {column} is {quote(values[row, column])}; encode the data first"
    )


def check_pairs(matrix: Matrix, first_row: int = 0, input_range: Range | None = None) -> None:
    """Refuse a row in which the two copies of a bit differ, since an unrolled core reads one."""
    differing = matrix[:, ::2] != matrix[:, 1::2]
    if differing.any():
        checked_values(matrix, input_range)  # A value that is no input has the better message.
        row, bit = first_true(differing)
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
