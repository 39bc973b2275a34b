"""The built-in distributions of a trial's samples, as plain data for the kernels that draw them."""

from dataclasses import dataclass
from typing import Literal

from .words import Packed

InputKind = Literal["biased", "sparse", "correlated", "rows"]


@dataclass(frozen=True, eq=False)
class Distribution:
    """How inputs and labels are drawn. The defaults give fair ones. docs/formats.md has the draws.

    Attributes
    ----------
    input_chance
        That an input is +1 if "biased", or differs from the pattern before if "correlated".
    active, rows
        How many inputs are +1 if "sparse", and the patterns to choose from if "rows".
    voters
        The rows of weights of a teacher, whose majority gives the labels. 0 is for no teacher.
    label_chance
        That a label is +1, or with a teacher that it is flipped.
    """

    kind: InputKind = "biased"
    input_chance: float = 0.5
    active: int = 0
    rows: Packed | None = None
    voters: int = 0
    label_chance: float = 0.5

    @property
    def has_fair_inputs(self) -> bool:
        return self.kind == "biased" and self.input_chance == 0.5

    @property
    def has_fair_labels(self) -> bool:
        return not self.voters and self.label_chance == 0.5

    @property
    def is_fair(self) -> bool:
        return self.has_fair_inputs and self.has_fair_labels

    def work(self, words: int) -> int:
        """What a pattern of so many words costs beyond a fair one, in words drawn."""
        # About 14 draws settle all the biased bits that are made at once.
        drawing = {"sparse": 12 * self.active, "rows": 32}.get(self.kind, 14 * words)
        return (0 if self.has_fair_inputs else drawing) + self.voters * (words + 4)


FAIR = Distribution()
