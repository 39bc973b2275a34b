"""The last phase of the rule `anneal`: tabu search on the rounded rows, by a crew of threads.

A row fires when its Hamming distance from a pattern is below its limit, and then adds its sign to
the vote. A wrong sample has a penalty, which grows while it stays wrong. A row's prize on a sample
is the penalty that is saved if it fires there.

Each task of a stage proposes a better version of one row, with all others as they were when the
stage began. The proposals are then accepted or rejected in order, on the current votes. So the
result does not depend on which thread made which.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...words import Packed
from ..runtime.blocks import BLOCK, Blocks
from ..runtime.crew import claim, is_last, open_stage
from ..runtime.floats import as_conditions
from ..runtime.jit import helper, kernel, primitive, subroutine
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words
from .annealing import next_random

ROWS_A_STAGE = 16
# The first penalty of a wrong sample, for each vote that it lacks.
FIRST_PENALTY = 32
# In each sweep a wrong sample's penalty rises, and every penalty loses a share of its past rises.
# Faster rises create more errors than they remove.
_RISE, _FADING, _HIGHEST_PENALTY = 2, 0.003, 256
# The penalty of a sample that is right with no vote to spare.
_NARROW_PENALTY = 2
# The moves of one search. It looks only at patterns within _REACH flips of the row's limit.
_MOVES, _REACH = 60, 7
# A weight that has flipped is tabu for 1 to this many moves.
_LONGEST_REST = 4
_FORBIDDEN = -(1 << 15)
# With this few errors left the search never counts as stalled: a new attempt would cost far more.
_NEARLY_DONE = 4

RUN = np.dtype(
    [
        ("first", np.int64),  # The first row of the open stage.
        ("sweep", np.int64),  # Sweep 0 only counts the votes.
        ("sweeps", np.int64),
        ("cost", np.int64),
        ("best", np.int64),
        ("best_sweep", np.int64),
        ("goal", np.int64),
        ("random", np.int64),
        ("patience", np.int64),  # The most sweeps that may pass without a new best.
    ]
)


class Votes(NamedTuple):
    """What all threads share. `run` is one RUN. A row's last word holds its limit."""

    run: NDArray[np.void]
    crew: Words
    signs: Words
    rows: Words  # (rows, words + 1)
    best_rows: Words
    costs: Words  # Of each sample: positive where the vote must reach 1
    margins: NDArray[np.int32]  # By how many votes each sample is right. Below 0 it is wrong.
    importance: NDArray[np.float32]
    penalties: NDArray[np.float32]  # They grow while a sample stays wrong.
    proposals: Words  # (ROWS_A_STAGE, words + 1)
    fired: Words  # (ROWS_A_STAGE, 2, blocks): a bit for each pattern, before and after


class PolishScratch(NamedTuple):
    """The working memory of one thread. The candidates are the patterns near a row's limit."""

    near: Words  # (blocks,)
    fired: Words
    candidates: Packed  # (some blocks, words, 64)
    prizes: NDArray[np.int16]  # What is gained if the row fires on each candidate.
    edge: Words  # The candidates that one flip can change.
    row: Words
    gains: NDArray[np.int16]
    free_from: NDArray[np.int16]  # The move from which each weight may flip again.


@kernel
def polish(data: Blocks, votes: Votes, scratch: PolishScratch) -> None:
    """Do the tasks that this thread can claim."""
    task = claim(votes.crew)
    while task >= 0:
        _propose(data, votes, scratch, task)
        if is_last(votes.crew):
            open_stage(votes.crew, _next_stage(votes))
        task = claim(votes.crew)


@subroutine
def _propose(data: Blocks, votes: Votes, scratch: PolishScratch, task: int) -> None:
    run, proposal = votes.run[0], votes.proposals[task]
    blocks, words, _ = data.words.shape
    row = run["first"] + task
    before, after = votes.fired[task, 0], votes.fired[task, 1]
    _copy(proposal, votes.rows[row])
    _compare(before, scratch.near, data.words, blocks, words, proposal, _REACH)
    if run["sweep"] == 0:
        return
    sign, random = votes.signs[row], next_random(run["random"] + (row << 32) + row)
    for block in range(blocks):
        after[block] = 0
    is_new = _redeploy(data, votes, proposal, sign, -_gain(votes, before, after, sign), random)
    if not is_new:
        count = _collect(data, votes, scratch, before, sign)
        is_new = _search(scratch, proposal, data.inputs, count, random)
    if is_new:
        _compare(after, scratch.near, data.words, blocks, words, proposal, 0)
    else:
        _copy(after, before)


