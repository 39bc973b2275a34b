"""One fully connected layer of threshold units."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, check_integer, quote
from ..limits import MAX_INPUTS, MAX_UNITS, MAX_WEIGHTS
from ..words import Packed, Signs
from .bits import as_matrix, as_packed
from .fields import Field, signs, unit_outputs

if TYPE_CHECKING:
    from ..kernels.layers.dense import PackedLayer


class DistinctRows(NamedTuple):
    """A layer's weights with equal and opposite rows merged, as read-only arrays.

    Unit u has the weights `sign[u] * weights[row[u]]`. Rows stand in the order of the first unit
    that has them, and that unit's sign is +1.
    """

    weights: Signs
    row: NDArray[np.int64]
    sign: Signs


class Layer:
    """Units with weights of +-1. A unit fires when its field, w.x, exceeds its threshold.

    Parameters
    ----------
    weights : (units, inputs) array of +1 and -1
    thresholds : (units,) array of integers
        From -inputs - 1, which always fires, to inputs, which never does.
    """

    def __init__(self, weights: ArrayLike, thresholds: ArrayLike) -> None:
        self._weights = _checked_weights(weights)
        self._thresholds = _checked_thresholds(thresholds, *self._weights.shape)

    @property
    def weights(self) -> Signs:
        """A read-only (units, inputs) array of +-1.

        It is int8, in which a product such as `x @ weights.T` overflows: use `astype(int)` first.
        """
        return self._weights

    @property
    def thresholds(self) -> NDArray[np.int32]:
        """A read-only (units,) array."""
        return self._thresholds

    @property
    def inputs(self) -> int:
        return int(self._weights.shape[1])

    @property
    def units(self) -> int:
        return int(self._weights.shape[0])

    @property
    def takes(self) -> Field:
        """How the layer's input is laid out as bits."""
        return signs(self.inputs)

    def gives(self, *, scores: bool = False) -> Field:
        """How its output is laid out: a sign for each unit or, with `scores`, a score."""
        return unit_outputs(self.inputs, self.units, scores=scores)

    @cached_property
    def distinct_rows(self) -> DistinctRows:
        """The rows whose fields must be computed, and how each unit's follows from one."""
        return distinct_rows(self._weights)

    def fields(self, packed: Packed) -> NDArray[np.int32]:
        """The field of every unit for every packed input, as (batch, units)."""
        packed = as_packed(packed, self.inputs)
        return self._packed.fields(packed)

    def fire(self, packed: Packed) -> Packed:
        """The packed outputs for packed inputs, as (batch, ceil(units / 64)).

        Padding bits are ignored in the input, and 0 in the output.
        """
        packed = as_packed(packed, self.inputs)
        return self._packed.fire(packed)

    @cached_property
    def _packed(self) -> "PackedLayer":
        from ..kernels.layers.dense import PackedLayer  # Loads numba.

        return PackedLayer(self.distinct_rows, self._thresholds)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layer):
            return NotImplemented
        return np.array_equal(self._weights, other._weights) and np.array_equal(
            self._thresholds, other._thresholds
        )

    def __hash__(self) -> int:
        return hash((self._weights.tobytes(), self._thresholds.tobytes()))

    def __reduce__(self) -> tuple[type["Layer"], tuple[Signs, NDArray[np.int32]]]:
        # Through the constructor, so that a copy's arrays are read-only too.
        return Layer, (self._weights, self._thresholds)

    def __repr__(self) -> str:
        return f"<Layer of {self.inputs} inputs and {self.units} units>"


def distinct_rows(weights: Signs) -> DistinctRows:
    """Merge the equal and opposite rows of a matrix of +-1, which may also hold zeros."""
    leading = weights[np.arange(len(weights)), (weights != 0).argmax(axis=1)] | 1
    # Equal and opposite rows agree on their zeros, and on which weights equal the first other one.
    keys = np.hstack([np.packbits(weights == each, axis=1) for each in (leading[:, None], 0)])
    numbers: dict[bytes, int] = {}
    row = np.array([numbers.setdefault(key.tobytes(), len(numbers)) for key in keys], np.int64)
    first_units = np.unique(row, return_index=True)[1]
    rows = weights if len(first_units) == len(weights) else weights[first_units]
    distinct = DistinctRows(rows, row, leading * leading[first_units][row])
    for array in distinct:
        array.flags.writeable = False
    return distinct


def _checked_weights(weights: ArrayLike) -> Signs:
    matrix = as_matrix(weights, "the weights")
    units, inputs = matrix.shape
    check_integer("a layer's number of units", units, 1, MAX_UNITS)
    check_integer("a layer's number of inputs", inputs, 1, MAX_INPUTS)
    check_integer("a layer's number of weights", matrix.size, 1, MAX_WEIGHTS)
    wrong = (matrix != 1) & (matrix != -1)
    if wrong.any():
        unit, position = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"weights must be +1 or -1, but weight {position} of unit {unit} "
            f"is {quote(matrix[unit, position])}"
        )
    # An array over bytes cannot be made writable again.
    return np.frombuffer(matrix.astype(np.int8).tobytes(), np.int8).reshape(units, inputs)


def _checked_thresholds(thresholds: ArrayLike, units: int, inputs: int) -> NDArray[np.int32]:
    values = np.asarray(thresholds, dtype=object)
    if values.shape != (units,):
        raise InputError(
            f"a layer of {units} units needs a list of {units} thresholds, "
            f"not the shape {values.shape}"
        )
    checked = [
        check_integer(f"the threshold of unit {unit}", _whole(value), -inputs - 1, inputs)
        for unit, value in enumerate(values)
    ]
    return np.frombuffer(np.array(checked, np.int32).tobytes(), np.int32)


def _whole(value: object) -> object:
    """Let 2.0 stand for 2, since numpy's zeros and floor give floats."""
    if isinstance(value, float | np.floating):
        number = float(value)
        if number.is_integer() and abs(number) < 2**53:
            return int(number)
    return value
