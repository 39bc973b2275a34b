"""Computes fields over integers, without multiplying.

Inverting the bits of a value v gives -v - 1. So a field is the sum of the values, each inverted
where its weight is -1, plus the number of such weights. A panel holds a vector of masks for each
input, one unit to a lane.

The sums have the type of the values, so 16 bits serve twice as many units as 32. A sum may wrap on
the way, as long as the field fits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...words import WORD_BITS, Signs
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, aligned

Values = NDArray[np.signedinteger[Any]]
Places = NDArray[np.int64]

_VECTOR_BITS = LANES * WORD_BITS
_PATTERNS = 6  # At a time. With more, their sums would not fit AVX2's registers.


def as_panels(weights: Signs, reach: int) -> Values:
    """Masks in the narrowest type that holds `reach`. A panel ends with its counts of -1."""
    kind = np.int16 if reach <= np.iinfo(np.int16).max else np.int32
    (units, inputs), lanes = weights.shape, _VECTOR_BITS // np.iinfo(kind).bits
    panels: Values = aligned(kind, -(-units // lanes), inputs + 1, lanes)
    for lane in range(lanes):
        masks = weights[lane::lanes] >> 1
        panels[: len(masks), :-1, lane] = masks
        panels[: len(masks), -1, lane] = -masks.sum(axis=1)
    return panels


@kernel
def fill_fields(
    values: Values,
    starts: Places,
    offsets: Places,
    panels: Values,
    units: int,
    out: NDArray[np.int32],
) -> None:
    """Input i of pattern p is `values[starts[p] + offsets[i]]`, in the type of the panels.

    `out` takes each pattern's fields in turn, and needs a spare entry for each lane of a panel.
    """
    _tiles(values, starts, len(starts), offsets, len(offsets), panels, len(panels), units, out)


@primitive
def _tiles(
    code: Code,
    values: Memory,
    starts: Memory,
    batch: Value,
    offsets: Memory,
    inputs: Value,
    panels: Memory,
    panel_count: Value,
    units: Value,
    out: Memory,
) -> None:
    lanes = _VECTOR_BITS // values.bits
    with code.loop(0, panel_count) as done:
        # The last panel comes first, so that what it writes past a pattern is overwritten.
        unit = (panel_count - 1 - done) * lanes
        panel = panels + unit * (inputs + 1)
        with code.loop(0, batch, _PATTERNS) as first:
            # Past the end, the last pattern repeats.
            patterns = [(first + offset).at_most(batch - 1) for offset in range(_PATTERNS)]
            sources = [values + starts[pattern] for pattern in patterns]
            sums = [Variable(panel.vector(inputs * lanes, lanes)) for _ in patterns]
            with code.loop(0, inputs) as index:
                masks, offset = panel.vector(index * lanes, lanes), offsets[index]
                for total, source in zip(sums, sources, strict=True):
                    total.value += masks ^ source[offset]
            for pattern, total in zip(patterns, sums, strict=True):
                out[pattern * units + unit] = total.value.extend(32)
