"""The rule `exact`: every network of a small architecture is tried."""

from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, argument
from ..model.bits import unpack
from ..model.layer import Layer
from ..model.network import Network
from ..words import Signs, as_items
from .rule import Setup, paired
from .searching import Candidate, Problem, SearchRule

MAX_NEURON_INPUTS = 32
MAX_PAIRS = 32
# Networks of N-2L-1, counting those that differ only in the order of their units once.
MAX_NETWORKS = 10**11
MAX_CHOICES = 1 << 19
# Networks times distinct patterns; a neuron's are tried 512 at a time.
MAX_STEPS = 4 * 10**12
MAX_TABLE_BYTES = 1 << 27


class Exact(SearchRule):
    """Finds a network with the fewest possible errors, but stops at one within epsilon."""

    name = "exact"

    def check(self, setup: Setup) -> None:
        if setup.margin and setup.pairs:
            raise InputError(
                f"exact takes {argument('margin')} only for N-1; use the rule bp or sbpi"
            )
        if not _is_small(setup):
            sizes = (Setup(n, setup.pairs, free_rows=setup.free_rows) for n in range(1, 64))
            most = sum(map(_is_small, sizes))
            limit = f"at most {most} inputs" if most else "fewer pairs"
            raise InputError(f"exact takes {limit} for this architecture; use the rule bp")

    def provenance(self, setup: Setup, samples: int) -> dict[str, object]:
        return {key: x for key, x in super().provenance(setup, samples).items() if key != "seed"}

    def searched_class(self, setup: Setup) -> str:
        if setup.pairs is None:
            return f"N-1 network with N = {setup.inputs} and threshold 0"
        return (
            f"N-2L-1 network with N = {setup.inputs}, L = {setup.pairs}, "
            f"{'free' if setup.free_rows else 'shared'} rows and thresholds from -N to N"
        )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        setup = problem.setup
        most = MAX_STEPS // _networks(setup)
        if setup.pairs:
            most = min(most, MAX_TABLE_BYTES // _choices(setup))
        if len(problem) > most:
            raise InputError(
                f"exact takes at most {most:,} distinct patterns for this architecture, "
                f"not {len(problem):,}; use the rule bp"
            )
        return _search_neurons(problem) if setup.pairs is None else _search_pairs(problem)

    def work(self, setup: Setup, samples: int) -> int:
        if setup.pairs is None:
            return 3 * 10**7 + (1 << setup.inputs) * min(samples, 64) // 2
        # Equal choices are merged and most branches are cut, so few networks are really met.
        return 10**8 + samples * (500 * _choices(setup) + int(_networks(setup) ** 0.85))

    def usual_capacity(self, setup: Setup) -> int:
        return round(0.7 * setup.rows * setup.inputs)


def _choices(setup: Setup) -> int:
    """The ways to set one hidden unit, or one pair with a shared row."""
    return int((setup.inputs + 1) ** (1 if setup.free_rows else 2)) << setup.inputs


def _networks(setup: Setup) -> int:
    if setup.pairs is None:
        return 1 << setup.inputs
    orders = comb(_choices(setup) + setup.pairs - 1, setup.pairs)
    return orders * orders if setup.free_rows else orders


def _is_small(setup: Setup) -> bool:
    if setup.inputs > MAX_NEURON_INPUTS or (setup.pairs or 0) > MAX_PAIRS:
        return False
    return not setup.pairs or (_choices(setup) <= MAX_CHOICES and _networks(setup) <= MAX_NETWORKS)


def _rows(numbers: list[int], inputs: int) -> Signs:
    return unpack(np.array(numbers, np.uint64)[:, None], inputs)


def _search_neurons(problem: Problem) -> Iterator[Candidate]:
    from ..kernels.search.exhaustive import neuron_search

    def neuron(weights: int) -> Network:
        return Network([Layer(_rows([weights], inputs), [0])])

    inputs, patterns = problem.setup.inputs, problem.patterns.view(np.int64).ravel()
    for share, cost, weights in neuron_search(
        patterns, problem.labels, problem.costs, inputs, problem.setup.margin, problem.goal
    ):
        yield Candidate(cost, partial(neuron, weights), f"{share:.0%} searched")


def _search_pairs(problem: Problem) -> Iterator[Candidate]:
    """Try every N-2L-1. Its output is +1 if the pairs, each -1, 0 or +1, add up to 1 or more."""
    from ..kernels.search.exhaustive import sum_search

    setup, labels = problem.setup, problem.labels
    inputs, pairs = setup.inputs, setup.rows // (1 + setup.free_rows)
    # Unit w * cuts + c has the weights w, and fires if more than c inputs match them.
    cuts = inputs + 1
    weights = np.arange(1 << inputs, dtype=np.uint64)[:, None, None]
    matches = inputs - np.bitwise_count(weights ^ problem.patterns[:, 0])
    gains = (matches > np.arange(cuts)[:, None]) * labels

    if setup.free_rows:
        choices = gains.reshape(len(gains) * cuts, len(labels))
        kept = _distinct(choices)
        choices, units = np.concatenate([choices[kept], -choices[kept]]), np.tile(kept, 2)
        slots = [range(len(kept))] * pairs + [range(len(kept), 2 * len(kept))] * pairs
    else:
        row, plus, minus = np.indices((len(gains), cuts, cuts)).reshape(3, -1)
        choices = gains[row, plus] - gains[row, minus]
        kept = _distinct(choices)
        choices, units = choices[kept], (row * cuts + np.array([plus, minus])).T[kept]
        slots = [range(len(kept))] * pairs

    def network(picks: list[int]) -> Network:
        by_pair = units[picks].reshape(2, pairs).T if setup.free_rows else units[picks]
        numbers, cut = np.divmod(by_pair.ravel(), cuts)
        return paired(_rows(numbers.tolist(), inputs), (2 * cut - inputs).tolist())

    needs = (labels > 0).astype(np.int64)
    for share, cost, picks in sum_search(choices, slots, needs, problem.costs, problem.goal):
        yield Candidate(cost, partial(network, picks), f"about {share:.0%} searched")


def _distinct(choices: NDArray[np.int8]) -> NDArray[np.intp]:
    """The index of one of each different row, the most helpful first."""
    padded = np.pad(choices, ((0, 0), (0, 1)))  # A row of no bytes cannot be compared.
    _, kept = np.unique(as_items(padded), return_index=True)
    return kept[np.argsort(-choices[kept].sum(axis=1), kind="stable")]
