"""SBPI (Baldassi, Braunstein, Brunel and Zecchina, 2007) for a committee of voters.

Each weight is the top bit of a saturating counter. On a wrong sample, the wrong voter nearest to
its threshold steps all its counters towards the label. On a sample that is only just right, voters
sometimes step the counters that already agree. The counters are stored in bit planes (plane p holds
bit p of each), so that one vector instruction acts on 512 of them.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...words import Packed, Signs, unpack_signs, word_count
from ..layers.packing import pack_signs
from ..runtime.jit import helper, kernel, primitive
from ..runtime.threefry import RULE_STREAM, draw_words
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words, whole_vectors

_PLANES = 8
COIN_BITS = 16

_DRAWN_AT_ONCE = 256
_WORDS_A_CALL = 1 << 23
# The entries of `fixed`, which are constant during a run.
_INPUTS, _MIDPOINT, _QUORUM, _CHANCE, _GOAL, _SWEEPS, _TRIAL = range(7)
# The entries of `state`, from which the next call resumes.
_SWEEP, _POSITION, _IS_SCORING, _COST, _BEST, _DRAWN = range(6)


class Run:
    """One run from random weights. A voter says yes if its field exceeds `threshold`.

    A voter that is only just right is reinforced with the chance `chance` / 2 ** COIN_BITS.
    """

    def __init__(
        self,
        patterns: Packed,
        labels: Signs,
        costs: NDArray[np.int64],
        start: Signs,
        *,
        threshold: int,
        quorum: int,
        chance: int,
        goal: int,
        sweeps: int,
        trial: int,
        first_word: int,
    ) -> None:
        voters, inputs = start.shape
        words, padded = word_count(inputs), whole_vectors(word_count(inputs))
        self._inputs = inputs
        # Whole vectors are read, so a pattern runs on into the next; `valid` masks that.
        flat = np.concatenate([patterns.view(np.int64).ravel(), np.zeros(LANES, np.int64)])
        valid = np.zeros(padded, np.int64)
        valid[:words] = pack_signs(np.ones((1, inputs), bool)).view(np.int64)
        # Counters start on either side of the middle: 1000... or 0111...
        self._counters = np.zeros((voters, _PLANES, padded), np.int64)
        self._counters[:, :, :words] = pack_signs(-start).view(np.int64)[:, None]
        self._counters[:, -1, :words] = pack_signs(start).view(np.int64)
        self._best = self._counters[:, -1].copy()
        midpoint = threshold + (threshold + inputs + 1) % 2  # No field ever equals it.
        self._fixed = np.array([inputs, midpoint, quorum, chance, goal, sweeps, trial])
        self._state = np.array(
            [0, 0, 1, 0, costs.sum() + 1, first_word + -first_word % _DRAWN_AT_ONCE]
        )
        scratch = (
            np.arange(len(labels)),
            np.zeros(voters, np.int64),
            np.zeros(_DRAWN_AT_ONCE, np.int64),
        )
        self._arrays = (flat, labels, costs, valid, self._counters, self._best, *scratch)
        self._visits = max(1, _WORDS_A_CALL // (voters * padded))

    def steps(self, seed: int) -> Iterator[tuple[int, int]]:
        """Run, and after each kernel call yield the sweeps done and the lowest cost seen."""
        finished = False
        while not finished:
            finished = _visit(
                *self._arrays, self._fixed, self._state, np.uint64(seed), self._visits
            )
            yield int(self._state[_SWEEP]), int(self._state[_BEST])

    def best_rows(self) -> Signs:
        return unpack_signs(self._best[:, : word_count(self._inputs)].view(np.uint64), self._inputs)


@kernel
def _visit(
    patterns: Words,
    labels: Signs,
    costs: Words,
    valid: Words,
    counters: Words,
    best: Words,
    order: Words,
    margins: Words,
    drawn: Words,
    fixed: Words,
    state: Words,
    seed: np.uint64,
    visits: int,
) -> bool:
    """Alternate sweeps, each in a new order, with scoring. Return whether the run is over."""
    count, words = len(labels), (fixed[_INPUTS] + 63) >> 6
    for _ in range(visits):
        position = state[_POSITION]
        if state[_IS_SCORING] and (position == count or state[_COST] >= state[_BEST]):
            if state[_COST] < state[_BEST]:
                state[_BEST] = state[_COST]
                for voter in range(len(best)):
                    for word in range(words):
                        best[voter, word] = counters[voter, _PLANES - 1, word]
            if state[_BEST] <= fixed[_GOAL] or state[_SWEEP] == fixed[_SWEEPS]:
                return True
            state[_IS_SCORING], state[_POSITION] = 0, 0
        elif state[_IS_SCORING]:
            pattern = patterns[position * words :]
            if _spare_votes(pattern, labels[position], valid, counters, margins, fixed) < 0:
                state[_COST] += costs[position]
            state[_POSITION] += 1
        elif position == count:
            state[_IS_SCORING], state[_POSITION], state[_COST] = 1, 0, 0
            state[_SWEEP] += 1
        else:
            place = state[_DRAWN] % _DRAWN_AT_ONCE
            if place == 0:
                draw_words(drawn, seed, fixed[_TRIAL], RULE_STREAM, state[_DRAWN], _DRAWN_AT_ONCE)
            state[_DRAWN] += 1
            # One step of a Fisher-Yates shuffle. The word's top bits are a coin.
            other = position + ((drawn[place] & 0x7FFF_FFFF) * (count - position) >> 31)
            sample = order[other]
            order[other], order[position] = order[position], sample
            reinforce = (drawn[place] >> 32) & ((1 << COIN_BITS) - 1) < fixed[_CHANCE]
            pattern = patterns[sample * words :]
            _learn(pattern, labels[sample], reinforce, valid, counters, margins, fixed)
            state[_POSITION] += 1
    return False


@helper
def _spare_votes(
    pattern: Words, label: int, valid: Words, counters: Words, margins: Words, fixed: Words
) -> int:
    """The correct votes beyond those needed. Also write each voter's margin, which is odd."""
    voters = len(margins)
    spare = -fixed[_QUORUM] if label > 0 else fixed[_QUORUM] - voters - 1
    for voter in range(voters):
        distance = _distance(counters[voter, _PLANES - 1], pattern, valid, len(valid))
        margins[voter] = label * (fixed[_INPUTS] - 2 * distance - fixed[_MIDPOINT])
        spare += margins[voter] > 0
    return int(spare)


