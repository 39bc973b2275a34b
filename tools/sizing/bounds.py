"""What no rule can do."""

import math
from bisect import bisect_left

from ...sim.rules import Samples
from ...sim.rules.problem import count_contradictions
from ...sim.theory import counting_bound
from ...sim.theory.binomial import entropy, lower_limit
from .goal import Goal

_RISK = 1e-6
_SAMPLES_DRAWN = 2_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 3, 2_000


def least_pairs(goal: Goal, samples: int) -> int:
    """With fewer pairs there are too few networks to come near enough to 1 - eta of all labellings.

    A network is within e errors of at most 2^(P H(e / P)) of the 2^P.
    """
    wrong = goal.allowed_errors(samples) / samples
    bits = samples * (1 - entropy(wrong)) + math.log2(1 - goal.eta)
    pairs = range(samples + 1)
    return bisect_left(pairs, bits, key=lambda n: counting_bound(goal.inputs, n or None))


def impossibility(goal: Goal, samples: int) -> str | None:
    """Why no network that a core holds can meet the request, where that is clear."""
    if reason := _contradictions(goal, samples):
        return reason
    if (least := least_pairs(goal, samples)) > goal.most_pairs:
        return (
            f"{samples:,} labels need at least {least:,} pairs under any rule, but a core holds at "
            f"most {goal.most_pairs:,} of {goal.inputs:,} inputs; "
            "lower --samples or raise --epsilon"
        )
    return None


def _contradictions(goal: Goal, samples: int) -> str | None:
    """Random patterns repeat, and each repeat with the other label is an error."""
    from ...sim.kernels.trials import Draws

    allowed = goal.allowed_errors(samples)
    if goal.clashes(samples) <= goal.eta * (allowed + 1):  # Markov's inequality clears the request.
        return None
    draws = Draws(goal.inputs, samples, goal.seed, None)
    trials = min(max(_SAMPLES_DRAWN // samples, _FEWEST_DRAWS), _MOST_DRAWS)
    forced: list[int] = []
    for trial in range(trials):
        forced.append(count_contradictions(Samples(draws.patterns(trial), draws.labels(trial))))
        failures = sum(errors > allowed for errors in forced)
        if lower_limit(failures, len(forced), _RISK) > goal.eta:
            return (
                f"{goal.inputs} bits make only {1 << goal.inputs:,} different patterns, so "
                f"{samples:,} random ones repeat with opposite labels: in {failures:,} of "
                f"{len(forced):,} draws any network gets more than {allowed:,} wrong; use more "
                "inputs, fewer samples or a larger epsilon"
            )
    return None
