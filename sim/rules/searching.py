"""Rules that search for a network, within a budget."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

from ..model.layer import Layer
from ..model.network import Network
from .committee import paired
from .problem import Problem
from .rule import Rule, Samples, Settings


class Candidate(NamedTuple):
    """The best that a search has seen so far: what its wrong patterns cost, and a way to build it.

    `note` tells a user how far the search has come.
    """

    cost: int
    build: Callable[[], Network]
    note: str


class SearchRule(Rule):
    """A rule that improves a network until it is good enough or the budget is spent."""

    is_steady = True
    is_parallel = True

    @abstractmethod
    def search(self, problem: Problem) -> Iterator[Candidate]:
        """Yield the best so far, at least once and then every 50 ms or sooner.

        End once its cost is within `problem.goal`, or the sweeps are used up. The problem may hold
        no pattern. Random numbers come from `RULE_STREAM` of the settings' seed and trial.
        """

    def searched_class(self, settings: Settings) -> str | None:
        """The networks that a finished search has ruled out, if it tries them all."""
        return None

    def parameters(self, settings: Settings) -> dict[str, object]:
        chosen = {
            "pairs": settings.pairs,
            "free_rows": settings.free_rows,
            "epsilon": settings.epsilon,
            "sweeps": settings.sweeps,
        }
        return {"seed": settings.seed} | {name: value for name, value in chosen.items() if value}

    def fit(self, samples: Samples, settings: Settings) -> Network:
        *_, best = self.search(Problem.of(samples, settings))
        return best.build()

    def fit_in_steps(self, samples: Samples, settings: Settings) -> Generator[None, None, Network]:
        for best in self.search(Problem.of(samples, settings)):  # noqa: B007
            yield
        return best.build()


def first_guess(problem: Problem) -> Candidate:
    """A network that needs no sweep. With a hidden layer, it gives the commoner label."""
    inputs, pairs = problem.settings.inputs, problem.settings.pairs
    rows = np.ones((2 * pairs if pairs else 1, inputs), np.int8)
    if pairs is None:
        network = Network([Layer(rows, [0])])
        says_yes = network.layers[0].fire(problem.patterns)[:, 0] != 0
    else:
        thresholds = [inputs] * len(rows)
        says_yes = np.zeros(len(problem), bool)
        if problem.costs @ problem.labels > 0:
            # A threshold of -N misses the row's opposite, which a second pair can catch.
            rows[2:] = -1
            thresholds[::2] = [-inputs] * pairs
            says_yes = problem.patterns.any(axis=1) | (pairs > 1)
        network = paired(rows, thresholds)
    cost = int(problem.costs[says_yes != (problem.labels > 0)].sum())
    return Candidate(cost, lambda: network, "starting")
