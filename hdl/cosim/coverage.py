"""Keeps track of which single faults a set of vectors would expose.

A unit's output reveals a small fault only at its boundary, where one more matching input would
make it fire (just under) or one fewer would stop it (just over). A vector just over exposes a
raised threshold, and a flip of any weight that it matches. A vector just under exposes a lowered
threshold, and a flip of any weight that it does not match.
"""

import numpy as np
from numpy.typing import NDArray

from ...sim import Layer, Network, pack
from ...sim.words import Packed, Signs
from ..cores.unrolled.pruning import prune

Scores = NDArray[np.int32]


def scores_by_layer(network: Network, x: Signs) -> list[tuple[Packed, Scores]]:
    """What each layer takes in, packed, and its units' fields less their thresholds."""
    packed, layers = pack(x), []
    for layer in network.layers:
        scores = layer.fields(packed) - layer.thresholds
        layers.append((packed, scores))
        packed = pack(scores > 0)
    return layers


class LayerCoverage:
    """What is still to be seen of one layer's `watched` units.

    Attributes
    ----------
    missing_states, missing_sides : (2, units) of bool
        Row 0 is for not firing, or just under. Row 1 is for firing, or just over.
    missing_weights : (units, words) of packed bits
        The weights whose flip no vector has exposed.
    """

    def __init__(self, layer: Layer, watched: NDArray[np.bool_]) -> None:
        self._weights = pack(layer.weights)
        self.watched = watched
        self.missing_states = np.stack([watched, watched])
        self.missing_sides = np.stack([watched, watched])
        self.missing_weights = pack(np.broadcast_to(watched[:, None], layer.weights.shape))

    @property
    def open_units(self) -> NDArray[np.bool_]:
        """The units in which some single fault would go unseen."""
        return np.asarray(self.missing_sides.any(axis=0) | self.missing_weights.any(axis=1))

    def add(self, inputs: Packed, scores: Scores) -> NDArray[np.bool_]:
        """Count these vectors in. Returns which of them showed anything new."""
        useful = np.zeros(len(inputs), bool)
        fires = scores > 0
        for state in (0, 1):
            seen = (fires == state) & self.missing_states[state]
            units = seen.any(axis=0)
            useful[seen.argmax(axis=0)[units]] = True
            self.missing_states[state, units] = False

        at_boundary = (scores >= -1) & (scores <= 2) & self.open_units
        for unit in np.flatnonzero(at_boundary.any(axis=0)):
            vectors = np.flatnonzero(at_boundary[:, unit])
            sides = fires[vectors, unit].astype(np.intp)
            exposed = self.exposed(inputs[vectors], unit, sides)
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
        return useful

    def exposed(
        self, inputs: Packed, units: NDArray[np.intp] | np.intp, sides: NDArray[np.intp]
    ) -> Packed:
        """The weights that each vector exposes, if it lies on that side of its unit's boundary."""
        differing = inputs ^ self._weights[units]
        return np.where(sides[:, None] == 1, ~differing, differing)


class Coverage:
    """Coverage of every unit that puts out a bit and can change it.

    Scores are compared as they are, so any vector exposes a fault in them.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.layers = [
            LayerCoverage(pruned.layer, pruned.constant == 0)
            for pruned in prune(network)
            if not pruned.gives_scores
        ]
        self._finishes: set[tuple[int, ...]] = set()

    def add(self, layers: list[tuple[Packed, Scores]]) -> NDArray[np.bool_]:
        """Count in what `scores_by_layer` gave. Returns which vectors showed anything new."""
        useful = np.zeros(len(layers[0][0]), bool)
        for coverage, (inputs, scores) in zip(self.layers, layers, strict=False):
            useful |= coverage.add(inputs, scores)
        if self.network.output == "argmax":
            useful |= self._new_finishes(layers[-1][1])
        return useful

    def _new_finishes(self, scores: Scores) -> NDArray[np.bool_]:
        """The argmax needs each class to win, and to be first and last among the tied."""
        top = scores == scores.max(axis=1, keepdims=True)
        first, last = top.argmax(axis=1), top.shape[1] - 1 - top[:, ::-1].argmax(axis=1)
        useful = np.zeros(len(scores), bool)
        for vector, (low, high) in enumerate(zip(first.tolist(), last.tolist(), strict=True)):
            finishes = {(0, low)} if low == high else {(1, low), (2, high)}
            useful[vector] = not finishes <= self._finishes
            self._finishes |= finishes
        return useful
