"""Finds the units and inputs of a network that need no logic."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....sim import Layer, Network
from ....sim.model.fields import Field
from ....sim.model.layer import DistinctRows, distinct_rows
from ....sim.model.network import copies_of
from ....sim.model.ports import layer_field
from ....sim.words import Signs


@dataclass(frozen=True, eq=False)
class PrunedLayer:
    """A layer without the inputs that cannot affect it.

    A row's *matches* count the steps by which its field lies above its least. A sign gives one if
    it equals its weight. An integer gives its distance from the end that its weight disfavours.

    Attributes
    ----------
    layer
        The whole layer.
    takes, gives
        How its inputs and its outputs lie as bits.
    ends
        The least and the greatest value of an input.
    copies
        1, or 2 if its inputs come in equal pairs. Only the first of a pair then remains.
    rows
        Its distinct rows. With two copies, the first input of a pair has the mean of the pair's
        weights, which is 0 where they cancel, and the second has 0.
    positions
        The inputs that remain.
    scales, thresholds
        A unit's score is its scale times the field over those inputs alone, less its threshold.
        Constant inputs and a class's bias are folded in.
    used
        For each unit, whether anything reads it.
    """

    layer: Layer
    takes: Field
    gives: Field
    ends: tuple[int, int]
    copies: int
    rows: DistinctRows
    positions: NDArray[np.intp]
    scales: NDArray[np.int64]
    thresholds: NDArray[np.int64]
    used: NDArray[np.bool_]

    @property
    def gives_scores(self) -> bool:
        return self.gives.signed

    @property
    def step(self) -> int:
        """What one match adds to a field."""
        return self.copies * (2 if self.takes.kind == "sign" else 1)

    @property
    def matches_per_input(self) -> int:
        return self.copies * (self.ends[1] - self.ends[0]) // self.step

    @cached_property
    def fan_ins(self) -> NDArray[np.int64]:
        """How many of the remaining inputs have a weight other than 0, for each unit."""
        if self.copies == 1:
            return np.full(self.layer.units, len(self.positions))
        counts: NDArray[np.int64] = np.count_nonzero(self.rows.weights, axis=1)
        return counts[self.rows.row]

    @property
    def most_matches(self) -> NDArray[np.int64]:
        return self.fan_ins * self.matches_per_input

    @cached_property
    def least_fields(self) -> NDArray[np.int64]:
        """Each unit's field over the remaining inputs when it has no matches."""
        low, high = self.ends
        balance = self.rows.weights.sum(axis=1)[self.rows.row] * self.rows.sign if low + high else 0
        return self.copies * (balance * (low + high) - self.fan_ins * (high - low)) // 2

    @property
    def needed_matches(self) -> NDArray[np.int64]:
        """The matches that each unit needs to fire."""
        return (self.thresholds - self.least_fields) // self.step + 1

    @property
    def bounds(self) -> NDArray[np.int64]:
        """The matches with its distinct row at which each unit's output changes.

        A unit with the opposite row fires when they are below that bound.
        """
        needed = self.needed_matches
        return np.where(self.rows.sign > 0, needed, self.most_matches + 1 - needed)

    @property
    def constant(self) -> NDArray[np.int8]:
        """+1 for a unit that always fires, -1 for one that never does, 0 for the others."""
        if self.gives_scores:
            return np.zeros(self.layer.units, np.int8)
        needed = self.needed_matches
        return np.asarray((needed <= 0).astype(np.int8) - (needed > self.most_matches))

    @property
    def dropped(self) -> NDArray[np.bool_]:
        """The units that vary but that nothing reads. Unrolled hardware leaves their bits at 0."""
        return np.asarray(~self.used & (self.constant == 0))

    @property
    def computed(self) -> NDArray[np.bool_]:
        return np.asarray(self.used & (self.constant == 0) & (self.scales != 0))

    def weights_read(self, rows: list[int]) -> tuple[Signs, NDArray[np.intp]]:
        """Some distinct rows' weights on the inputs that any of them reads, and those inputs."""
        weights = self.rows.weights[rows][:, self.positions]
        is_read = weights.any(axis=0)
        return weights[:, is_read], self.positions[is_read]


def rows_to_count(network: Network, index: int) -> DistinctRows:
    """A layer's distinct rows, as in `PrunedLayer.rows`."""
    layer = network.layers[index]
    if _copies(network, index) == 1:
        return layer.distinct_rows
    means = np.zeros_like(layer.weights)
    means[:, ::2] = (layer.weights[:, ::2] + layer.weights[:, 1::2]) // 2
    return distinct_rows(means)


def _copies(network: Network, index: int) -> int:
    return 1 if index or network.layers[0].convolution else copies_of(network)


def prune(network: Network, *, in_range: bool = False) -> list[PrunedLayer]:
    """Fold constant units into the next layer, and drop the units that nothing reads.

    An integer input may be any that its bits can hold or, with `in_range`, any that the model
    takes. Nothing is folded or dropped at the edge of a convolution, whose units have many outputs.
    """
    pruned: list[PrunedLayer] = []
    for index, layer in enumerate(network.layers):
        joined = _is_joined(network, index)
        known = pruned[-1].constant if joined else np.zeros(layer.fan_in, np.int8)
        fixed = np.flatnonzero(known)
        thresholds = layer.thresholds - layer.weights[:, fixed] @ known[fixed].astype(np.int64)
        scales = np.ones(layer.units, np.int64)
        if network.scales and index == len(network.layers) - 1 and not layer.convolution:
            scales = np.array(network.scales, np.int64)
            thresholds = scales * thresholds - np.array(network.biases, np.int64)
        current = PrunedLayer(
            layer,
            layer.takes,
            layer_field(network, index),
            _ends(layer, in_range),
            copies := _copies(network, index),
            rows_to_count(network, index),
            positions=np.flatnonzero(known == 0)[::copies],
            scales=scales,
            thresholds=thresholds,
            used=np.ones(layer.units, bool),
        )
        if joined:
            current = replace(current, positions=_without_cancelling_twins(pruned[-1], current))
        pruned.append(current)

    for index in reversed(range(len(pruned))):
        if _is_joined(network, index):
            reader = pruned[index]
            used = np.zeros(reader.layer.inputs, bool)
            used[reader.positions] = reader.computed.any()
            pruned[index - 1] = replace(pruned[index - 1], used=used)
    return pruned


def _is_joined(network: Network, index: int) -> bool:
    """Whether a layer has one weight for each unit of a layer before it."""
    return index > 0 and not any(each.convolution for each in network.layers[index - 1 : index + 1])


def _ends(layer: Layer, in_range: bool) -> tuple[int, int]:
    if not layer.input_range:
        return -1, 1
    if not in_range:
        return layer.takes.ends
    padding = [0] if layer.convolution and any(layer.convolution.kernel.padding) else []
    return min(*layer.input_range, *padding), max(*layer.input_range, *padding)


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
