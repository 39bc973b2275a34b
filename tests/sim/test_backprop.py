import math
import os
import signal
import threading

import numpy as np
import pytest
from llvmlite import binding

from threshnet.sim.errors import InputError
from threshnet.sim.kernels import backprop as kernel
from threshnet.sim.kernels.trials.draws import stream_words
from threshnet.sim.shattering.backprop import Backprop
from threshnet.tools.benchmarks import backprop as suite

from .kernels.processes import run_python


def jobs(count, samples, inputs, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, samples, inputs)), rng.choice([-1, 1], (count, samples))


def impossible(count, samples, inputs):
    x, y = jobs(count, samples, inputs)
    x[:, -1], y[:, -1] = x[:, 0], -y[:, 0]
    return x, y


def textbook(rule, x, y):
    """Each job's weights at its end, and whether it learned, in float64."""
    count, samples, _ = x.shape
    weights = np.tile(rule.initial_weights(), (count, 1))
    split = rule.hidden * (rule.inputs + 1)
    moves, learned = np.zeros_like(weights), np.zeros(count, bool)

    def with_bias(signals):
        return np.hstack([np.ones((count, 1)), signals])

    def sigmoid(field):
        return 0.5 + 0.5 * np.tanh(field / 2)

    def forward(sample):
        pattern = below = with_bias(x[:, sample])
        if rule.hidden:
            first = weights[:, :split].reshape(count, rule.hidden, -1)
            below = with_bias(sigmoid(np.einsum("jui,ji->ju", first, pattern)))
        return pattern, below, sigmoid((weights[:, split:] * below).sum(1))

    for update in range(1, rule.updates + 1):
        sample = (update - 1) % samples
        pattern, below, output = forward(sample)
        delta = (((y[:, sample] > 0) - output) * output * (1 - output))[:, None]
        descent = delta * below
        if rule.hidden:
            deltas = (delta * weights[:, split:] * below * (1 - below))[:, 1:]
            first = (deltas[:, :, None] * pattern[:, None]).reshape(count, -1)
            descent = np.hstack([first, descent])
        moves = rule.learning_rate * descent + rule.momentum * moves
        weights[~learned] += moves[~learned]
        if update % (math.ceil(200 / samples) * samples) == 0 or update == rule.updates:
            learned |= np.all([(forward(p)[2] - 0.5) * y[:, p] > 0 for p in range(samples)], 0)
    return weights, learned


# Every span from 1 to 16 lanes, every size of tile, and rows with padding.
SHAPES = [(3, 0), (1, 1), (2, 9), (3, 27), (2, 100), (20, 100), (2, 230)]


@pytest.mark.parametrize("momentum", [0, 0.7])
@pytest.mark.parametrize(("inputs", "hidden"), SHAPES)
def test_weights_follow_the_textbook(inputs, hidden, momentum):
    rule = Backprop(inputs, hidden, 0.3, 5, 0.05, momentum, 333)
    x, y = impossible(1, 7, inputs)
    (expected,), _ = textbook(rule, x, y)
    assert np.abs(expected - rule.initial_weights()).max() > 0.02
    np.testing.assert_allclose(rule.final_weights(x[0], y[0]), expected, rtol=0, atol=1e-5)


def test_training_stops_at_the_first_check_that_passes():
    rule = Backprop(2, 0, learning_rate=1, updates=900)
    x, y = jobs(1, 3, 2)
    (expected,), learned = textbook(rule, x, y)
    assert learned.all()
    np.testing.assert_allclose(rule.final_weights(x[0], y[0]), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "samples", "scale"),
    [
        ({"hidden": 0, "updates": 1000}, 4, 1),
        ({"hidden": 5, "updates": 3000, "momentum": 0.9}, 5, 1),
        ({"updates": 1}, 2, 1),
        ({"updates": 10}, 3, 1),
        ({"updates": 1201}, 4, 1),
        ({"updates": 400, "init_range": 100}, 2, 1),
        ({"updates": 400, "learning_rate": 10}, 2, 1),
        ({"updates": 400, "learning_rate": 1e-6}, 2, 1),
        ({"updates": 400}, 6, 100),
        ({"updates": 400}, 2, 0.01),
    ],
)
def test_outcomes_are_the_textbook_s(settings, samples, scale):
    rule = Backprop(2, **settings)
    x, y = jobs(40, samples, 2)
    _, expected = textbook(rule, x * scale, y)
    assert 0 < expected.sum() < len(expected)
    assert np.array_equal(rule.learns(x * scale, y, 1), expected)


