"""Chooses test vectors. Random ones seldom reach a threshold, so most are aimed at one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...sim import Layer, Network, unpack
from ...sim.model.bits import random_signs
from ...sim.words import Packed, Signs
from .coverage import Coverage, Scores, scores_by_layer

EXHAUSTIVE_INPUTS = 12
RANDOM_VECTORS = 128

_WALKERS = 256
_MOST_STEPS = 1000
_PATIENCE = 60
_STEPS_PER_GOAL = 20


def choose_vectors(
    network: Network, count: int | None, seed: int, most: int | None = None
) -> Signs:
    """`count` vectors, or as many as the network calls for, up to `most`.

    Every input, if there are no more.
    """
    inputs, limit = network.inputs, count or most
    if 1 << inputs <= (count or min(1 << EXHAUSTIVE_INPUTS, most or 1 << EXHAUSTIVE_INPUTS)):
        return unpack(np.arange(1 << inputs, dtype=np.uint64)[:, None], inputs)
    rng = np.random.default_rng(seed)
    aimed = _aimed(network, limit, rng)
    extra = RANDOM_VECTORS if count is None else max(0, count - len(aimed))
    return np.concatenate([aimed, random_signs(rng, extra, inputs)])[:limit]


def _aimed(network: Network, count: int | None, rng: np.random.Generator) -> Signs:
    """The vectors that expose most come first."""
    # All bits 0 comes first: logic that waits for an input to change then stays unknown.
    extremes = np.repeat(np.array([[-1], [1]], np.int8), network.inputs, axis=1)
    nearest, further = boundary_vectors(network.layers[0], rng)
    kept = [extremes, nearest]
    if count is not None and count <= sum(map(len, kept)):
        return np.concatenate(kept)
    coverage = Coverage(network)
    coverage.add(scores_by_layer(network, np.concatenate(kept)))

    pool = np.concatenate([nearest, further, random_signs(rng, 8 * _WALKERS, network.inputs)])
    kept.append(pool[coverage.add(scores_by_layer(network, pool))])
    for depth in range(1, len(coverage.layers)):
        kept += _Search(coverage, depth, pool, rng).run()
    return np.concatenate([*kept, further])


def boundary_vectors(layer: Layer, rng: np.random.Generator) -> tuple[Signs, Signs]:
    """For each unit, vectors on both sides of its boundary; then some a step or more away.

    The two nearest differ in one input, so between them they expose every weight.
    """
    ranks = rng.permuted(np.tile(np.arange(layer.inputs, dtype=np.int32), (layer.units, 1)), axis=1)
    needed = (layer.thresholds[:, None] + layer.inputs) // 2 + 1

    def matching(*counts: NDArray[np.int32] | int) -> Signs:
        rows = [np.where(ranks < count, layer.weights, -layer.weights) for count in counts]
        return np.stack(rows, axis=1).reshape(-1, layer.inputs)

    # Counters overflow, if at all, when every input matches or none does.
    return matching(needed - 1, needed), matching(needed - 2, needed + 1, 0, layer.inputs)


class _Search:
    """Looks for inputs that put the units of a later layer on their boundaries.

    Each walker has a goal: a unit, a side, and the weights still unexposed there. It flips the
    inputs that a smoothed network says will help, and keeps a step that loses no ground. Some
    goals cannot be reached at all, so the search ends once it stops finding anything.
    """

    def __init__(
        self, coverage: Coverage, depth: int, pool: Signs, rng: np.random.Generator
    ) -> None:
        self._coverage = coverage
        self._network = coverage.network
        self._open = coverage.layers[depth]
        self._depth = depth
        self._pool = pool
        self._rng = rng
        self._weights = [
            layer.weights.astype(np.float64) for layer in self._network.layers[: depth + 1]
        ]

    def run(self) -> Iterator[Signs]:
        pool_scores = scores_by_layer(self._network, self._pool)[self._depth][1]
        last_find = 0
        for step in range(_MOST_STEPS):
            if not self._open.open_units.any() or step - last_find > _PATIENCE:
                return
            if step % _STEPS_PER_GOAL == 0:
                self._choose_goals()
                x = self._starts(pool_scores)
                layers = scores_by_layer(self._network, x)
            moved = self._step(x, layers)
            moved_layers = scores_by_layer(self._network, moved)
            if (useful := self._coverage.add(moved_layers)).any():
                last_find = step
                yield moved[useful]
            better = self._loss(*moved_layers[self._depth]) <= self._loss(*layers[self._depth])
            x[better] = moved[better]
            layers = scores_by_layer(self._network, x)

    def _choose_goals(self) -> None:
        goals = self._open.missing_sides | self._open.missing_weights.any(axis=1)
        self._sides, self._units = self._rng.choice(np.argwhere(goals), _WALKERS).T

    def _starts(self, pool_scores: Scores) -> Signs:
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

    def _step(self, x: Signs, layers: list[tuple[Packed, Scores]]) -> Signs:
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
        noise = self._rng.integers(-256, 256, x.shape) >> self._rng.integers(0, 4, (_WALKERS, 1))
        gain = noise - _rounded(wish) * x
        sizes = x.shape[1] >> self._rng.integers(1, x.shape[1].bit_length() + 1, _WALKERS)
        least = np.sort(gain, axis=1)[np.arange(_WALKERS), -1 - sizes]
        return np.where(gain >= least[:, None], -x, x)


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row scaled to whole numbers of up to 256."""
    largest = np.abs(values).max(axis=1, keepdims=True)
    return np.asarray(np.round(256 * values / np.where(largest > 0, largest, 1)))
