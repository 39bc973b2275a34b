"""Chooses test vectors, and tracks which single faults they would expose.

A unit's output reveals a small fault only at its boundary, where one more matching input would
make it fire (just under) or one fewer would stop it (just over). A vector just over exposes a
raised threshold, and a flip of any weight that it matches. A vector just under exposes a lowered
threshold, and a flip of any weight that it does not match.

With two copies of each input, the first layer's fields move in steps of 4. A flipped weight moves a
field by 2, so it shows on only one side of the boundary.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from ...sim import Layer, Network, pack, unpack
from ...sim.model.bits import random_signs
from ...sim.model.network import Integers, copies_of
from ...sim.words import Packed, Signs
from ..cores.unrolled.pruning import PrunedLayer, prune
from .inputs import every_input, has_plain_layers, input_values, possible_inputs
from .inputs import random_vectors as random_vectors

EXHAUSTIVE_INPUTS = 12
_EXHAUSTIVE = 1 << EXHAUSTIVE_INPUTS
_RANDOM_VECTORS = 128
_POOL_FACTOR = 16

_WALKERS = 256
_MOST_STEPS = 1000
_PATIENCE = 60
_STEPS_PER_GOAL = 20
# Each step passes through every layer. This bounds the sum over all searches, which would grow as
# the square of the depth. It never stops a network of up to seven layers.
_MOST_LAYER_STEPS = 50_000

Scores = NDArray[np.int32]


def _scores_by_layer(network: Network, x: Integers) -> list[tuple[Packed, Scores]]:
    """What each layer takes in, packed, and its units' fields less their thresholds."""
    packed, layers = pack(x), []
    for layer in network.layers:
        scores = layer.fields(packed) - layer.thresholds
        layers.append((packed, scores))
        packed = pack(scores > 0)
    return layers


class _LayerCoverage:
    """What is still to be seen of one layer's `watched` units, which are those that can change.

    Attributes
    ----------
    missing_states, missing_sides : (2, units) of bool
        Row 0 is for not firing, or just under. Row 1 is for firing, or just over.
    missing_weights : (units, words) of packed bits
        The weights whose flip no vector has exposed.
    """

    def __init__(self, pruned: PrunedLayer) -> None:
        layer, watched = pruned.layer, pruned.constant == 0
        self._weights, self._step = pack(layer.weights), 2 * pruned.copies
        self.watched = watched
        self.missing_states = np.stack([watched, watched])
        self.missing_sides = np.stack([watched, watched])
        self.missing_weights = pack(np.broadcast_to(watched[:, None], layer.weights.shape))

    @property
    def open_units(self) -> NDArray[np.bool_]:
        """The units in which some single fault would go unseen."""
        return np.asarray(self.missing_sides.any(axis=0) | self.missing_weights.any(axis=1))

    def add(self, inputs: Packed, scores: Scores) -> NDArray[np.bool_]:
        """Record these vectors. Returns which of them showed anything new."""
        useful = np.zeros(len(inputs), bool)
        fires = scores > 0
        for state in (0, 1):
            seen = (fires == state) & self.missing_states[state]
            units = seen.any(axis=0)
            useful[seen.argmax(axis=0)[units]] = True
            self.missing_states[state, units] = False

        at_boundary = (scores > -self._step) & (scores <= self._step) & self.open_units
        for unit in np.flatnonzero(at_boundary.any(axis=0)):
            vectors = np.flatnonzero(at_boundary[:, unit])
            sides = fires[vectors, unit].astype(np.intp)
            exposed = self.exposed(inputs[vectors], unit, sides)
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
        return useful

    def exposed(
        self, inputs: Packed, units: NDArray[np.intp] | np.intp, sides: NDArray[np.intp]
    ) -> Packed:
        """The weights that each vector exposes, if it lies on that side of its unit's boundary."""
        differing = inputs ^ self._weights[units]
        return np.where(sides[:, None] == 1, ~differing, differing)


class _Coverage:
    """Coverage of every unit that puts out a bit and can change it.

    Scores are compared as they are, so any vector exposes a fault in them.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.layers = [_LayerCoverage(each) for each in prune(network) if not each.gives_scores]
        self._finishes: set[tuple[int, ...]] = set()

    def add(self, layers: list[tuple[Packed, Scores]]) -> NDArray[np.bool_]:
        """Record what `_scores_by_layer` gave. Returns which vectors showed anything new."""
        useful = np.zeros(len(layers[0][0]), bool)
        for coverage, (inputs, scores) in zip(self.layers, layers, strict=False):
            useful |= coverage.add(inputs, scores)
        if self.network.output == "argmax":
            useful |= self._new_finishes(layers[-1][1])
        return useful

    def _new_finishes(self, scores: Scores) -> NDArray[np.bool_]:
        """Find the vectors in which a class first wins alone, or is first or last in a tie."""
        top = scores == scores.max(axis=1, keepdims=True)
        first, last = top.argmax(axis=1), top.shape[1] - 1 - top[:, ::-1].argmax(axis=1)
        useful = np.zeros(len(scores), bool)
        for vector, (low, high) in enumerate(zip(first.tolist(), last.tolist(), strict=True)):
            finishes = {(0, low)} if low == high else {(1, low), (2, high)}
            useful[vector] = not finishes <= self._finishes
            self._finishes |= finishes
        return useful


def count_coverage(network: Network, x: Integers) -> dict[str, int]:
    """Count the units that `x` tests, under the names of `Cosimulation`'s attributes."""
    if not has_plain_layers(network):
        pairs = list(zip(network.layers, network.trace(x), strict=True))
        pairs = pairs if network.output == "bits" else pairs[:-1]
        both = [np.ptp(bits.reshape(-1, layer.units), axis=0) > 0 for layer, bits in pairs]
        counts = {"units": sum(map(len, both)), "units_in_both_states": int(sum(map(sum, both)))}
        return {**counts, "constant_units": 0, "units_fully_tested": 0}
    coverage = _Coverage(network)
    coverage.add(_scores_by_layer(network, x))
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


