"""One layer of threshold units: fully connected, or a convolution."""

import math
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..convolution import Convolution, over_one_pixel, sides
from ..encoding.encoders import Range, check_range
from ..errors import InputError, check_integer, quote
from ..limits import MAX_INPUTS, MAX_MAP_VALUES, MAX_PRODUCTS, MAX_REACH, MAX_UNITS, MAX_WEIGHTS
from ..words import Packed, Signs, first_true
from .bits import as_matrix, as_packed
from .fields import Field, integers, signs, unit_outputs
from .inputs import checked_integers

if TYPE_CHECKING:
    from ..kernels.layers.dense import PackedLayer
    from ..kernels.layers.sliding import SlidingLayer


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
    weights : (units, fan_in) array of +1 and -1
        A unit has a weight for each input or, in a convolution, for each value under its kernel.
    thresholds : (units,) array of integers
        From -reach - 1, which always fires, to reach, which never does.
    input_range : (low, high)
        For a layer that takes integers instead of +-1. They must fit 16 bits, signed or not.
    convolution
        For a layer whose units slide over an image.

    Examples
    --------
    Two units that slide along four integers, two at a time:

    >>> from threshnet.sim import Convolution, Window
    >>> along = Convolution((1, 4, 1), Window((1, 2)))
    >>> layer = Layer([[1, 1], [1, -1]], [0, 0], input_range=(0, 255), convolution=along)
    >>> layer.fields([[3, 5, 5, 1]]).reshape(3, 2).tolist()
    [[8, -2], [10, 0], [6, 4]]
    """

    def __init__(
        self,
        weights: ArrayLike,
        thresholds: ArrayLike,
        *,
        input_range: Range | None = None,
        convolution: Convolution | None = None,
    ) -> None:
        self._weights = _checked_weights(weights)
        self._input_range = None if input_range is None else check_range("input_range", input_range)
        self._convolution = convolution
        if convolution is not None:
            _check_convolution(convolution, *self._weights.shape)
        check_integer("a layer's fan-in times its largest input", self.reach, 1, MAX_REACH)
        self._thresholds = _checked_thresholds(thresholds, self.units, self.reach)

    @property
    def weights(self) -> Signs:
        """A read-only (units, fan_in) array of +-1.

        It is int8, in which a product such as `x @ weights.T` overflows: use `astype(int)` first.
        """
        return self._weights

    @property
    def thresholds(self) -> NDArray[np.int32]:
        """A read-only (units,) array."""
        return self._thresholds

    @property
    def input_range(self) -> Range | None:
        """The least and greatest integer that the layer takes, or None if it takes +-1."""
        return self._input_range

    @property
    def convolution(self) -> Convolution | None:
        """How the units slide over an image, or None if the layer is fully connected."""
        return self._convolution

    @property
    def inputs(self) -> int:
        """The number of values that the layer takes."""
        return math.prod(self._convolution.image) if self._convolution else self.fan_in

    @property
    def outputs(self) -> int:
        """The number of values that it gives: one for each unit at each pooled position."""
        return self.units * (math.prod(self._convolution.pooled) if self._convolution else 1)

    @property
    def units(self) -> int:
        return int(self._weights.shape[0])

    @property
    def fan_in(self) -> int:
        """The number of weights of each unit."""
        return int(self._weights.shape[1])

    @property
    def reach(self) -> int:
        """No field is further from 0 than this: the fan-in times the largest input."""
        return self.fan_in * max(map(abs, self._input_range or (1,)))

    @property
    def takes(self) -> Field:
        """How the layer's input is laid out as bits."""
        if self._input_range:
            return integers(self.inputs, *self._input_range)
        return signs(self.inputs)

    def gives(self, *, scores: bool = False) -> Field:
        """How its output is laid out: a sign for each value or, with `scores`, a score."""
        return unit_outputs(self.reach, self.outputs, scores=scores)

    @cached_property
    def distinct_rows(self) -> DistinctRows:
        """The rows whose fields must be computed, and how each unit's follows from one."""
        return distinct_rows(self._weights)

    def fields(self, packed: ArrayLike) -> NDArray[np.int32]:
        """The field of every output for every packed input, as (batch, outputs).

        A layer with an `input_range` takes a (batch, inputs) array of integers instead.
        """
        rows = self._checked_rows(packed)
        return self._compiled.fields(rows)

    def fire(self, packed: ArrayLike) -> Packed:
        """The packed outputs, as (batch, ceil(outputs / 64)), for inputs as `fields` takes them.

        Padding bits are ignored in the input, and 0 in the output.
        """
        rows = self._checked_rows(packed)
        return self._compiled.fire(rows)

    def _checked_rows(self, rows: ArrayLike) -> NDArray[Any]:
        if not self._input_range:
            return as_packed(rows, self.inputs)
        matrix = as_matrix(rows, "the input")
        if matrix.shape[1] != self.inputs:
            raise InputError(
                f"the layer takes {self.inputs} integers, but each row has {matrix.shape[1]}"
            )
        return checked_integers(matrix, self._input_range)

    @cached_property
    def _compiled(self) -> "PackedLayer | SlidingLayer":
        from ..kernels.layers.dense import PackedLayer  # Loads numba.

        if not (self._convolution or self._input_range):
            return PackedLayer(self.distinct_rows, self._thresholds)
        from ..kernels.layers.sliding import SlidingLayer

        shape = self._convolution or over_one_pixel(self.inputs)
        reach = self.reach if self._input_range else None
        return SlidingLayer(self._weights, self._thresholds, shape, reach)

    def _key(self) -> tuple[object, ...]:
        arrays = self._weights.tobytes(), self._thresholds.tobytes()
        return *arrays, self._input_range, self._convolution

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Layer) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple["partial[Layer]", tuple[Signs, NDArray[np.int32]]]:
        # Through the constructor, so that a copy's arrays are read-only too.
        make = partial(Layer, input_range=self._input_range, convolution=self._convolution)
        return make, (self._weights, self._thresholds)

    def __repr__(self) -> str:
        inputs = sides(self._convolution.image) if self._convolution else self.inputs
        return f"<Layer of {inputs} inputs and {self.units} units>"


