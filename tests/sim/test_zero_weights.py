"""Training with two copies of each bit, by which a unit can ignore a column."""

import re

import numpy as np
import pytest

from threshnet.sim import InputError, Network, pack, predict_file, train, train_file
from threshnet.sim.words import repeat_bits

QUICK = {"hidden": [16], "epochs": 120}


def rows(count, seed, inputs=24):
    """Fair bits. The first chooses whether the second or the third is the label."""
    x = np.random.default_rng(seed).integers(0, 2, (count, inputs))
    return x, np.where(x[:, 0], x[:, 1], x[:, 2])


def saved(folder, x, y, name="table.csv"):
    np.savetxt(folder / name, np.column_stack([x, y]), "%d", ",")
    return folder / name


def by_hand(network, x):
    """The answers to rows of 0 and 1, from the sums of the pairs of weights."""
    first, *others = network.layers
    sums = first.weights[:, ::2].astype(int) + first.weights[:, 1::2]
    fires = (2 * x - 1) @ sums.T > first.thresholds
    for layer in others:
        fires = (2 * fires - 1) @ layer.weights.T.astype(int) > layer.thresholds
    return fires[:, 0]


@pytest.mark.parametrize("width", [1, 31, 32, 33, 64, 65, 200])
def test_packed_bits_are_repeated_side_by_side(width):
    x = np.random.default_rng(width).random((9, width)) < 0.5
    np.testing.assert_array_equal(repeat_bits(pack(x), width, 2), pack(x.repeat(2, axis=1)))


def test_irrelevant_columns_get_two_copies_unasked(tmp_path):
    table, (x, y) = saved(tmp_path, *rows(1000, 0)), rows(2000, 1)
    fit = train_file(table, **QUICK)
    assert (fit.network.shape, fit.network.encoding.copies) == ((48, 16, 1), 2)
    assert any("for one, give `copies=1`" in note for note in fit.notes)
    assert fit.network == train_file(table, copies=2, **QUICK).network

    fit.network.save(tmp_path / "net.json")
    answers = predict_file(Network.load(tmp_path / "net.json"), saved(tmp_path, x, y, "new.csv"))
    np.testing.assert_array_equal(answers.answers(), by_hand(fit.network, x))
    assert answers.accuracy > 0.99

    single = train_file(table, copies=1, test=tmp_path / "new.csv", **QUICK)
    assert (single.network.inputs, single.network.encoding) == (24, None)
    assert single.test_accuracy < 0.95


def test_one_copy_stays_where_every_column_counts(tmp_path):
    x, _ = rows(1000, 0, inputs=25)
    y = x.sum(axis=1) > 12
    fit = train_file(saved(tmp_path, x, y), **QUICK)
    assert fit.network.layers == train(x, y, **QUICK).network.layers
    assert not any("copies" in note for note in fit.notes)


def test_arrays_and_a_frozen_encoding_keep_their_width(tmp_path):
    x, y = rows(1000, 0)
    assert train(x, y, **QUICK).network.inputs == 24
    table = saved(tmp_path, x, y)
    for copies in 1, 2:
        first = train_file(table, copies=copies, hidden=[16], epochs=1).network
        assert train_file(table, encoding=first, **QUICK).network.inputs == 24 * copies


def test_a_single_unit_can_follow_one_column(tmp_path):
    x, _ = rows(400, 0, inputs=9)
    fit = train_file(saved(tmp_path, x, x[:, 4]), copies=2, epochs=200)
    assert (fit.network.provenance["rule"], fit.errors) == ("ste", 0)
    np.testing.assert_array_equal(by_hand(fit.network, x), x[:, 4])


def test_opposite_rows_with_one_label_contradict_nothing(tmp_path):
    # The field can now be 0 for both, whereas an odd number of +-1 never sums to 0.
    table = saved(tmp_path, [[0, 1, 0], [1, 0, 1], [1, 1, 1]], [0, 0, 1])
    assert train_file(table, "ste", copies=1).contradictions == 1
    assert train_file(table, copies=2).contradictions == 0


@pytest.mark.parametrize("count", [2, 5, 30])
@pytest.mark.parametrize("time_limit", [None, 1e-9])
def test_the_choice_copes_with_few_rows_and_no_time(tmp_path, count, time_limit):
    x, _ = rows(count, 0)
    table = saved(tmp_path, x, np.arange(count) % 2)
    assert train_file(table, time_limit=time_limit, **QUICK).network.inputs == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "bp"}, "bp cannot train inputs that are presented twice; use the rule ste, or"),
        ({"pairs": 2}, "presented twice; leave out `pairs` and use the rule ste"),
        ({"copies": 3}, "`copies` must be an integer from 1 to 2, not 3"),
    ],
)
def test_refusals(tmp_path, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train_file(saved(tmp_path, *rows(20, 0)), **{"copies": 2} | options)
