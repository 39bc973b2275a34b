"""What is asked, and one way that might meet it. In this package, 0 pairs stand for N-1."""

import math
from dataclasses import dataclass

from ...hdl.lib.options import MAX_FOLDED_WEIGHTS, MAX_VECTOR_BITS
from ...sim.montecarlo.experiment import MAX_SAMPLE_BITS
from ...sim.rules import Settings


@dataclass(frozen=True)
class Goal:
    inputs: int
    epsilon: float
    eta: float
    seed: int
    effort: float

    @property
    def most_pairs(self) -> int:
        """The most that any core holds."""
        return min(MAX_VECTOR_BITS, MAX_FOLDED_WEIGHTS // (self.inputs + 1)) // 2

    @property
    def most_samples(self) -> int:
        """The most that a training holds in memory."""
        return MAX_SAMPLE_BITS // (self.inputs + 64)

    def clashes(self, samples: int) -> float:
        """The expected number of pairs of equal patterns with opposite labels."""
        return math.ldexp(samples * (samples - 1), -self.inputs - 2)

    def doomed_share(self, samples: int) -> float:
        """About the share of trials whose patterns contradict each other too often."""
        from scipy.special import pdtrc

        return float(pdtrc(self.allowed_errors(samples), self.clashes(samples)))

    def allowed_errors(self, samples: int) -> int:
        return Settings(self.inputs, epsilon=self.epsilon).allowed_errors(samples)


def network_name(pairs: int) -> str:
    return f"L = {pairs:,}" if pairs else "N-1"


@dataclass(frozen=True)
class Plan:
    goal: Goal
    rule: str
    pairs: int
    samples: int
    k: float | None = None
    sweeps: int | None = None

    @property
    def settings(self) -> Settings:
        goal = self.goal
        return Settings(
            goal.inputs,
            self.pairs or None,
            self.k or Settings.k,
            seed=goal.seed,
            epsilon=goal.epsilon,
            sweeps=self.sweeps,
        )

    @property
    def train_command(self) -> str:
        values = {
            "rule": self.rule,
            "pairs": self.pairs,
            "epsilon": self.goal.epsilon,
            "k": self.k,
            "sweeps": self.sweeps,
        }
        flags = " ".join(f"--{name} {value}" for name, value in values.items() if value)
        return f"threshnet train DATA -o net.json {flags}"
