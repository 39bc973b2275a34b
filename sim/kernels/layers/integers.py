"""Computes fields over integers, without multiplying.

A field is twice the sum of the values whose weight is +1, less the sum of all values. A panel holds
the weights of sixteen units as one 16-bit mask for each input, under which the input's value is
added to sixteen sums at once.
"""

import numpy as np
from numpy.typing import NDArray

from ...words import Signs
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable

Masks = NDArray[np.uint16]
Places = NDArray[np.int64]

PANEL_UNITS = 16


def as_masks(weights: Signs) -> Masks:
    """The (panels, inputs) masks. Bit u is set where the weight of unit u is +1."""
    units, inputs = weights.shape
    plus = np.zeros((inputs, units + -units % PANEL_UNITS), np.bool_)
    plus[:, :units] = weights.T > 0
    return np.ascontiguousarray(np.packbits(plus, axis=1, bitorder="little").view(np.uint16).T)


@kernel
def fill_fields(
    values: NDArray[np.int32],
    starts: Places,
    offsets: Places,
    masks: Masks,
    units: int,
    out: NDArray[np.int32],
) -> None:
    """Input i of pattern p is `values[starts[p] + offsets[i]]`, so patterns may overlap.

    `out` takes each pattern's fields in turn, and needs PANEL_UNITS spare entries.
    """
    _field_tiles(values, starts, len(starts), offsets, len(offsets), masks, len(masks), units, out)


@primitive
def _field_tiles(
    code: Code,
    values: Memory,
    starts: Memory,
    batch: Value,
    offsets: Memory,
    inputs: Value,
    masks: Memory,
    panels: Value,
    units: Value,
    out: Memory,
) -> None:
    zero = code.constant(0).resize(32)
    with code.loop(0, batch, LANES) as first:
        # Past the end, the last pattern repeats.
        patterns = [(first + lane).at_most(batch - 1) for lane in range(LANES)]
        sources = [values + starts[pattern] for pattern in patterns]
        totals = [Variable(zero) for _ in patterns]
        with code.loop(0, inputs) as index:
            for total, source in zip(totals, sources, strict=True):
                total.value += source[offsets[index]]
        with code.loop(0, panels) as done:
            # The last panel comes first, so that what it writes past a pattern is overwritten.
            panel = panels - 1 - done
            sums = [Variable(zero.spread(PANEL_UNITS)) for _ in patterns]
            with code.loop(0, inputs) as index:
                plus, offset = masks[panel * inputs + index].as_conditions(), offsets[index]
                for each, source in zip(sums, sources, strict=True):
                    each.value = plus.choose(each.value + source[offset], each.value)
            for pattern, each, total in zip(patterns, sums, totals, strict=True):
                out[pattern * units + panel * PANEL_UNITS] = each.value * 2 - total.value
