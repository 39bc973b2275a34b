import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import InputError, Layer, pack
from threshnet.sim.kernels.layers import dense as layers

from ..reference import random_signs

INPUTS = st.sampled_from([1, 2, 7, 63, 64, 65, 128, 129, 513])
UNITS = st.sampled_from([1, 2, 7, 8, 9, 63, 64, 65, 129])
BATCHES = st.sampled_from([0, 1, 7, 8, 9, 15, 16, 17, 33, 50, 128, 140, 330])


def check(layer, x, packed):
    fields = x.astype(np.int64) @ layer.weights.T
    assert layer.fields(packed).dtype == np.int32
    assert np.array_equal(layer.fields(packed), fields)
    assert np.array_equal(layer.fire(packed), pack(fields > layer.thresholds))


@pytest.mark.parametrize("shared", [False, True])
@given(INPUTS, UNITS, BATCHES, st.sampled_from([1, layers.CALL_WORDS]), st.integers(0, 999))
def test_kernels_equal_numpy(shared, inputs, units, batch, call_words, seed):
    rng = np.random.default_rng(seed)
    weights, x = random_signs(rng, units, inputs), random_signs(rng, batch, inputs)
    if shared:
        weights = weights[rng.integers(0, units // 2 + 1, units)] * random_signs(rng, units, 1)
    # Just under, at and just over the field of one sample.
    aim = x[-1] if batch else weights[0]
    thresholds = (weights @ aim.astype(np.int64) + rng.integers(-2, 2, units)).clip(
        -inputs - 1, inputs
    )
    packed = pack(x)
    if inputs % 64:
        packed[:, -1] |= rng.integers(0, 2**64, batch, np.uint64) << np.uint64(inputs % 64)
    with mock.patch.object(layers, "CALL_WORDS", call_words):
        check(Layer(weights, thresholds), x, packed)


@pytest.mark.parametrize("inputs", [1, 64, 2**20])
def test_the_ends_of_the_range(inputs):
    row = random_signs(np.random.default_rng(0), inputs)
    x = np.stack([row, -row])
    for thresholds in ([-inputs - 1, -inputs], [inputs - 1, inputs], [inputs, -inputs - 1]):
        check(Layer(x, thresholds), x, pack(x))
        check(Layer(x[:1], thresholds[:1]), x, pack(x))


def test_packed_rows_may_have_any_layout():
    rng = np.random.default_rng(0)
    layer, x = Layer(random_signs(rng, 9, 130), np.zeros(9)), random_signs(rng, 40, 130)
    check(layer, x, np.asfortranarray(pack(x)))
    check(layer, x[::-2], pack(x)[::-2])


def test_equal_and_opposite_rows_are_merged():
    layer = Layer([[-1, 1, 1], [1, 1, 1], [1, -1, -1], [-1, 1, 1], [-1, -1, -1]], [0] * 5)
    weights, row, sign = layer.distinct_rows
    assert weights.tolist() == [[-1, 1, 1], [1, 1, 1]]
    assert (row.tolist(), sign.tolist()) == ([0, 1, 0, 0, 1], [1, 1, -1, 1, -1])
    assert not any(array.flags.writeable for array in layer.distinct_rows)


def test_a_used_layer_can_be_pickled():
    layer, x = Layer([[1, -1], [1, 1]], [0, 1]), np.array([[1, 1], [1, -1]])
    check(layer, x, pack(x))
    check(pickle.loads(pickle.dumps(layer)), x, pack(x))


@pytest.mark.parametrize("method", ["fields", "fire"])
@pytest.mark.parametrize(
    ("packed", "message"),
    [
        ([[0, 0]], "must be an array of uint64, not list; use pack(x)"),
        (np.zeros((1, 2), np.int64), "must be an array of uint64, not int64; use pack(x)"),
        (np.zeros(2, np.uint64), "of 65 bits must have the shape (batch, 2), not (2,)"),
        (np.zeros((4, 1), np.uint64), "of 65 bits must have the shape (batch, 2), not (4, 1)"),
    ],
)
def test_wrong_packed_rows_are_refused(method, packed, message):
    with pytest.raises(InputError) as caught:
        getattr(Layer(np.ones((1, 65)), [0]), method)(packed)
    assert str(caught.value) == f"packed rows {message}"