@subroutine
def _redeploy(data: Blocks, votes: Votes, row: Words, sign: int, worth: int, random: int) -> bool:
    """Replace a row of little worth by the pattern of a wrong sample, which no search may reach."""
    count = len(votes.costs)
    if worth >= _HIGHEST_PENALTY:
        return False
    for step in range(count):
        pattern = (step + (random >> 32 & 0x7FFF_FFFF)) % count
        if votes.margins[pattern] < 0 and _prize(votes, pattern, sign, 0) > max(worth, 0):
            for word in range(len(row) - 1):
                row[word] = data.words[pattern >> 6, word, pattern & 63]
            row[len(row) - 1] = 1
            return True
    return False


@subroutine
def _collect(data: Blocks, votes: Votes, scratch: PolishScratch, fired: Words, sign: int) -> int:
    """Copy out the near patterns on which the row matters, and return how many fitted."""
    count = 0
    for block in range(len(fired)):
        near = scratch.near[block]
        while near and count < len(scratch.prizes):
            bit = _lowest_bit(near)
            near &= near - 1
            prize = _prize(votes, block * BLOCK + bit, sign, fired[block] >> bit & 1)
            scratch.prizes[count] = prize
            for word in range(data.words.shape[1]):
                scratch.candidates[count >> 6, word, count & 63] = data.words[block, word, bit]
            count += prize != 0
    return count


@helper
def _prize(votes: Votes, pattern: int, sign: int, fires: int) -> int:
    """What is gained if a row fires on the pattern rather than not."""
    help_given = sign * int(np.sign(votes.costs[pattern]))
    worse_margin = votes.margins[pattern] - help_given * fires - (help_given < 0)
    if worse_margin < 0:
        return help_given * int(votes.penalties[pattern] * votes.importance[pattern])
    return help_given * _NARROW_PENALTY * int(worse_margin == 0)


