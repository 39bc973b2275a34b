"""What imperfect hardware does to a trained network and to its inputs. See docs/capacity.md."""

from dataclasses import dataclass, fields

import numpy as np

from ..errors import InputError, argument, check_real
from ..words import Packed, word_count
from .bits import pack, unpack
from .layer import Layer
from .network import Network

MAX_COUNTER_BITS = 32
# The slack in a sum of two decimal fractions that make 1.
_ROUNDING = 1e-15


@dataclass(frozen=True)
class Faults:
    """The chance of each fault, per bit. A stuck bit ignores a flip, and is stuck only one way."""

    weight_flips: float = 0.0
    stuck_at_0: float = 0.0
    stuck_at_1: float = 0.0
    input_flips: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            name = f"{argument(field.name)}, a chance for each bit,"
            object.__setattr__(self, field.name, check_real(name, getattr(self, field.name), 0, 1))
        if self.stuck_at_0 + self.stuck_at_1 > 1 + _ROUNDING:
            raise InputError(
                f"a bit is stuck only one way, so {argument('stuck_at_0')} and "
                f"{argument('stuck_at_1')} must add up to at most 1, "
                f"not {self.stuck_at_0 + self.stuck_at_1:g}"
            )

    def __bool__(self) -> bool:
        return any(self.mask_chances)

    @property
    def mask_chances(self) -> tuple[float, float, float, float]:
        """The chance of a set bit in each of the four fault masks, in the order of the fields.

        The stuck-at-0 mask overrides the stuck-at-1 mask, whose chance is raised to make up for it.
        """
        free = 1 - self.stuck_at_0
        ones = min(1.0, self.stuck_at_1 / free) if free else 0.0
        return self.weight_flips, self.stuck_at_0, ones, self.input_flips

    def correlation(self) -> float:
        """The factor by which the faults shrink the mean product of a weight and an input."""
        return self._weight_factor() * (1 - 2 * self.input_flips)

    def mean_weight(self, trained: float) -> float:
        """The mean of a weight as it is read, given its mean as it was trained."""
        return trained * self._weight_factor() + (self.stuck_at_1 - self.stuck_at_0)

    def _weight_factor(self) -> float:
        return (1 - 2 * self.weight_flips) * max(0.0, 1 - self.stuck_at_0 - self.stuck_at_1)

    def damaged_network(self, network: Network, rows: int, seed: int, trial: int) -> Network:
        """Apply a trial's faults to the first layer, which stores `rows` distinct rows."""
        from ..kernels.trials.faults import STUCK_AT_0, STUCK_AT_1, WEIGHT_FLIPS, mask_words

        chances = self.mask_chances
        if not any(chances[kind] for kind in (WEIGHT_FLIPS, STUCK_AT_0, STUCK_AT_1)):
            return network
        first, *rest = network.layers
        flips, zeros, ones = (
            mask_words(seed, trial, kind, chances[kind], rows * word_count(first.inputs))
            .reshape(rows, -1)
            .repeat(first.units // rows, axis=0)
            for kind in (WEIGHT_FLIPS, STUCK_AT_0, STUCK_AT_1)
        )
        weights = unpack((pack(first.weights) ^ flips | ones) & ~zeros, first.inputs)
        return Network([Layer(weights, first.thresholds), *rest])

    def damaged_inputs(self, patterns: Packed, inputs: int, seed: int, trial: int) -> Packed:
        """Apply a trial's input flips to its packed patterns."""
        from ..kernels.trials.faults import INPUT_FLIPS, mask_words

        if not self.input_flips:
            return patterns
        mask = mask_words(seed, trial, INPUT_FLIPS, self.input_flips, patterns.size)
        damaged = patterns ^ mask.reshape(patterns.shape)
        damaged[:, -1] &= ~np.uint64(0) >> np.uint64(-inputs % 64)
        return damaged


NO_FAULTS = Faults()
