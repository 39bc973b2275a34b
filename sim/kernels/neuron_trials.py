"""Draws, learns and recalls for one clipped-Hebb neuron, in one kernel."""

from functools import partial

from ..bits import word_count
from .draws import Draws, count_wrong
from .jit import kernel, primitive
from .majority import add_votes, counter_words, plane_count, start_vote, winners
from .steps import Shape, Span, prepare_step, run_steps, sample_scratch, shape_of
from .tiles import lane_sums, last_word_mask, words_of
from .vectors import LANES, Code, Memory, Value, Variable, Words

_start_vote = primitive(start_vote)
_add_votes = primitive(add_votes)


def neuron_errors(draws: Draws, trials: range, threads: int) -> Words:
    """For each trial, how many of its samples the clipped-Hebb neuron misclassifies."""
    shape = shape_of(draws, word_count(draws.inputs))
    planes = plane_count(shape.samples)
    return run_steps(
        partial(_neuron_trials, shape, planes),
        shape,
        trials,
        threads,
        steps=2 * shape.blocks,
        sample_work=shape.words,
        scratch=[*sample_scratch(shape), counter_words(shape.words, planes)],
    )


@kernel
def _neuron_trials(
    shape: Shape,
    planes: int,
    span: Span,
    errors: Words,
    patterns: Words,
    flips: Words,
    bits: Words,
    members: Words,
    counter: Words,
) -> None:
    for sample in range(min(shape.block, shape.samples)):
        members[sample] = sample
    for index in range(len(errors)):
        trial = span.first_trial + index * span.trial_stride
        if span.first_step == 0:
            _start_vote(counter, planes, shape.words, shape.samples)
        for step in range(span.first_step, span.stop_step):
            rows, labels, count = prepare_step(shape, trial, step, patterns, flips, bits)
            if step < shape.blocks:
                _add_votes(counter, planes, shape.words, rows, labels, members, count)
            else:
                errors[index] += _recall(counter, planes, shape.inputs, rows, labels, count)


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
        weights = winners(counter, planes, last).vector(0)
        sums = [Variable(((weights ^ sample.vector(last)) & mask).popcount()) for sample in samples]
        with code.loop(0, last, LANES) as column:
            weights = winners(counter, planes, column).vector(0)
            for total, sample in zip(sums, samples, strict=True):
                total.value += (weights ^ sample.vector(column)).popcount()
        fired = lane_sums([total.value for total in sums]) * 2 < inputs
        errors.value += count_wrong(fired, flips, first, count)
    return errors.value.total()
