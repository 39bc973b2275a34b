"""Finds, from the weights alone, which of a layer's bits are constant or repeat one another.

The planner prunes by the same facts. They are worked out again here so that it need not be trusted.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...sim import Layer

Whole = NDArray[np.int64]


@dataclass(frozen=True)
class Redundancy:
    """As +-1, bit i is `sign[i]` times the value of its `group`. Group 0 is always +1."""

    group: Whole
    sign: Whole

    @classmethod
    def none(cls, bits: int) -> "Redundancy":
        return cls(np.arange(1, bits + 1), np.ones(bits, np.int64))

    def constant(self, bit: int) -> int:
        """+1 or -1 for a bit that never changes, otherwise 0."""
        return 0 if self.group[bit] else int(self.sign[bit])

    def merged(self, weights: NDArray[np.signedinteger]) -> Whole:
        """Each row's weights summed by group, so that column 0 is a constant share of its field."""
        sums = np.zeros((self.group.max() + 1, len(weights)), np.int64)
        np.add.at(sums, self.group, (weights * self.sign).T)
        return sums.T

    def after(self, layer: Layer) -> "Redundancy":
        """The same for the outputs of a layer that reads these bits."""
        groups: dict[tuple[bytes, int], int] = {}
        facts = []
        for merged, threshold in zip(self.merged(layer.weights), layer.thresholds, strict=True):
            row = merged[1:]
            # With the groups as 0 or 1, the unit fires when their weighted sum reaches `cut`.
            cut = int(threshold - merged[0] + row.sum()) // 2 + 1
            if cut <= row[row < 0].sum():
                facts.append((0, 1))
            elif cut > row[row > 0].sum():
                facts.append((0, -1))
            else:
                sign = 1 if row[np.flatnonzero(row)[0]] > 0 else -1
                key = (sign * row).tobytes(), cut if sign > 0 else 1 - cut
                facts.append((groups.setdefault(key, len(groups) + 1), sign))
        return Redundancy(*np.array(facts, np.int64).T)
