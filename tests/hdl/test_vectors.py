"""The vectors must expose every single fault. Faults are tried here in plain numpy."""

import numpy as np
import pytest

from threshnet.hdl import cosimulate
from threshnet.hdl.design import search
from threshnet.hdl.design.vectors import choose_vectors, varied_vectors
from threshnet.sim import Layer, Network

from ..reference import plain_trace, random_network, random_signs
from .helpers import paired_network


def unexposed_faults(network, x):
    """For each layer and unit, the flips and threshold moves that change none of its bits."""
    counts = []
    for layer, inputs in zip(network.layers, [x, *plain_trace(network, x)], strict=False):
        for weights, threshold in zip(layer.weights.astype(int), layer.thresholds, strict=True):
            field = (inputs @ weights)[:, None]
            faulty = np.hstack([field - 2 * inputs * weights, field - 2, field + 2])
            counts.append(int(((faulty > threshold) == (field > threshold)).all(axis=0).sum()))
    return counts


def far_thresholds():
    """Random inputs would take billions of tries to fire the second layer."""
    first, second = random_network((200, 40, 3)).layers
    return Network([first, Layer(second.weights, [34, -36, 30])])


@pytest.mark.parametrize(
    "network",
    [
        random_network((255, 1)),
        random_network((64, 32)),
        random_network((100, 30, 20, 10)),
        random_network((784, 64, 64, 64)),
        paired_network(255, 4),
        paired_network(1023, 16),
        far_thresholds(),
    ],
    ids=repr,
)
def test_every_fault_in_every_unit_is_exposed(network):
    assert not any(unexposed_faults(network, choose_vectors(network, None, seed=0)))


def test_random_vectors_would_not_do():
    network = paired_network(255, 4)
    x = random_signs(np.random.default_rng(0), 1000, 255)
    assert all(unexposed_faults(network, x)[:8])


@pytest.mark.parametrize("vectors", [1, 5, 12, 40])
def test_the_reported_coverage_is_true(vectors):
    network = random_network((30, 8, 3))
    x = choose_vectors(network, vectors, seed=0)
    result = cosimulate(network, vectors=vectors)
    assert result.vectors == len(x) == vectors
    assert result.units_fully_tested == unexposed_faults(network, x).count(0)
    bits = np.hstack(plain_trace(network, x))
    assert result.units_in_both_states == (bits.min(axis=0) < bits.max(axis=0)).sum()


@pytest.mark.parametrize(("inputs", "count"), [(1, None), (12, None), (6, 64), (14, 20_000)])
def test_small_networks_get_every_input(inputs, count):
    x = choose_vectors(random_network((inputs, 2)), count, seed=0)
    assert len(x) == len(np.unique(x, axis=0)) == 2**inputs


def test_the_seed_decides_the_vectors():
    network = random_network((30, 8, 3))
    first, again, other = (choose_vectors(network, 200, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_search_in_a_deep_network_is_bounded(monkeypatch):
    passes, through = [], search.passes
    monkeypatch.setattr(search, "passes", lambda *a: passes.append(1) or through(*a))
    monkeypatch.setattr("threshnet.hdl.design.vectors._MOST_LAYER_STEPS", 30 * 50)
    choose_vectors(random_network((13, *[6] * 30)), None, 0)
    assert 100 < len(passes) < 200  # Two for each of 50 steps, and a few for each search.


def test_varied_vectors_find_rare_results_and_put_ties_first():
    network = Network([Layer([[1] * 20, [1, -1] * 10], [9, 0]), Layer([[1, 1], [1, -1]], [0, 0])])
    x = varied_vectors(network, 64, np.random.default_rng(0))
    # The first hidden unit fires for one random vector in fifty.
    assert len(np.unique(network.predict(x[:3]), axis=0)) == 3
    assert len(set(network.predict(x[:1])[0])) == 1
