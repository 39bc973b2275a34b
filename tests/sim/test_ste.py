import itertools
import re

import numpy as np
import pytest
from scipy.special import log_softmax

from threshnet.sim import InputError, pack, train
from threshnet.sim.model.bits import random_signs
from threshnet.sim.rules import Samples, Setup, choose_rule, ste_descent
from threshnet.sim.rules.ste_descent import Model, Parameter, fold, summable


def every_input(inputs):
    return np.array(list(itertools.product([-1, 1], repeat=inputs)))


def answers(network, x):
    out = network.predict(x)
    return out if out.ndim == 1 else (out[:, 0] > 0).astype(int)


def clusters(classes, rows, inputs=40, seed=0):
    """Noisy copies of one pattern a class, sorted by label."""
    centres = random_signs(np.random.default_rng(0), classes, inputs)
    y = np.arange(rows) * classes // rows
    flipped = np.random.default_rng(seed + 1).random((rows, inputs)) < 0.15
    return np.where(flipped, -centres[y], centres[y]), y


def random_model(shape, rng, copies=1):
    model = Model(shape, (rng.integers(-8, 9, shape[0]) / 8).astype(np.float32), rng, copies)
    for bias in model.biases:
        bias.values[:] = rng.normal(0, 0.7, len(bias.values))
    return model


def normalised(fields):
    return (fields - fields.mean(axis=0)) / np.sqrt(fields.var(axis=0) + 1)


@pytest.mark.parametrize("shape", [(9, 1), (9, 4), (9, 6, 1), (9, 7, 5, 3)])
def test_gradients_are_those_of_the_surrogate(shape):
    rng = np.random.default_rng(1)
    model = random_model(shape, rng)
    x = random_signs(rng, 20, 9) - model.centre
    y = rng.integers(0, max(shape[-1], 2), 20)
    wanted = y[:, None] == (np.arange(shape[-1]) if shape[-1] > 1 else 1)
    model.find_gradients(x, wanted.astype(np.float32))
    weights = [w.signs.astype(float) for w in model.weights]
    biases = [b.values.astype(float) for b in model.biases]
    log_gain, gaps = np.zeros(1), {}

    def loss():
        h = x.astype(float)
        for index in range(len(shape) - 2):
            z = normalised(h @ weights[index].T) + biases[index]
            smooth = np.sign(z) * (1 - np.maximum(1 - np.abs(z) / 1.5, 0) ** 2)
            # The sign's value at the first call, and the smooth curve's slope around it.
            h = smooth + gaps.setdefault(index, np.where(z > 0, 1, -1) - smooth)
        logits = np.exp(log_gain) / np.sqrt(shape[-2]) * (h @ weights[-1].T) + biases[-1]
        if shape[-1] == 1:
            logits = np.hstack([0 * logits, logits])
        return -log_softmax(logits, axis=1)[np.arange(20), y].sum()

    base = loss()
    parameters = [*model.weights, *model.biases, model.log_gain]
    for array, parameter in zip([*weights, *biases, log_gain], parameters, strict=True):
        for position in np.ndindex(array.shape):
            array[position] += 1e-7
            assert parameter.gradient[position] == pytest.approx((loss() - base) / 1e-7, abs=1e-3)
            array[position] -= 1e-7


@pytest.mark.parametrize("gap", [0, 0.5])
def test_a_step_is_adam_with_decay_and_a_bound(gap):
    rng = np.random.default_rng(2)
    values, mean, square = rng.uniform(-1, 1, (5, 37)), 0, 0
    parameter = Parameter(values, bound=1, decay=0.1, gap=gap)
    for number in range(1, 9):
        parameter.gradient[:] = slope = rng.normal(size=values.shape)
        parameter.step(0.2, number)
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        move = mean / (1 - 0.9**number) / np.sqrt(square / (1 - 0.999**number))
        values = np.clip(0.98 * values - 0.2 * move, -1, 1)
    np.testing.assert_allclose(parameter.values, values, atol=1e-5)
    np.testing.assert_array_equal(parameter.signs, np.sign(values) * (np.abs(values) > gap))


