"""Tries every network of a small architecture, for the rule `exact`.

A network's cost is the sum of the costs of the samples that it gets wrong. Each kernel can be
resumed, and keeps the cheapest network that it has found.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...words import Signs
from ..layers.packing import pack_signs
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words

# The 512 bits of a vector stand for all settings of the lowest 9 weights, which are tried at once.
_LOW_BITS = 9
_MOST_INPUTS = 32
_STEPS_A_CALL = 1 << 21
# The entries of `state`, from which the next call resumes.
_NEXT, _BEST, _BEST_WEIGHTS = range(3)


def neuron_search(
    patterns: Words, labels: Signs, costs: Words, inputs: int, margin: int, goal: int
) -> Iterator[tuple[float, int, int]]:
    """Try every neuron. Keep yielding the share searched, the lowest cost and its weight bits."""
    total = 1 << max(inputs - _LOW_BITS, 0)
    exists = pack_signs(np.arange(1 << _LOW_BITS)[None] < 1 << inputs).view(np.int64).ravel()
    state, counters = np.array([0, costs.sum() + 1, 0]), np.zeros(64 * LANES, np.int64)
    # A negative sample must lie beyond `reach`, and a positive one within a shorter distance. Bits
    # that no weight matches make up the difference, so the kernel needs only one limit.
    reach = (inputs + margin - 1) // 2
    unmatched = (1 << reach - (inputs - max(margin, 1)) // 2) - 1 << _MOST_INPUTS
    patterns = patterns | np.where(labels > 0, unmatched, 0)
    arrays = (patterns, labels.astype(np.int64) >> 1, costs, _near(), exists, counters)
    while True:
        stop = min(total, state[_NEXT] + 1 + _STEPS_A_CALL // (len(labels) + 1))
        _try_neurons(arrays, state, reach, goal, stop)
        yield state[_NEXT] / total, int(state[_BEST]), int(state[_BEST_WEIGHTS])
        if state[_NEXT] == total or state[_BEST] <= goal:
            return


@cache
def _near() -> Words:
    """Entry [x, k] has bit w set if the low bits w and x differ in fewer than k places."""
    values = np.arange(1 << _LOW_BITS)
    distances = np.bitwise_count(values[:, None, None] ^ values)
    near = distances < np.arange(_LOW_BITS + 2)[:, None]
    return pack_signs(near.reshape(-1, len(values))).view(np.int64).ravel()


@kernel
def _try_neurons(arrays: tuple[Words, ...], state: Words, reach: int, goal: int, stop: int) -> None:
    """Try high weight bits up to `stop`. A neuron fires within distance `reach` of its weights.

    `arrays` are those that `_first_within` takes.
    """
    patterns, negative, costs = arrays[:3]
    while state[_NEXT] < stop and state[_BEST] > goal:
        high, budget, planes = state[_NEXT], state[_BEST] - 1, 0
        while budget >> planes:
            planes += 1
        low = _first_within(*arrays, len(costs), high, reach, budget, planes)
        if low < 0:
            state[_NEXT] += 1
            continue
        # The same high bits are then tried again, for something cheaper still.
        state[_BEST], state[_BEST_WEIGHTS] = 0, high << _LOW_BITS | low
        for sample in range(len(costs)):
            fires = _popcount(patterns[sample] ^ state[_BEST_WEIGHTS]) <= reach
            if fires == (negative[sample] != 0):
                state[_BEST] += costs[sample]


@primitive
def _popcount(code: Code, word: Value) -> Value:
    return word.popcount()


@primitive
def _first_within(
    code: Code,
    patterns: Memory,
    negative: Memory,
    costs: Memory,
    near: Memory,
    exists: Memory,
    counters: Memory,
    count: Value,
    high: Value,
    reach: Value,
    budget: Value,
    planes: Value,
) -> Value:
    """The first low bits with which the weights cost at most `budget`, or -1.

    Each of the 512 settings has a counter in bit planes, which overflows when it passes the budget.
    """
    with code.loop(0, planes) as plane:
        counters[plane * LANES] = ((budget >> plane & 1) - 1).spread(LANES)
    alive, sample = Variable(exists.vector(0)), Variable(code.constant(0))

    def goes_on() -> Value:
        return (sample.value < count) & (alive.value.equals(0).as_bits().resize(64) & 0xFF < 0xFF)

    with code.repeat_while(goes_on):
        pattern, cost = patterns[sample.value], costs[sample.value]
        left = (reach + 1 - (pattern >> _LOW_BITS ^ high).popcount()).at_most(_LOW_BITS + 1)
        entry = (pattern & (1 << _LOW_BITS) - 1) * (_LOW_BITS + 2) + (left < 0).choose(0, left)
        wrong = near.vector(entry * LANES) ^ ~negative[sample.value]
        carry = Variable(code.zeros())
        with code.loop(0, planes) as plane:
            held, added = counters.vector(plane * LANES), wrong & ~((cost >> plane & 1) - 1)
            counters[plane * LANES] = held ^ added ^ carry.value
            carry.value = held & added | carry.value & (held ^ added)
        alive.value &= ~(carry.value | wrong & (budget < cost).choose(-1, 0))
        sample.value += 1

    first = Variable(code.constant(-1))
    for lane in reversed(range(LANES)):
        word = alive.value.lane(lane)
        first.value = word.equals(0).choose(first.value, word.trailing_zeros() + 64 * lane)
    return first.value


def sum_search(
    options: NDArray[np.int8], slots: list[range], needs: Words, costs: Words, goal: int
) -> Iterator[tuple[float, int, list[int]]]:
    """Pick a row of `options` for each slot, so that column p adds up to at least `needs[p]`.

    Keeps yielding the approximate share searched, the lowest cost of the columns that fall short,
    and the picks with that cost. Neighbouring slots with the same range are interchangeable, so
    their picks are tried only in rising order.
    """
    # Row d is the surplus over `needs` if the picks before slot d stay and all others are ideal.
    hopes = np.zeros((len(slots) + 1, len(needs)), np.int8)
    tops = np.array([options[slot.start : slot.stop].max(axis=0) for slot in slots])
    hopes[0] = tops.sum(axis=0) - needs
    bounds = np.array([[slot.start, slot.stop] for slot in slots])
    picks, best = bounds[:, 0].copy(), bounds[:, 0].copy()
    state = np.array([0, costs.sum() + 1])
    while state[_NEXT] >= 0 and state[_BEST] > goal:
        steps = 1 + 8 * _STEPS_A_CALL // (len(needs) + 16)
        _try_sums(options, tops, bounds, costs, hopes, picks, best, state, goal, steps)
        yield float(picks[0] / len(slots[0])), int(state[_BEST]), best.tolist()


@kernel
def _try_sums(
    options: NDArray[np.int8],
    tops: NDArray[np.int8],
    bounds: Words,
    costs: Words,
    hopes: NDArray[np.int8],
    picks: Words,
    best: Words,
    state: Words,
    goal: int,
    steps: int,
) -> None:
    """Search depth first. A column whose hope is below 0 must fail, which prunes most branches."""
    slot = state[_NEXT]
    for _ in range(steps):
        if picks[slot] == bounds[slot, 1]:
            slot -= 1
            if slot < 0:
                break
            picks[slot] += 1
            continue
        cost = 0
        for column in range(len(costs)):
            hope = hopes[slot, column] + options[picks[slot], column] - tops[slot, column]
            hopes[slot + 1, column] = hope
            cost += costs[column] if hope < 0 else 0
        if cost >= state[_BEST]:
            picks[slot] += 1
        elif slot + 1 < len(picks):
            slot += 1
            is_alike = bounds[slot, 0] == bounds[slot - 1, 0]
            picks[slot] = picks[slot - 1] if is_alike else bounds[slot, 0]
        else:
            state[_BEST] = cost
            for each in range(len(picks)):
                best[each] = picks[each]
            if cost <= goal:
                break
    state[_NEXT] = slot
