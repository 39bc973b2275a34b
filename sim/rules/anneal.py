"""The rule `anneal`, which fills N-2L-1 networks of up to thousands of pairs."""

import time
from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from . import anneal_plan as plan
from .problem import Problem
from .rule import Settings
from .searching import Candidate, SearchRule, first_guess

MAX_INPUTS = 1 << 15
MAX_WEIGHTS = 1 << 23
# Of weights times patterns. Each row counts as 128 weights more, for what it costs to score it.
MAX_PRODUCTS = 1 << 44

# Under a time limit, annealing takes at most this share of what is left, and polishing the rest.
_ANNEALING_SHARE = 0.7


class Anneal(SearchRule):
    """Gives each weight a mean, and follows the gradient while the means are driven to +-1.

    A tabu search then mends the patterns that rounding left wrong. If some remain, it starts again
    with a slower schedule, until the sweeps are spent.
    """

    name = "anneal"

    def check(self, settings: Settings) -> None:
        if settings.pairs is None:
            raise InputError("anneal trains N-2L-1; give --pairs, or use the rule bp for N-1")
        if settings.inputs > MAX_INPUTS or settings.rows * settings.inputs > MAX_WEIGHTS:
            cost = plan.cost_text(settings, plan.usual_capacity(settings))
            raise InputError(
                f"anneal trains at most {MAX_INPUTS:,} inputs and {MAX_WEIGHTS:,} weights, not "
                f"{settings.rows:,} x {settings.inputs:,}, which would take {cost} to fill; "
                "use fewer pairs or inputs"
            )

    def check_samples(self, settings: Settings, samples: int) -> None:
        if samples > (most := MAX_PRODUCTS // (settings.rows * (settings.inputs + 128))):
            raise InputError(
                f"anneal takes at most {most:,} samples for {settings.rows:,} x "
                f"{settings.inputs:,} weights, not {samples:,}, which would take "
                f"{plan.cost_text(settings, samples)}; use fewer samples or pairs"
            )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from .anneal_solver import Solver

        best = first_guess(problem)
        if best.cost <= problem.goal:
            yield best
            return
        settings, solver = problem.settings, Solver(problem)
        solver.load_kernels()
        yield best
        deadline = time.monotonic() + problem.time_limit
        budget, spent = plan.sweep_budget(settings, len(problem)), 0
        bits = plan.label_bits(settings, float(np.mean(problem.labels > 0)), len(problem))
        for number, planned in enumerate(plan.attempts(settings, bits), 1):
            attempt = planned.within(budget - spent)
            means, now = solver.new_means(attempt), time.monotonic()
            for done in solver.anneal(means, now + _ANNEALING_SHARE * (deadline - now)):
                yield best._replace(note=f"attempt {number}, annealing, {done:.0%} done")
            spent += attempt.epochs
            for sweeps in solver.polish(means, attempt.polishing):
                if solver.cost < best.cost:
                    best = Candidate(solver.cost, solver.snapshot(), "")
                note = f"attempt {number}, polishing, sweep {spent + sweeps:,} of {budget:,}"
                yield best._replace(note=note)
            spent += sweeps
            # A shorter attempt than this one would hardly do better.
            if best.cost <= problem.goal or budget - spent < attempt.epochs:
                return

    def work(self, settings: Settings, samples: int) -> int:
        # A search spends most of its trials on sizes that are solved early.
        return plan.sweep_budget(settings, samples) * plan.sweep_work(settings, samples) // 4

    def cost_text(self, settings: Settings, samples: int) -> str:
        return plan.cost_text(settings, samples)

    def usual_capacity(self, settings: Settings) -> int:
        return plan.usual_capacity(settings)
