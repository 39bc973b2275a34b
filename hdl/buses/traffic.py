"""What is sent to a simulated core and what is seen in return, on any bus and in any simulator.

Traffic is a list of steps. A bus has two drivers that play them, one for Amaranth's simulator and
one in Verilog. Both stop at the first `BusRule` that the core breaks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.model.fields import Bits
from ..lib.core import Core, Probe
from ..lib.ports import to_integers

STEADY_VECTORS = 8
"""So many vectors pass without a pause, to measure latency and throughput."""
START_CLOCKS = 2
"""The clocks of reset with which a run starts. The core's outputs mean nothing in those."""
_STEP_BYTES = 32
# After a scene, so many clocks are watched for a result too many.
_SCENE_END_CLOCKS = 4
_MOST_SPARE_CLOCKS = 1000


class Action(IntEnum):
    """What a step does.

    Attributes
    ----------
    BEAT
        Offer a beat until it is taken. The core then owes `amount` more results.
    BYTES
        Send `amount` bytes of a load image, with `last` on the final one. With `last`, a `user`
        of 1 says that the core must refuse the image.
    HOLD
        Offer a beat, and go on to the next step. It stays on offer up to a `BEAT` or a `RESET`.
    RESET
        Reset the core for one clock.
    AWAIT
        Wait for every result that is owed or, if results are `LEFT`, for one to be offered.
    END
        End a scene, which is a part of a run that is judged by itself.
    READ, WRITE, POLL
        Accesses to the register at the word `amount`, on a bus that has any. accesses.py has them.
    """

    BEAT, BYTES, HOLD, RESET, AWAIT, END, READ, WRITE, POLL = range(9)


class Fate(IntEnum):
    """What becomes of results during a step.

    While they are `CHECKED`, the core must also refuse a beat that is on `HOLD`. The other two are
    for work that a reset is about to drop: its results are taken unseen, or are never taken.
    """

    CHECKED, DISCARDED, LEFT = range(3)


class Step(NamedTuple):
    """An action that starts after `gap` idle clocks."""

    action: Action
    gap: int = 0
    amount: int = 0
    last: int = 0
    user: int = 0
    results: Fate = Fate.CHECKED
    data: int = 0


class BusRule(Enum):
    """Something that a driver watches, in the words that report a breach."""

    def in_clock(self, clock: object) -> str:
        return f"{self.value}, in clock {clock}; the run stopped there"


class PortRule(BusRule):
    """What a driver watches on the streams, on every clock."""

    KNOWN = "tready or tvalid is X"
    RESET = "a reset must hold tready and tvalid at 0, but did not"
    HELD = "a result was withdrawn or changed before being taken"
    REGISTERED = "an output followed an input port within a clock"
    STEADY = "the core paused within an image, which it must take at a byte a clock"
    REFUSES = "the core took a beat without having a good image"
    ASKED = "a result was offered that no vector had asked for"
    TAKES = "the core stopped taking its input"
    ANSWERS = "a vector gave no result"
    PINS = "loaded or loading is wrong"


@dataclass(frozen=True)
class Traffic:
    """The steps to play and, for each result, the clocks that it is left waiting and its `last`.

    It opens with `timed_results` vectors and then `timed_samples` samples without a pause.
    """

    steps: list[Step]
    stalls: list[int] = field(default_factory=list)
    lasts: list[int] = field(default_factory=list)
    timed_results: int = 0
    timed_samples: int = 0

    @staticmethod
    def joined(parts: "Sequence[Traffic]") -> "Traffic":
        """One part after another, with no pause between them."""
        return replace(
            parts[0],
            steps=[step for part in parts for step in part.steps],
            stalls=[stall for part in parts for stall in part.stalls],
            lasts=[last for part in parts for last in part.lasts],
        )

    def clocks(self, core: Core) -> int:
        """About how long it takes to play. A stalled clock is quicker, and counts half."""
        sending = sum(step.gap + max(1, step.amount) for step in self.steps)
        behind = (len(self.stalls) - 1) * (core.cycles_per_vector - core.beats)
        computing = core.latency + behind if self.stalls else 0
        return sending + computing + sum(self.stalls) // 2 + _SCENE_END_CLOCKS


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


class TakenResult(NamedTuple):
    """A result, and the clock in which it was taken. Values are binary digits, "x" among them."""

    clock: int
    last: str
    data: str


@dataclass
class Observation:
    """What a simulator saw of one scene.

    Attributes
    ----------
    probes
        The words of each probe that it could see, by name.
    beats_taken
        The clock of each.
    breach
        Which rule the core broke, and when. The run ended there.
    """

    probes: dict[str, list[str]]
    beats_taken: list[int] = field(default_factory=list)
    results: list[TakenResult] = field(default_factory=list)
    breach: str | None = None

    @classmethod
    def of(cls, probes: Sequence[Probe]) -> "Observation":
        return cls({probe.name: [] for probe in probes})


