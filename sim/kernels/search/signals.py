"""What a step of `ste` does between its products: centring, dropout, and batch norm both ways.

Arrays have a row for each sample. A layer's outputs run through its units, once for each pool.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.floats import Floats
from ..runtime.jit import kernel, subroutine
from .products import Batch

# Added to a field's variance, so that a constant field or a batch of one divides by no zero.
VARIANCE_FLOOR = 1.0
# A hidden unit's sign is given the slope of a triangle that ends this far from 0.
SLOPE_REACH = 1.5


@kernel
def centre_and_drop(
    values: NDArray[Any], centre: Batch, draws: NDArray[np.uint16], least: int, out: Batch
) -> None:
    """Write the values less their centre, or 0 where the draw is below `least`."""
    for row in range(len(out)):
        for i in range(len(centre)):
            is_kept = draws[row, i] >= np.uint16(least)
            out[row, i] = (values[row, i] - centre[i]) * np.float32(is_kept)


@kernel
def add_moments(
    fields: NDArray[np.int32], totals: NDArray[np.float64], squares: NDArray[np.float64]
) -> None:
    """Add each column's fields to `totals`, and their squares to `squares`."""
    for row in range(len(fields)):
        for i in range(len(totals)):
            field = np.float64(fields[row, i])
            totals[i] += field
            squares[i] += field * field


class Norm:
    """Batch norm and the sign, for one hidden layer."""

    def __init__(self, units: int, pools: int) -> None:
        self._units = units
        self._biases, self._deviations, self._means, self._moments = np.zeros(
            (4, pools * units), np.float32
        )

    def signs(self, fields: Floats, biases: Floats) -> Floats:
        """The outputs for a batch of fields, which are overwritten."""
        self._biases.reshape(-1, self._units)[:] = biases
        self._normalised = np.ascontiguousarray(fields)
        out = np.empty_like(self._normalised)
        _signs(self._normalised, self._units, self._biases, self._means, self._deviations, out)
        return out

    def go_back(self, slopes: Floats, bias_slopes: Floats) -> None:
        """Turn the slopes of the latest outputs into those of their fields, in place."""
        kept = self._normalised, self._biases, self._deviations
        _go_back(slopes, *kept, self._means, self._moments, bias_slopes)


@kernel
def _signs(
    fields: Floats, units: int, biases: Floats, means: Floats, deviations: Floats, out: Floats
) -> None:
    rows, outputs = fields.shape
    for i in range(outputs):
        means[i] = deviations[i] = 0
    for row in range(rows):
        for i in range(outputs):
            means[i] += fields[row, i]
    _average(means, units, rows)
    for row in range(rows):
        for i in range(outputs):
            centred = fields[row, i] - means[i]
            deviations[i] += centred * centred
    _average(deviations, units, rows)
    for i in range(outputs):
        deviations[i] = np.sqrt(deviations[i] + np.float32(VARIANCE_FLOOR))
    for row in range(rows):
        for i in range(outputs):
            fields[row, i] = value = (fields[row, i] - means[i]) / deviations[i]
            out[row, i] = np.float32(1) if value + biases[i] > 0 else np.float32(-1)


@kernel
def _go_back(
    slopes: Floats,
    normalised: Floats,
    biases: Floats,
    deviations: Floats,
    means: Floats,
    moments: Floats,
    bias_slopes: Floats,
) -> None:
    (rows, outputs), units = slopes.shape, len(bias_slopes)
    reach, height = np.float32(SLOPE_REACH), np.float32(2 / SLOPE_REACH**2)
    for i in range(outputs):
        means[i] = moments[i] = 0
    for row in range(rows):
        for i in range(outputs):
            value = normalised[row, i]
            room = reach - abs(value + biases[i])
            slopes[row, i] = slope = slopes[row, i] * (room * height if room > 0 else np.float32(0))
            means[i] += slope
            moments[i] += slope * value
    for unit in range(units):
        bias_slopes[unit] = _total(means, unit, units)
    _average(means, units, rows)
    _average(moments, units, rows)
    for row in range(rows):
        for i in range(outputs):
            shared = means[i] + normalised[row, i] * moments[i]
            slopes[row, i] = (slopes[row, i] - shared) / deviations[i]


@subroutine
def _total(sums: Floats, unit: int, units: int) -> np.float32:
    total = np.float32(0)
    for i in range(unit, len(sums), units):
        total += sums[i]
    return total


@subroutine
def _average(sums: Floats, units: int, rows: int) -> None:
    """Replace each output's sum over the rows by the mean of its unit."""
    count = np.float32(rows * (len(sums) // units))
    for unit in range(units):
        mean = _total(sums, unit, units) / count
        for i in range(unit, len(sums), units):
            sums[i] = mean
