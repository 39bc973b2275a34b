"""Searches for inputs that show what is missing from a `Coverage`.

Each walker has a goal. It changes the inputs that a smoothed network says will help, and keeps a
step that loses no ground. Every product is of whole numbers, so that each machine finds the same
vectors.
"""

from collections.abc import Iterator

import numpy as np

from ...sim import Network, unpack
from ...sim.model.layer import value_ends
from ...sim.model.network import Integers, copies_of
from .coverage import Coverage, Finishes, LayerCoverage, Pass, passes
from .inputs import is_dense_on_bits
from .patches import Indices, Patches, Reals

_MOST_STEPS = 1000
# The steps without a find after which a search ends. Convolutions have many goals out of reach.
_PATIENCE, _IMAGE_PATIENCE = 60, 24
_STEPS_PER_GOAL = 20
# A goal in the first layer is mostly reached at once.
_STEPS_PER_DIRECT_GOAL = 4
_STARTS = 64


class _Boundaries:
    """A goal for each walker: a unit, a side, and the weights still unexposed there.

    In a convolution it has a pixel and a place too, and the other places must not fire.
    """

    def __init__(self, missing: LayerCoverage, walkers: int, rng: np.random.Generator) -> None:
        self._missing, self._patches, self._walkers = missing, missing.patches, np.arange(walkers)
        self._step = missing.step if missing.layer.input_range else 2
        units, spots = missing.layer.units, missing.patches.spots
        goals = missing.missing_sides | missing.missing_weights.any(axis=1)
        goals = np.hstack([goals, missing.missing_spots])
        self._sides, self._units = rng.choice(np.argwhere(goals), walkers).T
        self._pixels, self._places = np.zeros((2, walkers), np.intp)
        if missing.layer.convolution:
            # Any spot will do for a unit, and any unit for a spot.
            order = np.argsort(spots, axis=None, kind="stable")
            firsts = np.searchsorted(spots.ravel()[order], np.arange(spots.max() + 2))
            spot, is_spot = np.maximum(self._units - units, 0), self._units >= units
            ends = firsts[spot], firsts[np.where(is_spot, spot + 1, -1)]
            self._pixels, self._places = np.divmod(order[rng.integers(*ends)], spots.shape[1])
            self._units[is_spot] = rng.choice(np.flatnonzero(missing.watched), is_spot.sum())
        self._is_aimed = self._places[:, None] == np.arange(spots.shape[1])
        self._weights = missing.layer.weights[self._units, None].astype(np.float64)

    def remoteness(self, pool: Pass, choices: Indices) -> Integers:
        """How far each walker's `choices` from the pool are from its goal."""
        scores = pool.scores[choices, self._pixels * self._missing.layer.units + self._units]
        return np.asarray(np.abs(self._sides + -scores // self._step))

    def _look(self, seen: Pass) -> tuple[Integers, Integers]:
        """The products at each walker's place, and the steps by which each place must rise."""
        x = self._missing.values(seen)
        products, scores = self._patches.read(x, self._walkers, self._pixels, self._units)
        under = -scores // self._step
        rises = np.where(self._is_aimed, self._sides[:, None] + under, np.minimum(under, 0))
        return products[self._is_aimed], rises

    def _unexposed(self) -> Integers:
        return unpack(self._missing.missing_weights[self._units], self._missing.layer.fan_in)

    def loss(self, seen: Pass) -> Integers:
        products, rises = self._look(seen)
        exposed = (products * (2 * self._sides[:, None] - 1) > 0) & (self._unexposed() > 0)
        return np.asarray(2 * np.abs(rises).sum(axis=1) + 3 * ~exposed.any(axis=1))

    def wish(self, seen: Pass, rng: np.random.Generator) -> Reals:
        """How much each of the layer's inputs should rise."""
        unexposed = self._unexposed() > 0
        unexposed &= rng.random(unexposed.shape) < 2 / (1 + unexposed.sum(axis=1))[:, None]
        exposing = 4 * unexposed * (2 * self._sides[:, None] - 1)
        pull = (
            np.sign(self._look(seen)[1])[..., None] + self._is_aimed[..., None] * exposing[:, None]
        )
        return self._patches.scatter(self._pixels, self._weights * pull)

    def line(self, seen: Pass) -> tuple[Reals, Integers]:
        """Weights for the layer's inputs, and by how much their weighted sum must rise."""
        slopes = self._patches.scatter(self._pixels, self._weights * self._is_aimed[..., None])
        return slopes, self._look(seen)[1][self._is_aimed] * self._step


class _Races:
    """A goal for each walker: a class that draws level with the best of the others."""

    def __init__(
        self, missing: Finishes, patches: Patches, walkers: int, rng: np.random.Generator
    ) -> None:
        self._missing, self._patches, self._walkers = missing, patches, np.arange(walkers)
        self._classes = rng.choice(np.argwhere(missing.missing_races), walkers)[:, 1]

    def _look(self, scores: Integers) -> tuple[Indices, Integers]:
        """Each walker's rival, and that class's lead."""
        is_own = self._classes[:, None] == np.arange(scores.shape[-1])
        others = np.where(is_own, scores.min(), scores)
        rivals = (others - is_own).argmax(axis=-1)
        return rivals, others.max(axis=-1) - scores[..., self._walkers, self._classes]

    def remoteness(self, pool: Pass, choices: Indices) -> Integers:
        scores = self._missing.scores(pool)
        return np.abs([self._look(scores[each])[1] for each in choices])

    def loss(self, seen: Pass) -> Integers:
        return np.abs(self._look(self._missing.scores(seen))[1])

    def wish(self, seen: Pass, rng: np.random.Generator) -> Reals:
        slopes, leads = self.line(seen)
        return np.asarray(slopes * np.sign(leads)[:, None])

    def line(self, seen: Pass) -> tuple[Reals, Integers]:
        rivals, leads = self._look(self._missing.scores(seen))
        amounts, scales = np.zeros(seen.scores.shape), self._missing.scales
        amounts[self._walkers, self._classes] = scales[self._classes]
        amounts[self._walkers, rivals] = -scales[rivals]
        return self._patches.back(amounts), leads


class Search:
    """Looks for what one layer, or the argmax after the last, is `missing`.

    Some goals cannot be reached at all, so the search ends once it stops finding anything.
    """

    def __init__(
        self,
        coverage: Coverage,
        missing: LayerCoverage | Finishes,
        walkers: int,
        rng: np.random.Generator,
    ) -> None:
        self._coverage, self._network = coverage, coverage.network
        self._missing, self._walkers, self._rng = missing, walkers, rng
        self._depth = [*coverage.layers, coverage.finishes].index(missing)
        self._is_direct = self._depth == 0 and not is_dense_on_bits(*self._network.layers)

    def run(self, pool: Integers) -> Iterator[Integers]:
        """Yield the vectors that each step finds, if any. Walkers start from those of `pool`."""
        if not self._missing.is_open:
            return
        network, depth, last_find = self._network, self._depth, 0
        patience = _IMAGE_PATIENCE if network.layers[0].convolution else _PATIENCE
        in_pool = passes(network, pool)[depth]
        for step in range(_MOST_STEPS):
            if not self._missing.is_open or step - last_find > patience:
                return
            if step % (_STEPS_PER_DIRECT_GOAL if self._is_direct else _STEPS_PER_GOAL) == 0:
                goals = self._goals()
                choices = self._rng.integers(0, len(pool), (_STARTS, self._walkers))
                nearest = goals.remoteness(in_pool, choices).argmin(axis=0)
                x = pool[choices[nearest, np.arange(self._walkers)]]
                layers = passes(network, x)
            moved = self._move(x, self._wish(goals, layers))
            if self._is_direct:
                slopes, rises = goals.line(passes(network, moved)[0])
                moved = raise_sums(network, moved, slopes, rises, self._rng)
            moved_layers = passes(network, moved)
            if (useful := self._coverage.add(moved_layers)).any():
                last_find = step
            yield moved[useful]
            better = goals.loss(moved_layers[depth]) <= goals.loss(layers[depth])
            x[better] = moved[better]
            layers = passes(network, x)

    def _goals(self) -> _Boundaries | _Races:
        if isinstance(self._missing, Finishes):
            return _Races(self._missing, self._coverage.patches[-1], self._walkers, self._rng)
        return _Boundaries(self._missing, self._walkers, self._rng)

    def _wish(self, goals: _Boundaries | _Races, layers: list[Pass]) -> Reals:
        """How much each of the network's inputs should rise."""
        wish = goals.wish(layers[self._depth], self._rng)
        for index in reversed(range(self._depth)):
            scores, patches = layers[index].scores, self._coverage.patches[index]
            low, high = value_ends(patches.layer)
            variance = patches.layer.fan_in * ((high - low) / 2) ** 2
            # A unit matters less the further it is from its threshold, above all on the good side.
            reach = np.where(wish * (scores - 0.5) > 0, 1, 16) * variance
            wish = patches.back(_rounded(wish * reach / (reach + (2.0 * scores) ** 2)))
        return wish

    def _move(self, x: Integers, wish: Reals) -> Integers:
        """Change a random number of the inputs, those first that are wished for most."""
        rng, walkers, copies = self._rng, self._walkers, copies_of(self._network)
        x, wish = x[:, ::copies], _rounded(wish.reshape(walkers, -1, copies).sum(axis=2))
        noise = rng.integers(-256, 256, x.shape) >> rng.integers(0, 4, (walkers, 1))
        sizes = x.shape[1] >> rng.integers(1, x.shape[1].bit_length() + 1, walkers)
        if ends := self._network.layers[0].input_range:
            span = ends[1] - ends[0]
            strides = span >> rng.integers(0, span.bit_length(), (walkers, 1))
            changed = (x + np.where(wish + noise > 0, strides, -strides)).clip(*ends)
            gain = np.abs(wish + noise) * (changed != x)
        else:
            changed, gain = -x, noise - wish * x
        least = np.sort(gain, axis=1)[np.arange(walkers), -1 - sizes]
        return np.where(gain >= least[:, None], changed, x).astype(x.dtype).repeat(copies, axis=1)


def raise_sums(
    network: Network, x: Integers, slopes: Reals, rises: Integers, rng: np.random.Generator
) -> Integers:
    """Raise each vector's sum of `slopes` times inputs by one of `rises`, or as far as it goes.

    The inputs take turns in a random order, and each moves as far as it can.
    """
    copies, (low, high) = copies_of(network), value_ends(network.layers[0])
    gap = 1 if network.layers[0].input_range else 2
    order = rng.permutation(x.shape[1] // copies)
    free = x[:, ::copies][:, order]
    slopes = slopes.reshape(len(x), -1, copies).sum(axis=2)[:, order]
    ways, worths = np.sign(slopes * rises[:, None]), gap * np.abs(slopes)
    room = np.where(ways > 0, high - free, free - low) // gap
    left = np.abs(rises)[:, None] - (room * worths).cumsum(axis=1) + room * worths
    moves = gap * ways * np.clip(left // np.maximum(worths, 1), 0, room)
    return np.repeat((free + moves.astype(x.dtype))[:, order.argsort()], copies, axis=1)


def _rounded(values: Reals) -> Reals:
    """Each row scaled to whole numbers of up to 256."""
    largest = np.abs(values).max(axis=1, keepdims=True)
    return np.asarray(np.round(256 * values / np.where(largest > 0, largest, 1)))