def drain_clocks(core: Core) -> int:
    """Enough clocks to empty the core, or to fill it."""
    return core.latency + core.cycles_per_vector + 2


def patience(core: Core) -> int:
    """A core that keeps a driver waiting for more clocks than this has hung."""
    return 3 * drain_clocks(core) + 16


def closing_clocks(core: Core) -> int:
    """How long an idle core is watched at the end of a run, for a result too many."""
    return min(patience(core), drain_clocks(core) + _MOST_SPARE_CLOCKS)


def step_bits(core: Core) -> int:
    """The most bits in the `data` of a step."""
    return max(core.beat_width, 8 * _STEP_BYTES if core.load else 0)


def whole_run(scenes: Sequence[Traffic], idle_clocks: int) -> Traffic:
    """Reset the core, play each scene until it is answered, and then watch the idle core."""
    parts = [Traffic([Step(Action.RESET)] * START_CLOCKS)]
    for number, scene in enumerate(scenes, 1):
        watched = idle_clocks if number == len(scenes) else _SCENE_END_CLOCKS
        parts += scene, Traffic([Step(Action.AWAIT), Step(Action.END, watched)])
    return Traffic.joined(parts)


def image_steps(image: bytes, *, last: bool = True, is_bad: bool = False) -> list[Step]:
    """Send the bytes of a load image, or with `last` false some of them, without a pause."""
    steps = []
    for start in range(0, len(image), _STEP_BYTES):
        part, ends = image[start : start + _STEP_BYTES], last and start + _STEP_BYTES >= len(image)
        data = int.from_bytes(part, "little")
        step = Step(Action.BYTES, amount=len(part), last=int(ends), user=int(is_bad), data=data)
        steps.append(step)
    return steps


def first_byte_apart(step: Step) -> list[Step]:
    """A step of `BYTES` as one for its first byte, and one for any others."""
    if step.amount == 1:
        return [step]
    first = step._replace(amount=1, last=0, data=step.data & 0xFF)
    return [first, step._replace(gap=0, amount=step.amount - 1, data=step.data >> 8)]


def make_traffic(
    core: Core,
    vectors: Bits,
    rng: np.random.Generator | None = None,
    *,
    framing: Framing | None = None,
) -> Traffic:
    """Cut `vectors` into the core's beats.

    Without `rng` they go flat out. With it there are gaps and stalls, noise in every bit that the
    core must ignore, and a random `last` unless `framing` gives it.
    """
    count, width = vectors.shape
    zeros = np.zeros(count, np.int64)
    whole = Framing(zeros + width, None, zeros, zeros == 0, STEADY_VECTORS)
    lengths, lasts, first_users, answered, steady = framing or whole
    timed = int(answered[:steady].sum())

    bits = np.pad(vectors, ((0, 0), (0, core.beats * core.beat_width - width)))
    gaps, asks, ends, users = np.zeros((4, count, core.beats), np.int64)
    stalls = zeros[answered]
    if rng is not None and core.clocked:
        ignored = np.arange(bits.shape[1]) >= lengths[:, None]
        bits[ignored] = rng.integers(0, 2, ignored.sum())
        lasts = rng.integers(0, 2, (count,), np.int64) if lasts is None else lasts
        for pauses in (gaps[steady:], stalls[timed:]):
            pauses[...] = _random_pauses(rng, pauses.shape, drain_clocks(core))
        stalls[: 2 * timed] = 0  # A stall must not hold up the vectors that are being timed.
        users[...] = rng.integers(0, 1 << core.user_bits, users.shape)
    lasts = zeros if lasts is None else lasts
    final_beats = np.maximum(lengths - 1, 0) // core.beat_width
    finals = np.arange(count), final_beats
    asks[finals], ends[finals], users[:, 0] = answered, lasts, first_users

    sent = np.arange(core.beats) <= final_beats[:, None]
    data = to_integers(bits.reshape(count, core.beats, core.beat_width)[sent])
    columns = (column[sent].tolist() for column in (gaps, asks, ends, users))
    steps = [
        Step(Action.BEAT, gap, ask, last, user, Fate.CHECKED, value)
        for gap, ask, last, user, value in zip(*columns, data, strict=True)
    ]
    timing = timed, min(count, steady) - timed
    return Traffic(steps, stalls.tolist(), lasts[answered].tolist(), *timing)


def _random_pauses(
    rng: np.random.Generator, shape: tuple[int, ...], drain: int
) -> NDArray[np.int64]:
    rare = 0.01 / math.prod(shape[1:])
    return rng.choice([0, 1, 2, drain], shape, p=[0.81 - rare, 0.14, 0.05, rare])
