"""Every kernel once against plain numpy, for tests that run it in a special process."""

import ctypes
import mmap

import numpy as np

from threshnet.sim import Layer, pack, unpack
from threshnet.sim.kernels.layers import dense, lookup
from threshnet.sim.kernels.search import products
from threshnet.sim.kernels.trials import Draws, neuron_errors, pair_errors, steps

from ...reference import random_signs
from . import plain

# Samples, inputs and units: whole tiles, cut ones, and sums too long for one run or one block.
PRODUCTS = [(1, 1, 2), (4, 16, 32), (5, 17, 33), (100, 255, 47), (33, 1531, 113), (99, 3, 3000)]


def fenced(array):
    """A copy that ends where a page without access begins."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    fence = ctypes.c_void_p(pages.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(fence, mmap.PAGESIZE, 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def fence_scratch():
    dense.aligned_words = steps.aligned_words = lambda count: fenced(np.zeros(count, np.int64))
    products.aligned = lambda kind, count: fenced(np.zeros(count, kind))


def check_layers(place=np.asarray, dtypes=(np.int8, np.float32)):
    """`place` returns a copy of an array, wherever the test wants it."""
    rng = np.random.default_rng(0)
    for inputs, units, batch in [(3, 20, 5), (64, 9, 33), (65, 64, 16), (700, 131, 41)]:
        x = random_signs(rng, batch, inputs)
        layer = Layer(random_signs(rng, units, inputs), rng.integers(-3, 3, units))
        fields = x.astype(np.int64) @ layer.weights.T
        for dtype in dtypes:
            assert np.array_equal(unpack(pack(place(x.astype(dtype))), inputs), x)
        assert np.array_equal(layer.fields(place(pack(x))), fields)
        assert np.array_equal(layer.fire(place(pack(x))), pack(fields > layer.thresholds))


def check_blocks():
    """Batches that are looked up where the target can, at the edges of each type of distance."""
    rng = np.random.default_rng(1)
    lookup._LEAST_WORDS = 0
    for inputs, rows, units, batch in [
        (1, 1, 1, 128),
        (126, 33, 33, 128 + 79),
        (127, 5, 70, 128 + 80),
        (254, 3, 3, 128),
        (255, 3, 3, 128),
        (256, 9, 9, 128),
        (448, 8, 8, 256),
        (449, 65, 129, 300),
        (2**15 - 2, 3, 7, 128),
        (2**15 - 1, 3, 7, 130),
    ]:
        weights = random_signs(rng, rows, inputs)
        # Even nibbles round their distances up, so the opposite pattern fills every sum.
        weights[:2] = 1
        weights[1:2, ::2] = -1
        signs = np.vstack([np.ones((rows, 1), np.int8), random_signs(rng, units - rows, 1)])
        weights = np.resize(weights, (units, inputs)) * signs
        x = random_signs(rng, batch, inputs)
        x[:2], x[2:4] = weights[:2], -weights[:2]
        fields = (x.astype(np.float32) @ weights.T.astype(np.float32)).astype(np.int64)
        thresholds = fields[rng.integers(0, batch, units), range(units)] - rng.integers(0, 2, units)
        thresholds[-2:] = [-inputs - 1, inputs][-units:]
        layer, packed = Layer(weights, thresholds), pack(x)
        packed[:, -1] |= ~(~np.uint64(0) >> np.uint64(-inputs % 64))  # Padding must not count.
        assert np.array_equal(layer.fields(fenced(packed)), fields)
        assert np.array_equal(layer.fire(fenced(packed)), pack(fields > thresholds))
        # With distance limits of up to 255, longer distances are not told apart.
        for limit in (255, 256):
            least = max(inputs - 2 * limit, -inputs - 1)
            raised = np.where(signs[:, 0] > 0, np.maximum(thresholds, least), -least - 1)
            raised[:2] = least
            assert np.array_equal(Layer(weights, raised).fire(packed), pack(fields > raised))


def check_trials():
    seed, trials = 2**64 - 1, range(3)
    words = Draws(64, 70, seed).patterns(1).ravel().tolist()
    assert words == [plain.stream_word(seed, 1, 0, j) for j in range(70)]
    for inputs, samples, pairs in [
        (1, 2, 2),
        (64, 36, 9),
        (577, 417, 3),
        (40, 2050, 2),
        (90, 170, 17),
    ]:
        window = plain.window_for(inputs)
        for draws in (Draws(inputs, samples, seed), Draws(inputs, samples, seed, pairs)):
            assert neuron_errors(draws, trials, 1).tolist() == plain.neuron_errors(draws, trials)
            for only in (False, True):
                errors = pair_errors(draws, pairs, window, trials, 1, only)
                assert errors.tolist() == plain.pair_errors(draws, pairs, window, trials, only)


def check_wide_trials():
    for inputs, margin in [(2**15 - 1, 0), (300, 9), (30, 30)]:
        draws, window = Draws(inputs, 90, 5, 3), plain.window_for(inputs, 0.9)
        errors = pair_errors(draws, 3, window, range(2), 1, margin=margin)
        assert errors.tolist() == plain.pair_errors(draws, 3, window, range(2), margin=margin)


def check_products(place=np.copy, kind=products.ShortProducts, size=1):
    """Compare all three products of training with double precision, in which they are exact."""
    for rows, inputs, units in PRODUCTS:
        made = kind()
        rng = np.random.default_rng(rows)
        x = rng.integers(-16, 17, (rows, inputs)) / 8
        weights = rng.integers(-1, 2, (units, inputs))
        # The greatest sums of both signs, also in units that share their integers.
        x[0], weights[::3], weights[1::3] = 2, 1, -1
        slopes = rng.normal(0, size, (rows, units))
        # As from one wrong sample. These pass 16 bits, and none cancels another at input 0.
        slopes[-1] = np.copysign(slopes[-1] * 100, weights[:, 0])
        x, weights, slopes = (place(each.astype(np.float32)) for each in (x, weights, slopes))

        np.testing.assert_array_equal(made.fields(x, weights), x.astype(float) @ weights.T)
        made.weight_slopes(x, slopes, gradient := place(np.full_like(weights, np.nan)))
        back = made.input_slopes(weights)
        blas = products.Products()
        blas.weight_slopes(x, slopes, np.empty_like(weights))
        rounded = blas._slopes.astype(float)
        np.testing.assert_allclose(rounded, slopes, rtol=0, atol=np.abs(slopes).max() * 1e-3)
        np.testing.assert_array_equal(gradient, rounded.T @ x)
        np.testing.assert_array_equal(back, rounded @ weights)
