"""Tracks which single faults some vectors would expose.

A unit's output reveals a small fault only at its boundary, where one more matching input would
make it fire (just under) or one fewer would stop it (just over). A vector just over exposes a
raised threshold, and a flip of any weight that it matches. A vector just under exposes a lowered
threshold, and a flip of any weight that it does not match.

With two copies of each input, the first layer's fields move in steps of 4. A flipped weight moves a
field by 2, so it shows on only one side of the boundary.

With integers, fields move in steps of 1, and a flipped weight shows from further away. A unit of a
convolution may show a fault at any pixel, unless another place of that pixel's pool hides it.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import Network, pack, unpack
from ...sim.model.network import Integers, with_scales
from ...sim.words import slices
from ..cores.unrolled.pruning import PrunedLayer, prune
from .inputs import is_dense_on_bits
from .patches import Indices, Patches

Flags = NDArray[np.bool_]
# So many of the layers' outputs, and so many products, are looked at together.
_CHUNK_OUTPUTS = 1 << 23
_CHUNK_PRODUCTS = 1 << 18


class Pass(NamedTuple):
    """What a layer takes, with bits packed, and its pooled fields less its thresholds."""

    inputs: NDArray[Any]
    scores: Integers


def passes(network: Network, x: Integers) -> list[Pass]:
    inputs, layers = x if network.layers[0].input_range else pack(x), []
    for layer in network.layers:
        scores = layer.fields(inputs)
        scores.reshape(-1, layer.units)[...] -= layer.thresholds
        layers.append(Pass(inputs, scores))
        inputs = pack(scores > 0)
    return layers


class LayerCoverage(ABC):
    """What is still to be seen of one layer's `watched` units, which are those that can change.

    Attributes
    ----------
    missing_states, missing_sides : (2, units) of bool
        Row 0 is for not firing, or just under. Row 1 is for firing, or just over.
    missing_weights : (units, words) of packed bits
        The weights whose flip no vector has exposed.
    missing_spots : (2, spots) of bool
        The sides on which no unit has been at each of `Patches.spots`, with no other place firing.
    """

    def __init__(self, pruned: PrunedLayer, patches: Patches) -> None:
        layer, watched = pruned.layer, pruned.constant == 0
        self.layer, self.patches, self.step, self.watched = layer, patches, pruned.step, watched
        self.missing_states = np.stack([watched, watched])
        self.missing_sides = np.stack([watched, watched])
        self.missing_weights = pack(np.broadcast_to(watched[:, None], layer.weights.shape))
        has_spots = bool(layer.convolution and watched.any())
        self.missing_spots = np.full((2, patches.spots.max() + 1), has_spots)

    @property
    def open_units(self) -> Flags:
        """The units in which some single fault would go unseen."""
        return np.asarray(self.missing_sides.any(axis=0) | self.missing_weights.any(axis=1))

    @property
    def is_open(self) -> bool:
        return bool(self.open_units.any() or self.missing_spots.any())

    def values(self, seen: Pass) -> Integers:
        """The layer's inputs, one to an entry."""
        return seen.inputs if self.layer.input_range else unpack(seen.inputs, self.layer.inputs)

    def add(self, seen: Pass) -> Flags:
        """Record these vectors. Returns which of them showed anything new."""
        useful = np.zeros(len(seen.scores), bool)
        scores = seen.scores.reshape(len(useful), -1, self.layer.units)
        for state in (0, 1):
            if (missing := self.missing_states[state]).any():
                shown = ((scores > 0) == state).any(axis=1) & missing
                units = shown.any(axis=0)
                useful[shown.argmax(axis=0)[units]] = True
                missing[units] = False
        if self.is_open:
            self._add_boundaries(seen, useful)
        return useful

    def _at_boundary(self, scores: Integers) -> Flags:
        return (scores > -self.step) & (scores <= self.step)

    @abstractmethod
    def _add_boundaries(self, seen: Pass, useful: Flags) -> None:
        """Strike out the sides, weights and spots that are shown, and mark those vectors."""


