"""Reinforced belief propagation, in the form that costs O(NP) a sweep for each row of weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import InputError, check_integer
from .rule import MAX_SWEEPS, Setup, option
from .searching import Candidate, Problem, SearchRule, first_guess

MAX_ROWS = 1 << 10
MAX_WEIGHTS = 1 << 23
MAX_MESSAGES = 1 << 28

# The most work of the default budget, in the units of Rule.work: about 20 s.
_MOST_WORK = 2 * 10**12
_FEWEST_SWEEPS = 30


@dataclass(frozen=True)
class BeliefPropagation(SearchRule):
    """Estimates each weight's mean over all solutions, and feeds it back until the weights set.

    It starts with quick attempts, and restarts with slower ones until the sweeps are spent.
    """

    name = "bp"

    sweeps: int | None = option(None, check_integer, 1, MAX_SWEEPS)

    def check(self, setup: Setup) -> None:
        if setup.rows > MAX_ROWS or setup.weights > MAX_WEIGHTS:
            raise InputError(
                f"bp trains at most {MAX_ROWS:,} distinct rows and {MAX_WEIGHTS:,} weights, not "
                f"{setup.rows:,} rows of {setup.inputs:,}; use fewer pairs, or anneal"
            )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from .bp_solver import BeliefSolver, attempts

        setup = problem.setup
        if setup.rows * len(problem) > MAX_MESSAGES:
            raise InputError(
                f"bp takes at most {MAX_MESSAGES // setup.rows:,} distinct patterns for "
                f"{setup.rows:,} rows, not {len(problem):,}; use fewer pairs, or anneal"
            )
        best = first_guess(problem)
        yield best
        if best.cost <= problem.goal:
            return
        solver = BeliefSolver(problem, block_work(setup))
        budget = self.budget(setup, len(problem))
        spent, quick = 0, max(_FEWEST_SWEEPS, budget // 8)
        for number, planned in enumerate(attempts(setup, quick, lambda: solver.last_cost), 1):
            attempt = planned._replace(sweeps=min(planned.sweeps, budget - spent))
            for sweeps in solver.attempt(attempt):
                note = f"attempt {number}, sweep {spent + sweeps:,} of {budget:,}"
                if solver.cost < best.cost:
                    best = Candidate(solver.cost, solver.snapshot(), note)
                yield best._replace(note=note, sweeps=spent + sweeps)
            spent += sweeps
            if best.cost <= problem.goal or spent >= budget:
                return

    def budget(self, setup: Setup, patterns: int) -> int:
        """The most sweeps to make: by default 200 for each weight, unless that takes too long."""
        wanted = max(200 * setup.weights, 2000)
        affordable = max(_MOST_WORK // sweep_work(setup, patterns), _FEWEST_SWEEPS)
        return self.sweeps or min(wanted, affordable)

    def work(self, setup: Setup, samples: int) -> int:
        return self.budget(setup, samples) * sweep_work(setup, samples) // 4

    def usual_capacity(self, setup: Setup) -> int:
        # Rough fits to searches on random labels: each doubling of the rows costs some load.
        load = 0.75
        if setup.pairs is not None:
            doublings = math.log2(setup.rows)
            load = max(0.1, (0.82 if setup.free_rows else 0.86) - 0.07 * doublings)
        return max(1, round(load * setup.rows * setup.inputs))


def block_work(setup: Setup) -> int:
    """What a sweep spends on 64 patterns, in the units of Rule.work."""
    rows = setup.rows
    return (setup.inputs + 64) * (160 * rows + 110) + 600 * rows**2


def sweep_work(setup: Setup, patterns: int) -> int:
    """What a whole sweep costs. Updating the weights counts as one more block."""
    return block_work(setup) * (-(-patterns // 64) + 1)
