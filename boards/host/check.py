"""Compares a board's learning core with the model, by the lessons of co-simulation."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from ...hdl.cores.learning.options import LearningOptions, Operation
from ...hdl.cosim.check import LearningCosimulation, LearningMismatch
from ...hdl.cosim.compare import LISTED_VALUES
from ...hdl.design.lesson import Lesson
from ...sim.errors import InputError, argument, check_integer
from ...sim.limits import MAX_SEED
from ..protocol import request_bytes
from .driver import Board
from .teaching import DroppedError

# About so many bytes of recalls are sent, which take a few seconds at the usual baud rate.
_LINE_BYTES = 30_000
_FEWEST_RECALLS, _MOST_RECALLS = 16, 400


def check_learning(board: Board, *, seed: int = 0, **options: Any) -> LearningCosimulation:
    """Teach a board the lessons of `cosimulate_learning`, and compare its answers with the model's.

    The board forgets what it held, and is left empty.

    Parameters
    ----------
    board : Board
        One with a learning core.
    seed : int
        Decides the samples.
    **options
        Any options of `build_learning` that the board must have been built with.

    Returns
    -------
    LearningCosimulation
        With `layers_compared` False, since a board shows only its results and `dropped`.

    Raises
    ------
    InputError, BoardError
        If an argument is wrong, or as `Board.learn` does.
    """
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
    built = board.identify().learning or {}
    for name, value in options.items():
        if built and built.get(name) != value:
            has = argument(name, built[name]) if built.get(name) else f"no {argument(name)}"
            raise InputError(
                f"the board was built with {has}, not {argument(name, value)}; leave that out"
            )
    board.clear()  # A board that cannot learn refuses this.
    core = LearningOptions(**built)
    recalls = np.clip(_LINE_BYTES // request_bytes(core.beats), _FEWEST_RECALLS, _MOST_RECALLS)
    whole = Lesson.whole(core, seed, recalls * (core.beats * core.rows + 6))
    lessons = [whole, Lesson.walk(core, np.random.default_rng(seed))]
    seen = [values for lesson in lessons for values in _play(board, lesson)]
    board.clear()

    expected = [
        (int(each.dropped), answer)
        for lesson in lessons
        for each, answer in zip(lesson.recalls, lesson.answers().ravel().tolist(), strict=True)
    ]
    wrong = [
        LearningMismatch(vector, what, None, None, wanted, actual)
        for vector, both in enumerate(zip(expected, seen, strict=True))
        for what, wanted, actual in zip(("dropped", "output"), *both, strict=True)
        if wanted != actual
    ]
    return LearningCosimulation(
        passed=not wrong,
        simulator=None,
        options=core,
        samples=sum(lesson.samples for lesson in lessons),
        vectors=len(seen),
        mismatches=len({each.vector for each in wrong}),
        first_mismatches=tuple(wrong[:LISTED_VALUES]),
        faults=(),
        layers_compared=False,
        saturated=whole.saturated,
        group_sizes=whole.group_sizes,
        latency=None,
        cycles_per_vector=None,
        cycles_per_sample=None,
    )


def _play(board: Board, lesson: Lesson) -> Iterator[tuple[int, int]]:
    """Yield `dropped` and the output for each recall. Like operations are sent together."""
    samples = Operation.LEARN_NEGATIVE, Operation.LEARN_POSITIVE
    steps = []
    for each in lesson.instructions:
        is_sample = each.operation in samples
        steps.append((samples if is_sample else each.operation, each))
        if is_sample and each.last:
            steps.append((Operation.CLOSE, each))
    for kind, group in groupby(steps, key=lambda step: step[0]):
        sent = [each for _, each in group]
        x = np.array([each.x for each in sent])
        if kind == samples:
            with suppress(DroppedError):
                board.learn(x, [samples.index(each.operation) for each in sent], keep=True)
        elif kind == Operation.RECALL:
            dropped = int(board.identify().dropped)
            yield from ((dropped, answer) for answer in board.predict(x).ravel().tolist())
        else:
            for _ in sent:
                board.clear() if kind == Operation.CLEAR else board.next_pair()
