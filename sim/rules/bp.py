"""Reinforced belief propagation, in the form that costs O(NP) a sweep for each row of weights."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from ..layer import Layer
from ..network import Network
from .bp_plan import attempts, block_work, default_sweeps
from .committee import paired
from .problem import Problem
from .rule import Settings
from .searching import Candidate, SearchRule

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
                f"{settings.rows:,} rows of {settings.inputs:,}; use fewer pairs, or another rule"
            )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from .bp_solver import Solver

        settings = problem.settings
        self.check(settings)
        if settings.rows * len(problem) > MAX_MESSAGES:
            raise InputError(
                f"bp takes at most {MAX_MESSAGES // settings.rows:,} distinct patterns for "
                f"{settings.rows:,} rows, not {len(problem):,}; use fewer pairs, or another rule"
            )
        best = _first_guess(problem)
        yield best
        if best.cost <= problem.goal:
            return
        solver = Solver(problem)
        budget = settings.sweeps or default_sweeps(settings, len(problem))
        spent = 0
        for number, attempt in enumerate(attempts(settings), 1):
            for sweeps in solver.attempt(attempt, budget - spent):
                note = f"attempt {number}, sweep {spent + sweeps:,} of {budget:,}"
                if solver.cost < best.cost:
                    best = Candidate(solver.cost, solver.snapshot(), note)
                yield best._replace(note=note)
            spent += sweeps
            if best.cost <= problem.goal or spent >= budget:
                return

    def work(self, settings: Settings, samples: int) -> int:
        sweeps = settings.sweeps or default_sweeps(settings, samples)
        return sweeps * block_work(settings) * (samples // 64 + 2) // 4

    def usual_capacity(self, settings: Settings) -> int:
        load = 0.73 if settings.rows == 1 else 0.5 if settings.free_rows else 0.6
        return max(1, round(load * settings.rows * settings.inputs))


def _first_guess(problem: Problem) -> Candidate:
    """A network that needs no sweep. With a hidden layer, it always gives the commoner label."""
    settings = problem.settings
    inputs, positive = settings.inputs, problem.labels > 0
    if settings.pairs is None:
        rows = np.ones((1, inputs), np.int8)
        network = Network([Layer(rows, [0])])
        wrong = (network.layers[0].fire(problem.patterns)[:, 0] != 0) != positive
        return Candidate(int(problem.costs[wrong].sum()), lambda: network, "starting")
    rows = np.ones((2 * settings.pairs, inputs), np.int8)
    thresholds = [inputs] * len(rows)
    if_no, if_yes = int(problem.costs[positive].sum()), int(problem.costs[~positive].sum())
    if if_yes < if_no:
        # No threshold in [-N, N] always fires, but this one misses only the row's opposite.
        thresholds[0] = -inputs
        missed = ~problem.patterns.any(axis=1)
        if_yes += int((problem.costs * problem.labels)[missed].sum())
    cost = if_no if thresholds[0] == inputs else if_yes
    return Candidate(cost, lambda: paired(rows, thresholds), "starting")
