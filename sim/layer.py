"""One fully connected layer of threshold units."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .bits import Packed, Signs, as_matrix, pack, unpack
from .errors import InputError, check_integer, quote
from .limits import MAX_INPUTS, MAX_UNITS, MAX_WEIGHTS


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
        """A read-only (units, inputs) array of +-1."""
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

    def fields(self, packed: Packed) -> NDArray[np.int32]:
        """The field of every unit for every packed input, as (batch, units)."""
        x = unpack(packed, self.inputs).astype(np.float32)
        return (x @ self._weights.T.astype(np.float32)).astype(np.int32)

    def fire(self, packed: Packed) -> Packed:
        """The packed outputs for packed inputs, as (batch, ceil(units / 64))."""
        return pack(self.fields(packed) > self._thresholds)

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
