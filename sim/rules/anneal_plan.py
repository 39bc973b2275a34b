"""Which attempts annealing makes, what they cost, and about how much they store."""

import math
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

from ..progress import WORK_A_SECOND, duration_text
from ..theory.binomial import entropy
from .rule import Settings

# An attempt's epochs, for a problem that is far from full and for one that is full.
_FEWEST_EPOCHS, _FULL_EPOCHS = 40, 400
# The long strides suit random patterns, and the short one inputs that are correlated.
_STRIDES = (0.24, 0.18, 0.06)
_LEAST_POLISHING = 150
_GROWTH = 1.5
# The default budget is what fits in about 20 s of one AVX-512 core, within these bounds.
_USUAL_WORK = 2 * 10**12
_FEWEST_SWEEPS, _MOST_SWEEPS = 1_200, 10_000


class Attempt(NamedTuple):
    """So many epochs of annealing with this stride, then at most so many sweeps of polishing."""

    epochs: int
    polishing: int
    stride: float

    def within(self, sweeps: int) -> "Attempt":
        """Cut to a budget, of which annealing gets two thirds."""
        epochs = min(self.epochs, sweeps - sweeps // 3)
        return Attempt(epochs, min(self.polishing, sweeps - epochs), self.stride)


def attempts(settings: Settings, bits: float) -> Iterator[Attempt]:
    """Endless attempts, each longer than the last, at labels that hold so many bits."""
    epochs: float = first_epochs(settings, bits)
    # Too long a stride shakes the rows loose for good. Very few and very many bear less of it.
    caution = min(1, math.sqrt(settings.rows / 4), (128 / settings.rows) ** 0.06)
    for stride in cycle(_STRIDES):
        yield Attempt(round(epochs), max(round(epochs), _LEAST_POLISHING), stride * caution)
        epochs *= _GROWTH


def first_epochs(settings: Settings, bits: float) -> int:
    """Enough that the first attempt usually succeeds, if any will."""
    fullness = min(1, bits / usual_capacity(settings))
    return max(_FEWEST_EPOCHS, round(_FULL_EPOCHS * fullness**10))


def label_bits(settings: Settings, positive_share: float, patterns: int) -> float:
    """What a network must hold to give the labels to within epsilon, if they are random."""
    return patterns * max(0, entropy(positive_share) - entropy(settings.epsilon))


def usual_capacity(settings: Settings) -> int:
    """About how many fair random labels are stored half the time: a fit to docs/rules.png."""
    doublings = math.log2(settings.rows)
    load = 0.86 - 0.07 * settings.free_rows - (0.03 + 0.4 / settings.inputs) * doublings
    return max(1, round(min(max(load, 0.1), 0.75) * settings.rows * settings.inputs))


def sweep_work(settings: Settings, patterns: int) -> int:
    """What an epoch costs, in the units of Rule.work. A sweep of polishing is about the same.

    The kernels work on 32 rows, 64 patterns and 64 inputs at a time, and an epoch's ten steps of
    the weights cost as much as 30 more blocks of patterns.
    """
    tiles, blocks, words = -(-settings.rows // 32), -(-patterns // 64), -(-settings.inputs // 64)
    return tiles * (blocks + min(3 * blocks, 30)) * (55_000 * words + 80_000)


def sweep_budget(settings: Settings, patterns: int) -> int:
    affordable = _USUAL_WORK // sweep_work(settings, max(patterns, 1))
    return settings.sweeps or min(max(affordable, _FEWEST_SWEEPS), _MOST_SWEEPS)


def training_work(settings: Settings, patterns: int) -> int:
    """What a training costs on fair random labels, if its first attempt succeeds."""
    epochs = first_epochs(settings, label_bits(settings, 0.5, patterns))
    return min(epochs * 5 // 4, sweep_budget(settings, patterns)) * sweep_work(settings, patterns)


def cost_text(settings: Settings, patterns: int) -> str:
    """The same as a time, and the peak memory on two threads with Python's own."""
    seconds = training_work(settings, patterns) / WORK_A_SECOND
    inputs, rows = -(-settings.inputs // 64) * 64, -(-settings.rows // 32) * 32
    memory = (150 << 20) + 40 * rows * inputs + patterns * (130 + inputs)
    return f"about {duration_text(seconds)} of one core and {memory / 2**30:,.1f} GiB"