@helper
def _learn(
    pattern: Words,
    label: int,
    reinforce: bool,
    valid: Words,
    counters: Words,
    margins: Words,
    fixed: Words,
) -> None:
    spare = _spare_votes(pattern, label, valid, counters, margins, fixed)
    flip = -1 if label < 0 else 0
    if spare < 0:
        nearest = -1
        for voter in range(len(margins)):
            if margins[voter] < 0 and (nearest < 0 or margins[voter] > margins[nearest]):
                nearest = voter
        _step(counters[nearest], pattern, flip, -1, len(valid))
    elif spare == 0 and reinforce:
        for voter in range(len(margins)):
            if margins[voter] == 1:
                _step(counters[voter], pattern, flip, 0, len(valid))


@primitive
def _distance(code: Code, weights: Memory, pattern: Memory, valid: Memory, words: Value) -> Value:
    total = Variable(code.zeros())
    with code.loop(0, words, LANES) as word:
        total.value += (
            (weights.vector(word) ^ pattern.vector(word)) & valid.vector(word)
        ).popcount()
    return total.value.total()


@primitive
def _step(
    code: Code, planes: Memory, pattern: Memory, flip: Value, everywhere: Value, words: Value
) -> None:
    """Step counters towards pattern ^ flip: all, or only those whose weight agrees with it."""
    with code.loop(0, words, LANES) as word:
        up = pattern.vector(word) ^ flip
        bits = [planes.vector(words * plane + word) for plane in range(_PLANES)]
        carry = ~(bits[-1] ^ up) | everywhere
        for plane, bit in enumerate(bits):
            bits[plane], carry = bit ^ carry, carry & ~(bit ^ up)
        for plane, bit in enumerate(bits):
            planes[words * plane + word] = bit ^ carry  # A counter that wrapped is put back.
