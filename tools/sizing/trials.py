"""One rule's trials, within a budget of work.

Every batch has a seed of its own, so no trial that chose a size helps to confirm it. The attempts
to confirm share the risk, 3.5% for the first and 0.3 times as much for each next, which adds up to
5% however many are made.
"""

import math
from bisect import bisect_right
from itertools import count

import numpy as np

from ...sim import success_curve
from ...sim.progress import Progress
from ...sim.theory.binomial import at_most, lower_limit
from .forecast import HEBBIAN, RULES, trial_work
from .goal import Plan, network_name
from .results import Evidence

CONFIDENCE = 0.95
_RISK_KEPT = 0.3
# Where trials are cheap, more of them tell closer sizes apart.
_CONFIRMATION_WORK = 4 * 10**11
_PILOT_SHARE = 0.15
_EXPECTED_FAILURES_HEBBIAN, _EXPECTED_FAILURES_SEARCH = 200, 100
_LEAST_BATCH_WORK, _MOST_BATCH_WORK = 2 * 10**10, 10**13
# The share of the budget that the first confirmation may need. The rest is for the search.
_CONFIRMATION_SHARE = 0.6


class Trials:
    def __init__(self, budget: float, threads: int | None, progress: Progress) -> None:
        self.budget, self.spent = budget, 0
        self.failed: list[Plan] = []
        self._threads, self._progress = threads, progress
        self._attempts, self._batches = 0, count()

    @property
    def _risk(self) -> float:
        return (1 - CONFIDENCE) * (1 - _RISK_KEPT) * _RISK_KEPT**self._attempts

    def is_within_reach(self, plan: Plan) -> bool:
        """Whether the budget covers both a search and a confirmation at this size."""
        needed = self._fewest_trials(plan) * trial_work(plan)
        return needed <= _CONFIRMATION_SHARE * self.budget

    def can_confirm(self, plan: Plan, pilots: int = 0) -> bool:
        """Whether what is left covers a confirmation, after so many pilots that fail."""
        needed = self._fewest_trials(plan) * trial_work(plan)
        needed += pilots * self.pilot_trials(plan) * trial_work(plan, succeeds=False)
        return self.spent + needed <= self.budget

    def pilot_trials(self, plan: Plan) -> int:
        return max(2, round(_PILOT_SHARE * self._wanted_trials(plan)))

    def pilot(self, plan: Plan) -> bool:
        """Whether a few trials make it likely that a confirmation would pass."""
        trials, full = self.pilot_trials(plan), self._full_trials(plan)
        allowed = int(0.8 * trials * self._allowed_failures(plan, full) / full)
        return self._run(plan, trials, allowed, "trying") <= allowed

    def bears_repeats(self, plan: Plan) -> bool:
        """Whether a confirmation allows for the trials that contradictory patterns will spoil."""
        trials = self._full_trials(plan)
        doomed = plan.goal.doomed_share(plan.samples) * trials
        return doomed <= max(0.7 * self._allowed_failures(plan, trials), 0.3)

    def confirm(self, plan: Plan) -> Evidence | None:
        """Trials that show a chance of success of at least 1 - eta, or None if they do not."""
        trials = self._full_trials(plan)
        allowed, risk = self._allowed_failures(plan, trials), self._risk
        self._attempts += 1
        if (failures := self._run(plan, trials, allowed, "confirming")) > allowed:
            return None
        limit = lower_limit(trials - failures, trials, risk)
        return Evidence(plan.pairs or None, trials, trials - failures, limit, CONFIDENCE)

    def bound_from_above(self, plan: Plan) -> Evidence:
        """A few trials of a size that is not offered. They may overdraw the budget."""
        trials = max(4, self.pilot_trials(plan))
        failures = self._run(plan, trials, trials, "checking the smaller")
        limit = 1 - lower_limit(failures, trials, 1 - CONFIDENCE)
        return Evidence(plan.pairs or None, trials, trials - failures, limit, CONFIDENCE)

    def _fewest_trials(self, plan: Plan) -> int:
        return math.ceil(math.log(self._risk) / math.log1p(-plan.goal.eta))

    def _wanted_trials(self, plan: Plan, *, is_final: bool = False) -> int:
        goal = plan.goal
        failures = _EXPECTED_FAILURES_HEBBIAN if plan.rule in HEBBIAN else _EXPECTED_FAILURES_SEARCH
        left = self.budget - self.spent
        work = min(_CONFIRMATION_WORK * goal.effort, 0.3 * self.budget, left)
        if is_final and (self._attempts or plan.goal.doomed_share(plan.samples) > goal.eta / 10):
            work = max(work, left / 2)  # Some failures are to be expected, so allow for them.
        return int(min(work / trial_work(plan), failures / goal.eta * max(goal.effort, 0.25)))

    def _full_trials(self, plan: Plan) -> int:
        return max(self._fewest_trials(plan), self._wanted_trials(plan, is_final=True))

    def _allowed_failures(self, plan: Plan, trials: int) -> int:
        def chance(failures: int) -> float:
            return float(at_most(failures, trials, plan.goal.eta))

        return max(0, bisect_right(range(trials), self._risk, key=chance) - 1)

    def _run(self, plan: Plan, trials: int, allowed: int, doing: str) -> int:
        """The number of failures. It stops after the batch in which they pass `allowed`."""
        done = failures = 0
        work, network = trial_work(plan), network_name(plan.pairs)
        while done < trials and failures <= allowed:
            self._progress(
                f"{plan.rule}, {doing} {network} with {plan.samples:,} patterns, "
                f"{done:,} of {trials:,} trials"
            )
            batch = max(2, min(done, 8), min(trials // 8, _MOST_BATCH_WORK // work))
            batch = min(trials - done, max(batch, min(_LEAST_BATCH_WORK // work, trials // 2)))
            failed = self._failures(plan, batch)
            self.spent += (batch - failed) * work + failed * trial_work(plan, succeeds=False)
            done, failures = done + batch, failures + failed
        if failures > allowed:
            self.failed.append(plan)
        return failures

    def _failures(self, plan: Plan, trials: int) -> int:
        settings, key = plan.settings, (RULES.index(plan.rule), next(self._batches))
        (seed,) = np.random.SeedSequence(settings.seed, spawn_key=key).generate_state(1, np.uint64)
        (point,) = success_curve(
            settings.inputs,
            settings.pairs,
            samples=[plan.samples],
            rule=plan.rule,
            k=settings.k,
            sweeps=settings.sweeps,
            epsilon=settings.epsilon,
            label_model="independent",
            trials=trials,
            seed=int(seed),
            threads=self._threads,
        ).curve
        return trials - round(point.success * trials)
