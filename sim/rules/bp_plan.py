"""Which attempts belief propagation makes, and how many sweeps it may spend on them."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from .rule import Settings


class Attempt(NamedTuple):
    sweeps: int
    reinforcement: float = 1.0
    damping: float = 0.5
    doubt: float = 0.0
    blur: float = 0.5
    slack: float = 0.0
    noise: float = 0.02


def attempts(settings: Settings) -> Iterator[Attempt]:
    for number in count():
        sweeps = 100 << min(number, 8)
        yield Attempt(sweeps, damping=0.5 if settings.rows == 1 else 0.7)
        yield Attempt(sweeps // 4, damping=0.8, doubt=0.02, blur=2, slack=1)


def block_work(settings: Settings) -> int:
    return settings.rows * (settings.inputs + 100 + settings.rows) * 120


def default_sweeps(settings: Settings, samples: int) -> int:
    work = block_work(settings) * (samples // 64 + 2)
    return max(30, min(200 * settings.inputs, 200_000, 2 * 10**12 // work))
