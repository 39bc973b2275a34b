"""Every kernel once against plain numpy, for tests that run it in a special process."""

import ctypes
import mmap

import numpy as np

from threshnet.sim import Layer, pack, unpack
from threshnet.sim.kernels.trials import Draws, neuron_errors, pair_errors

from ...reference import random_signs
from . import plain


def fenced(array):
    """A copy that ends where a page without access begins."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    fence = ctypes.c_void_p(pages.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(fence, mmap.PAGESIZE, 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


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


def check_trials():
    seed, trials = 2**64 - 1, range(3)
    words = Draws(64, 70, seed).patterns(1).ravel().tolist()
    assert words == [plain.stream_word(seed, 1, 0, j) for j in range(70)]
    for inputs, samples, pairs in [(1, 2, 2), (64, 36, 9), (577, 417, 3), (40, 2050, 2)]:
        window = plain.window_for(inputs)
        for draws in (Draws(inputs, samples, seed), Draws(inputs, samples, seed, pairs)):
            assert neuron_errors(draws, trials, 1).tolist() == plain.neuron_errors(draws, trials)
            for only in (False, True):
                errors = pair_errors(draws, pairs, window, trials, 1, only)
                assert errors.tolist() == plain.pair_errors(draws, pairs, window, trials, only)
