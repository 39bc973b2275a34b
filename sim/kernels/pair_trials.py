"""Draws, learns and recalls for the N-2L-1 construction and its two variants, in one kernel."""

from functools import partial

import numpy as np

from ..bits import word_count
from ..errors import InputError, check_integer
from ..limits import MAX_UNITS, MAX_WEIGHTS
from .damage import (
    PERFECT,
    Chances,
    Damage,
    damage_inputs,
    damage_of,
    damage_scratch,
    damage_weights,
    damage_work,
)
from .draws import Draws, count_wrong
from .jit import kernel, primitive
from .majority import counter_words, plane_count
from .pair_learning import learn_by_vote, learn_saturating
from .pair_plans import (
    PAIRS,
    SAMPLES,
    Plans,
    Window,
    count_positives,
    grouped_plans,
    labelled_plans,
)
from .saturating import can_saturate
from .steps import Shape, Span, prepare_step, run_steps, sample_scratch, shape_of
from .tiles import Tile, lane_sums, words_of
from .vectors import LANES, Code, Memory, Value, Variable, Words, whole_vectors


def pair_errors(
    draws: Draws,
    pairs: int,
    window: Window,
    trials: range,
    threads: int,
    positive_only: bool = False,
    counter_bits: int | None = None,
    chances: Chances = PERFECT,
) -> Words:
    """For each trial, how many of its samples the N-2L-1 network misclassifies.

    `window(M)` gives the integers (a, b) for a group of M >= 1 samples. With `positive_only`,
    all pairs store positive samples. Otherwise pair l stores group l if `draws.groups` equals
    `pairs`, as in the paper; if not, the pairs are split by label, the positives' first.
    `chances` are those of the four kinds of mask.
    """
    most = min(MAX_UNITS, MAX_WEIGHTS // draws.inputs) // 2
    pairs = check_integer(f"the number of pairs for {draws.inputs:,} inputs", pairs, 1, most)
    words, panels = word_count(draws.inputs), -(-pairs // LANES)
    sample_work = words + panels * (words + 2) // 4 + damage_work(words, counter_bits, chances)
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
    largest = int((-(-plans[..., SAMPLES] // plans[..., PAIRS])).max())
    saturating = can_saturate(counter_bits, largest)
    planes = counter_bits if counter_bits and saturating else plane_count(largest)
    sides = plans.shape[1]
    return run_steps(
        partial(
            _pair_trials, shape, planes, by_label, plans, pairs, damage_of(saturating, chances)
        ),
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
            damage_scratch(shape),
        ],
        per_trial=plan_of,
    )


@kernel
def _pair_trials(
    shape: Shape,
    planes: int,
    by_label: bool,
    plans: Plans,
    pairs: int,
    damage: Damage | None,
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
    masks: Words,
) -> None:
    """`limits` holds two vectors a panel: the distance limits of its pairs' two units."""
    sides, inputs = plans.shape[1], shape.inputs
    for index in range(len(errors)):
        trial = span.first_trial + index * span.trial_stride
        if span.first_step == 0:
            _clear(progress, len(progress))
            _clear(limits, len(limits))  # A pair that gets no group stays silent.
        for step in range(span.first_step, span.stop_step):
            rows, labels, count = prepare_step(shape, trial, step, patterns, flips, bits)
            if step >= shape.blocks:
                if damage is not None:
                    if step == shape.blocks:
                        damage_weights(damage, shape, trial, masks, panels, pairs, LANES**2, LANES)
                    damage_inputs(damage, shape, trial, masks, rows, count)
                errors[index] += _recall(
                    panels, limits, len(limits) // 2, inputs, rows, labels, count
                )
                continue
            for side in range(sides):
                found = _list_members(members, labels, count, by_label, side)
                plan, dealt = plans[plan_of[index], side], progress[side:]
                counter = counters[side * (len(counters) // sides) :]
                if damage is not None and damage.saturating:
                    learn_saturating(
                        plan,
                        dealt,
                        counter,
                        planes,
                        panels,
                        limits,
                        inputs,
                        rows,
                        labels,
                        members,
                        found,
                    )
                else:
                    learn_by_vote(
                        plan,
                        dealt,
                        counter,
                        planes,
                        panels,
                        limits,
                        inputs,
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
