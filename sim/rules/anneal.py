"""The rule `anneal`, which fills N-2L-1 networks of up to thousands of pairs."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ..errors import InputError, argument, check_integer
from ..progress import WORK_A_SECOND, duration_text
from ..theory.binomial import entropy
from .rule import MAX_SWEEPS, Setup, option
from .searching import Candidate, Problem, SearchRule, first_guess

MAX_INPUTS = 1 << 15
MAX_WEIGHTS = 1 << 23
# The limit on weights times patterns. Scoring a row costs as much as 128 more weights.
MAX_PRODUCTS = 1 << 44

# Under a time limit, annealing takes at most this share of what is left, and polishing the rest.
_ANNEALING_SHARE = 0.7
# An attempt's epochs, for a problem that is far from full and for one that is full.
_FEWEST_EPOCHS, _FULL_EPOCHS = 40, 400
# Step sizes. The two large ones suit random patterns, and the small one suits correlated inputs.
_STRIDES = (0.24, 0.18, 0.06)
_LEAST_POLISHING = 150
_GROWTH = 1.5
# The default budget is what fits in about 20 s of one AVX-512 core, within these bounds.
_USUAL_WORK = 2 * 10**12
_FEWEST_SWEEPS, _MOST_SWEEPS = 1_200, 10_000


class AnnealAttempt(NamedTuple):
    """`epochs` of annealing with the step size `stride`, then at most `polishing` sweeps."""

    epochs: int
    polishing: int
    stride: float

    def within(self, sweeps: int) -> "AnnealAttempt":
        """Shorten the attempt to a budget of sweeps, of which annealing gets two thirds."""
        epochs = min(self.epochs, sweeps - sweeps // 3)
        return AnnealAttempt(epochs, min(self.polishing, sweeps - epochs), self.stride)


@dataclass(frozen=True)
class Anneal(SearchRule):
    """Gives each weight a mean, and follows the gradient while the means are driven to +-1.

    A tabu search then mends the patterns that rounding left wrong. If some remain, it starts again
    with a slower schedule, until the sweeps are spent.
    """

    name = "anneal"
    builds = ("pairs", "free_rows")

    sweeps: int | None = option(None, check_integer, 1, MAX_SWEEPS)

    def check(self, setup: Setup) -> None:
        if setup.margin:
            raise InputError(f"anneal cannot aim for {argument('margin')}; use the rule bp or sbpi")
        if setup.inputs > MAX_INPUTS or setup.weights > MAX_WEIGHTS:
            cost = self.cost_text(setup, self.usual_capacity(setup))
            raise InputError(
                f"anneal trains at most {MAX_INPUTS:,} inputs and {MAX_WEIGHTS:,} weights, not "
                f"{setup.rows:,} x {setup.inputs:,}, which would take {cost} to fill; "
                "use fewer pairs or inputs"
            )

    def check_samples(self, setup: Setup, samples: int) -> None:
        if samples > (most := MAX_PRODUCTS // (setup.rows * (setup.inputs + 128))):
            raise InputError(
                f"anneal takes at most {most:,} samples for {setup.rows:,} x "
                f"{setup.inputs:,} weights, not {samples:,}, which would take "
                f"{self.cost_text(setup, samples)}; use fewer samples or pairs"
            )

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from .anneal_solver import AnnealSolver

        best = first_guess(problem)
        if best.cost <= problem.goal:
            yield best
            return
        setup = problem.setup
        solver = AnnealSolver(problem, sweep_work(setup, len(problem)))
        solver.load_kernels()
        yield best
        deadline = time.monotonic() + problem.time_limit
        budget, spent = self.budget(setup, len(problem)), 0
        bits = _label_bits(setup, float(np.mean(problem.labels > 0)), len(problem))
        for number, planned in enumerate(self._attempts(setup, bits), 1):
            attempt = planned.within(budget - spent)
            means, now = solver.new_means(attempt.epochs, attempt.stride), time.monotonic()
            for done in solver.anneal(means, now + _ANNEALING_SHARE * (deadline - now)):
                yield best._replace(note=f"attempt {number}, annealing, {done:.0%} done")
            spent += attempt.epochs
            for sweeps in solver.polish(means, attempt.polishing):
                if solver.cost < best.cost:
                    best = Candidate(solver.cost, solver.snapshot(), "")
                note = f"attempt {number}, polishing, sweep {spent + sweeps:,} of {budget:,}"
                yield best._replace(note=note, sweeps=spent + sweeps)
            spent += sweeps
            # A shorter attempt than this one would hardly do better.
            if best.cost <= problem.goal or budget - spent < attempt.epochs:
                return

    def work(self, setup: Setup, samples: int) -> int:
        # A search spends most of its trials on sizes that are solved early.
        return self.budget(setup, samples) * sweep_work(setup, samples) // 4

    def training_work(self, setup: Setup, samples: int) -> int:
        """What a training costs on fair random labels, if its first attempt succeeds."""
        epochs = self._first_epochs(setup, _label_bits(setup, 0.5, samples))
        return min(epochs * 5 // 4, self.budget(setup, samples)) * sweep_work(setup, samples)

    def cost_text(self, setup: Setup, samples: int) -> str:
        seconds = self.training_work(setup, samples) / WORK_A_SECOND
        inputs, rows = -(-setup.inputs // 64) * 64, -(-setup.rows // 32) * 32
        # The peak on two threads, with the interpreter's own.
        memory = (150 << 20) + 40 * rows * inputs + samples * (130 + inputs)
        return f"about {duration_text(seconds)} of one core and {memory / 2**30:,.1f} GiB"

    def usual_capacity(self, setup: Setup) -> int:
        """About how many fair random labels are stored half the time: a fit to docs/rules.png."""
        doublings = math.log2(setup.rows)
        load = 0.86 - 0.07 * setup.free_rows - (0.03 + 0.4 / setup.inputs) * doublings
        return max(1, round(min(max(load, 0.1), 0.75) * setup.rows * setup.inputs))

    def _attempts(self, setup: Setup, bits: float) -> Iterator[AnnealAttempt]:
        """Endless attempts, each longer than the last, for labels that carry this many bits."""
        epochs: float = self._first_epochs(setup, bits)
        # With too long a stride rows never settle. Very few or very many need a shorter one.
        caution = min(1, math.sqrt(setup.rows / 4), (128 / setup.rows) ** 0.06)
        for stride in cycle(_STRIDES):
            whole = round(epochs)
            yield AnnealAttempt(whole, max(whole, _LEAST_POLISHING), stride * caution)
            epochs *= _GROWTH

    def _first_epochs(self, setup: Setup, bits: float) -> int:
        """Enough epochs that the first attempt usually succeeds, if any attempt will."""
        fullness = min(1, bits / self.usual_capacity(setup))
        return max(_FEWEST_EPOCHS, round(_FULL_EPOCHS * fullness**10))

    def budget(self, setup: Setup, patterns: int) -> int:
        affordable = _USUAL_WORK // sweep_work(setup, max(patterns, 1))
        return self.sweeps or min(max(affordable, _FEWEST_SWEEPS), _MOST_SWEEPS)


def _label_bits(setup: Setup, positive_share: float, patterns: int) -> float:
    """The information that a network must hold to reproduce random labels within epsilon."""
    return patterns * max(0, entropy(positive_share) - entropy(setup.epsilon))


def sweep_work(setup: Setup, patterns: int) -> int:
    """What an epoch costs, in the units of Rule.work. A sweep of polishing is about the same.

    The kernels work on 32 rows, 64 patterns and 64 inputs at a time, and an epoch's ten steps of
    the weights cost as much as 30 more blocks of patterns.
    """
    tiles, blocks, words = -(-setup.rows // 32), -(-patterns // 64), -(-setup.inputs // 64)
    return tiles * (blocks + min(3 * blocks, 30)) * (55_000 * words + 80_000)