class _PackedCoverage(LayerCoverage):
    """For a fully connected layer that takes bits, whose weights are compared a word at a time."""

    def _add_boundaries(self, seen: Pass, useful: Flags) -> None:
        inputs, scores = seen
        at_boundary = self._at_boundary(scores) & self.open_units
        units = np.flatnonzero(at_boundary.any(axis=0))
        for unit, weights in zip(units, pack(self.layer.weights[units]), strict=True):
            vectors = np.flatnonzero(at_boundary[:, unit])
            sides = (scores[vectors, unit] > 0).astype(np.intp)
            differing = inputs[vectors] ^ weights
            exposed = np.where(sides[:, None] == 1, ~differing, differing)
            exposed[abs(scores[vectors, unit] - 0.5) > 2] = 0
            while True:
                gains = np.bitwise_count(exposed & self.missing_weights[unit]).sum(axis=1)
                gains += self.missing_sides[sides, unit]
                if not gains.any():
                    break
                # Favouring vectors that are already kept keeps the set small.
                best = (gains * (1 + useful[vectors])).argmax()
                useful[vectors[best]] = True
                self.missing_weights[unit] &= ~exposed[best]
                self.missing_sides[sides[best], unit] = False


class _PatchCoverage(LayerCoverage):
    """For a convolution or integers. Each flip is tried on the outputs that are near enough."""

    def _add_boundaries(self, seen: Pass, useful: Flags) -> None:
        layer, x = self.layer, self.values(seen)
        scores = seen.scores.reshape(len(x), -1, layer.units)
        chunk = max(1, _CHUNK_PRODUCTS // (self.patches.spots.shape[1] * layer.fan_in))
        # Most is struck out by the first few vectors, which leaves less to try on the others.
        for part in np.split(np.arange(len(x)), 4 ** np.arange(len(x).bit_length() // 2)):
            found = np.argwhere(self._may_show(scores[part]))
            for some in slices(len(found), chunk):
                vectors, pixels, units = found[some].T
                useful[self._try(x, part[vectors], pixels, units)] = True

    def _may_show(self, scores: Integers) -> Flags:
        flip = 2 * self.layer.reach // self.layer.fan_in
        is_near = (scores > -flip) & (scores <= flip) & self.missing_weights.any(axis=1)
        open_spots = self.missing_spots[:, self.patches.spots]
        is_wanted = (
            self.missing_sides.any(axis=0) | np.asarray(open_spots.any(axis=(0, 2)))[:, None]
        )
        return np.asarray(is_near | self._at_boundary(scores) & is_wanted)

    def _try(self, x: Integers, vectors: Indices, pixels: Indices, units: Indices) -> Indices:
        """Strike out what these outputs show. Returns the first vector to show each thing."""
        products, scores = self.patches.read(x, vectors, pixels, units)
        fires, pooled = scores > 0, scores.max(axis=1)
        sides = (pooled > 0).astype(np.intp)
        (edge,) = np.nonzero(self._at_boundary(pooled))
        decides = self._at_boundary(scores) & (fires.sum(axis=1, keepdims=True) == fires)
        alone, places = np.nonzero(decides)
        spots = self.patches.spots[pixels[alone], places]

        missing = unpack(self.missing_weights, self.layer.fan_in) > 0
        flipped = (scores[..., None] > 2 * products).any(axis=1)
        exposing, weights = np.nonzero((flipped != sides[:, None]) & missing[units])
        firsts = [
            edge[_strike(self.missing_sides, sides[edge], units[edge])],
            alone[_strike(self.missing_spots, sides[alone], spots)],
            exposing[_strike(missing, units[exposing], weights)],
        ]
        self.missing_weights = pack(missing)
        return np.asarray(vectors[np.concatenate(firsts)])


def _strike(missing: Flags, rows: Indices, columns: Indices) -> Indices:
    """Clear these entries. Returns where each that was still missing is first listed."""
    (new,) = np.nonzero(missing[rows, columns])
    missing[rows, columns] = False
    return new[np.unique(rows[new] * missing.shape[1] + columns[new], return_index=True)[1]]


class Finishes:
    """How each class has been seen to finish in an argmax.

    Attributes
    ----------
    missing : (3, classes) of bool
        It has not won alone; been first in a tie; been last in one.
    missing_races : (2, classes) of bool
        For scaled scores, which hardly ever tie. It has not come second, or first, by so little
        that one step in both classes' fields could turn that around.
    """

    def __init__(self, network: Network, step: int) -> None:
        self._network, classes = network, network.shape[-1]
        self.scales = np.array(network.scales or [1] * classes)
        self._steps = step * np.abs(self.scales)
        self.missing = np.ones((3, classes), bool)
        self.missing_races = np.full((2, classes), bool(network.scales) and classes > 1)

    @property
    def is_open(self) -> bool:
        return bool(self.missing_races.any())

    def scores(self, seen: Pass) -> Integers:
        return with_scales(self._network, seen.scores)

    def add(self, seen: Pass) -> Flags:
        scores = self.scores(seen)
        top = scores == scores.max(axis=1, keepdims=True)
        first, last = top.argmax(axis=1), top.shape[1] - 1 - top[:, ::-1].argmax(axis=1)
        useful, ties = np.zeros(len(scores), bool), (first != last).astype(np.intp)
        useful[_strike(self.missing, ties, first)] = True
        useful[_strike(self.missing, 2 * ties, last)] = True
        if self.is_open:
            pairs = np.argsort(scores, axis=1, kind="stable")[:, -2:]
            margins = np.ptp(np.take_along_axis(scores, pairs, 1), axis=1)
            (close,) = np.nonzero(margins <= self._steps[pairs].sum(axis=1))
            for side, classes in enumerate(pairs[close].T):
                firsts = _strike(self.missing_races, np.full_like(classes, side), classes)
                useful[close[firsts]] = True
        return useful


class Coverage:
    """Coverage of every unit that puts out a bit and can change it, and of an argmax.

    Scores are compared as they are, so any vector exposes a fault in them.
    """

    def __init__(self, network: Network) -> None:
        self.network, pruned = network, prune(network, in_range=True)
        self.patches = [Patches(layer) for layer in network.layers]
        self.layers: list[LayerCoverage] = []
        for each, patches in zip(pruned, self.patches, strict=True):
            kind = _PackedCoverage if is_dense_on_bits(each.layer) else _PatchCoverage
            if not each.gives_scores:
                self.layers.append(kind(each, patches))
        self.finishes = Finishes(network, pruned[-1].step) if network.output == "argmax" else None

    def add(self, layers: list[Pass]) -> Flags:
        """Record what `passes` gave. Returns which vectors showed anything new."""
        useful = np.zeros(len(layers[0].scores), bool)
        for coverage, seen in zip(self.layers, layers, strict=False):
            useful |= coverage.add(seen)
        if self.finishes:
            useful |= self.finishes.add(layers[-1])
        return useful


def count_coverage(network: Network, x: Integers) -> dict[str, int]:
    """Count the units that `x` tests, under the names of `Cosimulation`'s attributes."""
    coverage = Coverage(network)
    for part in slices(len(x), max(1, _CHUNK_OUTPUTS // sum(network.shape))):
        coverage.add(passes(network, x[part]))
    layers = coverage.layers
    varying = sum(int(layer.watched.sum()) for layer in layers)
    units = sum(len(layer.watched) for layer in layers)
    in_one_state = sum(int(layer.missing_states.any(axis=0).sum()) for layer in layers)
    return {
        "units": units,
        "constant_units": units - varying,
        "units_in_both_states": varying - in_one_state,
        "units_fully_tested": varying - sum(int(layer.open_units.sum()) for layer in layers),
    }
