"""Trials of one clipped-Hebb neuron: a kernel draws samples, learns them and counts the errors."""

from functools import partial

from ...words import word_count
from ..layers.tiles import lane_sums, last_word_mask, words_of
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words
from .counters import (
    add_counts,
    add_votes,
    can_saturate,
    counter_words,
    plane_count,
    start_count,
    start_vote,
    weight_words,
)
from .draws import Draws, count_wrong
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
from .steps import Shape, Span, prepare_step, run_steps, sample_scratch, shape_of

_start_vote = primitive(start_vote)
_add_votes = primitive(add_votes)
_start_count = primitive(start_count)
_add_counts = primitive(add_counts)


def neuron_errors(
    draws: Draws,
    trials: range,
    threads: int,
    counter_bits: int | None = None,
    chances: Chances = PERFECT,
) -> Words:
    """For each trial, how many of its samples the clipped-Hebb neuron misclassifies.

    `counter_bits` makes the counters saturate, and `chances` are those of the faults in faults.py.
    """
    words, saturating = word_count(draws.inputs), can_saturate(counter_bits, draws.samples)
    sample_work = words + fault_work(words, counter_bits, chances)
    shape = shape_of(draws, sample_work)
    planes = counter_bits if counter_bits and saturating else plane_count(shape.samples)
    return run_steps(
        partial(_neuron_trials, shape, planes, fault_tables(saturating, chances)),
        shape,
        trials,
        threads,
        steps=2 * shape.blocks,
        sample_work=sample_work,
        scratch=[*sample_scratch(shape), counter_words(words, planes), fault_scratch(shape)],
    )


@kernel
def _neuron_trials(
    shape: Shape,
    planes: int,
    faults: FaultTables | None,
    span: Span,
    errors: Words,
    patterns: Words,
    flips: Words,
    bits: Words,
    members: Words,
    counter: Words,
    masks: Words,
) -> None:
    for sample in range(min(shape.block, shape.samples)):
        members[sample] = sample
    for index in range(len(errors)):
        trial = span.first_trial + index * span.trial_stride
        if span.first_step == 0:
            if faults is not None and faults.saturating:
                _start_count(counter, planes, shape.words, shape.samples)
            else:
                _start_vote(counter, planes, shape.words, shape.samples)
        for step in range(span.first_step, span.stop_step):
            rows, labels, count = prepare_step(shape, trial, step, patterns, flips, bits)
            if step >= shape.blocks:
                if faults is not None:
                    if step == shape.blocks:
                        row = counter[(planes - 1) * LANES :]
                        corrupt_weights(faults, shape, trial, masks, row, 1, planes * LANES, 1)
                    corrupt_inputs(faults, shape, trial, masks, rows, count)
                errors[index] += _recall(counter, planes, shape.inputs, rows, labels, count)
            elif faults is not None and faults.saturating:
                _add_counts(counter, planes, shape.words, rows, labels, members, count)
            else:
                _add_votes(counter, planes, shape.words, rows, labels, members, count)


@primitive
def _recall(
    code: Code,
    counter: Memory,
    planes: Value,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    count: Value,
) -> Value:
    """How many samples the counter's weight row gets wrong. Here the lanes are words."""
    words, lanes = words_of(inputs), code.lane_numbers()
    last = (words - 1) & -LANES
    whole = (lanes + last < words - 1).choose(-1, 0)
    mask = (lanes + last).equals(words - 1).choose(last_word_mask(inputs), whole)
    errors = Variable(code.zeros())
    with code.loop(0, count, LANES) as first:
        samples = [patterns + (first + offset) * words for offset in range(LANES)]
        weights = weight_words(counter, planes, last).vector(0)
        sums = [Variable(((weights ^ sample.vector(last)) & mask).popcount()) for sample in samples]
        with code.loop(0, last, LANES) as column:
            weights = weight_words(counter, planes, column).vector(0)
            for total, sample in zip(sums, samples, strict=True):
                total.value += (weights ^ sample.vector(column)).popcount()
        fired = lane_sums([total.value for total in sums]) * 2 < inputs
        errors.value += count_wrong(fired, flips, first, count)
    return errors.value.total()
