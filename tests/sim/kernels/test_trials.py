from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from threshnet.sim import InputError
from threshnet.sim.kernels.trials import Draws, neuron_errors, pair_errors, steps
from threshnet.sim.kernels.trials.hebb import count_positives

from . import plain

INPUTS = st.sampled_from([1, 2, 3, 4, 63, 64, 65, 128, 511, 512, 513, 1025]) | st.integers(1, 40)
SAMPLES = st.sampled_from([1, 2, 15, 16, 17, 31, 32, 33, 64, 255, 256]) | st.integers(1, 300)
PAIRS = st.sampled_from([2, 3, 7, 8, 9, 17])
SEEDS = st.sampled_from([2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)
WIDTHS = st.sampled_from([0.1, 0.5, 0.9])
# As shipped; then small blocks, kept for recall or drawn again, with one step in each call.
CUTS = st.sampled_from(
    [{"CALL_WORK": steps.CALL_WORK}, {"CALL_WORK": 1}, {"CALL_WORK": 1, "KEPT_WORDS": 0}]
)
TRIALS = range(5, 8)


@given(INPUTS, SAMPLES, SEEDS, CUTS)
@example(9, 4500, 1, {"KEPT_WORDS": 0})
def test_neuron_equals_dense_numpy(inputs, samples, seed, cut):
    draws = Draws(inputs, samples, seed)
    with mock.patch.multiple(steps, **cut):
        errors = neuron_errors(draws, TRIALS, 1)
    assert errors.dtype == np.int64
    assert errors.tolist() == plain.neuron_errors(draws, TRIALS)


@given(INPUTS, PAIRS | st.just(1), st.integers(1, 40), WIDTHS, SEEDS, CUTS)
def test_grouped_pairs_equal_dense_numpy(inputs, pairs, size, k, seed, cut):
    draws, window = Draws(inputs, pairs * size, seed, pairs), plain.window_for(inputs, k)
    with mock.patch.multiple(steps, **cut):
        errors = pair_errors(draws, pairs, window, TRIALS, 1)
    assert errors.tolist() == plain.pair_errors(draws, pairs, window, TRIALS)


@pytest.mark.parametrize("positive_only", [False, True])
@given(INPUTS, PAIRS, SAMPLES, WIDTHS, SEEDS, CUTS)
def test_labelled_pairs_equal_dense_numpy(positive_only, inputs, pairs, samples, k, seed, cut):
    draws, window = Draws(inputs, samples, seed), plain.window_for(inputs, k)
    pairs -= positive_only
    with mock.patch.multiple(steps, **cut):
        errors = pair_errors(draws, pairs, window, TRIALS, 1, positive_only)
    assert errors.tolist() == plain.pair_errors(draws, pairs, window, TRIALS, positive_only)


@pytest.mark.parametrize(("groups", "size"), [(4, 25), (3, 1500), (2200, 2), (4300, 1)])
def test_any_rule_takes_grouped_labels(groups, size):
    draws, window = Draws(150, groups * size, 3, groups), plain.window_for(150)
    assert neuron_errors(draws, TRIALS, 1).tolist() == plain.neuron_errors(draws, TRIALS)
    for only in (False, True):
        errors = pair_errors(draws, 4, window, TRIALS, 1, only)
        assert errors.tolist() == plain.pair_errors(draws, 4, window, TRIALS, only)


def test_the_widest_pattern():
    draws, window = Draws(2**20, 5, 0), plain.window_for(2**20, 0.001)
    assert neuron_errors(draws, range(1), 1).tolist() == plain.neuron_errors(draws, range(1))
    expected = plain.pair_errors(draws, 2, window, range(1))
    assert pair_errors(draws, 2, window, range(1), 1).tolist() == expected


def test_counts_past_sixteen_bits():
    draws = Draws(33, 140_000, 2)
    assert neuron_errors(draws, range(1), 1).tolist() == plain.neuron_errors(draws, range(1))


def test_the_most_samples_do_not_overflow():
    draws = Draws(1, 2**31 - 1, 4, groups=1)
    expected = [draws.samples * int(Draws(1, 1, 4).labels(0)[0] > 0)]
    assert expected != [0]
    assert count_positives(steps.shape_of(draws, 1), range(1), 1).tolist() == expected


@pytest.mark.parametrize("threads", [2, 7])
def test_threads_never_change_a_result(threads):
    draws, window, trials = Draws(200, 90, 1), plain.window_for(200), range(3001)
    assert np.array_equal(neuron_errors(draws, trials, threads), neuron_errors(draws, trials, 1))
    split = [pair_errors(draws, 5, window, trials, count) for count in (1, threads)]
    assert np.array_equal(*split)


@pytest.mark.parametrize(
    "trials", [range(0), range(9, 0, -4), range(2, 50, 7), range(2**63 - 2, 2**63)]
)
def test_any_range_of_trials(trials):
    draws, window = Draws(20, 30, 1), plain.window_for(20)
    assert neuron_errors(draws, trials, 2).tolist() == plain.neuron_errors(draws, trials)
    expected = plain.pair_errors(draws, 3, window, trials)
    assert pair_errors(draws, 3, window, trials, 2).tolist() == expected


def test_a_window_is_asked_for_once_a_size_and_never_for_none():
    window = mock.Mock(side_effect=plain.window_for(30))
    pair_errors(Draws(30, 6, 0), 4, window, range(500), 2)
    sizes = [call.args[0] for call in window.call_args_list]
    assert sorted(sizes) == list(range(1, max(sizes) + 1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pairs": 0}, "the number of pairs for 8 inputs must be an integer from 1 to 524,288"),
        ({"pairs": 1}, "splitting by label needs at least 2 pairs"),
        ({"threads": 0}, "`threads` must be an integer from 1 to 4,096, not 0"),
        ({"trials": range(-1, 3)}, "a trial's number must be an integer from 0 to .*, not -1"),
        ({"window": lambda size: (0, 9)}, "an edge of the window .* from -8 to 8, not 9"),
    ],
)
def test_impossible_trials_are_refused(changes, message):
    arguments = {"pairs": 2, "window": plain.window_for(8), "trials": range(3), "threads": 1}
    with pytest.raises(InputError, match=message):
        pair_errors(Draws(8, 8, 0), **{**arguments, **changes})
