"""A request to `size`, a plan for a network that might meet it, and proofs that none can.

Throughout this package, 0 pairs stand for N-1.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...hdl.lib.options import MAX_FOLDED_WEIGHTS, MAX_VECTOR_BITS
from ...sim.errors import argument
from ...sim.montecarlo.experiment import MAX_SAMPLE_BITS
from ...sim.rules import Rule, Samples, Setup, choose_rule
from ...sim.rules.contradictions import count_contradictions
from ...sim.theory import counting_bound
from ...sim.theory.binomial import entropy, lower_limit

_RISK = 1e-6
_SAMPLES_DRAWN = 2_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 3, 2_000


@dataclass(frozen=True)
class Goal:
    """The arguments of `size` that hold for every rule and every number of samples."""

    inputs: int
    epsilon: float
    eta: float
    seed: int
    effort: float

    @property
    def most_pairs(self) -> int:
        """The most pairs that any core holds."""
        return min(MAX_VECTOR_BITS, MAX_FOLDED_WEIGHTS // (self.inputs + 1)) // 2

    @property
    def most_samples(self) -> int:
        """The most samples that a training holds in memory."""
        return MAX_SAMPLE_BITS // (self.inputs + 64)

    def draw(self, samples: int, trial: int = 0) -> Samples:
        """One trial's random samples."""
        from ...sim.kernels.trials import Draws

        draws = Draws(self.inputs, samples, self.seed, None)
        return Samples(draws.patterns(trial), draws.labels(trial))

    def clashes(self, samples: int) -> float:
        """The expected number of pairs of equal patterns with opposite labels."""
        return math.ldexp(samples * (samples - 1), -self.inputs - 2)

    def doomed_share(self, samples: int) -> float:
        """About the share of trials whose patterns contradict each other too often."""
        from scipy.special import pdtrc

        return float(pdtrc(self.allowed_errors(samples), self.clashes(samples)))

    def allowed_errors(self, samples: int) -> int:
        return Setup(self.inputs, epsilon=self.epsilon).allowed_errors(samples)


def network_name(pairs: int) -> str:
    return f"L = {pairs:,}" if pairs else "N-1"


@dataclass(frozen=True)
class TrainingPlan:
    """A network, the rule and the options that train it, and the samples it is to store."""

    goal: Goal
    rule: str
    pairs: int
    samples: int
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def setup(self) -> Setup:
        return Setup.of(vars(self.goal), pairs=self.pairs or None)

    @property
    def trainer(self) -> Rule:
        return choose_rule(self.rule, self.setup, **self.options)

    @property
    def train_command(self) -> str:
        values = {"rule": self.rule, "pairs": self.pairs, "epsilon": self.goal.epsilon}
        given = {**values, **self.options}.items()
        flags = " ".join(f"--{name} {value}" for name, value in given if value)
        return f"threshnet train DATA -o net.json {flags}"


def least_pairs(goal: Goal, samples: int) -> int:
    """A lower bound on the pairs that any rule needs, by counting networks and labellings.

    P samples have 2^P labellings, of which the share 1 - eta must be stored. One network comes
    within e errors of at most 2^(P H(e / P)) of them.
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
            f"lower {argument('samples')} or raise {argument('epsilon')}"
        )
    return None


def _contradictions(goal: Goal, samples: int) -> str | None:
    """Say so if random patterns repeat with opposite labels too often for any network."""
    allowed = goal.allowed_errors(samples)
    if goal.clashes(samples) <= goal.eta * (allowed + 1):  # Markov's inequality clears the request.
        return None
    trials = min(max(_SAMPLES_DRAWN // samples, _FEWEST_DRAWS), _MOST_DRAWS)
    forced: list[int] = []
    for trial in range(trials):
        forced.append(count_contradictions(goal.draw(samples, trial)))
        failures = sum(errors > allowed for errors in forced)
        if lower_limit(failures, len(forced), _RISK) > goal.eta:
            return (
                f"{goal.inputs} bits make only {1 << goal.inputs:,} different patterns, so "
                f"{samples:,} random ones repeat with opposite labels: in {failures:,} of "
                f"{len(forced):,} draws any network gets more than {allowed:,} wrong; use more "
                "inputs, fewer samples or a larger epsilon"
            )
    return None
