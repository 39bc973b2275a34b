"""SBPI (Baldassi, Braunstein, Brunel and Zecchina, 2007) for a committee of voters.

Each weight is the top bit of a saturating counter. On a wrong sample, the wrong voter nearest to
its threshold steps all its counters towards the label. On a sample that is only just right, voters
sometimes step the counters that already agree. The counters are stored in bit planes (plane p holds
bit p of each), so that one vector instruction acts on 512 of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...words import Packed, Signs, word_count
from ..layers.packing import pack_signs
from ..runtime.jit import helper, kernel, primitive
from ..runtime.threefry import RULE_STREAM, draw_words
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words, whole_vectors
from ..trials.draws import stream_words

_PLANES = 8
COIN_BITS = 16

_DRAWN_AT_ONCE = 256
_WORDS_A_CALL = 1 << 23
# The entries of `state`, from which the next call resumes.
_SWEEP, _POSITION, _IS_SCORING, _COST, _BEST, _DRAWN = range(6)


class SbpiSettings(NamedTuple):
    """What stays the same throughout a run."""

    seed: np.uint64
    trial: int
    inputs: int
    # A voter is right if its field lies past the one for the label. No field ever equals them.
    yes_above: int
    no_below: int
    quorum: int
    chance: int  # Of reinforcing a voter that is only just right, times 2 ** COIN_BITS.
    goal: int
    sweeps: int


class _Voters(NamedTuple):
    counters: Words  # (voters, _PLANES, words)
    margins: Words  # Of each voter, on the latest sample.
    valid: Words  # Whole vectors are read, so a pattern runs on into the next. This masks that.
    best: Words  # The best weights so far.


def sbpi_search(
    patterns: Packed, labels: Signs, costs: Words, count: int, fixed: SbpiSettings
) -> Iterator[tuple[int, int, Packed]]:
    """Train `count` random voters. Keep yielding the sweeps done, the lowest cost and its rows."""
    words = word_count(fixed.inputs)
    valid = np.zeros(whole_vectors(words), np.int64)
    valid[:words] = pack_signs(np.ones((1, fixed.inputs), bool)).view(np.int64)
    start = stream_words(int(fixed.seed), fixed.trial, RULE_STREAM, count * words).view(np.int64)
    # Counters start on either side of the middle: 1000... or 0111...
    counters = np.zeros((count, _PLANES, len(valid)), np.int64)
    counters[:, :, :words] = ~start.reshape(count, 1, words) & valid[:words]
    counters[:, -1] ^= valid
    voters = _Voters(counters, np.zeros(count, np.int64), valid, counters[:, -1].copy())
    flat = np.append(patterns.view(np.int64), np.zeros(LANES, np.int64))
    order, drawn = np.arange(len(labels)), np.zeros(_DRAWN_AT_ONCE, np.int64)
    state = np.array([0, 0, 1, 0, costs.sum() + 1, len(start) + -len(start) % _DRAWN_AT_ONCE])
    visits, finished = max(1, _WORDS_A_CALL // voters.best.size), False
    while not finished:
        finished = _visit(flat, labels, costs, voters, order, drawn, fixed, state, visits)
        yield int(state[_SWEEP]), int(state[_BEST]), voters.best[:, :words].view(np.uint64)


@kernel
def _visit(
    patterns: Words,
    labels: Signs,
    costs: Words,
    voters: _Voters,
    order: Words,
    drawn: Words,
    fixed: SbpiSettings,
    state: Words,
    visits: int,
) -> bool:
    """Alternate sweeps, each in a new order, with scoring. Return whether the run is over."""
    count, words = len(labels), (fixed.inputs + 63) >> 6
    for _ in range(visits):
        position = state[_POSITION]
        if state[_IS_SCORING] and (position == count or state[_COST] >= state[_BEST]):
            if state[_COST] < state[_BEST]:
                state[_BEST] = state[_COST]
                for voter in range(len(voters.best)):
                    for word in range(words):
                        voters.best[voter, word] = voters.counters[voter, _PLANES - 1, word]
            if state[_BEST] <= fixed.goal or state[_SWEEP] == fixed.sweeps:
                return True
            state[_IS_SCORING], state[_POSITION] = 0, 0
        elif state[_IS_SCORING]:
            if _spare_votes(patterns[position * words :], labels[position], voters, fixed) < 0:
                state[_COST] += costs[position]
            state[_POSITION] += 1
        elif position == count:
            state[_IS_SCORING], state[_POSITION], state[_COST] = 1, 0, 0
            state[_SWEEP] += 1
        else:
            place = state[_DRAWN] % _DRAWN_AT_ONCE
            if place == 0:
                draw_words(
                    drawn, fixed.seed, fixed.trial, RULE_STREAM, state[_DRAWN], _DRAWN_AT_ONCE
                )
            state[_DRAWN] += 1
            # One step of a Fisher-Yates shuffle. The word's top bits are a coin.
            other = position + ((drawn[place] & 0x7FFF_FFFF) * (count - position) >> 31)
            sample = order[other]
            order[other], order[position] = order[position], sample
            reinforce = (drawn[place] >> 32) & ((1 << COIN_BITS) - 1) < fixed.chance
            _learn(patterns[sample * words :], labels[sample], reinforce, voters, fixed)
            state[_POSITION] += 1
    return False


@helper
def _spare_votes(pattern: Words, label: int, voters: _Voters, fixed: SbpiSettings) -> int:
    """The correct votes beyond those needed. Also write each voter's margin, which is odd."""
    counters, margins, valid, _ = voters
    spare = -fixed.quorum if label > 0 else fixed.quorum - len(margins) - 1
    cut = fixed.yes_above if label > 0 else fixed.no_below
    for voter in range(len(margins)):
        distance = _distance(counters[voter, _PLANES - 1], pattern, valid, len(valid))
        margins[voter] = label * (fixed.inputs - 2 * distance - cut)
        spare += margins[voter] > 0
    return int(spare)


@helper
def _learn(
    pattern: Words, label: int, reinforce: bool, voters: _Voters, fixed: SbpiSettings
) -> None:
    counters, margins, valid, _ = voters
    spare = _spare_votes(pattern, label, voters, fixed)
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
