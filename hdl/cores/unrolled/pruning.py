"""Finds the units and inputs of a network that need no logic."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....sim import Layer, Network
from ....sim.model.layer import DistinctRows, distinct_rows
from ....sim.model.network import copies_of
from ....sim.words import Signs
from ...lib.ports import gives_scores


@dataclass(frozen=True, eq=False)
class PrunedLayer:
    """A layer without the inputs that cannot affect it.

    Attributes
    ----------
    layer
        The whole layer.
    copies
        1, or 2 if its inputs come in equal pairs. Only the first of a pair then remains.
    rows
        Its distinct rows. With two copies, the first input of a pair has the mean of the pair's
        weights, which is 0 where they cancel, and the second has 0.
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
    copies: int
    rows: DistinctRows
    positions: NDArray[np.intp]
    thresholds: NDArray[np.int64]
    gives_scores: bool
    used: NDArray[np.bool_]

    @cached_property
    def fan_ins(self) -> NDArray[np.int64]:
        """How many of the remaining inputs have a weight other than 0, for each unit."""
        if self.copies == 1:
            return np.full(self.layer.units, len(self.positions))
        counts: NDArray[np.int64] = np.count_nonzero(self.rows.weights, axis=1)
        return counts[self.rows.row]

    @property
    def needed_matches(self) -> NDArray[np.int64]:
        """How many remaining inputs must equal their weight for each unit to fire."""
        return (self.thresholds // self.copies + self.fan_ins) // 2 + 1

    @property
    def bounds(self) -> NDArray[np.int64]:
        """The matches with its distinct row at which each unit's output changes.

        A unit with the opposite row fires when they are below that bound.
        """
        needed = self.needed_matches
        return np.where(self.rows.sign > 0, needed, self.fan_ins + 1 - needed)

    @property
    def constant(self) -> NDArray[np.int8]:
        """+1 for a unit that always fires, -1 for one that never does, 0 for the others."""
        if self.gives_scores:
            return np.zeros(self.layer.units, np.int8)
        needed = self.needed_matches
        return np.asarray((needed <= 0).astype(np.int8) - (needed > self.fan_ins))

    @property
    def dropped(self) -> NDArray[np.bool_]:
        """The units that vary but that nothing reads. Unrolled hardware leaves their bits at 0."""
        return np.asarray(~self.used & (self.constant == 0))

    @property
    def computed(self) -> NDArray[np.bool_]:
        return np.asarray(self.used & (self.constant == 0))

    def weights_read(self, rows: list[int]) -> tuple[Signs, NDArray[np.intp]]:
        """Some distinct rows' weights on the inputs that any of them reads, and those inputs."""
        weights = self.rows.weights[rows][:, self.positions]
        is_read = weights.any(axis=0)
        return weights[:, is_read], self.positions[is_read]


def rows_to_count(network: Network, index: int) -> DistinctRows:
    """A layer's distinct rows, as in `PrunedLayer.rows`."""
    layer = network.layers[index]
    if index or copies_of(network) == 1:
        return layer.distinct_rows
    means = np.zeros_like(layer.weights)
    means[:, ::2] = (layer.weights[:, ::2] + layer.weights[:, 1::2]) // 2
    return distinct_rows(means)


def prune(network: Network) -> list[PrunedLayer]:
    """Fold constant units into the next layer, and drop the units that nothing reads."""
    pruned: list[PrunedLayer] = []
    for index, layer in enumerate(network.layers):
        known = pruned[-1].constant if pruned else np.zeros(layer.inputs, np.int8)
        fixed = np.flatnonzero(known)
        copies = 1 if index else copies_of(network)
        current = PrunedLayer(
            layer,
            copies,
            rows_to_count(network, index),
            positions=np.flatnonzero(known == 0)[::copies],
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
    rows, bounds = before.rows, before.bounds
    weights = reader.layer.weights[reader.constant == 0]
    waiting: dict[tuple[int, int, bytes], list[int]] = defaultdict(list)
    for unit in reader.positions.tolist():
        cut, column = bounds[unit], weights[:, unit] * rows.sign[unit]
        if opposite := waiting[rows.row[unit], cut, (-column).tobytes()]:
            opposite.pop()
        else:
            waiting[rows.row[unit], cut, column.tobytes()].append(unit)
    return np.array(sorted(unit for units in waiting.values() for unit in units), np.intp)
