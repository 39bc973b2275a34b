"""The steps of annealing, as stages for a crew of threads.

A step has two stages. In the first, each task takes a few blocks of the batch, and adds their pulls
on the weights to its own thread's gradient. In the second, each task moves a tile of rows. The
gradients are integers, so it does not matter which thread took which task.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .anneal_vectors import (
    FIRMNESS,
    SIGN,
    STRIDE,
    TILE,
    judge,
    look_up,
    move,
    pull,
    tabulate,
    vote,
    widen,
)
from .blocks import BLOCK, Blocks
from .crew import claim, is_last, open_stage
from .floats import Floats
from .jit import kernel, subroutine
from .vectors import Words

BLOCKS_A_TASK = 4
FIRST_FIRMNESS, _LAST_FIRMNESS = 0.3, 0.999
_STRIDE_POWER = 0.28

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
        ("stride", np.float64),  # Of a step, if no weight had set at all.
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


class Scratch(NamedTuple):
    """What each thread has of its own."""

    table: NDArray[np.int16]
    fields: NDArray[np.int16]  # (tiles, BLOCKS_A_TASK, 64 * TILE), and then the pulls on them
    sums: NDArray[np.int16]  # (inputs * TILE,)
    moments: Floats  # (BLOCKS_A_TASK, 64 * 2 * WIDTH)
    slopes: Floats  # (BLOCKS_A_TASK, 2 * 64)


@kernel
def anneal(data: Blocks, means: Means, scratch: Scratch, worker: int) -> None:
    run = means.run[0]
    task = claim(means.crew)
    while task >= 0:
        if run["is_moving"]:
            _move(data, means, task)
        else:
            first = run["first"] + task * BLOCKS_A_TASK
            blocks = means.order[first : min(first + BLOCKS_A_TASK, run["end"])]
            _gather_pulls(data, means, scratch, blocks, means.gradients[worker])
        if is_last(means.crew):
            open_stage(means.crew, _next_stage(means))
        task = claim(means.crew)


@subroutine
def _next_stage(means: Means) -> int:
    """Prepare it, and return the number of its tasks."""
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
    """A congruential step that wraps at 64 bits. Only the upper bits are fit for use."""
    return state * 6364136223846793005 + 1442695040888963407


@subroutine
def _gather_pulls(
    data: Blocks, means: Means, scratch: Scratch, blocks: Words, gradient: NDArray[np.int32]
) -> None:
    table, fields, inputs = scratch.table, scratch.fields, data.inputs
    tiles, words, _ = means.levels.shape
    for tile in range(tiles):
        for word in range(words):
            tabulate(table, means.levels[tile, word])
            for at in range(len(blocks)):
                look_up(fields[tile, at], table, data.words[blocks[at], word], BLOCK, word == 0)
        for at in range(len(blocks)):
            vote(scratch.moments[at], fields[tile, at], means.rows[tile])
    for at in range(len(blocks)):
        judge(scratch.slopes[at], scratch.moments[at], means.importance[blocks[at]], means.numbers)
    for tile in range(tiles):
        total = gradient[tile, inputs * TILE :]
        for at in range(len(blocks)):
            pull(fields[tile, at], total, means.rows[tile], scratch.slopes[at])
            tabulate(table, fields[tile, at])
            look_up(scratch.sums, table, data.by_input[blocks[at]], inputs, at == 0)
        widen(gradient[tile], scratch.sums, inputs)


@subroutine
def _move(data: Blocks, means: Means, tile: int) -> None:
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
    move(weights, rows, levels, gradient, data.centres, means.numbers, data.inputs, size)
    for index in range(len(gradient)):
        gradient[index] = 0