@pytest.mark.parametrize("units", [1, 64, 3000])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_products_are_exact_so_that_threads_cannot_change_them(units, size):
    rng = np.random.default_rng(3)
    slope = (rng.random((100, units)) * size).astype(np.float32)
    rounded = summable(slope)
    np.testing.assert_allclose(rounded, slope, atol=size * 1e-3)
    inputs = (rng.integers(12, 17, (100, 9)) / 8).astype(np.float32)
    for left, right in (rounded.T, inputs), (rounded, np.ones((units, 9), np.float32)):
        np.testing.assert_array_equal(left @ right, left.astype(float) @ right.astype(float))


@pytest.mark.parametrize("shape", [(8, 5), (7, 12, 1), (8, 12, 9, 6), (8, 6, 6, 1)])
@pytest.mark.parametrize("bias", ["random", "zero", "huge", "halves"])
@pytest.mark.parametrize("copies", [1, 2])
def test_folding_keeps_every_bit_of_the_float_model(shape, bias, copies):
    rng = np.random.default_rng(4)
    model, x = random_model(shape, rng, copies), every_input(shape[0])
    assert len(np.unique(model.weights[0].signs)) == 1 + copies
    for values in (b.values for b in model.biases):
        # Zero puts fields exactly on their cuts, and makes classes tie.
        values *= {"random": 1, "zero": 0, "huge": 1e30, "halves": 1}[bias]
    if bias == "halves":
        model.biases[-1].values[:] = rng.integers(-2, 3, shape[-1]) / 2
    network = fold(model, pack(x))

    h, x = x.astype(float) - model.centre, x.repeat(copies, axis=1)
    for index, bits in enumerate(network.trace(x)[:-1]):
        z = normalised(h @ model.weights[index].signs.T) + model.biases[index].values
        h = np.where(z > 0, 1.0, -1.0)
        np.testing.assert_array_equal(bits, h)
    logits = model.scale * (h @ model.weights[-1].signs.T) + model.biases[-1].values
    expected = logits.argmax(axis=1) if shape[-1] > 1 else logits[:, 0] > 0
    np.testing.assert_array_equal(answers(network, x), expected)


@pytest.mark.parametrize(
    ("classes", "hidden", "shape"),
    [(2, [0], (40, 1)), (2, [16], (40, 16, 1)), (5, None, (40, 5)), (5, [32, 24], (40, 32, 24, 5))],
)
def test_learns_from_rows_sorted_by_label(classes, hidden, shape):
    x, y = clusters(classes, 301)
    fit = train(x, y, hidden=hidden, epochs=40)
    assert fit.network.shape == shape
    assert fit.network.output == ("bits" if classes == 2 else "argmax")
    assert fit.network.provenance["rule"] == "ste"
    assert fit.errors == np.count_nonzero(answers(fit.network, x) != y)
    unseen, labels = clusters(classes, 500, seed=1)
    assert (answers(fit.network, unseen) == labels).mean() > 0.95
    if shape == (40, 1):
        assert fit.network.layers[0].thresholds.tolist() == [0]


@pytest.mark.parametrize(
    ("x", "y", "errors"),
    [
        (every_input(2), [0, 1, 1, 0], 0),
        ([[1, 0]], [1], 0),
        ([[1, 0]], [2], 0),
        (np.ones((9, 3)), [0, 0, 1, 1, 1, 1, 2, 2, 2], 5),
        (every_input(5), [1] + [0] * 31, 0),
        (every_input(3), [2, 0, 0, 0, 1, 1, 1, 1], 0),
    ],
)
@pytest.mark.filterwarnings("ignore:y counts classes from 0")
def test_tiny_sets(x, y, errors):
    fit = train(x, y, hidden=[16], epochs=400)
    assert (fit.errors, fit.contradictions) == (errors, errors)
    assert fit.status == ("impossible" if errors else "solved")


def test_a_seed_repeats_whatever_the_labels_are_written_as():
    x, y = clusters(2, 150)
    options = {"hidden": [8], "epochs": 3, "dropout": 0.2}
    network = train(x, y, seed=7, **options).network
    assert train(x > 0, 2.0 * y - 1, seed=7, time_limit=1e6, **options).network == network
    for change in {"seed": 8}, {"dropout": 0}, {"learning_rate": 0.5}, {"epochs": 4}:
        assert train(x, y, **{"seed": 7} | options | change).network.layers != network.layers


