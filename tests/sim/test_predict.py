import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import InputError
from threshnet.sim.model import bits

from ..reference import plain_predict, plain_trace, random_network, random_signs

SHAPES = st.lists(st.sampled_from([1, 3, 10, 64, 65, 130]), min_size=2, max_size=4)


@given(SHAPES, st.sampled_from(["bits", "scores", "argmax"]), st.integers(0, 60), st.booleans())
def test_predict_and_trace_equal_numpy_across_chunks(shape, output, batch, as_bools):
    network = random_network(shape, output, seed=batch)
    x = random_signs(np.random.default_rng(batch), batch, shape[0])
    given_x = x > 0 if as_bools else x
    with mock.patch.object(bits, "CHUNK_ENTRIES", 1200):
        predictions, trace = network.predict(given_x), network.trace(given_x)
    assert np.array_equal(predictions, plain_predict(network, x))
    for entry, expected in zip(trace, plain_trace(network, x), strict=True):
        assert np.array_equal(entry, expected)


def test_tie_order_decides_ties():
    network = random_network((4, 6), "argmax", tie_order=[5, 2, 0, 4, 1, 3])
    x = random_signs(np.random.default_rng(0), 100, 4)
    assert np.array_equal(network.predict(x), plain_predict(network, x))
    assert not np.array_equal(network.predict(x), network.replace(tie_order=None).predict(x))


@pytest.mark.parametrize("method", ["predict", "trace"])
def test_bad_input_is_found_in_any_chunk(method, monkeypatch):
    monkeypatch.setattr(bits, "CHUNK_ENTRIES", 256)
    run, x = getattr(random_network((5, 2)), method), np.ones((30, 5))
    x[0, 1], x[29, 4] = -1, 0
    with pytest.raises(InputError, match=r"mixes 0 \(row 29, column 4\) with -1 \(row 0, column 1"):
        run(x)
    with pytest.raises(InputError, match="the network takes 5 inputs, but each row has 4"):
        run(x[:, :4])


@pytest.mark.parametrize("shape", [(64, 8192, 2), (64, 512), (2048, 2)])
def test_memory_follows_the_result(shape):
    network = random_network(shape, "argmax")

    def peak_beyond_result(batch):
        x = np.broadcast_to(np.int8(1), (batch, shape[0]))
        tracemalloc.start()
        try:
            result = network.predict(x)
            return tracemalloc.get_traced_memory()[1] - result.nbytes
        finally:
            tracemalloc.stop()

    network.predict(np.ones((20_001, shape[0]), np.int8))  # Compiling takes memory too.
    assert peak_beyond_result(100_000) < peak_beyond_result(20_000) + 2**20
