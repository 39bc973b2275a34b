"""Chooses test vectors: those that expose the faults that coverage.py tracks, and random ones."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from ...sim import Layer, Network
from ...sim.model.bits import random_signs
from ...sim.model.network import Integers, copies_of
from ...sim.words import Signs
from .coverage import Coverage, passes
from .inputs import (
    affordable,
    every_input,
    input_values,
    is_dense_on_bits,
    possible_inputs,
    random_vectors,
)
from .patches import Patches
from .search import Search, raise_sums

EXHAUSTIVE_INPUTS = 12
_EXHAUSTIVE = 1 << EXHAUSTIVE_INPUTS
_RANDOM_VECTORS = 128
_POOL_FACTOR = 16

_WALKERS, _FEWEST_WALKERS = 256, 8
# Each step passes through every layer. This bounds the sum over all searches, which would grow as
# the square of the depth. It never stops a network of up to seven layers.
_MOST_LAYER_STEPS = 50_000
# Shares of what the model can afford: for one step of all walkers, and for all steps.
_STEP_SHARE, _SEARCH_SHARE = 1 / 32, 4
# The lanes that compute a convolution are shared, so a few of its units stand for all.
_FILLED_CHANNELS = 4


def choose_vectors(
    network: Network, count: int | None, seed: int, most: int | None = None
) -> Integers:
    """Choose `count` vectors, or as many as the network calls for, up to `most`.

    If that covers every possible input, those are the vectors. Otherwise most are aimed at a
    threshold, since random ones seldom reach one.
    """
    limit = count or most
    if is_exhaustive(possible_inputs(network), count, most):
        return every_input(network)
    rng = np.random.default_rng(seed)
    aimed = _aimed(network, limit, rng)
    extra = _RANDOM_VECTORS if count is None else max(0, count - len(aimed))
    return np.concatenate([aimed, random_vectors(network, extra, rng)])[:limit]


def is_exhaustive(possible: float, count: int | None, most: int | None) -> bool:
    """Whether to run all `possible` vectors, if `count` or else up to `most` are wanted."""
    return possible <= (count or min(_EXHAUSTIVE, most or _EXHAUSTIVE))


def _aimed(network: Network, count: int | None, rng: np.random.Generator) -> Integers:
    """Find vectors that expose faults, with those that expose most first."""
    kept: list[Integers] = []
    parts, found = _aimed_parts(network, rng), 0
    while (count is None or found < count) and (part := next(parts, None)) is not None:
        kept.append(part)
        found += len(part)
    return np.concatenate(kept)


def _aimed_parts(network: Network, rng: np.random.Generator) -> Iterator[Integers]:
    # All bits 0 comes first: logic that waits for an input to change then stays unknown.
    values, is_dense = input_values(network), is_dense_on_bits(*network.layers)
    levels = values[np.abs(values).argmin()], values[0], values[-1]
    extremes = np.array([*dict.fromkeys(levels)])[:, None].repeat(network.inputs, axis=1)
    if is_dense:
        nearest, further = boundary_vectors(network.layers[0], rng, copies_of(network))
        opening = np.concatenate([extremes, nearest])
    else:  # A slow core runs only a few vectors, and a flat image hides where a value went.
        nearest, further = random_vectors(network, 2, rng), _filling_vectors(network, rng)
        opening = np.concatenate([extremes[:1], nearest, extremes[1:], further[:2]])
    yield opening
    coverage = Coverage(network)
    coverage.add(passes(network, opening))

    wanted = _WALKERS if is_dense else _FEWEST_WALKERS * max(each.units for each in network.layers)
    walkers = affordable(network, _FEWEST_WALKERS, min(wanted, _WALKERS), _STEP_SHARE)
    pool = np.concatenate([nearest, further, random_vectors(network, 8 * walkers, rng)])
    yield pool[coverage.add(passes(network, pool))]
    goals = [each for each in (coverage.finishes, *coverage.layers) if each and each.is_open]
    steps = _MOST_LAYER_STEPS // len(network.layers)
    per_goal = affordable(network, 1, steps, _SEARCH_SHARE / walkers / max(1, len(goals)))
    searches = (Search(coverage, goal, walkers, rng).run(pool) for goal in goals)
    yield from islice(chain.from_iterable(islice(each, per_goal) for each in searches), steps)
    yield further if is_dense else further[2:]


def _filling_vectors(network: Network, rng: np.random.Generator) -> Integers:
    """Give units of the first layer their least and greatest field, where a sum would overflow."""
    layer, patches = network.layers[0], Patches(network.layers[0])
    units = np.arange(layer.units)[: _FILLED_CHANNELS if layer.convolution else None].repeat(2)
    pixel, place = patches.innermost
    weights = layer.weights[units, None] * np.eye(patches.spots.shape[1], 1, -place)
    slopes = patches.scatter(np.full(len(units), pixel), weights)
    rises = np.resize([2 * layer.reach, -2 * layer.reach], len(units))
    return raise_sums(network, random_vectors(network, len(units), rng), slopes, rises, rng)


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
    pool = random_vectors(network, affordable(network, count, _POOL_FACTOR * count), rng)
    outputs = np.asarray(network.trace(pool)[-1], np.int64)
    _, kinds = np.unique(
        outputs @ rng.integers(1 << 32, size=outputs.shape[1]), return_inverse=True
    )
    order = np.argsort(kinds, kind="stable")
    repeats = np.empty_like(order)
    repeats[order] = np.arange(len(pool)) - np.searchsorted(kinds[order], kinds[order])
    margins = np.ptp(np.sort(outputs, axis=1)[:, -2:], axis=1)
    return pool[np.lexsort((margins, repeats))[:count]]
