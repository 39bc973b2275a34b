"""Two overlapping classes for which every error rate of N-1 is known exactly."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..bits import pack
from ..errors import InputError, check_between, check_integer
from ..limits import MAX_INPUTS
from ..rules import Samples
from ..theory.binomial import at_most, masses

# A sample takes fair patterns from this many numbered draws at most: a float has 53 digits.
DRAWS_PER_TRIAL = 64
_DEVIATIONS = 39.0


@dataclass(frozen=True)
class OverlappingClasses:
    """Two equally likely classes, whose inputs are independent given the class.

    Each of the first `informative` inputs equals the label with the chance `agreement`, and the
    others are fair. The Bayes classifier ignores those, but a weight of +-1 cannot, so the best
    N-1 network is worse.
    """

    inputs: int = 63
    informative: int = 21
    agreement: float = 0.625

    def __post_init__(self) -> None:
        def keep(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        keep("inputs", check_integer("inputs", self.inputs, 1, MAX_INPUTS))
        keep("informative", check_integer("informative", self.informative, 1, self.inputs))
        keep("agreement", check_between("agreement", self.agreement, 0.5, 1))

    @property
    def bayes_error(self) -> float:
        """The paper's P_be: the error of a majority vote of the informative inputs."""
        voters = self.informative
        return float(at_most([(voters - 1) // 2, voters // 2], voters, self.agreement).mean())

    @property
    def best_error(self) -> float:
        """The paper's P_eo: the least error of N-1, with +1 on every informative input."""
        return error_with(self, self.informative)

    def true_error(self, weights: ArrayLike) -> float:
        """The chance that the N-1 network with these weights misclassifies a new sample."""
        row = np.ravel(weights)
        if len(row) != self.inputs or not np.isin(row, (-1, 1)).all():
            raise InputError(f"weights must be {self.inputs:,} values, each +1 or -1")
        return error_with(self, int(np.count_nonzero(row[: self.informative] > 0)))


def error_with(classes: OverlappingClasses, right: int) -> float:
    """The true error when `right` of the informative inputs have the weight +1."""
    # The law of the number of inputs that push the field towards the label.
    fewest, law = 0, np.ones(1)
    for draws, chance in (
        (right, classes.agreement),
        (classes.informative - right, 1 - classes.agreement),
        (classes.inputs - classes.informative, 0.5),
    ):
        counts, weights = masses(draws, chance, _DEVIATIONS)
        fewest, law = fewest + int(counts[0]), np.convolve(law, weights)
    margins = 2 * (fewest + np.arange(len(law))) - classes.inputs
    # A field of 0 gives -1, which is wrong for one class of the two.
    return float(law[margins < 0].sum() + law[margins == 0].sum() / 2)


def binary_digits(chance: float) -> list[int]:
    """The digits after the point, last first. A float's expansion ends."""
    numerator, denominator = chance.as_integer_ratio()
    return [numerator >> place & 1 for place in range(denominator.bit_length() - 1)]


def draw_samples(classes: OverlappingClasses, samples: int, seed: int, first: int) -> Samples:
    """Samples made of the draws numbered from `first`."""
    from ..kernels.draws import Draws

    draws = Draws(classes.inputs, samples, seed)
    fair, labels = draws.patterns(first), draws.labels(first)
    # OR with a fair bit takes a chance p to (1 + p) / 2, and AND to p / 2: one digit each.
    agrees = np.zeros_like(fair)
    for number, digit in enumerate(binary_digits(classes.agreement), first + 1):
        (np.bitwise_or if digit else np.bitwise_and)(agrees, draws.patterns(number), out=agrees)
    informative = pack(np.arange(classes.inputs)[None] < classes.informative)
    signal = np.where(labels[:, None] > 0, agrees, ~agrees)
    return Samples(signal & informative | fair & ~informative, labels)
