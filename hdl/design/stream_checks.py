"""The checks that every clocked core gets: resets, early `last` and long stalls.

A case disturbs the core, and then sends a few vectors whose answers are known, its witness. Work
that a reset must drop carries `last`, and a witness starts without it. So a result that outlives
the reset is noticed, whatever its value.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Protocol

import numpy as np

from ..buses.bus import Bus
from ..buses.traffic import Action, Fate, Step, Traffic, drain_clocks
from ..lib.core import Core
from .stimulus import Check, Stimulus, joined

# More than a counter of 8 bits can wait.
_LONG_CLOCKS = 300
_MOST_MOMENTS = 256
# So many of the short vectors go between whole ones.
_FRAMED_CUTS = 3
# A core that takes more clocks for a vector gets as few vectors as will do.
_SLOW_CLOCKS = 1000
_DROPS = "a reset drops every vector under way"


class WitnessMaker(Protocol):
    """Sends vectors of so many beats each, and expects their answers.

    Only if `is_fresh` may it rely on the core having just been reset.
    """

    def __call__(self, beats: Sequence[int], *, is_fresh: bool) -> Stimulus: ...


def stream_checks(
    bus: Bus,
    witness: WitnessMaker,
    rng: np.random.Generator,
    users: Sequence[int] = (0,),
    *,
    can_end_early: bool = True,
) -> list[Check]:
    """The checks for a bus's core. `users` are the values of its `user`; 0 gives a result.

    Unless it `can_end_early`, a short vector has no right answer, and so none is sent.
    """
    if not (core := bus.core).clocked:
        return []
    cases, drain = _Cases(core, witness, rng, users), drain_clocks(core)
    cuts = rng.permutation(range(1, core.beats)).tolist()
    ends = cuts if can_end_early else []
    halfway = core.latency // 2
    moments = [halfway, *(t for t in rng.permutation(drain).tolist() if t != halfway)]
    return [
        Check(
            "reset in mid-vector",
            _DROPS,
            [partial(cases.mid_vector, *each) for each in product((0, 2), cuts, users)],
        ),
        Check(
            "reset in mid-computation",
            _DROPS,
            [partial(cases.mid_computation, t) for t in moments[:_MOST_MOMENTS]],
        ),
        Check(
            "reset with a result waiting",
            _DROPS,
            [partial(cases.result_waiting, *each) for each in product((2, 0, 1, drain), (1, 0))],
        ),
        Check(
            f"early {bus.last_name}",
            f"an early {bus.last_name} ends the vector, which is filled up with 0 bits",
            [partial(cases.early_last, cut, n < _FRAMED_CUTS) for n, cut in enumerate(ends)],
            turns=16,
        ),
        Check(
            "long stall",
            "a stalled core keeps every vector and result",
            [
                cases.receiver_stalls,
                partial(cases.every_result_stalls, min(ends, default=core.beats)),
                cases.sender_stalls,
            ],
        ),
    ]


class _Cases:
    def __init__(
        self, core: Core, witness: WitnessMaker, rng: np.random.Generator, users: Sequence[int]
    ) -> None:
        self._core, self._witness, self._rng, self._users = core, witness, rng, users
        self._drain = drain_clocks(core)
        # More vectors than the core can hold.
        self._crowd = max(3, (core.latency + 3) // core.cycles_per_vector + 2)
        self._is_quick = core.cycles_per_vector <= _SLOW_CLOCKS

    def mid_vector(self, pause: int, beats: int, user: int) -> Stimulus:
        begun = [self._beat(Action.BEAT, Fate.DISCARDED, user, last=0) for _ in range(beats)]
        return self._reset(begun, pause, Fate.DISCARDED, vectors=1 + self._is_quick)

    def mid_computation(self, clocks: int) -> Stimulus:
        """Reset `clocks` after a vector's last beat, while more vectors press in behind it."""
        user = int(self._rng.choice(self._users))
        behind = self._beat(Action.HOLD, Fate.DISCARDED, user, last=1)
        steps = self._vector(Fate.DISCARDED) + [behind] * (clocks > 0)
        return self._reset(steps, max(0, clocks - 1), Fate.DISCARDED, vectors=1)

    def result_waiting(self, pause: int, behind: int) -> Stimulus:
        steps = self._vector(Fate.LEFT) + [self._beat(Action.HOLD, Fate.LEFT, 0, last=1)] * behind
        waiting = Step(Action.AWAIT, results=Fate.LEFT)
        return self._reset([*steps, waiting], pause, Fate.LEFT, vectors=1 + self._is_quick)

    def early_last(self, beats: int, is_framed: bool) -> Stimulus:
        around = [self._core.beats] * (is_framed and self._is_quick)
        return self._witness([*around, beats, *around], is_fresh=False)

    def receiver_stalls(self) -> Stimulus:
        """The first result waits, while the core fills up behind it."""
        case = self._witness([self._core.beats] * self._crowd, is_fresh=False)
        case.traffic.stalls[0] = self._drain + _LONG_CLOCKS
        return case

    def every_result_stalls(self, fewest_beats: int) -> Stimulus:
        beats = self._rng.integers(fewest_beats, self._core.beats + 1, self._crowd + 2).tolist()
        case = self._witness(beats, is_fresh=False)
        case.traffic.stalls[:] = [self._drain] * len(case.results)
        return case

    def sender_stalls(self) -> Stimulus:
        """The last beat of a vector comes late."""
        case = self._witness([self._core.beats], is_fresh=False)
        steps = case.traffic.steps
        final = next(place for place, step in enumerate(steps) if step.amount)
        steps[final] = steps[final]._replace(gap=self._drain + _LONG_CLOCKS)
        return case

    def _beat(self, action: Action, results: Fate, user: int, *, last: int) -> Step:
        data = int.from_bytes(self._rng.bytes(self._core.beat_width // 8))
        return Step(action, last=last, user=user, results=results, data=data)

    def _vector(self, results: Fate) -> list[Step]:
        lasts = [0] * (self._core.beats - 1) + [1]
        return [self._beat(Action.BEAT, results, 0, last=last) for last in lasts]

    def _reset(self, doomed: list[Step], pause: int, results: Fate, *, vectors: int) -> Stimulus:
        traffic = Traffic([*doomed, Step(Action.RESET, pause, results=results)])
        witness = self._witness([self._core.beats] * vectors, is_fresh=True)
        return joined([Stimulus(traffic), witness])
