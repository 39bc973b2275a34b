"""The rule `exact`: every network of a small architecture is tried."""

from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..model.bits import unpack
from ..model.layer import Layer
from ..model.network import Network
from ..words import Signs
from .committee import paired
from .problem import Problem
from .rule import Settings
from .searching import Candidate, SearchRule

MAX_NEURON_INPUTS = 32
MAX_PAIRS = 32
# Networks of N-2L-1, counting those that differ only in the order of their units once.
MAX_NETWORKS = 10**11
MAX_OPTIONS = 1 << 19
# Networks times distinct patterns; a neuron's are tried 512 at a time.
MAX_STEPS = 4 * 10**12
MAX_TABLE_BYTES = 1 << 27


class Exact(SearchRule):
    """Finds the fewest errors that the architecture allows, unless fewer are not asked for."""

    name = "exact"

    def check(self, settings: Settings) -> None:
        if settings.sweeps is not None:
            raise InputError("exact tries every network; leave out --sweeps")
        if not _is_small(settings):
            sizes = (
                Settings(n, settings.pairs, free_rows=settings.free_rows) for n in range(1, 64)
            )
            most = sum(map(_is_small, sizes))
            limit = f"at most {most} inputs" if most else "fewer pairs"
            raise InputError(f"exact takes {limit} for this architecture; use the rule bp")

    def parameters(self, settings: Settings) -> dict[str, object]:
        return {key: value for key, value in super().parameters(settings).items() if key != "seed"}

    def searched_class(self, settings: Settings) -> str:
        if settings.pairs is None:
            return f"N-1 network with N = {settings.inputs} and threshold 0"
        return (
            f"N-2L-1 network with N = {settings.inputs}, L = {settings.pairs}, "
            f"{'free' if settings.free_rows else 'shared'} rows and thresholds from -N to N"
        )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        settings = problem.settings
        most = MAX_STEPS // _networks(settings)
        if settings.pairs:
            most = min(most, MAX_TABLE_BYTES // _options(settings))
        if len(problem) > most:
            raise InputError(
                f"exact takes at most {most:,} distinct patterns for this architecture, "
                f"not {len(problem):,}; use the rule bp"
            )
        return _search_neurons(problem) if settings.pairs is None else _search_pairs(problem)

    def work(self, settings: Settings, samples: int) -> int:
        if settings.pairs is None:
            return 3 * 10**7 + (1 << settings.inputs) * min(samples, 64) // 2
        # Equal options are merged and most branches are cut, so few networks are really met.
        return 10**8 + samples * (500 * _options(settings) + int(_networks(settings) ** 0.85))

    def usual_capacity(self, settings: Settings) -> int:
        return round(0.7 * settings.rows * settings.inputs)


def _options(settings: Settings) -> int:
    """The ways to set one hidden unit, or one pair with a shared row."""
    return int((settings.inputs + 1) ** (1 if settings.free_rows else 2)) << settings.inputs


def _networks(settings: Settings) -> int:
    if settings.pairs is None:
        return 1 << settings.inputs
    orders = comb(_options(settings) + settings.pairs - 1, settings.pairs)
    return orders * orders if settings.free_rows else orders


def _is_small(settings: Settings) -> bool:
    if settings.inputs > MAX_NEURON_INPUTS or (settings.pairs or 0) > MAX_PAIRS:
        return False
    return not settings.pairs or (
        _options(settings) <= MAX_OPTIONS and _networks(settings) <= MAX_NETWORKS
    )


def _rows(numbers: list[int], inputs: int) -> Signs:
    return unpack(np.array(numbers, np.uint64)[:, None], inputs)


def _search_neurons(problem: Problem) -> Iterator[Candidate]:
    from ..kernels.search.exhaustive import neuron_search

    def neuron(weights: int) -> Network:
        return Network([Layer(_rows([weights], inputs), [0])])

    inputs, patterns = problem.settings.inputs, problem.patterns.view(np.int64).ravel()
    for share, cost, weights in neuron_search(
        patterns, problem.labels, problem.costs, inputs, problem.goal
    ):
        yield Candidate(cost, partial(neuron, weights), f"{share:.0%} searched")


def _search_pairs(problem: Problem) -> Iterator[Candidate]:
    """The output is +1 if the pairs, each worth -1, 0 or +1, add up to 1 or more."""
    from ..kernels.search.exhaustive import sum_search

    settings, labels = problem.settings, problem.labels
    inputs, pairs = settings.inputs, settings.rows // (1 + settings.free_rows)
    # Unit w * cuts + c has the weights w, and fires if more than c inputs match them.
    cuts = inputs + 1
    weights = np.arange(1 << inputs, dtype=np.uint64)[:, None, None]
    matches = inputs - np.bitwise_count(weights ^ problem.patterns[:, 0])
    gains = (matches > np.arange(cuts)[:, None]) * labels

    if settings.free_rows:
        count = len(gains) * cuts
        options, (units,) = _distinct(gains.reshape(count, len(labels)), np.arange(count))
        slots = [range(len(units))] * pairs + [range(len(units), 2 * len(units))] * pairs
        options = np.concatenate([options, -options])

        def hidden(picks: list[int]) -> NDArray[np.intp]:
            return np.tile(units, 2)[picks].reshape(2, pairs).T.ravel()

    else:
        row, plus, minus = np.indices((len(gains), cuts, cuts)).reshape(3, -1)
        options, both = _distinct(
            gains[row, plus] - gains[row, minus], row * cuts + plus, row * cuts + minus
        )
        slots = [range(len(options))] * pairs

        def hidden(picks: list[int]) -> NDArray[np.intp]:
            return np.column_stack(both)[picks].ravel()

    def network(picks: list[int]) -> Network:
        numbers, cut = np.divmod(hidden(picks), cuts)
        return paired(_rows(numbers.tolist(), inputs), (2 * cut - inputs).tolist())

    needs = (labels > 0).astype(np.int64)
    for share, cost, picks in sum_search(options, slots, needs, problem.costs, problem.goal):
        yield Candidate(cost, partial(network, picks), f"about {share:.0%} searched")


def _distinct(
    options: NDArray[np.int8], *names: NDArray[np.intp]
) -> tuple[NDArray[np.int8], list[NDArray[np.intp]]]:
    """One of each different row, the most helpful first, with its entry in each of `names`."""
    padded = np.pad(options, ((0, 0), (0, 1)))  # A row of no bytes cannot be compared.
    _, kept = np.unique(padded.view(f"V{padded.shape[1]}"), return_index=True)
    kept = kept[np.argsort(-options[kept].sum(axis=1), kind="stable")]
    return options[kept], [name[kept] for name in names]
