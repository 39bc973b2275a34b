"""The gradient steps of the rule `anneal`, as stages for a crew of threads (runtime/crew.py).

Each weight is relaxed to a mean in [-1, 1], so each row fires with some chance, and adds its sign
to the vote if it does. Steps with momentum raise the chance that the vote gives each label, while
the means are gradually forced out to +-1. Rows are stored in tiles of 32, one row to a lane.

A step has two stages. In the first, each task takes a few blocks of the batch, and adds their pulls
on the weights to its own thread's gradient. In the second, each task moves a tile of rows. The
gradients are integers, so the result does not depend on which thread took which task.

Both matrix products of a step have bits as one factor. They are computed as sums of 16-bit
integers, looked up four bits at a time. A sum that would overflow saturates, which only makes the
step less exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.blocks import BLOCK, Blocks
from ..runtime.crew import claim, is_last, open_stage
from ..runtime.floats import WIDTH, Floats, Real, totals
from ..runtime.jit import kernel, primitive, subroutine
from ..runtime.vectors import Code, Memory, Value, Variable, Words

TILE = 32
# A table has the 16 sums of each of a word's 16 groups of four terms.
TABLE = 16 * 16 * TILE
# The integers that stand for a mean of 1, and for a pull of 1.
MEAN_ONE, PULL_ONE = 32, 512
# A field that is this many deviations from its threshold is certain.
REACH = 3.9

# The fields of `Means.rows`. A row's position on a pattern, from -1 (certainly silent) to 1
# (certainly firing), is SLOPE * sum + OFFSET.
SLOPE, OFFSET, SIGN, THRESHOLD, MOMENTUM, ROW_FIELDS = range(6)
# The fields of `Means.weights`. A weight's mean is its latent value, limited to [-1, 1].
LATENT, VELOCITY, WEIGHT_FIELDS = range(3)
# The entries of `Means.numbers`: the mean square q that each row's means should have, the root mean
# square of their step, how much faster a threshold moves, and what is added to the vote's margin
# and to its variance.
FIRMNESS, STRIDE, THRESHOLD_STRIDE, MARGIN, BLUR, NUMBERS = range(6)

INERTIA = 0.8
# A latent value may pass 1, so that noise alone does not move a weight that has reached +-1.
LATENT_LIMIT = 1.25
# Added to a field's variance, which would otherwise fall to 0 as the means reach +-1.
FIELD_BLUR = 0.09

BLOCKS_A_TASK = 4
FIRST_FIRMNESS, _LAST_FIRMNESS = 0.3, 0.999
_STRIDE_POWER = 0.28

_HALVES = (0, WIDTH)
_FURTHEST = 6.0
_STRONGEST_PULL = 16
_LARGEST_RESCALING = 0.2
# The chance to fire, less a half, is the position times this polynomial in its square. It is the
# integral of the bell (1 - position^2)^5, which is close to a normal one and far cheaper.
CHANCE = tuple(693 / 512 * c for c in (1, -5 / 3, 2, -10 / 7, 5 / 9, -1 / 11))

RUN = np.dtype(
    [
        ("step", np.int64),
        ("batches", np.int64),  # In an epoch.
        ("first", np.int64),  # The batch is order[first:end].
        ("end", np.int64),
        ("is_moving", np.int64),  # Which of a step's two stages is open.
        ("random", np.int64),
        ("progress", np.float64),  # From 0 to 1.
        ("pace", np.float64),  # The progress of one step.
        ("stride", np.float64),  # The size of a step while all means are 0.
    ]
)


class Means(NamedTuple):
    """What all threads share. `run` is one RUN."""

    run: NDArray[np.void]
    crew: Words
    numbers: Floats
    order: Words  # The blocks, shuffled for each epoch.
    importance: Floats  # (blocks, 64): positive where the vote must reach 1
    weights: Floats  # (tiles, inputs, WEIGHT_FIELDS, TILE)
    rows: Floats  # (tiles, ROW_FIELDS, TILE)
    levels: NDArray[np.int16]  # (tiles, words, 64 * TILE): the means as integers
    gradients: NDArray[np.int32]  # (threads, tiles, (inputs + 1) * TILE)


class StepScratch(NamedTuple):
    """The working memory of one thread."""

    table: NDArray[np.int16]
    fields: NDArray[np.int16]  # (tiles, BLOCKS_A_TASK, 64 * TILE), and then the pulls on them
    sums: NDArray[np.int16]  # (inputs * TILE,)
    moments: Floats  # (BLOCKS_A_TASK, 64 * 2 * WIDTH)
    slopes: Floats  # (BLOCKS_A_TASK, 2 * 64)


@kernel
def anneal(data: Blocks, means: Means, scratch: StepScratch, worker: int) -> None:
    """Do the tasks that this thread can claim. `worker` numbers its gradient."""
    run = means.run[0]
    task = claim(means.crew)
    while task >= 0:
        if run["is_moving"]:
            _move_tile(data, means, task)
        else:
            first = run["first"] + task * BLOCKS_A_TASK
            blocks = means.order[first : min(first + BLOCKS_A_TASK, run["end"])]
            _gather_pulls(data, means, scratch, blocks, means.gradients[worker])
        if is_last(means.crew):
            open_stage(means.crew, _next_stage(means))
        task = claim(means.crew)


@subroutine
def _next_stage(means: Means) -> int:
    """Prepare the next stage, and return the number of its tasks."""
    run = means.run[0]
    run["is_moving"] = 1 - run["is_moving"]
    if run["is_moving"]:
        run["progress"] = min(1.0, run["progress"] + run["pace"])
        firmness = _LAST_FIRMNESS - (_LAST_FIRMNESS - FIRST_FIRMNESS) * (1 - run["progress"]) ** 2
        means.numbers[FIRMNESS] = firmness
        means.numbers[STRIDE] = run["stride"] * (1 - firmness) ** _STRIDE_POWER
        return len(means.rows)
    if run["progress"] > 1 - run["pace"] / 2:
        return 0
    run["step"] += 1
    order, batch = means.order, run["step"] % run["batches"]
    run["first"] = len(order) * batch // run["batches"]
    run["end"] = len(order) * (batch + 1) // run["batches"]
    if batch == 0:
        for last in range(len(order) - 1, 0, -1):
            run["random"] = next_random(run["random"])
            other = (run["random"] >> 32 & 0x7FFF_FFFF) % (last + 1)
            order[last], order[other] = order[other], order[last]
    return int(run["end"] - run["first"] + BLOCKS_A_TASK - 1) // BLOCKS_A_TASK


@subroutine
def next_random(state: int) -> int:
    """Step a linear congruential generator of 64 bits. Only the upper bits are random enough."""
    return state * 6364136223846793005 + 1442695040888963407


@subroutine
def _gather_pulls(
    data: Blocks, means: Means, scratch: StepScratch, blocks: Words, gradient: NDArray[np.int32]
) -> None:
    table, fields, inputs = scratch.table, scratch.fields, data.inputs
    tiles, words, _ = means.levels.shape
    for tile in range(tiles):
        for word in range(words):
            _tabulate(table, means.levels[tile, word])
            for at in range(len(blocks)):
                _look_up(fields[tile, at], table, data.words[blocks[at], word], BLOCK, word == 0)
        for at in range(len(blocks)):
            _vote(scratch.moments[at], fields[tile, at], means.rows[tile])
    for at in range(len(blocks)):
        _judge(scratch.slopes[at], scratch.moments[at], means.importance[blocks[at]], means.numbers)
    for tile in range(tiles):
        total = gradient[tile, inputs * TILE :]
        for at in range(len(blocks)):
            _pull(fields[tile, at], total, means.rows[tile], scratch.slopes[at])
            _tabulate(table, fields[tile, at])
            _look_up(scratch.sums, table, data.by_input[blocks[at]], inputs, at == 0)
        _widen(gradient[tile], scratch.sums, inputs)


@subroutine
def _move_tile(data: Blocks, means: Means, tile: int) -> None:
    gradient, rows = means.gradients[0, tile], means.rows[tile]
    for worker in range(1, len(means.gradients)):
        part = means.gradients[worker, tile]
        for index in range(len(part)):
            gradient[index] += part[index]
            part[index] = 0
    size = 0
    for lane in range(TILE):
        size += data.inputs * (rows[SIGN, lane] != 0)
    weights, levels = means.weights[tile], means.levels[tile]
    _move(weights, rows, levels, gradient, data.centres, means.numbers, data.inputs, size)
    for index in range(len(gradient)):
        gradient[index] = 0


@primitive
def _tabulate(code: Code, table: Memory, terms: Memory) -> None:
    """Fill `table` with the 16 subset sums of each group of four among 64 vectors of terms."""
    with code.loop(0, 16) as group:
        sums = [code.constant(0).resize(16).spread(TILE)]
        for bit in range(4):
            term = terms.vector((group * 4 + bit) * TILE, TILE)
            sums += [total.add_saturating(term) for total in sums]
        for entry, total in enumerate(sums):
            table[(group * 16 + entry) * TILE] = total


@primitive
def _look_up(
    code: Code, sums: Memory, table: Memory, words: Memory, count: Value, is_first: Value
) -> None:
    """To each of `count` vectors of sums, add the terms that its word's bits select.

    If `is_first`, the sums start from 0.
    """
    kept = (is_first - 1).resize(16)
    with code.loop(0, count) as index:
        word = words[index]
        parts = [sums.vector(index * TILE, TILE) & kept]
        parts += [
            (table + group * 16 * TILE).vector((word >> 4 * group & 15) * TILE, TILE)
            for group in range(16)
        ]
        while len(parts) > 1:
            parts = [*parts[2:], parts[0].add_saturating(parts[1])]
        sums[index * TILE] = parts[0]


def _positions(fields: Memory, pattern: Value, rows: list[list[Real]]) -> Iterator[Real]:
    for half, row in zip(_HALVES, rows, strict=True):
        total = Real.of_integers(fields.vector(pattern * TILE + half, WIDTH))
        yield (total * row[SLOPE] + row[OFFSET]).clip(1)


def _rows(rows: Memory) -> list[list[Real]]:
    return [[Real.load(rows, at * TILE + half) for at in range(SIGN + 1)] for half in _HALVES]


@primitive
def _vote(code: Code, moments: Memory, fields: Memory, rows: Memory) -> None:
    """For a block of patterns, add each row's part of the vote's mean and variance, by lane."""
    tile = _rows(rows)
    with code.loop(0, BLOCK) as pattern:
        at = pattern * (2 * WIDTH)
        mean, variance = Real.load(moments, at), Real.load(moments, at + WIDTH)
        for position, row in zip(_positions(fields, pattern, tile), tile, strict=True):
            chance = position * (position * position).polynomial(CHANCE) + 0.5
            mean += chance * row[SIGN]
            variance += chance * (1 - chance)
        mean.store(moments, at)
        variance.store(moments, at + WIDTH)


@primitive
def _judge(
    code: Code, slopes: Memory, moments: Memory, importance: Memory, numbers: Memory
) -> None:
    """Find how the log chance of each label changes with the vote's mean and variance.

    `importance` is positive where the vote must reach 1. The moments are reset to 0.
    """
    with code.loop(0, BLOCK, WIDTH) as first:
        places = [(first + pattern) * (2 * WIDTH) for pattern in range(WIDTH)]
        mean, variance = (totals([Real.load(moments, at + k) for at in places]) for k in _HALVES)
        for at in places:
            for k in _HALVES:
                Real.constant(code, 0).store(moments, at + k)
        weight = Real.load(importance, first)
        label = Real.constant(code, 1).where(weight > 0, -1)
        sharpness = 1 / (abs(variance) + Real.repeat(numbers, BLUR)).sqrt()
        z = ((label * (mean - 0.5) + Real.repeat(numbers, MARGIN)) * sharpness).clip(_FURTHEST)
        density, chance, _ = z.normal()
        force = density / chance * sharpness * (PULL_ONE * CHANCE[0] / REACH)
        (force * weight).store(slopes, first)
        (force * abs(weight) * z * sharpness).store(slopes, first + BLOCK)


@primitive
def _pull(code: Code, fields: Memory, total: Memory, rows: Memory, slopes: Memory) -> None:
    """Replace a block's fields by each sample's pull on them, and add the pulls to `total`."""
    tile = _rows(rows)
    with code.loop(0, BLOCK) as pattern:
        by_mean, by_variance = Real.repeat(slopes, pattern), Real.repeat(slopes, pattern + BLOCK)
        pulls = []
        for position, row in zip(_positions(fields, pattern, tile), tile, strict=True):
            square = position * position
            lead, rest = position * square.polynomial(CHANCE), 1 - square
            force = (
                (rest * rest) * (rest * rest) * rest * (by_mean * row[SIGN] + by_variance * lead)
            )
            pulls.append(force.clip(_STRONGEST_PULL * PULL_ONE).rounded())
        both = pulls[0].shuffle(pulls[1], range(TILE))
        fields[pattern * TILE] = both.resize(16)
        total[0] = total.vector(0, TILE) + both


@primitive
def _widen(code: Code, gradient: Memory, sums: Memory, count: Value) -> None:
    """Add 16-bit sums to 32-bit ones, whose total does not depend on the order."""
    with code.loop(0, count * TILE, TILE) as at:
        gradient[at] = gradient.vector(at, TILE) + sums.vector(at, TILE).extend(32)


@primitive
def _move(
    code: Code,
    weights: Memory,
    rows: Memory,
    levels: Memory,
    gradient: Memory,
    centres: Memory,
    numbers: Memory,
    inputs: Value,
    size: Value,
) -> None:
    """Step a tile's means and thresholds, and rescale each row so that its mean square is q.

    `gradient` has the pulls summed over the patterns where each input is on, and then over all.
    `size` is the number of weights in the rows that exist. An input counts by its variance, so a
    constant one plays no part. `levels` gets the means as integers.
    """
    zero = Real.constant(code, 0)

    def number(index: int) -> Real:
        return Real.repeat(numbers, index)

    def place(index: Value, field: int, half: Value) -> Value:
        return (index * WEIGHT_FIELDS + field) * TILE + half

    def spread(index: Value) -> Real:
        centre = Real.repeat(centres, index)
        return 1 - centre * centre

    energy = Variable(zero + 1e-20)
    with code.loop(0, TILE, WIDTH) as half:
        slope = Real.load(rows, half + SLOPE * TILE)
        total = Real.of_integers(gradient.vector(inputs * TILE + half, WIDTH)) * slope
        at = half + MOMENTUM * TILE
        (Real.load(rows, at) * INERTIA - total).store(rows, at)
        with code.loop(0, inputs) as index:
            on = Real.of_integers(gradient.vector(index * TILE + half, WIDTH)) * slope
            force = on * 2 - total * (Real.repeat(centres, index) + 1)
            at = place(index, VELOCITY, half)
            velocity = Real.load(weights, at) * INERTIA + force
            velocity.store(weights, at)
            energy.value += velocity * velocity
    count = Real.of_integers(size.resize(32).spread(WIDTH))
    rate = number(STRIDE) / (totals([energy.value] * WIDTH) / count).sqrt()

    with code.loop(0, TILE, WIDTH) as half:
        lacking, soft = Variable(zero), Variable(zero + 1e-3)
        with code.loop(0, inputs) as index:
            at, step = place(index, LATENT, half), Real.load(weights, place(index, VELOCITY, half))
            latent = Real.load(weights, at) + step * rate
            latent.store(weights, at)
            square = latent.clip(1) * latent.clip(1)
            lacking.value += (number(FIRMNESS) - square) * spread(index)
            soft.value += zero.where(abs(latent) > 1, square) * spread(index)
        # One step of Newton's method. The next steps make up for what it leaves.
        scale = (lacking.value / (soft.value * 2)).clip(_LARGEST_RESCALING) + 1

        variance, shift = Variable(zero), Variable(zero)
        with code.loop(0, inputs) as index:
            at = place(index, LATENT, half)
            latent = (Real.load(weights, at) * scale).clip(LATENT_LIMIT)
            latent.store(weights, at)
            mean = latent.clip(1)
            level = (mean * MEAN_ONE).rounded()
            levels[index * TILE + half] = level.resize(16)
            variance.value += (1 - mean * mean) * spread(index)
            shift.value += Real.of_integers(level) * (Real.repeat(centres, index) + 1)

        at, step = half + THRESHOLD * TILE, Real.load(rows, half + MOMENTUM * TILE) * rate
        threshold = Real.load(rows, at) + step * number(THRESHOLD_STRIDE)
        threshold.store(rows, at)
        exists = abs(Real.load(rows, half + SIGN * TILE)) > 0
        unit = (1 / REACH) / (variance.value + FIELD_BLUR).sqrt()
        (unit * (2 / MEAN_ONE)).where(exists, 0).store(rows, half + SLOPE * TILE)
        offset = unit * (shift.value * (-1 / MEAN_ONE) - threshold)
        offset.where(exists, -1).store(rows, half + OFFSET * TILE)
