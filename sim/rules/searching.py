"""What the rules that search for N-1 or N-2L-1 have in common."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.runtime.threads import run_chunks
from ..model.layer import Layer
from ..model.network import Network
from ..words import Packed, Signs, as_items
from .contradictions import without_opposites
from .margin import misses
from .rule import Fitted, Kind, Resources, Rule, Samples, Setup, paired


@dataclass(frozen=True)
class Problem:
    """Samples as a search sees them: each pattern once, with the label of most of its copies.

    A pattern can miss a margin under both labels, so there it stands once for each that it has.

    Attributes
    ----------
    costs
        How many more samples are wrong if a pattern gets the other label.
    contradictions
        The samples that are wrong whatever the network, since their pattern has both labels.
    goal
        A search may stop once the costs of its wrong patterns add up to no more than this.
    threads, time_limit
        How many threads a search may use, and after how many seconds it will be stopped.
    """

    setup: Setup
    patterns: Packed
    labels: Signs
    costs: NDArray[np.int64]
    contradictions: int
    goal: int
    threads: int = 1
    time_limit: float = math.inf

    @classmethod
    def of(cls, samples: Samples, setup: Setup) -> "Problem":
        samples = without_opposites(samples, setup)
        patterns, labels = samples.patterns, samples.labels
        _, first, kind = np.unique(as_items(patterns), return_index=True, return_inverse=True)
        balance = np.bincount(kind, labels).astype(np.int64)
        contradictions = (len(labels) - int(np.abs(balance).sum())) // 2
        allowed = setup.allowed_errors(len(labels))
        goal = max(0, allowed - contradictions)
        if setup.margin:
            _, first, kind = np.unique(
                2 * kind + (labels > 0), return_index=True, return_inverse=True
            )
            balance = np.bincount(kind, labels).astype(np.int64)
            goal, contradictions = max(allowed, contradictions), 0
        kept = np.flatnonzero(balance)
        kept = kept[np.argsort(first[kept])]
        return cls(
            setup,
            patterns[first[kept]],
            np.sign(balance[kept]).astype(np.int8),
            np.abs(balance[kept]),
            contradictions,
            goal,
        )

    def __len__(self) -> int:
        return len(self.labels)


class Candidate(NamedTuple):
    """The best network that a search has seen so far.

    `cost` adds up the costs of its wrong patterns, `build` makes it, and `note` tells a user how
    far the search has come. `sweeps` counts those of the whole search so far.
    """

    cost: int
    build: Callable[[], Network]
    note: str
    sweeps: int = 0


class SearchRule(Rule):
    """A rule that improves a network until it is good enough or the budget is spent.

    A subclass needs only `name` and `search`.
    """

    builds: ClassVar[tuple[Kind, ...]] = ("neuron", "pairs", "free_rows")

    @abstractmethod
    def search(self, problem: Problem) -> Iterator[Candidate]:
        """Yield the best so far, at least once and then every 50 ms or sooner.

        End once its cost is within `problem.goal`, or the budget is spent. The problem may hold
        no pattern. Random numbers come from `RULE_STREAM` of the setup's seed and trial.
        """

    def budget(self, setup: Setup, patterns: int) -> int | None:
        """For a rule that sweeps: the most sweeps to make over so many distinct patterns."""
        return None

    def fit(self, samples: Samples, setup: Setup) -> Network:
        return self.fit_many([(samples, setup)], threads=1)[0].network

    def fit_many(self, jobs: Sequence[tuple[Samples, Setup]], threads: int) -> list[Fitted]:
        fitted: dict[int, Fitted] = {}

        def work(job: slice) -> Iterator[None]:
            problem = Problem.of(*jobs[job.start])
            for best in self.search(problem):  # noqa: B007
                yield
            budget = self.budget(problem.setup, len(problem))
            fitted[job.start] = Fitted(best.build(), best.sweeps if budget else None, budget)

        run_chunks(work, len(jobs), 1, threads)
        return [fitted[index] for index in range(len(jobs))]

    def train(self, samples: Samples, setup: Setup, resources: Resources) -> tuple[Network, bool]:
        threads, progress, time_limit = resources
        problem = replace(Problem.of(samples, setup), threads=threads, time_limit=time_limit)
        candidates = self.search(problem)
        first = next(candidates)  # The time that a rule takes to load its kernels is not counted.
        deadline = time.monotonic() + time_limit
        for best in chain([first], candidates):
            wrong = best.cost + problem.contradictions
            progress(f"{self.name}: {best.note}, {wrong:,} wrong at best")
            if time.monotonic() > deadline:
                return best.build(), True
        return best.build(), self.searched_class(setup) is None

    def provenance(self, setup: Setup, samples: int) -> dict[str, object]:
        chosen = {"pairs": setup.pairs, "free_rows": setup.free_rows, "epsilon": setup.epsilon}
        chosen |= self.options(setup.kind)
        return {"seed": setup.seed} | {name: value for name, value in chosen.items() if value}


def first_guess(problem: Problem) -> Candidate:
    """A network to offer before any search. As N-2L-1 it always gives the commoner label."""
    inputs, pairs = problem.setup.inputs, problem.setup.pairs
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
    wrong = says_yes != (problem.labels > 0)
    if margin := problem.setup.margin:
        wrong = misses(network, problem.patterns, problem.labels, margin)
    return Candidate(int(problem.costs[wrong].sum()), lambda: network, "starting")


@dataclass(frozen=True)
class Committee:
    """N-1 or N-2L-1 seen as a vote, which is what the iterative rules train.

    Each row votes yes if its field exceeds `threshold`, and `quorum` such votes give +1. N-1 has
    one voter. With free rows each hidden unit is a voter. With shared rows each pair is one, and
    its second unit never fires. The voters share `threshold`, or have one each.
    """

    setup: Setup
    quorum: int
    threshold: int | NDArray[np.int64]

    @classmethod
    def balanced(cls, problem: Problem) -> "Committee":
        """Set the threshold so that random rows say +1 about as often as the labels do."""
        setup = problem.setup
        if setup.pairs is None:
            return cls(setup, 1, 0)
        from scipy.special import betaincinv

        voters = setup.rows
        quorum = voters // 2 + 1
        positives = (np.count_nonzero(problem.labels > 0) + 0.5) / (len(problem) + 1)
        yes = float(betaincinv(quorum, voters - quorum + 1, positives))  # The chance of one vote.
        cut = NormalDist().inv_cdf(1 - yes) * setup.inputs**0.5
        # The best cut lies halfway between two possible fields, which have the parity of N.
        threshold = 2 * round((cut - 1 - setup.inputs) / 2) + setup.inputs
        return cls(setup, quorum, min(max(threshold, -setup.inputs), setup.inputs - 1))

    @property
    def midpoint(self) -> int:
        """The number halfway between the two possible fields around a shared threshold."""
        return int(self.threshold + 1 - (self.threshold + self.setup.inputs) % 2)

    @property
    def steps(self) -> tuple[int, int]:
        """How many possible fields above the midpoint, and below it, are within the margin."""
        margin = self.setup.margin
        # N-1 has the threshold 0. With a margin, `network` puts any other at the midpoint.
        offset = 0 if self.setup.pairs else self.midpoint
        return max(margin - offset, 0) // 2, (margin + offset) // 2

    def network(self, rows: Signs, far: NDArray[np.int64] | None = None) -> Network:
        """Build the network. A unit with output weight -1 fires for a no, on the negated row.

        With shared rows, `far` may give each voter a second threshold, past which its vote turns.
        """
        setup, inputs, voters = self.setup, self.setup.inputs, np.arange(len(rows))
        if setup.pairs is None:
            return Network([Layer(rows, [0])])
        is_against = voters % 2 == 1 if setup.free_rows else voters < self.quorum - 1
        far = np.where(is_against, -inputs - 1, inputs) if far is None else far
        both = np.column_stack(np.broadcast_arrays(self.threshold, far))
        both[is_against] = np.minimum(-both[is_against] - 1, inputs)
        if setup.margin:  # Halfway between two fields, where a unit gives the same answers.
            both += ((both + inputs) % 2 == 0) & (both < inputs)
        rows = np.where(is_against[:, None], -rows, rows)
        if setup.free_rows:
            return paired(rows, both[:, 0].tolist())
        both[is_against] = both[is_against, ::-1]
        return paired(np.repeat(rows, 2, axis=0), both.ravel().tolist())
