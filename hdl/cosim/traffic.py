"""What goes into a simulated core, and what is seen coming out, in any simulator."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.words import Signs
from ..buses.axi import AxiStreamTop
from ..design.top import Top
from ..lib.ports import to_integers

# So many vectors pass without a pause, to measure latency and throughput.
STEADY_VECTORS = 8


class Beat(NamedTuple):
    """An input beat, offered after `gap` idle clocks. With `load`, it is a byte of an image.

    `user` goes to `s_axis_tuser`, where there is one.
    """

    gap: int
    last: int
    data: int
    load: int = 0
    user: int = 0


@dataclass(frozen=True)
class Traffic:
    """The beats to send, and how many clocks each result is left waiting.

    A core that makes no transfer for `patience` clocks has finished or hung. The first `steady`
    vectors pass without a pause.
    """

    beats: list[Beat]
    stalls: list[int]
    lasts: list[int]
    patience: int
    steady: int = 0

    def then(self, image: bytes, following: "Traffic") -> "Traffic":
        """This traffic, then the load of `image`, then `following`."""
        load = [Beat(0, int(place == len(image)), octet, 1) for place, octet in enumerate(image, 1)]
        return replace(
            self,
            beats=self.beats + load + following.beats,
            stalls=self.stalls + following.stalls,
            lasts=self.lasts + following.lasts,
        )


class Offer(NamedTuple):
    """One clock in which the output was valid. Values are binary digits, "x" among them."""

    clock: int
    ready: bool
    last: str
    data: str


@dataclass
class Observation:
    """What a simulator saw. `layers` is empty if it could not look inside."""

    beats_taken: list[int] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    layers: dict[int, list[str]] = field(default_factory=dict)
    unknown_handshakes: list[int] = field(default_factory=list)


def random_pauses(
    rng: np.random.Generator, shape: tuple[int, ...], drain: int
) -> NDArray[np.int64]:
    """Now and then a pause lasts `drain` clocks, enough to empty the core or to fill it."""
    rare = 0.01 / math.prod(shape[1:])
    return rng.choice([0, 1, 2, drain], shape, p=[0.81 - rare, 0.14, 0.05, rare])


def make_traffic(top: Top, x: Signs, rng: np.random.Generator | None = None) -> Traffic:
    """Send `x` flat out or, given `rng`, with gaps, stalls, `tlast` and noise in the padding."""
    count, inputs = x.shape
    if not isinstance(top, AxiStreamTop):
        beats = [Beat(0, 0, value) for value in to_integers((x > 0).view(np.uint8))]
        return Traffic(beats, [0] * count, [0] * count, 0)

    bits = np.zeros((count, top.beats * top.beat_width), np.uint8)
    bits[:, :inputs] = x > 0
    gaps, lasts = np.zeros((2, count, top.beats), np.int64)
    stalls = np.zeros(count, np.int64)
    drain = top.latency + top.cycles_per_vector + 2
    if rng is not None:
        bits[:, inputs:] = rng.integers(0, 2, bits[:, inputs:].shape)
        lasts[:, -1] = rng.integers(0, 2, count)
        for pauses in (gaps[STEADY_VECTORS:], stalls[STEADY_VECTORS:]):
            pauses[...] = random_pauses(rng, pauses.shape, drain)
        # A stall must not hold up the vectors that are being timed.
        stalls[: 2 * STEADY_VECTORS] = 0
    data = to_integers(bits.reshape(-1, top.beat_width))
    beats = list(map(Beat, gaps.ravel().tolist(), lasts.ravel().tolist(), data))
    steady = min(count, STEADY_VECTORS)
    return Traffic(beats, stalls.tolist(), lasts[:, -1].tolist(), 3 * drain + 16, steady)
