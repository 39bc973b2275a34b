"""For one rule: the fewest pairs that store some samples, or the most samples for a board.

A few pilot trials at each size find a candidate, and fresh trials then confirm it. Every batch has
a seed of its own, so no trial that chose a size helps to confirm it. The attempts to confirm share
the risk: 3.5% for the first and 0.3 times as much for each next, which adds up to at most 5%.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

import numpy as np

from ...sim import success_curve
from ...sim.rules import Resources
from ...sim.theory.binomial import at_most, lower_limit
from . import forecast
from .forecast import HEBBIAN, RANKED_RULES, trial_work
from .goal import Goal, TrainingPlan, least_pairs, network_name

CONFIDENCE = 0.95
_RISK_KEPT = 0.3
# Where trials are cheap, more of them tell closer sizes apart.
_CONFIRMATION_WORK = 4 * 10**11
_PILOT_SHARE = 0.15
_EXPECTED_FAILURES_HEBBIAN, _EXPECTED_FAILURES_SEARCH = 200, 100
_LEAST_BATCH_WORK, _MOST_BATCH_WORK = 2 * 10**10, 10**13
# The share of the budget that the first confirmation may need. The rest is for the search.
_CONFIRMATION_SHARE = 0.6
# As shares of the size: the first step away from the guess, the finest, and one for safety.
_FIRST_STEP, _FINEST_STEP, _MARGIN = 0.08, 0.02, 0.06
# A pilot with fewer trials than this passes too many sizes that then fail their confirmation.
_TRUSTED_PILOT = 16
_MOST_CONFIRMATIONS = 6


@dataclass(frozen=True)
class Evidence:
    """Fresh trials at one size. `pairs` is None for N-1.

    `limit` is an exact one-sided limit on the chance of success, which holds with `confidence`:
    a lower one for the size that is offered, and an upper one for a smaller size.
    """

    pairs: int | None
    trials: int
    successes: int
    limit: float
    confidence: float


@dataclass(frozen=True)
class Finding:
    """A plan that meets the goal. If it has no evidence, it is extrapolated."""

    plan: TrainingPlan
    evidence: Evidence | None = None
    smaller: Evidence | None = None
    budget_limited: bool = False


class Trials:
    """Runs one rule's trials, within a budget of work."""

    def __init__(self, budget: float, resources: Resources) -> None:
        self.budget, self.spent = budget, 0
        self.failed: list[TrainingPlan] = []
        self._resources = resources
        self._attempts, self._batches = 0, count()

    @property
    def _risk(self) -> float:
        return (1 - CONFIDENCE) * (1 - _RISK_KEPT) * _RISK_KEPT**self._attempts

    def is_within_reach(self, plan: TrainingPlan) -> bool:
        """Whether the budget covers both a search and a confirmation at this size."""
        needed = self._fewest_trials(plan) * trial_work(plan)
        return needed <= _CONFIRMATION_SHARE * self.budget

    def can_confirm(self, plan: TrainingPlan, pilots: int = 0) -> bool:
        """Whether what is left covers a confirmation, after so many pilots that fail."""
        needed = self._fewest_trials(plan) * trial_work(plan)
        needed += pilots * self.pilot_trials(plan) * trial_work(plan, succeeds=False)
        return self.spent + needed <= self.budget

    def pilot_trials(self, plan: TrainingPlan) -> int:
        return max(2, round(_PILOT_SHARE * self._wanted_trials(plan)))

    def pilot(self, plan: TrainingPlan) -> bool:
        """Whether a few trials make it likely that a confirmation would pass."""
        trials, full = self.pilot_trials(plan), self._full_trials(plan)
        allowed = int(0.8 * trials * self._allowed_failures(plan, full) / full)
        return self._run(plan, trials, allowed, "trying") <= allowed

    def bears_repeats(self, plan: TrainingPlan) -> bool:
        """Whether a confirmation can pass, given the trials that contradictory samples fail."""
        trials = self._full_trials(plan)
        doomed = plan.goal.doomed_share(plan.samples) * trials
        return doomed <= max(0.7 * self._allowed_failures(plan, trials), 0.3)

    def confirm(self, plan: TrainingPlan) -> Evidence | None:
        """Trials that show a chance of success of at least 1 - eta, or None if they do not."""
        trials = self._full_trials(plan)
        allowed, risk = self._allowed_failures(plan, trials), self._risk
        self._attempts += 1
        if (failures := self._run(plan, trials, allowed, "confirming")) > allowed:
            return None
        limit = lower_limit(trials - failures, trials, risk)
        return Evidence(plan.pairs or None, trials, trials - failures, limit, CONFIDENCE)

    def bound_from_above(self, plan: TrainingPlan) -> Evidence:
        """A few trials of a size that is not offered. They may overdraw the budget."""
        trials = max(4, self.pilot_trials(plan))
        failures = self._run(plan, trials, trials, "checking the smaller")
        limit = 1 - lower_limit(failures, trials, 1 - CONFIDENCE)
        return Evidence(plan.pairs or None, trials, trials - failures, limit, CONFIDENCE)

    def _fewest_trials(self, plan: TrainingPlan) -> int:
        return math.ceil(math.log(self._risk) / math.log1p(-plan.goal.eta))

    def _wanted_trials(self, plan: TrainingPlan, *, is_final: bool = False) -> int:
        goal = plan.goal
        failures = _EXPECTED_FAILURES_HEBBIAN if plan.rule in HEBBIAN else _EXPECTED_FAILURES_SEARCH
        left = self.budget - self.spent
        work = min(_CONFIRMATION_WORK * goal.effort, 0.3 * self.budget, left)
        if is_final and (self._attempts or plan.goal.doomed_share(plan.samples) > goal.eta / 10):
            work = max(work, left / 2)  # Some failures are to be expected, so allow for them.
        return int(min(work / trial_work(plan), failures / goal.eta * max(goal.effort, 0.25)))

    def _full_trials(self, plan: TrainingPlan) -> int:
        return max(self._fewest_trials(plan), self._wanted_trials(plan, is_final=True))

    def _allowed_failures(self, plan: TrainingPlan, trials: int) -> int:
        def chance(failures: int) -> float:
            return float(at_most(failures, trials, plan.goal.eta))

        return max(0, bisect_right(range(trials), self._risk, key=chance) - 1)

    def _run(self, plan: TrainingPlan, trials: int, allowed: int, doing: str) -> int:
        """The number of failures. It stops after the batch in which they pass `allowed`."""
        done = failures = 0
        work, network = trial_work(plan), network_name(plan.pairs)
        while done < trials and failures <= allowed:
            self._resources.progress(
                f"{plan.rule}, {doing} {network} with {plan.samples:,} samples, "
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

    def _failures(self, plan: TrainingPlan, trials: int) -> int:
        setup, key = plan.setup, (RANKED_RULES.index(plan.rule), next(self._batches))
        (seed,) = np.random.SeedSequence(setup.seed, spawn_key=key).generate_state(1, np.uint64)
        (point,) = success_curve(
            setup.inputs,
            setup.pairs,
            samples=[plan.samples],
            rule=plan.rule,
            epsilon=setup.epsilon,
            label_model="independent",
            trials=trials,
            seed=int(seed),
            threads=self._resources.threads,
            **plan.options,
        ).curve
        return trials - round(point.success * trials)


def fewest_pairs(goal: Goal, rule: str, samples: int, most: int, trials: Trials) -> Finding | None:
    """The smallest network of at most `most` pairs that the trials confirm."""
    plan_for = cache(lambda pairs: forecast.plan(goal, rule, pairs, samples))
    least, most = least_pairs(goal, samples), min(most, forecast.most_pairs(goal, rule, samples))
    sizes = range(max(least, forecast.fewest_pairs(rule)), most + 1)
    parts = [sizes]
    if rule == "hebb":  # It has no L = 1, and its N-1 stores more than a few pairs do.
        parts = [range(least, min(most, 0) + 1), range(max(least, 2), most + 1)]
    for part in parts:
        within = _while(part, lambda pairs: trials.is_within_reach(plan_for(pairs)))[::-1]
        guess = len(_while(within, lambda n: forecast.seems_enough(goal, rule, n, samples))) - 1
        if found := _hardest(within, guess, plan_for, trials):
            pairs = found.plan.pairs
            fewer = 0 if (rule, pairs) == ("hebb", 2) else pairs - max(1, pairs // 20)
            if fewer not in sizes:
                return found
            smaller = trials.bound_from_above(plan_for(fewer))
            is_open = smaller.limit >= 1 - goal.eta and smaller.trials < _TRUSTED_PILOT
            return replace(found, smaller=smaller, budget_limited=found.budget_limited or is_open)
    return None


def most_samples(goal: Goal, rule: str, room: int, trials: Trials) -> Finding | None:
    """The most samples that the trials confirm for a network of at most `room` pairs."""
    if (chosen := _pairs_worth_trying(goal, rule, room, trials)) is None:
        return None
    pairs, is_cut = chosen

    @cache
    def plan_for(samples: int) -> TrainingPlan:
        return _filled_plan(goal, rule, pairs, samples)

    possible = range(1, goal.most_samples + 1)
    within = _while(possible, lambda samples: trials.is_within_reach(plan_for(samples)))
    found = _hardest(within, _expected_samples(goal, rule, pairs) - 1, plan_for, trials)
    if found and (is_cut or not trials.failed):
        return replace(found, budget_limited=True)
    return found


def extrapolate_pairs(goal: Goal, rule: str, samples: int, failed: int) -> Finding | None:
    """The smallest network that the formula fills, well clear of one that was seen to fail."""
    sizes = forecast.extrapolated_pairs(goal, rule)
    too_small = _while(sizes, lambda n: forecast.extrapolated_samples(goal, rule, n) < samples)
    pairs = max(too_small.stop, failed + 1 + max(failed, 0) // 8)
    if pairs not in sizes:
        return None
    return Finding(forecast.extrapolated_plan(goal, rule, pairs, samples), budget_limited=True)


def extrapolate_samples(goal: Goal, rule: str, room: int) -> Finding | None:
    """The most samples that the formula gives a network of at most `room` pairs."""
    if not (sizes := _while(forecast.extrapolated_pairs(goal, rule), lambda n: n <= room)):
        return None
    samples = forecast.extrapolated_samples(goal, rule, sizes[-1])
    return extrapolate_pairs(goal, rule, samples, failed=-1) if samples else None


def _filled_plan(goal: Goal, rule: str, pairs: int, samples: int) -> TrainingPlan:
    """A plan with at most `pairs` pairs, and no more than these samples can use."""
    return forecast.plan(goal, rule, min(pairs, forecast.most_pairs(goal, rule, samples)), samples)


def _expected_samples(goal: Goal, rule: str, pairs: int) -> int:
    def seems_enough(samples: int) -> bool:
        useful = min(pairs, forecast.most_pairs(goal, rule, samples))
        return forecast.seems_enough(goal, rule, useful, samples)

    return max(1, len(_while(range(1, goal.most_samples + 1), seems_enough)))


def _pairs_worth_trying(
    goal: Goal, rule: str, room: int, trials: Trials
) -> tuple[int, bool] | None:
    """The number of pairs that should store most, and whether the budget keeps it lower."""
    expected = cache(lambda pairs: _expected_samples(goal, rule, pairs))
    most = min(room, forecast.most_pairs(goal, rule, goal.most_samples))
    # The forecast for pairs is a few samples too high where there are few inputs.
    if rule == "hebb" and (most < 2 or expected(0) + 4 >= expected(most)):
        return 0, False
    sizes = range(2 if rule == "hebb" else forecast.fewest_pairs(rule), most + 1)
    if not sizes:
        return None
    if rule not in HEBBIAN:
        # Where repeated patterns set the limit, pairs to spare would only slow the trials.
        enough = len(_while(sizes, lambda pairs: expected(pairs) < expected(most)))
        sizes = sizes[: enough * 4 // 3 + 2]
    within = _while(
        sizes, lambda n: trials.is_within_reach(_filled_plan(goal, rule, n, expected(n) * 9 // 8))
    )
    return (within[-1] if within else sizes[0]), within != sizes


def _while(sizes: range, holds: Callable[[int], bool]) -> range:
    """The leading sizes for which `holds` is true. Once false, it must stay false."""
    return sizes[: bisect_left(sizes, True, key=lambda size: not holds(size))]


def _hardest(
    sizes: range, guess: int, plan_for: Callable[[int], TrainingPlan], trials: Trials
) -> Finding | None:
    """Find the last of `sizes` that trials confirm. They run from the easiest to the hardest."""
    if not sizes:
        return None

    def step(index: int, share: float) -> int:
        return max(1, int(share * sizes[index]))

    passed, failed = -1, len(sizes)
    index, share, is_cut = min(max(guess, 0), len(sizes) - 1), _FIRST_STEP, False
    while failed - passed > (step(passed, _FINEST_STEP) if passed >= 0 else 1):
        if is_cut := not trials.can_confirm(plan_for(sizes[index]), pilots=1):
            break
        if trials.pilot(plan_for(sizes[index])):
            passed = index
        else:
            failed = index
        if passed < 0:
            index = max(0, index - step(index, share))
        elif failed == len(sizes):
            index = min(failed - 1, index + step(index, share))
        else:
            index = (passed + failed) // 2
        share = min(2 * share, 0.5)

    if passed >= 0 or not is_cut:
        index = passed
    if index >= 0 and trials.pilot_trials(plan_for(sizes[index])) < _TRUSTED_PILOT:
        index = max(0, index - int(_MARGIN * sizes[index]))
    # Fewer samples repeat less often, whereas more pairs would not help.
    while sizes.step > 0 and index > 0 and not trials.bears_repeats(plan_for(sizes[index])):
        index = max(0, index - step(index, _FINEST_STEP))
    for attempt in range(_MOST_CONFIRMATIONS if index >= 0 else 0):
        plan = plan_for(sizes[index])
        if not trials.can_confirm(plan):
            is_cut = True
        elif evidence := trials.confirm(plan):
            return Finding(plan, evidence, budget_limited=is_cut)
        if index == 0:
            break
        index = max(0, index - step(index, min(_FINEST_STEP * 2 ** (attempt + 1), 0.5)))
    return None
