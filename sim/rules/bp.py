"""Reinforced belief propagation, in the form that costs O(NP) a sweep for each row of weights."""

import math
from collections.abc import Iterator

from ..errors import InputError
from .bp_plan import attempts, sweep_budget, sweep_work
from .problem import Problem
from .rule import Settings
from .searching import Candidate, SearchRule, first_guess

MAX_ROWS = 1 << 10
MAX_WEIGHTS = 1 << 23
MAX_MESSAGES = 1 << 28


class BeliefPropagation(SearchRule):
    """Estimates each weight's mean over all solutions, and feeds it back until the weights set.

    It starts with quick attempts, and restarts with slower ones until the sweeps are spent.
    """

    name = "bp"

    def check(self, settings: Settings) -> None:
        if settings.rows > MAX_ROWS or settings.rows * settings.inputs > MAX_WEIGHTS:
            raise InputError(
                f"bp trains at most {MAX_ROWS:,} distinct rows and {MAX_WEIGHTS:,} weights, not "
                f"{settings.rows:,} rows of {settings.inputs:,}; use fewer pairs, or anneal"
            )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from .bp_solver import Solver

        settings = problem.settings
        self.check(settings)
        if settings.rows * len(problem) > MAX_MESSAGES:
            raise InputError(
                f"bp takes at most {MAX_MESSAGES // settings.rows:,} distinct patterns for "
                f"{settings.rows:,} rows, not {len(problem):,}; use fewer pairs, or anneal"
            )
        best = first_guess(problem)
        yield best
        if best.cost <= problem.goal:
            return
        solver = Solver(problem)
        budget = sweep_budget(settings, len(problem))
        spent = 0
        for number, planned in enumerate(attempts(settings, budget, lambda: solver.last_cost), 1):
            attempt = planned._replace(sweeps=min(planned.sweeps, budget - spent))
            for sweeps in solver.attempt(attempt):
                note = f"attempt {number}, sweep {spent + sweeps:,} of {budget:,}"
                if solver.cost < best.cost:
                    best = Candidate(solver.cost, solver.snapshot(), note)
                yield best._replace(note=note)
            spent += sweeps
            if best.cost <= problem.goal or spent >= budget:
                return

    def work(self, settings: Settings, samples: int) -> int:
        return sweep_budget(settings, samples) * sweep_work(settings, samples) // 4

    def usual_capacity(self, settings: Settings) -> int:
        # Rough fits to searches on random labels: each doubling of the rows costs some load.
        load = 0.75
        if settings.pairs is not None:
            doublings = math.log2(settings.rows)
            load = max(0.1, (0.82 if settings.free_rows else 0.86) - 0.07 * doublings)
        return max(1, round(load * settings.rows * settings.inputs))
