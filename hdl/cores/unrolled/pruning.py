"""Finds the units and inputs of a network that need no logic."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ....sim import Layer, Network
from ...lib.ports import gives_scores


@dataclass(frozen=True, eq=False)
class PrunedLayer:
    """A layer without the inputs that cannot affect it.

    Attributes
    ----------
    layer
        The whole layer.
    positions
        The inputs that remain.
    thresholds
        For the field over those inputs alone; constant inputs are folded in.
    gives_scores
        Whether the layer's outputs are scores, not bits.
    used
        For each unit, whether anything reads it.
    """

    layer: Layer
    positions: NDArray[np.intp]
    thresholds: NDArray[np.int64]
    gives_scores: bool
    used: NDArray[np.bool_]

    @property
    def needed_matches(self) -> NDArray[np.int64]:
        """How many remaining inputs must equal their weight for each unit to fire."""
        return (self.thresholds + len(self.positions)) // 2 + 1

    @property
    def constant(self) -> NDArray[np.int8]:
        """+1 for a unit that always fires, -1 for one that never does, 0 for the others."""
        if self.gives_scores:
            return np.zeros(self.layer.units, np.int8)
        needed = self.needed_matches
        return np.asarray((needed <= 0).astype(np.int8) - (needed > len(self.positions)))

    @property
    def dropped(self) -> NDArray[np.bool_]:
        """The units that vary but that nothing reads. Unrolled hardware leaves their bits at 0."""
        return np.asarray(~self.used & (self.constant == 0))

    @property
    def computed(self) -> NDArray[np.bool_]:
        return np.asarray(self.used & (self.constant == 0))


def prune(network: Network) -> list[PrunedLayer]:
    """Fold constant units into the next layer, and drop the units that nothing reads."""
    pruned: list[PrunedLayer] = []
    for index, layer in enumerate(network.layers):
        known = pruned[-1].constant if pruned else np.zeros(layer.inputs, np.int8)
        fixed = np.flatnonzero(known)
        current = PrunedLayer(
            layer,
            positions=np.flatnonzero(known == 0),
            thresholds=layer.thresholds - layer.weights[:, fixed] @ known[fixed].astype(np.int64),
            gives_scores=gives_scores(network, index),
            used=np.ones(layer.units, bool),
        )
        if pruned:
            current = replace(current, positions=_without_cancelling_twins(pruned[-1], current))
        pruned.append(current)

    for index in reversed(range(len(pruned) - 1)):
        reader = pruned[index + 1]
        used = np.zeros(reader.layer.inputs, bool)
        used[reader.positions] = reader.computed.any()
        pruned[index] = replace(pruned[index], used=used)
    return pruned


def _without_cancelling_twins(before: PrunedLayer, reader: PrunedLayer) -> NDArray[np.intp]:
    """Drop each two inputs that come from equal units and have opposite weights: they cancel."""
    rows = before.layer.distinct_rows
    needed = before.needed_matches
    weights = reader.layer.weights[reader.constant == 0]
    waiting: dict[tuple[int, int, bytes], list[int]] = defaultdict(list)
    for unit in reader.positions.tolist():
        sign = rows.sign[unit]
        cut = needed[unit] if sign > 0 else len(before.positions) + 1 - needed[unit]
        column = weights[:, unit] * sign
        if opposite := waiting[rows.row[unit], cut, (-column).tobytes()]:
            opposite.pop()
        else:
            waiting[rows.row[unit], cut, column.tobytes()].append(unit)
    return np.array(sorted(unit for units in waiting.values() for unit in units), np.intp)
