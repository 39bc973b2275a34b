"""What is sent to a simulated core and what is seen in return, on any bus and in any simulator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.model.fields import Bits
from ..lib.core import Core
from ..lib.ports import to_integers

# So many vectors pass without a pause, to measure latency and throughput.
STEADY_VECTORS = 8


class Beat(NamedTuple):
    """An input beat, offered after `gap` idle clocks. With `load`, it is a byte of an image."""

    gap: int
    last: int
    data: int
    load: int = 0
    user: int = 0


@dataclass(frozen=True)
class Traffic:
    """The beats to send and, for each result, the clocks that it is left waiting and its `last`.

    A core that makes no transfer for `patience` clocks has finished or hung. The traffic opens
    with `timed_results` vectors and then `timed_samples` samples that pass without a pause.
    """

    beats: list[Beat]
    stalls: list[int]
    lasts: list[int]
    patience: int
    timed_results: int
    timed_samples: int


class Framing(NamedTuple):
    """How each vector is sent, where not all of them are whole and ask for a result.

    Attributes
    ----------
    lengths
        The bits to send. A vector that lacks a beat must have `last`, unless `user` excuses it.
    lasts, users
        The `last` of its final beat, and the `user` of its first.
    answered
        Whether it gives a result. One that does not is a sample or a command.
    steady
        How many of the first vectors are sent without a pause.
    """

    lengths: NDArray[np.int64]
    lasts: NDArray[np.int64] | None
    users: NDArray[np.int64]
    answered: NDArray[np.bool_]
    steady: int


class Offered(NamedTuple):
    """One clock in which a result was valid. Values are binary digits, "x" among them."""

    clock: int
    ready: bool
    last: str
    data: str


@dataclass
class Observation:
    """What a simulator saw. `probes` has each probe's words by name, if it could look inside."""

    probes: dict[str, list[str]]
    beats_taken: list[int] = field(default_factory=list)
    offers: list[Offered] = field(default_factory=list)
    unknown_handshakes: list[int] = field(default_factory=list)

    @property
    def results(self) -> list[Offered]:
        """The offers that were taken."""
        return [offer for offer in self.offers if offer.ready]


def make_traffic(
    core: Core,
    vectors: Bits,
    rng: np.random.Generator | None = None,
    *,
    framing: Framing | None = None,
    image: bytes = b"",
) -> Traffic:
    """Cut `vectors` into the core's beats, to be sent after loading `image`, if there is one.

    Without `rng` they go flat out. With it there are gaps and stalls, noise in every bit that the
    core must ignore, and a random `last` unless `framing` gives it.
    """
    count, width = vectors.shape
    zeros = np.zeros(count, np.int64)
    whole = Framing(zeros + width, None, zeros, zeros == 0, STEADY_VECTORS)
    lengths, lasts, first_users, answered, steady = framing or whole
    timed = int(answered[:steady].sum())
    drain = core.latency + core.cycles_per_vector + 2

    bits = np.pad(vectors, ((0, 0), (0, core.beats * core.beat_width - width)))
    gaps, ends, users = np.zeros((3, count, core.beats), np.int64)
    stalls = zeros[answered]
    if rng is not None and core.clocked:
        ignored = np.arange(bits.shape[1]) >= lengths[:, None]
        bits[ignored] = rng.integers(0, 2, ignored.sum())
        lasts = rng.integers(0, 2, (count,), np.int64) if lasts is None else lasts
        for pauses in (gaps[steady:], stalls[timed:]):
            pauses[...] = _random_pauses(rng, pauses.shape, drain)
        stalls[: 2 * timed] = 0  # A stall must not hold up the vectors that are being timed.
        users[...] = rng.integers(0, 1 << core.user_bits, users.shape)
    lasts = zeros if lasts is None else lasts
    final_beats = np.maximum(lengths - 1, 0) // core.beat_width
    ends[np.arange(count), final_beats], users[:, 0] = lasts, first_users

    sent = np.arange(core.beats) <= final_beats[:, None]
    data = to_integers(bits.reshape(count, core.beats, core.beat_width)[sent])
    columns = zip(gaps[sent].tolist(), ends[sent].tolist(), data, users[sent].tolist(), strict=True)
    beats = [Beat(0, int(place == len(image)), octet, 1) for place, octet in enumerate(image, 1)]
    beats += (Beat(gap, last, value, 0, user) for gap, last, value, user in columns)
    timing = timed, min(count, steady) - timed
    return Traffic(beats, stalls.tolist(), lasts[answered].tolist(), 3 * drain + 16, *timing)


def one_after_another(parts: Sequence[Traffic]) -> Traffic:
    """Join traffic for one core, with no pause between the parts."""
    return replace(
        parts[0],
        beats=[beat for part in parts for beat in part.beats],
        stalls=[stall for part in parts for stall in part.stalls],
        lasts=[last for part in parts for last in part.lasts],
    )


def _random_pauses(
    rng: np.random.Generator, shape: tuple[int, ...], drain: int
) -> NDArray[np.int64]:
    """Now and then a pause lasts `drain` clocks, enough to empty the core or to fill it."""
    rare = 0.01 / math.prod(shape[1:])
    return rng.choice([0, 1, 2, drain], shape, p=[0.81 - rare, 0.14, 0.05, rare])