def test_whole_trainings_end_as_in_float64():
    rule = Backprop(2)
    x, y = jobs(16, 7, 2)
    expected = suite.plain_learns(rule, x, y.astype(float))
    assert 0 < sum(expected) < len(expected)
    assert rule.learns(x, y, 2).tolist() == expected


def test_the_benchmark_notices_a_wrong_outcome(monkeypatch):
    assert next(suite.run(0, True)).agrees
    right = Backprop.learns
    monkeypatch.setattr(Backprop, "learns", lambda *arguments: ~right(*arguments))
    assert not next(suite.run(0, True)).agrees


@pytest.mark.parametrize(("hidden", "momentum"), [(0, 0), (7, 0.9), (40, 0), (100, 0.5)])
def test_an_outcome_depends_on_nothing_but_its_job(monkeypatch, hidden, momentum):
    # Steps this long are chaotic, so that a difference in the last bit changes outcomes.
    rule = Backprop(2, hidden, 1, 0, 4, momentum, 2345)
    x, y = jobs(150, 6, 2)
    alone = np.array([rule.learns(x[[job]], y[[job]], 1)[0] for job in range(len(x))])
    assert 0 < alone.sum() < len(x)
    assert np.array_equal(rule.learns(x, y, 1), alone)
    monkeypatch.setattr(kernel, "_WORK_A_THREAD", 1)
    monkeypatch.setattr(kernel, "_WORK_A_CALL", 1)
    order = np.random.default_rng(1).permutation(len(x))
    assert np.array_equal(rule.learns(x[order], y[order], 3), alone[order])


def test_the_untrained_network_does_not_count():
    # The start has both points right, and the one update overshoots.
    rule = Backprop(1, 0, 1, learning_rate=1000, updates=1)
    bias, weight = rule.initial_weights()
    x = np.array([[[-bias / weight + 0.01], [-bias / weight - 0.01]]])
    assert not rule.learns(x, np.sign(bias + weight * x[..., 0]), 1).any()


def test_initial_weights_are_the_documented_draws():
    words = stream_words(9, 0, 8, 401).tolist()
    expected = [3 * ((word >> 11) / 2**52 - 1) for word in words]
    assert Backprop(2, init_range=3, init_seed=9).initial_weights().tolist() == expected


def test_no_jobs_give_no_outcomes():
    assert Backprop(2).learns(*jobs(0, 3, 2), 2).shape == (0,)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_endless_training_can_be_interrupted(threads):
    x, y = impossible(8, 3, 2)
    Backprop(2, updates=1).learns(x, y, 1)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        Backprop(2, updates=10**12).learns(x, y, threads)


SCRIPT = """
import numpy as np
from threshnet.sim.shattering.backprop import Backprop
x = np.random.default_rng(0).normal(size=(3, 2))
print(*Backprop(2, 35, 0.3, updates=150).final_weights(x, [1, -1, 1]))
"""


@pytest.mark.skipif("sse2" not in binding.get_host_cpu_features(), reason="needs x86-64")
def test_a_cpu_without_fused_multiplication_agrees(tmp_path):
    output = run_python(
        SCRIPT, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=tmp_path
    )
    x = np.random.default_rng(0).normal(size=(1, 3, 2))
    (expected,), _ = textbook(Backprop(2, 35, 0.3, updates=150), x, np.array([[1, -1, 1]]))
    np.testing.assert_allclose(np.array(output.split(), float), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inputs": 0}, "number of inputs"),
        ({"hidden": -1}, "`hidden`"),
        ({"inputs": 5000, "hidden": 5000}, "past the limit"),
        ({"init_range": -1}, "`init_range`"),
        ({"init_range": "1"}, "`init_range`"),
        ({"init_seed": 2**64}, "seed"),
        ({"learning_rate": 0}, "`learning_rate`"),
        ({"learning_rate": math.nan}, "`learning_rate`"),
        ({"momentum": 1}, "momentum"),
        ({"updates": 0}, "updates"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Backprop(**{"inputs": 2, **settings})


@pytest.mark.parametrize(
    ("points", "labels", "message"),
    [
        ([[[1, 2, 3]]], [[1]], "shape"),
        ([[[1, 2]]], [[1, 1]], "shape"),
        ([[[1, math.nan]]], [[1]], "missing values"),
        ([[[1, 1e30]]], [[1]], "scale the data"),
        ([[[1, 2]]], [[0]], "labels must be"),
    ],
)
def test_bad_jobs_are_refused(points, labels, message):
    with pytest.raises(InputError, match=message):
        Backprop(2).learns(points, labels, 1)
