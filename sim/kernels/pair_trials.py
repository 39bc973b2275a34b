"""Draws, learns and recalls for the N-2L-1 construction and its two variants, in one kernel."""

from functools import partial

import numpy as np

from ..bits import word_count
from ..errors import InputError, check_integer
from ..limits import MAX_UNITS, MAX_WEIGHTS
from .draws import Draws, count_wrong
from .jit import kernel, primitive
from .majority import add_votes, counter_words, plane_count, start_vote, winners
from .pair_plans import (
    FIRST_PAIR,
    PAIRS,
    SAMPLES,
    WINDOWS,
    Plans,
    Window,
    count_positives,
    grouped_plans,
    labelled_plans,
)
from .steps import Shape, Span, prepare_step, run_steps, sample_scratch, shape_of
from .tiles import Tile, distance_limit, lane_sums, words_of
from .vectors import LANES, Code, Memory, Value, Variable, Words, whole_vectors


def pair_errors(
    draws: Draws,
    pairs: int,
    window: Window,
    trials: range,
    threads: int,
    positive_only: bool = False,
) -> Words:
    """For each trial, how many of its samples the N-2L-1 network misclassifies.

    `window(M)` gives the integers (a, b) for a group of M >= 1 samples. With `positive_only`,
    all pairs store positive samples. Otherwise pair l stores group l if `draws.groups` equals
    `pairs`, as in the paper; if not, the pairs are split by label, the positives' first.
    """
    most = min(MAX_UNITS, MAX_WEIGHTS // draws.inputs) // 2
    pairs = check_integer(f"the number of pairs for {draws.inputs:,} inputs", pairs, 1, most)
    words, panels = word_count(draws.inputs), -(-pairs // LANES)
    sample_work = words + panels * (words + 2) // 4
    shape = shape_of(draws, sample_work)
    by_label = bool(positive_only) or draws.groups != pairs
    if by_label and pairs == 1 and not positive_only:
        raise InputError("splitting by label needs at least 2 pairs; add one, or store positives")
    if not trials:
        return np.zeros(0, np.int64)
    if by_label:
        positives, plan_of = np.unique(count_positives(shape, trials, threads), return_inverse=True)
        plans = labelled_plans(shape, pairs, window, positives, positive_only)
    else:
        plans, plan_of = grouped_plans(shape, pairs, window), np.zeros(len(trials), np.int64)
    planes = plane_count(int((plans[..., SAMPLES] // plans[..., PAIRS]).max()) + 1)
    sides = plans.shape[1]
    return run_steps(
        partial(_pair_trials, shape, planes, by_label, plans),
        shape,
        trials,
        threads,
        steps=2 * shape.blocks,
        sample_work=sample_work,
        scratch=[
            *sample_scratch(shape),
            sides * counter_words(words, planes),
            sides,
            panels * LANES * whole_vectors(words),
            panels * LANES * 2,
        ],
        per_trial=plan_of,
    )


@kernel
def _pair_trials(
    shape: Shape,
    planes: int,
    by_label: bool,
    plans: Plans,
    span: Span,
    errors: Words,
    plan_of: Words,
    patterns: Words,
    flips: Words,
    bits: Words,
    members: Words,
    counters: Words,
    progress: Words,
    panels: Words,
    limits: Words,
) -> None:
    """`limits` holds two vectors a panel: the distance limits of its pairs' two units."""
    sides = plans.shape[1]
    for index in range(len(errors)):
        trial = span.first_trial + index * span.trial_stride
        if span.first_step == 0:
            _clear(progress, len(progress))
            _clear(limits, len(limits))  # A pair that gets no group stays silent.
        for step in range(span.first_step, span.stop_step):
            rows, labels, count = prepare_step(shape, trial, step, patterns, flips, bits)
            if step >= shape.blocks:
                errors[index] += _recall(
                    panels, limits, len(limits) // 2, shape.inputs, rows, labels, count
                )
                continue
            for side in range(sides):
                found = _list_members(members, labels, count, by_label, side)
                _learn(
                    plans[plan_of[index], side],
                    progress[side:],
                    counters[side * (len(counters) // sides) :],
                    planes,
                    panels,
                    limits,
                    shape.inputs,
                    rows,
                    labels,
                    members,
                    found,
                )


@primitive
def _clear(code: Code, array: Memory, count: Value) -> None:
    with code.loop(0, count) as index:
        array[index] = code.constant(0)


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


@primitive
def _learn(
    code: Code,
    plan: Memory,
    progress: Memory,
    counter: Memory,
    planes: Value,
    panels: Memory,
    limits: Memory,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    members: Memory,
    count: Value,
) -> None:
    """Deal a side's next `count` samples to its groups, and store each group that fills up.

    `progress` holds how many of the side's samples earlier blocks have dealt.
    """
    words, samples, pairs = words_of(inputs), plan[SAMPLES], plan[PAIRS]
    dealt = Variable(code.constant(0))
    with code.repeat_while(lambda: dealt.value < count):
        learnt = progress[0]
        # Group j starts at floor(j * samples / pairs). This skips the empty ones.
        group = ((learnt + 1) * pairs - 1) // samples
        start, stop = group * samples // pairs, (group + 1) * samples // pairs
        taken, voters = (stop - learnt).at_most(count - dealt.value), members + dealt.value
        with code.when(learnt.equals(start)):
            start_vote(code, counter, planes, words, stop - start)
        add_votes(code, counter, planes, words, patterns, flips, voters, taken)
        with code.when((learnt + taken).equals(stop)):
            pair = plan[FIRST_PAIR] + group
            panel, lane = pair & -LANES, pair & (LANES - 1)
            _store_row(code, panels + (panel * whole_vectors(words) + lane), counter, planes, words)
            label = flips[voters[0]] | 1
            window = plan + ((stop - start - samples // pairs) * 2 + WINDOWS)
            for unit in range(2):
                limit = distance_limit(inputs, window[unit] * label)
                limits[panel * 2 + lane + unit * LANES] = limit
        progress[0] = learnt + taken
        dealt.value += taken


def _store_row(code: Code, lane: Memory, counter: Memory, planes: Value, words: Value) -> None:
    """Copy a counter's weight row into one lane of a panel."""
    with code.loop(0, words, LANES) as column:
        row = winners(counter, planes, column)
        for word in range(LANES):
            lane[(column + word) * LANES] = row[word]


@primitive
def _recall(
    code: Code,
    panels: Memory,
    limits: Memory,
    pairs: Value,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    count: Value,
) -> Value:
    """How many samples the network gets wrong. Both units of a pair use one distance."""
    words = words_of(inputs)
    errors = Variable(code.zeros())
    with code.loop(0, count, LANES) as first:
        tile = Tile([patterns + (first + offset) * words for offset in range(LANES)], inputs)
        votes = [Variable(code.zeros()) for _ in range(LANES)]
        with code.loop(0, pairs, LANES) as pair:
            distances = tile.distances(panels + pair * whole_vectors(words))
            plus, minus = limits.vector(pair * 2), limits.vector(pair * 2 + LANES)
            for vote, distance in zip(votes, distances, strict=True):
                vote.value += (distance < plus).resize(64) - (distance < minus).resize(64)
        fired = code.zeros() < lane_sums([vote.value for vote in votes])
        errors.value += count_wrong(fired, flips, first, count)
    return errors.value.total()