def test_progress_and_the_time_limit():
    x, y = clusters(3, 100)
    y = np.random.default_rng(5).permutation(y)
    notes = []
    assert train(x, y, epochs=3, progress=notes.append).status == "unsolved"
    assert [note.split(",")[0] for note in notes] == [f"epoch {n} of 3" for n in (1, 2, 3)]
    for limit in 1e-9, 0.05:
        assert train(x, y, epochs=10**9, time_limit=limit).status == "out of budget"


def test_a_large_set_is_checked_on_a_part_but_scored_in_full(monkeypatch):
    monkeypatch.setattr(ste_descent, "_CHECKED_ROWS", 100)
    x, y = clusters(4, 2000)
    y[::10] = 0
    fit = train(x, y, hidden=[32], epochs=5)
    assert 140 <= fit.errors == np.count_nonzero(answers(fit.network, x) != y) < 200


def test_an_experiment_stores_what_train_stores():
    rng = np.random.default_rng(7)
    setup, stored = Setup(31), set()
    for rows in 6, 12, 60:
        x, y = random_signs(rng, rows, 31), random_signs(rng, rows)
        samples = Samples(pack(x), y)
        errors = samples.errors(choose_rule("ste", setup, epochs=100).fit(samples, setup))
        assert errors == train(x, y, "ste", epochs=100).errors
        stored.add(errors == 0)
    assert stored == {True, False}


def test_default_epochs_fall_as_the_data_grow():
    setup = Setup(784, hidden=[64], classes=10)
    rule = choose_rule(None, setup)
    chosen = [rule.with_defaults(setup, rows) for rows in (4, 5000, 60_000, 10**7)]
    assert [s.epochs for s in chosen] == [2000, 120, 30, 1]
    assert [s.dropout for s in chosen] == [0.5, 0.5, 0.05, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": [4], "pairs": 2}, "`pairs` and `hidden` both set the hidden units"),
        ({"hidden": [4], "rule": "bp"}, "bp does not use `hidden`; leave it out, or use the rule"),
        ({"epochs": 3}, "exact does not use `epochs`"),
        ({"dropout": 0, "rule": "hebb"}, "hebb does not use `dropout`"),
        ({"learning_rate": 1, "rule": "sbpi"}, "sbpi does not use `learning_rate`"),
        ({"y": [0, 1, 2, 2], "rule": "bp"}, "bp tells two classes apart, not 3"),
        ({"y": [0, 1, 2, 2], "pairs": 2}, "`pairs` is for two classes, not 3; give `hidden`"),
        ({"y": [1, -1, 2, 2]}, "y[2] is 2 but y[1] is -1"),
        ({"y": [1, 0, 4096, 2]}, "class indices below 4,096, but y[2] is 4096"),
        ({"y": [1, 0, np.nan, 2]}, "but y[2] is nan"),
        ({"rule": "ste", "pairs": 2}, "ste does not use `pairs`"),
        ({"rule": "ste", "sweeps": 2}, "ste does not use `sweeps`"),
        ({"rule": "ste", "k": 0.3}, "ste does not use `k`"),
        ({"hidden": 64}, "`hidden` must be a list of layer sizes, not 64"),
        ({"hidden": "64"}, "`hidden` must be a list of layer sizes, not '64'"),
        ({"hidden": [4, 0]}, "a hidden layer's size must be an integer from 1"),
        ({"hidden": [5000, 5000]}, "ste trains at most 16,777,216 weights, not 25,015,000"),
        ({"hidden": [200_000]}, "ste trains at most 131,072 inputs and units"),
        ({"hidden": [], "epochs": 0}, "`epochs` must be an integer from 1"),
        ({"hidden": [], "dropout": 1}, "`dropout` must be at least 0 and below 1, not 1"),
        ({"hidden": [], "learning_rate": np.nan}, "`learning_rate` must be above 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train(**{"x": every_input(2), "y": [0, 1, 1, 0]} | options)
