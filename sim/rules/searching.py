"""Rules that search for a network, within a budget."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from ..network import Network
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
