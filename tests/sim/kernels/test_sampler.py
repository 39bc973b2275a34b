"""The draws of docs/formats.md in plain Python, and the trial kernels on them."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from threshnet.sim import pack, unpack
from threshnet.sim.distribution import Distribution
from threshnet.sim.kernels.trials import Draws, neuron_errors, pair_errors, steps
from threshnet.sim.kernels.trials.draws import stream_words

from . import plain

SEED, TRIAL, INPUTS = 2**64 - 3, (9 << 32) + 5, 70
TABLE = np.random.default_rng(0).choice([-1, 1], (2200, INPUTS))
KINDS = {
    "biased": Distribution(input_chance=0.1),
    "sparse": Distribution("sparse", active=7),
    "correlated": Distribution("correlated", input_chance=0.15),
    "rows": Distribution("rows", rows=pack(TABLE), label_chance=0.75),
    "unbalanced": Distribution(label_chance=0.3),
    "teacher": Distribution(voters=1, label_chance=0.0),
    "noisy committee": Distribution("sparse", active=40, voters=4, label_chance=0.2),
    "correlated teacher": Distribution("correlated", 0.3, voters=3, label_chance=0.1),
}


def bits(trial, stream, chance, rows, width):
    """Every digit is used, last first, where the kernel stops once all bits are settled."""
    digits, rest = [], Fraction(chance)
    while rest:
        digit, rest = divmod(2 * rest, 1)
        digits.append(digit)
    words = np.zeros((rows, -(-width // 64)), np.uint64)
    for place, digit in reversed(list(enumerate(digits))):
        fair = stream_words(SEED, trial, stream + 256 * place, words.size).reshape(words.shape)
        words = words | fair if digit else words & fair
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")[:, :width] > 0


def documented_inputs(kind, trial, samples):
    words = iter(stream_words(SEED, trial, 0, samples * INPUTS).tolist())
    if kind.kind == "sparse":
        x = np.zeros((samples, INPUTS), bool)
        for row in x:
            for top in range(INPUTS - kind.active, INPUTS):
                choice = (next(words) >> 1) % (top + 1)
                row[top if row[choice] else choice] = True
        return x
    if kind.kind == "rows":
        order = list(range(len(TABLE)))
        for p in range(samples):
            place = p + (next(words) >> 1) % (len(order) - p)
            order[p], order[place] = order[place], order[p]
        return TABLE[order[:samples]] > 0
    x = bits(trial, 0, kind.input_chance, samples, INPUTS)
    if kind.kind == "correlated":
        return np.logical_xor.accumulate(x) ^ bits(trial, 16, 0.5, 1, INPUTS)
    return x


def teacher_says(kind, x):
    weights = np.where(bits(TRIAL, 17, 0.5, kind.voters, INPUTS), 1, -1)
    return 2 * (np.where(x, 1, -1) @ weights.T > 0).sum(axis=1) > kind.voters


@pytest.mark.parametrize("samples", [1, 67, 2200])
@pytest.mark.parametrize("name", KINDS)
def test_the_draws_are_those_of_the_manual(name, samples):
    kind = KINDS[name]
    draws = Draws(INPUTS, samples, SEED, None, kind)
    x = documented_inputs(kind, TRIAL, samples)
    y = bits(TRIAL, 1, kind.label_chance, 1, samples)[0]
    patterns, labels = draws.samples_of(TRIAL)
    assert np.array_equal(patterns, pack(x))
    assert np.array_equal(labels, np.where(y ^ teacher_says(kind, x) if kind.voters else y, 1, -1))
    if kind.voters:
        x = documented_inputs(kind, TRIAL + 2**31, samples)
        patterns, labels = draws.samples_of(TRIAL, fresh=True)
        assert np.array_equal(unpack(patterns, INPUTS) > 0, x)
        assert np.array_equal(labels > 0, teacher_says(kind, x))


def test_unbalanced_groups_share_their_labels():
    labels = Draws(5, 3 * 2500, SEED, 2500, KINDS["unbalanced"]).labels(TRIAL)
    assert np.array_equal(labels > 0, bits(TRIAL, 1, 0.3, 1, 2500)[0].repeat(3))


@pytest.mark.parametrize(
    "cut", [{"CALL_WORK": steps.CALL_WORK}, {"CALL_WORK": 1}, {"CALL_WORK": 1, "KEPT_WORDS": 0}]
)
@pytest.mark.parametrize("name", KINDS)
def test_the_trial_kernels_equal_dense_numpy(name, cut):
    window, trials = plain.window_for(INPUTS), range(3, 9)
    for samples in (5, 2200):
        draws = Draws(INPUTS, samples, SEED, None, KINDS[name])
        with mock.patch.multiple(steps, **cut):
            neuron, pairs = (
                neuron_errors(draws, trials, 2),
                pair_errors(draws, 5, window, trials, 2),
            )
        assert neuron.tolist() == plain.neuron_errors(draws, trials)
        assert pairs.tolist() == plain.pair_errors(draws, 5, window, trials)