def choose_vectors(
    network: Network, count: int | None, seed: int, most: int | None = None
) -> Integers:
    """Choose `count` vectors, or as many as the network calls for, up to `most`.

    If that covers every possible input, those are the vectors. Otherwise most are aimed at a
    threshold, since random ones seldom reach one.
    """
    limit = count or most
    if possible_inputs(network) <= (count or min(_EXHAUSTIVE, most or _EXHAUSTIVE)):
        return every_input(network)
    rng = np.random.default_rng(seed)
    aimed = _aimed(network, limit, rng)
    extra = _RANDOM_VECTORS if count is None else max(0, count - len(aimed))
    return np.concatenate([aimed, random_vectors(network, extra, rng)])[:limit]


def _aimed(network: Network, count: int | None, rng: np.random.Generator) -> Integers:
    """Find vectors that expose faults, with those that expose most first."""
    # All bits 0 comes first: logic that waits for an input to change then stays unknown.
    extremes = np.repeat(input_values(network)[[0, -1], None], network.inputs, axis=1)
    if not has_plain_layers(network):
        return np.concatenate([extremes[:1], random_vectors(network, 2, rng), extremes[1:]])
    nearest, further = boundary_vectors(network.layers[0], rng, copies_of(network))
    kept = [extremes, nearest]
    if count is not None and count <= sum(map(len, kept)):
        return np.concatenate(kept)
    coverage = _Coverage(network)
    coverage.add(_scores_by_layer(network, np.concatenate(kept)))

    pool = np.concatenate([nearest, further, random_vectors(network, 8 * _WALKERS, rng)])
    kept.append(pool[coverage.add(_scores_by_layer(network, pool))])
    searches = (_BoundarySearch(coverage, n, pool, rng) for n in range(len(coverage.layers)))
    steps = chain.from_iterable(search.run() for search in searches)
    kept += islice(steps, _MOST_LAYER_STEPS // len(network.layers))
    return np.concatenate([*kept, further])


def boundary_vectors(
    layer: Layer, rng: np.random.Generator, copies: int = 1
) -> tuple[Signs, Signs]:
    """Make vectors just on each side of each unit's boundary, and others a step or more away.

    The two nearest differ in one bit. With one copy, they expose every weight between them.
    """
    weights = layer.weights[:, ::copies]
    cancels = weights != layer.weights[:, copies - 1 :: copies]
    needed = (layer.thresholds // copies + (~cancels).sum(axis=1))[:, None] // 2 + 1
    units, bits = weights.shape
    ranks = rng.permuted(np.tile(np.arange(bits, dtype=np.int32), (units, 1)), axis=1)
    if cancels.any():  # Such a bit is never counted, and takes any value.
        weights = np.where(cancels, random_signs(rng, units, bits), weights)
        ranks = (ranks + bits * cancels).argsort(axis=1).argsort(axis=1)

    def matching(*counts: NDArray[np.int64] | int) -> Signs:
        rows = [np.where(ranks < count, weights, -weights) for count in counts]
        return np.stack(rows, axis=1).reshape(-1, bits).repeat(copies, axis=1)

    # Counters overflow, if at all, when every input matches or none does.
    return matching(needed - 1, needed), matching(needed - 2, needed + 1, 0, bits)


def varied_vectors(network: Network, count: int, rng: np.random.Generator) -> Integers:
    """Pick random vectors that differ as much as they can in what the last layer puts out.

    Among equals, the closest races between its two highest outputs come first.
    """
    pool = random_vectors(network, _POOL_FACTOR * count, rng)
    outputs = np.asarray(network.trace(pool)[-1], np.int64)
    _, kinds = np.unique(
        outputs @ rng.integers(1 << 32, size=outputs.shape[1]), return_inverse=True
    )
    order = np.argsort(kinds, kind="stable")
    repeats = np.empty_like(order)
    repeats[order] = np.arange(len(pool)) - np.searchsorted(kinds[order], kinds[order])
    margins = np.ptp(np.sort(outputs, axis=1)[:, -2:], axis=1)
    return pool[np.lexsort((margins, repeats))[:count]]


class _BoundarySearch:
    """Looks for inputs that put the units of a layer on their boundaries.

    Each walker has a goal: a unit, a side, and the weights still unexposed there. It flips the
    inputs that a smoothed network says will help, and keeps a step that loses no ground. Some
    goals cannot be reached at all, so the search ends once it stops finding anything.
    """

    def __init__(
        self, coverage: _Coverage, depth: int, pool: Integers, rng: np.random.Generator
    ) -> None:
        self._coverage = coverage
        self._network = coverage.network
        self._open = coverage.layers[depth]
        self._depth = depth
        self._pool = pool
        self._rng = rng

    @cached_property
    def _weights(self) -> list[NDArray[np.float64]]:
        """Made at first use, since the first layer seldom leaves anything to search for."""
        layers = self._network.layers[: self._depth + 1]
        return [layer.weights.astype(np.float64) for layer in layers]

    def run(self) -> Iterator[Integers]:
        """Yield the vectors that each step finds, if any."""
        if not self._open.open_units.any():
            return
        pool_scores = _scores_by_layer(self._network, self._pool)[self._depth][1]
        last_find = 0
        for step in range(_MOST_STEPS):
            if not self._open.open_units.any() or step - last_find > _PATIENCE:
                return
            if step % _STEPS_PER_GOAL == 0:
                self._choose_goals()
                x = self._starts(pool_scores)
                layers = _scores_by_layer(self._network, x)
            moved = self._step(x, layers)
            moved_layers = _scores_by_layer(self._network, moved)
            if (useful := self._coverage.add(moved_layers)).any():
                last_find = step
            yield moved[useful]
            better = self._loss(*moved_layers[self._depth]) <= self._loss(*layers[self._depth])
            x[better] = moved[better]
            layers = _scores_by_layer(self._network, x)

    def _choose_goals(self) -> None:
        goals = self._open.missing_sides | self._open.missing_weights.any(axis=1)
        self._sides, self._units = self._rng.choice(np.argwhere(goals), _WALKERS).T

    def _starts(self, pool_scores: Scores) -> Integers:
        """For each walker, the nearest of a few vectors of the pool."""
        choices = self._rng.integers(0, len(self._pool), (64, _WALKERS))
        best = np.abs(self._distance(pool_scores[choices, self._units])).argmin(axis=0)
        return np.asarray(self._pool[choices[best, np.arange(_WALKERS)]])

    def _distance(self, scores: Scores) -> NDArray[np.int64]:
        """How many more matching inputs each walker's unit needs."""
        return np.asarray(self._sides - (scores + 1) // 2)

    def _loss(self, inputs: Packed, scores: Scores) -> NDArray[np.int64]:
        exposed = self._open.exposed(inputs, self._units, self._sides)
        exposes_any = (exposed & self._open.missing_weights[self._units]).any(axis=1)
        distance = self._distance(scores[np.arange(_WALKERS), self._units])
        return np.asarray(2 * np.abs(distance) + 3 * ~exposes_any)

    def _step(self, x: Integers, layers: list[tuple[Packed, Scores]]) -> Integers:
        # Every product is of whole numbers, so that each machine finds the same vectors.
        weights = self._weights[-1][self._units]
        distance = self._distance(layers[self._depth][1][np.arange(_WALKERS), self._units])
        unexposed = unpack(self._open.missing_weights[self._units], weights.shape[1]) > 0
        unexposed &= self._rng.random(unexposed.shape) < 2 / (1 + unexposed.sum(axis=1))[:, None]
        pull = np.sign(distance)[:, None] + 4 * unexposed * (2 * self._sides[:, None] - 1)
        wish = weights * pull
        for index in reversed(range(self._depth)):
            scores, fan_in = layers[index][1], self._weights[index].shape[1]
            # A unit matters less the further it is from its threshold, above all on the good side.
            reach = np.where(wish * (scores - 0.5) > 0, 1, 16) * fan_in
            wish = _rounded(wish * reach / (reach + 4.0 * scores**2)) @ self._weights[index]
        copies = copies_of(self._network)
        x, wish = x[:, ::copies], wish.reshape(_WALKERS, -1, copies).sum(axis=2)
        noise = self._rng.integers(-256, 256, x.shape) >> self._rng.integers(0, 4, (_WALKERS, 1))
        gain = noise - _rounded(wish) * x
        sizes = x.shape[1] >> self._rng.integers(1, x.shape[1].bit_length() + 1, _WALKERS)
        least = np.sort(gain, axis=1)[np.arange(_WALKERS), -1 - sizes]
        return np.where(gain >= least[:, None], -x, x).repeat(copies, axis=1)


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row scaled to whole numbers of up to 256."""
    largest = np.abs(values).max(axis=1, keepdims=True)
    return np.asarray(np.round(256 * values / np.where(largest > 0, largest, 1)))