@subroutine
def _search(scratch: PolishScratch, best: Words, inputs: int, count: int, random: int) -> bool:
    """Repeatedly make the best move that is not tabu. Return whether `best` was replaced."""
    row, gains, free_from = scratch.row, scratch.gains, scratch.free_from
    blocks, words = -(-count // BLOCK), len(row) - 1
    _copy(row, best)
    for index in range(inputs + 1):
        free_from[index] = 0
    gained = most_gained = 0
    is_replaced = False
    for turn in range(_MOVES):
        _compare(scratch.fired, scratch.near, scratch.candidates, blocks, words, row, 1)
        edges = by_firing = by_silence = 0
        for block in range(blocks):
            near = scratch.near[block]
            while near and block * BLOCK + _lowest_bit(near) < count:
                candidate = block * BLOCK + _lowest_bit(near)
                near &= near - 1
                scratch.edge[edges] = candidate
                edges += 1
                fires = scratch.fired[block] >> (candidate & 63) & 1
                by_firing += scratch.prizes[candidate] * (1 - fires)
                by_silence -= scratch.prizes[candidate] * fires
        _flip_gains(
            gains, scratch.candidates, scratch.prizes, scratch.edge, edges, words, row, by_firing
        )
        random = next_random(random)
        # The gain comes first, and ties fall to an order of the weights that is drawn anew.
        shuffle, choice = np.int32(random >> 48 & 0x7FFF), np.int32(_FORBIDDEN << 15)
        for index in range(inputs):
            gain = gains[index] if free_from[index] <= np.int16(turn) else np.int16(_FORBIDDEN)
            choice = max(choice, np.int32(np.int32(gain) << 15 | np.int32(index) ^ shuffle))
        gain, moved, change = int(choice >> 15), int(choice ^ shuffle) & 0x7FFF, 0
        if free_from[inputs] <= turn:
            if by_firing > gain and row[words] < inputs:
                gain, moved, change = by_firing, inputs, 1
            if by_silence > gain and row[words] > 1:
                gain, moved, change = by_silence, inputs, -1
        if gain == _FORBIDDEN:
            continue
        if change:
            row[words] += change
        else:
            row[moved >> 6] ^= 1 << (moved & 63)
        free_from[moved] = turn + 2 + (random >> 32 & 0xFFFF) % _LONGEST_REST
        gained += gain
        if gained >= most_gained:
            most_gained, is_replaced = gained, True
            _copy(best, row)
    return is_replaced


@subroutine
def _next_stage(votes: Votes) -> int:
    """Accept the proposals that still gain, and return the number of the next stage's tasks."""
    run = votes.run[0]
    tasks = min(ROWS_A_STAGE, len(votes.rows) - run["first"])
    for task in range(tasks):
        row, before, after = run["first"] + task, votes.fired[task, 0], votes.fired[task, 1]
        if run["sweep"] == 0:
            for block in range(len(after)):
                after[block], before[block] = before[block], 0
        if run["sweep"] == 0 or _gain(votes, before, after, votes.signs[row]) >= 0:
            _copy(votes.rows[row], votes.proposals[task])
            _recount(votes, before, after, votes.signs[row])
    run["first"] = (run["first"] + tasks) % len(votes.rows)
    run["sweep"] += run["first"] == 0
    if run["sweep"] > 0 and run["cost"] < run["best"]:
        run["best"], run["best_sweep"] = run["cost"], run["sweep"]
        for row in range(len(votes.rows)):
            _copy(votes.best_rows[row], votes.rows[row])
    if run["first"] == 0:
        run["random"] = next_random(run["random"])
        for pattern in range(len(votes.margins)):
            penalty = votes.penalties[pattern]
            penalty += _RISE * (votes.margins[pattern] < 0) - _FADING * (penalty - FIRST_PENALTY)
            votes.penalties[pattern] = min(penalty, _HIGHEST_PENALTY)
    lacking = run["best"] - run["goal"]
    is_stalled = lacking > _NEARLY_DONE and run["sweep"] > run["best_sweep"] + run["patience"]
    if lacking <= 0 or is_stalled or run["sweep"] > run["sweeps"]:
        return 0
    return min(ROWS_A_STAGE, len(votes.rows) - run["first"])


@subroutine
def _gain(votes: Votes, before: Words, after: Words, sign: int) -> int:
    gain = 0
    for block in range(len(before)):
        changed = before[block] ^ after[block]
        while changed:
            bit = _lowest_bit(changed)
            changed &= changed - 1
            fires = before[block] >> bit & 1
            gain += _prize(votes, block * BLOCK + bit, sign, fires) * (1 - 2 * fires)
    return gain


@subroutine
def _recount(votes: Votes, before: Words, after: Words, sign: int) -> None:
    for block in range(len(before)):
        changed = before[block] ^ after[block]
        while changed:
            bit = _lowest_bit(changed)
            changed &= changed - 1
            pattern = block * BLOCK + bit
            cost, old = votes.costs[pattern], votes.margins[pattern]
            new = old + sign * np.sign(cost) * (1 - 2 * (before[block] >> bit & 1))
            votes.margins[pattern] = new
            votes.run[0]["cost"] += abs(cost) * (int(new < 0) - int(old < 0))


@subroutine
def _copy(target: Words, source: Words) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@primitive
def _lowest_bit(code: Code, word: Value) -> Value:
    return word.trailing_zeros()


@primitive
def _compare(
    code: Code,
    fired: Memory,
    near: Memory,
    patterns: Memory,
    blocks: Value,
    words: Value,
    row: Memory,
    reach: Value,
) -> None:
    """Mark the patterns on which the row fires, and those within `reach` flips of its limit."""
    limit, parts = row[words], range(0, BLOCK, LANES)
    with code.loop(0, blocks) as block:
        sums = [Variable(code.zeros()) for _ in parts]
        with code.loop(0, words) as word:
            for total, at in zip(sums, parts, strict=True):
                bits = patterns.vector((block * words + word) * BLOCK + at)
                total.value += (bits ^ row[word]).popcount()
        for byte, total in enumerate(sums):
            distance, place = total.value, block * LANES + byte
            fired.viewed(8)[place] = (distance < limit).as_bits()
            is_near = (distance < limit + reach) & ~(distance < limit - reach)
            near.viewed(8)[place] = is_near.as_bits()


@primitive
def _flip_gains(
    code: Code,
    gains: Memory,
    candidates: Memory,
    prizes: Memory,
    edge: Memory,
    edges: Value,
    words: Value,
    row: Memory,
    by_firing: Value,
) -> None:
    """What flipping each weight gains, modulo 2^16.

    A flip moves the row away from the patterns that agree with the weight, and towards the others.
    So it gains what firing on all the silent ones would, less the prizes of those that agree.
    """
    halves = range(2)
    with code.loop(0, words) as word:
        sums = [Variable(by_firing.resize(16).spread(32)) for _ in halves]
        with code.loop(0, edges) as index:
            candidate = edge[index]
            at = ((candidate >> 6) * words + word) * BLOCK + (candidate & 63)
            agree = ~(candidates[at] ^ row[word])
            for half, total in zip(halves, sums, strict=True):
                chosen = as_conditions((agree >> 32 * half).resize(32))
                total.value = chosen.choose(total.value - prizes[candidate], total.value)
        for half, total in zip(halves, sums, strict=True):
            gains[word * BLOCK + 32 * half] = total.value