def fields_per_unit(layer: Layer) -> int:
    """How many fields each unit computes for one input, before any pooling."""
    return math.prod(layer.convolution.positions) if layer.convolution else 1


def value_ends(layer: Layer) -> Range:
    """The least and the greatest value that a layer takes."""
    return layer.input_range or (-1, 1)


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
        unit, position = first_true(wrong)
        raise InputError(
            f"weights must be +1 or -1, but weight {position} of unit {unit} "
            f"is {quote(matrix[unit, position])}"
        )
    # An array over bytes cannot be made writable again.
    return np.frombuffer(matrix.astype(np.int8).tobytes(), np.int8).reshape(units, inputs)


def _check_convolution(convolution: Convolution, units: int, fan_in: int) -> None:
    if not isinstance(convolution, Convolution):
        raise InputError(f"convolution must be a Convolution, not {quote(convolution)}")
    if fan_in != convolution.fan_in:
        kernel = sides((*convolution.kernel.size, convolution.image[2]))
        raise InputError(
            f"a kernel of {kernel} needs {convolution.fan_in} weights for each unit, not {fan_in}"
        )
    fields, outputs = (units * math.prod(n) for n in (convolution.positions, convolution.pooled))
    check_integer("a layer's number of outputs", outputs, 1, MAX_UNITS)
    check_integer("a layer's number of fields before pooling", fields, 1, MAX_MAP_VALUES)
    check_integer("a layer's number of products", fields * fan_in, 1, MAX_PRODUCTS)
    if convolution.pool:
        compared = outputs * math.prod(convolution.pool.size)
        check_integer("a layer's outputs times the size of its pool", compared, 1, MAX_PRODUCTS)


def _checked_thresholds(thresholds: ArrayLike, units: int, reach: int) -> NDArray[np.int32]:
    values = np.asarray(thresholds, dtype=object)
    if values.shape != (units,):
        raise InputError(
            f"a layer of {units} units needs a list of {units} thresholds, "
            f"not the shape {values.shape}"
        )
    checked = [
        check_integer(f"the threshold of unit {unit}", _whole(value), -reach - 1, reach)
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
