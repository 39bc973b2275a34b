"""For one rule: the fewest pairs that store so many samples, or the most samples for a board."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from . import forecast
from .bounds import least_pairs
from .goal import Goal, Plan
from .results import Evidence
from .trials import Trials

# As shares of the size: the first step away from the guess, the finest, and one for safety.
_FIRST_STEP, _FINEST_STEP, _MARGIN = 0.08, 0.02, 0.06
# Fewer trials than this pass too many sizes that a confirmation would not.
_TRUSTED_PILOT = 16
_MOST_CONFIRMATIONS = 6


@dataclass(frozen=True)
class Finding:
    """Without evidence, the plan is extrapolated."""

    plan: Plan
    evidence: Evidence | None = None
    smaller: Evidence | None = None
    budget_limited: bool = False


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
    def plan_for(samples: int) -> Plan:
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


def _filled_plan(goal: Goal, rule: str, pairs: int, samples: int) -> Plan:
    """Leaves out the pairs that so few samples cannot use."""
    return forecast.plan(goal, rule, min(pairs, forecast.most_pairs(goal, rule, samples)), samples)


def _expected_samples(goal: Goal, rule: str, pairs: int) -> int:
    def seems_enough(samples: int) -> bool:
        useful = min(pairs, forecast.most_pairs(goal, rule, samples))
        return forecast.seems_enough(goal, rule, useful, samples)

    return max(1, len(_while(range(1, goal.most_samples + 1), seems_enough)))


def _pairs_worth_trying(
    goal: Goal, rule: str, room: int, trials: Trials
) -> tuple[int, bool] | None:
    """The network that should store the most within the budget, and whether that held it back."""
    expected = cache(lambda pairs: _expected_samples(goal, rule, pairs))
    most = min(room, forecast.most_pairs(goal, rule, goal.most_samples))
    # The forecast for pairs is a few samples too high where there are few inputs.
    if rule == "hebb" and (most < 2 or expected(0) + 4 >= expected(most)):
        return 0, False
    sizes = range(2 if rule == "hebb" else forecast.fewest_pairs(rule), most + 1)
    if not sizes:
        return None
    if rule not in forecast.HEBBIAN:
        # Where repeated patterns set the limit, pairs to spare would only slow the trials.
        enough = len(_while(sizes, lambda pairs: expected(pairs) < expected(most)))
        sizes = sizes[: enough * 4 // 3 + 2]
    within = _while(
        sizes, lambda n: trials.is_within_reach(_filled_plan(goal, rule, n, expected(n) * 9 // 8))
    )
    return (within[-1] if within else sizes[0]), within != sizes


def _while(sizes: range, holds: Callable[[int], bool]) -> range:
    """The leading sizes for which `holds` does, which must not return once it has ceased."""
    return sizes[: bisect_left(sizes, True, key=lambda size: not holds(size))]


def _hardest(
    sizes: range, guess: int, plan_for: Callable[[int], Plan], trials: Trials
) -> Finding | None:
    """The last of `sizes`, which grow harder, that pilots suggest and fresh trials confirm."""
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
