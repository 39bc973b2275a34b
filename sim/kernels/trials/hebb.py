"""Trials of Hebbian N-1 and N-2L-1: a kernel draws samples, learns them and counts the errors.

In N-2L-1 each pair of hidden units shares a row, learned by majority vote from one group of
samples. Its two thresholds (a, b) are its window. The rows are stored as in layers/tiles.py.

A plan says which samples go to which pair. It puts them on one side, or on two sides by label, and
cuts each side into groups for that side's pairs. The groups of a side differ in size by at most
one, so a side needs two windows.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, check_integer
from ...limits import MAX_UNITS, MAX_WEIGHTS
from ...words import word_count
from ..layers import lookup
from ..layers.lookup import Room
from ..layers.tiles import distance_limit, words_of
from ..runtime.jit import kernel, primitive, subroutine
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words, whole_vectors
from .counters import add_counts, add_votes, counter_planes, counter_words, reset, weight_words
from .draws import Draws, draw_labels
from .faults import (
    PERFECT,
    Chances,
    FaultTables,
    corrupt_inputs,
    corrupt_weights,
    fault_scratch,
    fault_tables,
    fault_work,
)
from .recall import LIMITS, neuron_misses, pair_misses, pair_misses_by_label, pair_misses_by_lookup
from .sampler import Sampler, draw_block
from .steps import Shape, Span, clear, prepare_step, run_steps, sample_scratch, shape_of

Window = Callable[[int], tuple[int, int]]
Plans = NDArray[np.int64]

# The entries of one side of a plan. From _WINDOWS on come a and b for its smaller groups, then a
# and b for its larger ones.
_SAMPLES, _PAIRS, _FIRST_PAIR, _WINDOWS = range(4)

_reset, _add_votes, _add_counts = primitive(reset), primitive(add_votes), primitive(add_counts)
_in_blocks = subroutine(lookup.in_blocks)


def neuron_errors(
    draws: Draws,
    trials: range,
    threads: int,
    counter_bits: int | None = None,
    chances: Chances = PERFECT,
    margin: int = 0,
) -> Words:
    """For each trial, how many of its samples the clipped-Hebb neuron misclassifies.

    `counter_bits` makes the counters saturate, and `chances` are those of the faults in faults.py.
    A sample that does not clear `margin` counts as misclassified.
    """
    words = word_count(draws.inputs)
    sample_work = words + fault_work(words, counter_bits, chances)
    sample_work += draws.distribution.work(words)
    shape, sampler = shape_of(draws, sample_work), draws.sampler
    planes, saturating = counter_planes(counter_bits, shape.samples)
    return run_steps(
        partial(_neuron_trials, shape, sampler, planes, fault_tables(saturating, chances), margin),
        shape,
        trials,
        threads,
        steps=2 * shape.blocks,
        sample_work=sample_work,
        scratch=[
            *sample_scratch(shape, sampler),
            counter_words(words, planes),
            fault_scratch(shape),
        ],
    )


@kernel
def _neuron_trials(
    shape: Shape,
    sampler: Sampler | None,
    planes: int,
    faults: FaultTables | None,
    margin: int,
    span: Span,
    errors: Words,
    patterns: Words,
    flips: Words,
    bits: Words,
    members: Words,
    counter: Words,
    masks: Words,
) -> None:
    voters = 0 if faults is not None and faults.saturating else shape.samples
    for sample in range(min(shape.block, shape.samples)):
        members[sample] = sample
    for index in range(len(errors)):
        trial = span.first_trial + index * span.trial_stride
        if span.first_step == 0:
            _reset(counter, planes, shape.words, voters)
        for step in range(span.first_step, span.stop_step):
            rows, labels, count = prepare_step(shape, sampler, trial, step, patterns, flips, bits)
            if step >= shape.blocks:
                if faults is not None:
                    if step == shape.blocks:
                        row = counter[(planes - 1) * LANES :]
                        corrupt_weights(faults, shape, trial, masks, row, 1, planes * LANES, 1)
                    corrupt_inputs(faults, shape, trial, masks, rows, count)
                neuron = (counter, planes, shape.inputs, margin)
                errors[index] += neuron_misses(*neuron, rows, labels, count)
            elif faults is not None and faults.saturating:
                _add_counts(counter, planes, shape.words, rows, labels, members, count)
            else:
                _add_votes(counter, planes, shape.words, rows, labels, members, count)


def pair_errors(
    draws: Draws,
    pairs: int,
    window: Window,
    trials: range,
    threads: int,
    positive_only: bool = False,
    counter_bits: int | None = None,
    chances: Chances = PERFECT,
    margin: int = 0,
) -> Words:
    """For each trial, how many of its samples the N-2L-1 network misclassifies.

    `window(M)` gives the integers (a, b) for a group of M >= 1 samples. With `positive_only`,
    all pairs store positive samples. Otherwise pair l stores group l if `draws.groups` equals
    `pairs`, as in the paper; if not, the pairs are split by label, the positives' first.
    `counter_bits`, `chances` and `margin` are as in `neuron_errors`.
    """
    most = min(MAX_UNITS, MAX_WEIGHTS // draws.inputs) // 2
    pairs = check_integer(f"the number of pairs for {draws.inputs:,} inputs", pairs, 1, most)
    words, panels = word_count(draws.inputs), -(-pairs // LANES)
    sample_work = words + panels * (words + 2) // 4 + fault_work(words, counter_bits, chances)
    sample_work += draws.distribution.work(words)
    looks_up = lookup.is_used() and draws.samples >= lookup.LEAST_PATTERNS
    at_once = lookup.BLOCK if looks_up else LANES
    shape, sampler = shape_of(draws, sample_work, at_once), draws.sampler
    by_label = bool(positive_only) or draws.groups != pairs
    if by_label and pairs == 1 and not positive_only:
        raise InputError("splitting by label needs at least 2 pairs; add one, or store positives")
    if not trials:
        return np.zeros(0, np.int64)
    window = _checked(window, shape.inputs)
    if by_label:
        counted = count_positives(shape, trials, threads, sampler, sample_work)
        positives, plan_of = np.unique(counted, return_inverse=True)
        plans = _labelled_plans(shape, pairs, window, positives, positive_only)
    else:  # The paper's one plan: a single side that holds every sample.
        plans = np.array([[_side(shape.samples, pairs, 0, window)]], np.int64)
        plan_of = np.zeros(len(trials), np.int64)
    largest = int((-(-plans[..., _SAMPLES] // plans[..., _PAIRS])).max())
    planes, saturating = counter_planes(counter_bits, largest)
    faults = fault_tables(saturating, chances)
    # Small networks share the kernel that larger ones compile. Votes are counted in this type too.
    longest = max(shape.inputs, pairs)
    room_type = np.promote_types(lookup.room_type(longest, needed=longest), np.int16)
    sides = plans.shape[1]

    def call(span: Span, errors: Words, plan_of: Words, room: Words, *arrays: Words) -> None:
        fixed = (shape, sampler, planes, by_label, plans, pairs, faults, margin)
        typed = room.view(room_type) if lookup.is_used() else None
        _pair_trials(*fixed, span, errors, plan_of, typed, *arrays)

    return run_steps(
        call,
        shape,
        trials,
        threads,
        steps=2 * shape.blocks,
        sample_work=sample_work,
        scratch=[
            lookup.room_words(pairs, room_type) * looks_up,
            *sample_scratch(shape, sampler, at_once),
            sides * counter_words(words, planes),
            sides,
            panels * LANES * whole_vectors(words),
            panels * LANES * LIMITS,
            fault_scratch(shape),
        ],
        per_trial=plan_of,
    )


def _labelled_plans(
    shape: Shape, pairs: int, window: Window, positives: Words, positive_only: bool
) -> Plans:
    """A plan for each number of positive samples. Side 0 holds those, and side 1 the rest."""

    def plan(count: int) -> list[list[int]]:
        if positive_only:
            return [_side(count, pairs, 0, lambda size: (window(size)[0], shape.inputs))]
        nearest = (2 * pairs * count + shape.samples) // (2 * shape.samples)
        share = min(max(nearest, 1), pairs - 1)
        return [
            _side(count, share, 0, window),
            _side(shape.samples - count, pairs - share, share, window),
        ]

    return np.array([plan(count) for count in positives.tolist()], np.int64)


def count_positives(
    shape: Shape, trials: range, threads: int, sampler: Sampler | None = None, sample_work: int = 0
) -> Words:
    """For each trial, how many of its samples have the label +1. A sampler draws patterns too."""
    patterns, flips, bits, _ = sample_scratch(shape._replace(kept=shape.block), sampler)
    return run_steps(
        partial(_count_positives, shape, sampler),
        shape,
        trials,
        threads,
        steps=shape.blocks,
        sample_work=0 if sampler is None else sample_work,
        scratch=[0 if sampler is None else patterns, flips, bits],
    )


def _side(samples: int, pairs: int, first_pair: int, window: Window) -> list[int]:
    smaller, larger = (
        window(size) if size else (0, 0) for size in (samples // pairs, -(-samples // pairs))
    )
    return [samples, pairs, first_pair, *smaller, *larger]


def _checked(window: Window, inputs: int) -> Window:
    @cache
    def checked(size: int) -> tuple[int, int]:
        a, b = (
            check_integer(f"an edge of the window for {size} samples", edge, -inputs, inputs)
            for edge in window(size)
        )
        return a, b

    return checked


@kernel
def _count_positives(
    shape: Shape,
    sampler: Sampler | None,
    span: Span,
    positives: Words,
    patterns: Words,
    flips: Words,
    bits: Words,
) -> None:
    for index in range(len(positives)):
        trial = span.first_trial + index * span.trial_stride
        total = 0
        for step in range(span.first_step, span.stop_step):
            first = step * shape.block
            count = min(shape.block, shape.samples - first)
            if sampler is not None:
                # A plain False would be a type of its own to numba, and be compiled apart.
                draw_block(sampler, trial, np.bool_(False), first, count, patterns, flips, bits)
            else:
                draw_labels(flips, bits, shape.seed, trial, shape.group_size, first, count)
            for sample in range(count):
                total += 1 + flips[sample]
        positives[index] += total


@kernel
def _pair_trials(
    shape: Shape,
    sampler: Sampler | None,
    planes: int,
    by_label: bool,
    plans: Plans,
    pairs: int,
    faults: FaultTables | None,
    margin: int,
    span: Span,
    errors: Words,
    plan_of: Words,
    room: Room | None,
    patterns: Words,
    flips: Words,
    bits: Words,
    members: Words,
    counters: Words,
    progress: Words,
    panels: Words,
    limits: Words,
    masks: Words,
) -> None:
    """Run a span of trials. `limits` has `LIMITS` vectors a panel."""
    sides, inputs = plans.shape[1], shape.inputs
    for index in range(len(errors)):
        trial = span.first_trial + index * span.trial_stride
        if span.first_step == 0:
            clear(progress, len(progress))
            clear(limits, len(limits))  # A pair that gets no group stays silent.
        for step in range(span.first_step, span.stop_step):
            rows, labels, count = prepare_step(shape, sampler, trial, step, patterns, flips, bits)
            if step >= shape.blocks:
                if faults is not None:
                    if step == shape.blocks:
                        corrupt_weights(faults, shape, trial, masks, panels, pairs, LANES**2, LANES)
                    corrupt_inputs(faults, shape, trial, masks, rows, count)
                network = (panels, limits, pairs, inputs)
                if room is not None:
                    done = _in_blocks(count)
                    errors[index] += pair_misses_by_lookup(*network, rows, labels, done, room)
                    rows, labels, count = rows[done * shape.words :], labels[done:], count - done
                if margin:
                    errors[index] += pair_misses_by_label(*network, rows, labels, count)
                else:
                    errors[index] += pair_misses(*network, rows, labels, count)
                continue
            for side in range(sides):
                found = _list_members(members, labels, count, by_label, side)
                plan, dealt = plans[plan_of[index], side], progress[side:]
                counter = counters[side * (len(counters) // sides) :]
                learner = (plan, dealt, counter, planes, panels, limits, margin)
                if faults is not None and faults.saturating:
                    _learn_saturating(*learner, inputs, rows, labels, members, found)
                else:
                    _learn_by_vote(*learner, inputs, rows, labels, members, found)


def _learn(
    saturating: bool,
    code: Code,
    plan: Memory,
    progress: Memory,
    counter: Memory,
    planes: Value,
    panels: Memory,
    limits: Memory,
    margin: Value,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    members: Memory,
    count: Value,
) -> None:
    """Deal a side's next `count` samples to its groups, and store each group that fills up.

    `progress` holds how many of the side's samples earlier blocks have dealt.
    """
    add = add_counts if saturating else add_votes
    words, samples, pairs = words_of(inputs), plan[_SAMPLES], plan[_PAIRS]
    dealt = Variable(code.constant(0))
    with code.repeat_while(lambda: dealt.value < count):
        learnt = progress[0]
        # Group j starts at floor(j * samples / pairs). This skips the empty ones.
        group = ((learnt + 1) * pairs - 1) // samples
        start, stop = group * samples // pairs, (group + 1) * samples // pairs
        taken, voters = (stop - learnt).at_most(count - dealt.value), members + dealt.value
        with code.when(learnt.equals(start)):
            reset(code, counter, planes, words, code.constant(0) if saturating else stop - start)
        add(code, counter, planes, words, patterns, flips, voters, taken)
        with code.when((learnt + taken).equals(stop)):
            pair = plan[_FIRST_PAIR] + group
            panel, lane = pair & -LANES, pair & (LANES - 1)
            _store_row(code, panels + (panel * whole_vectors(words) + lane), counter, planes, words)
            label = flips[voters[0]] | 1
            window = plan + ((stop - start - samples // pairs) * 2 + _WINDOWS)
            for unit in range(2):
                threshold = window[unit] * label
                moves = (margin - margin.at_most(1), margin * -1)
                for is_no in range(2):
                    moved = (threshold < inputs).choose(threshold + moves[unit ^ is_no], inputs)
                    place = panel * LIMITS + lane + (2 * is_no + unit) * LANES
                    moved = (moved < ~inputs).choose(~inputs, moved).at_most(inputs)
                    limits[place] = distance_limit(inputs, moved)
        progress[0] = learnt + taken
        dealt.value += taken


def _store_row(code: Code, lane: Memory, counter: Memory, planes: Value, words: Value) -> None:
    """Copy a counter's weight row into one lane of a panel."""
    with code.loop(0, words, LANES) as column:
        row = weight_words(counter, planes, column)
        for word in range(LANES):
            lane[(column + word) * LANES] = row[word]


_learn_by_vote = primitive(partial(_learn, False))
_learn_saturating = primitive(partial(_learn, True))


@primitive
def _list_members(
    code: Code, members: Memory, flips: Memory, count: Value, by_label: Value, side: Value
) -> Value:
    """List the block's samples that belong to a side, and return how many they are."""
    found = Variable(code.constant(0))
    with code.when(by_label.equals(0)), code.loop(0, count, LANES) as sample:
        members[sample] = code.lane_numbers() + sample
    with code.when(by_label.equals(1)), code.loop(0, count) as sample:
        members[found.value] = sample
        found.value += (flips[sample] & 1).equals(side).resize(64)
    return by_label.equals(1).choose(found.value, count)
