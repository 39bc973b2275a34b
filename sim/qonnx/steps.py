"""Finds by bisection where a stage's result changes. It is monotonic in each channel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .graph import Tensor
from .stage import Stage

MOST_STEPS = 1 << 22  # Of all channels together.


@dataclass(frozen=True)
class Steps:
    """From `positions[i]` on, a channel has `values[i + 1]`. Before the first it has `values[0]`.

    A channel with fewer steps than the others repeats its last value, at a position past the end.
    Unless `complete`, there were too many, and only some of the values are listed.
    """

    positions: Tensor
    values: Tensor
    complete: bool

    @property
    def counts(self) -> Tensor:
        return np.asarray((self.values[1:] != self.values[:-1]).sum(axis=0))


def find_steps(
    stage: Stage, entering: Callable[[Tensor, Tensor], Tensor], start: int, end: int, most: int
) -> Steps:
    """Find up to `most` steps in each channel, at the integers from `start` to `end`.

    `entering(positions, channels)` is what the stage's functions get there.
    """
    channels = np.arange(stage.channels)
    low, high = np.full(stage.channels, start), np.full(stage.channels, end)
    stage.check_numbers(entering(low, channels))
    first = stage.apply(entering(low, channels))
    # Each entry is a stretch of one channel, with its result at either end.
    before, after = first, stage.apply(entering(high, channels))
    complete = True
    for _ in range((end - start).bit_length()):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        between = stage.select(channels).apply(entering(middle, channels))
        changing = np.stack([before != between, between != after], axis=1)
        halves = (channels, channels), (low, middle), (middle, high)
        channels, low, high = (np.stack(pair, axis=1)[changing] for pair in halves)
        before, after = (
            np.stack(pair, axis=1)[changing] for pair in ((before, between), (between, after))
        )
        count = int(np.bincount(channels, minlength=1).max())
        if count > most or count * stage.channels > MOST_STEPS:
            complete = False
            break
    places = np.arange(len(channels)) - np.searchsorted(channels, channels)
    positions = np.full((places.max(initial=0) + 1, stage.channels), end + 1)
    positions[places, channels] = high
    values = np.repeat(first[np.newaxis], len(positions) + 1, axis=0)
    values[places + 1, channels] = after
    rows = np.arange(len(values))[:, np.newaxis].clip(max=(positions <= end).sum(axis=0))
    return Steps(positions, np.take_along_axis(values, rows, axis=0), complete)
