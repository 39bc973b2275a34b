"""Cuts trials into steps, so that a kernel call is short and its memory small.

The samples come in blocks. A trial takes one step to learn each block, then one to recall each. A
kernel call runs all steps of many short trials, or a few steps of one long trial, whose state stays
in its scratch arrays. Samples are kept for recall if they fit, and otherwise drawn again.

The scratch arrays are `patterns`; `flips`, a word for each label (all ones for -1, 0 for +1);
`bits`, the labels as drawn or the state of a `Sampler`; and `members`, the numbers of the samples
that a counter is to add.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...words import word_count
from ..runtime.jit import helper, primitive
from ..runtime.threads import check_threads, run_chunks
from ..runtime.threefry import DRAW_WORDS, PAGE_WORDS, PATTERN_STREAM, draw_words
from ..runtime.vectors import LANES, Code, Memory, Value, Words, aligned_words
from .counters import ROWS_AT_ONCE
from .draws import Draws, check_trial, draw_labels
from .sampler import LABELS_AT_ONCE, Sampler, draw_block

BLOCK_WORDS = 1 << 11  # Fits the first-level cache.
KEPT_WORDS = 1 << 19
# Work is counted in words drawn, about half a nanosecond each with AVX-512.
CALL_WORK = 1 << 23
_LEAST_WORK_FOR_A_THREAD = 1 << 19
_SAMPLE_WORK = 4
_STEP_WORK = 128
_SCRATCH_WORDS_OF_ALL_THREADS = 1 << 26


class Shape(NamedTuple):
    """`Draws` as a kernel takes it."""

    seed: np.uint64
    inputs: int
    words: int
    samples: int
    group_size: int
    block: int
    blocks: int
    kept: int  # The number of samples that the scratch arrays hold: all, or one block.


class Span(NamedTuple):
    """The trials and the steps of one kernel call."""

    first_trial: int
    trial_stride: int
    first_step: int
    stop_step: int


def shape_of(draws: Draws, sample_work: int, at_once: int = LANES) -> Shape:
    """Cut the samples into blocks, given each one's work, and how many are recalled at once."""
    words = word_count(draws.inputs)
    most = min(BLOCK_WORDS // words, CALL_WORK // sample_work, LABELS_AT_ONCE)
    # A whole number of pages, so that every block starts on one.
    unit = max(PAGE_WORDS, at_once)
    block = max(most // unit, 1) * unit
    kept = draws.samples if draws.samples * (words + 1) <= KEPT_WORDS else block
    return Shape(
        seed=np.uint64(draws.seed),
        inputs=draws.inputs,
        words=words,
        samples=draws.samples,
        group_size=draws.group_size,
        block=block,
        blocks=-(-draws.samples // block),
        kept=min(kept, draws.samples),
    )


def sample_scratch(shape: Shape, sampler: Sampler | None, at_once: int = LANES) -> list[int]:
    """The sizes of `patterns`, `flips`, `bits` and `members`, with room for whole vectors."""
    return [
        (shape.kept + at_once) * shape.words + DRAW_WORDS,
        shape.kept + at_once,
        DRAW_WORDS if sampler is None else sampler.state_words,
        shape.block + ROWS_AT_ONCE,
    ]


@helper
def prepare_step(
    shape: Shape,
    sampler: Sampler | None,
    trial: int,
    step: int,
    patterns: Words,
    flips: Words,
    bits: Words,
) -> tuple[Words, Words, int]:
    """Draw or find a step's block. Return its patterns, its labels and its number of samples."""
    learning = step < shape.blocks
    first = (step if learning else step - shape.blocks) * shape.block
    count = min(shape.block, shape.samples - first)
    all_kept = shape.kept == shape.samples
    slot = first if all_kept else 0
    rows, labels = patterns[slot * shape.words :], flips[slot:]
    if sampler is not None:
        is_fresh = sampler.recalls_fresh and not learning
        if learning or is_fresh or not all_kept:
            draw_block(sampler, trial, is_fresh, first, count, rows, labels, bits)
    elif learning or not all_kept:
        draw_labels(labels, bits, shape.seed, trial, shape.group_size, first, count)
        draw_words(
            rows, shape.seed, trial, PATTERN_STREAM, first * shape.words, count * shape.words
        )
    return rows, labels, count


@primitive
def clear(code: Code, array: Memory, count: Value) -> None:
    with code.loop(0, count) as index:
        array[index] = code.constant(0)


def run_steps(
    call: Callable[..., None],
    shape: Shape,
    trials: range,
    threads: int,
    *,
    steps: int,
    sample_work: int,
    scratch: list[int],
    per_trial: Words | None = None,
) -> Words:
    """Run `call(span, totals, *arrays)` over all steps of all trials, and return the totals.

    A call adds to the entry of `totals` of each of its trials. `arrays` are those trials' entries
    of `per_trial`, if given, and then zeroed scratch arrays of the sizes in `scratch`.
    """
    for trial in (*trials[:1], *trials[-1:]):
        check_trial(trial)
    threads = min(check_threads(threads), max(_SCRATCH_WORDS_OF_ALL_THREADS // sum(scratch), 1))
    totals = np.zeros(len(trials), np.int64)
    step_work = min(shape.block, shape.samples) * (sample_work + _SAMPLE_WORK) + _STEP_WORK
    steps_a_call = max(CALL_WORK // step_work, 1)
    share = max(-(-len(trials) // threads), _LEAST_WORK_FOR_A_THREAD // (step_work * steps))
    stride = trials.step if len(trials) > 1 else 1

    def work(part: slice) -> Iterator[None]:
        arrays = [aligned_words(size) for size in scratch]
        if per_trial is not None:
            arrays.insert(0, per_trial[part])
        for step in range(0, steps, steps_a_call):
            span = Span(trials[part.start], stride, step, min(step + steps_a_call, steps))
            call(span, totals[part], *arrays)
            yield

    if trials and threads > 1:
        next(work(slice(0, 0)))  # Compiles in the caller's thread, where Ctrl-C can reach it.
    run_chunks(work, len(trials), max(min(steps_a_call // steps, share), 1), threads)
    return totals
