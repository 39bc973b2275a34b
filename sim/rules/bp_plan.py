"""Which attempts belief propagation makes, and how many sweeps it may spend on them."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

from .rule import Settings

# In the units of Rule.work: about 20 s.
_MOST_WORK = 2 * 10**12
_FEWEST_SWEEPS = 30
_QUICK_SWEEPS = 100
# The lengths of the winning style's attempts in a round, in units of the trial's length.
_STRETCHES = (2, 4, 8, 1, 1, 2, 2, 4)


class Style(NamedTuple):
    """What an attempt assumes about the problem.

    Attributes
    ----------
    doubt
        The odds that a label is wrong. Above 0, a pattern that will not fit is given up.
    blur
        Added to the variance of every field, which asks for a margin.
    slack
        The variance of a hidden threshold about its first value, over N. At 0 it stays there.
    damping
        The least share of the old messages that a sweep keeps. It rises while they oscillate.
    width
        With shared rows, the distance between a pair's thresholds over sqrt(N). At 0 a pair uses
        only one of its units.
    """

    doubt: float
    blur: float
    slack: float
    damping: float
    width: float = 0


class Attempt(NamedTuple):
    """Reinforcement grows from 0 to 1 over the `sweeps`. `noise` scales each weight's leaning."""

    style: Style
    sweeps: int
    noise: float


# The first suits random labels that can all be stored, and the last those that cannot.
# The others suit data with structure, or with unbalanced labels.
STYLES = (
    Style(doubt=0, blur=0.1, slack=0, damping=0.6, width=1.7),
    Style(doubt=0.02, blur=2, slack=1, damping=0.7),
    Style(doubt=0.3, blur=2, slack=10, damping=0.7),
    Style(doubt=0.02, blur=0.5, slack=0.05, damping=0.9),
    Style(doubt=0, blur=0.1, slack=0, damping=0.6),
    Style(doubt=0.02, blur=2, slack=1, damping=0.7, width=1.7),
    Style(doubt=0.1, blur=0.5, slack=0, damping=0.6, width=1.7),
)


def attempts(settings: Settings, budget: int, last_cost: Callable[[], int]) -> Iterator[Attempt]:
    """Endless rounds, each slower than the last: a trial of every style, then more of the best.

    `last_cost` gives the lowest cost that the latest attempt reached.
    """
    styles = list(STYLES)
    if settings.pairs is None or settings.free_rows:
        styles = list(dict.fromkeys(style._replace(width=0) for style in styles))
    weights = settings.rows * settings.inputs
    # A small network has few solutions, and needs a harder push to try another.
    noises = cycle(scale / weights**0.5 for scale in (1, 2, 4))
    length = min(_QUICK_SWEEPS, max(_FEWEST_SWEEPS, budget // 8))
    while True:
        costs = []
        for style in styles:
            yield Attempt(style, length, next(noises))
            costs.append(last_cost())
        winner = styles[costs.index(min(costs))]
        for stretch in _STRETCHES:
            yield Attempt(winner, length * stretch, next(noises))
        length = min(4 * length, max(weights, _QUICK_SWEEPS))


def block_work(settings: Settings) -> int:
    """What a sweep spends on 64 patterns, in the units of Rule.work."""
    rows = settings.rows
    return (settings.inputs + 64) * (160 * rows + 110) + 600 * rows**2


def sweep_work(settings: Settings, patterns: int) -> int:
    """Updating the weights costs about as much as one more block."""
    return block_work(settings) * (-(-patterns // 64) + 1)


def sweep_budget(settings: Settings, patterns: int) -> int:
    """The settings' sweeps, or else 200 for each weight, unless they would take too long."""
    wanted = max(200 * settings.rows * settings.inputs, 2000)
    affordable = max(_MOST_WORK // sweep_work(settings, patterns), _FEWEST_SWEEPS)
    return settings.sweeps or min(wanted, affordable)
