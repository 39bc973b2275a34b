import itertools
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from threshnet.sim import InputError, pack, train
from threshnet.sim.kernels.runtime.target import Target
from threshnet.sim.kernels.search import products
from threshnet.sim.model.bits import random_signs
from threshnet.sim.rules import Samples, Setup, choose_rule, ste_descent
from threshnet.sim.rules.ste_folding import fold
from threshnet.sim.rules.ste_model import Model, Parameter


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


def dense(*shape, **more):
    return Setup(shape[0], hidden=shape[1:-1], classes=max(shape[-1], 2), **more)


def convolved(image, conv, *, depth=1, **more):
    return Setup(depth * math.prod(image), image=image, conv=conv, **more)


WIDER = [
    dense(9, 5, scales=True),
    dense(9, 1, input_range=(0, 255)),
    dense(9, 4, input_range=(-128, 127), scales=True),
    dense(9, 6, 3, input_range=(0, 65535), scales=True),
    convolved((5, 6), [(3, 2)]),
    convolved((5, 4), [(16, 1)], depth=3, classes=3),
    convolved((9, 12, 2), [(17, 3), (2, 2)], hidden=[4], classes=3, scales=True),
    convolved((8, 7, 3), [(1, 2), (18, 1)], input_range=(0, 255), classes=4),
]
PLANAR = convolved((3, 8, 10), [(4, 3), (3, 2)], input_range=(-8, 7), classes=3)


def random_model(setup, rng):
    """A model with centred inputs, random biases and unequal scales, and rows for it."""
    low, high = setup.input_range or (-1, 1)
    x = rng.integers(low, high + 1, (200, setup.inputs))
    centre = rng.integers(8 * low, 8 * high + 1, 1 if setup.conv else setup.inputs) / 8
    centre = np.resize(centre, setup.inputs).astype(np.float32)
    model = Model(setup, centre, rng, (high - low) / 2)
    for parameter in *model.biases, model.log_gains:
        parameter.values[:] = rng.normal(0, 0.7, len(parameter.values))
    return model, x if setup.input_range else np.where(x > 0, 1, -1)


def corner_fields(setup, index, h, weights):
    """A layer's fields as (rows, pools, corners of a pool, units). A dense layer has one corner."""
    if index >= len(setup.conv or ()):
        return (h @ weights.T)[:, None, None]
    if index == 0 and setup is PLANAR:
        h = h.reshape(len(h), *setup.image).transpose(0, 2, 3, 1)
    height, width = setup.image[1:] if setup is PLANAR else setup.image[:2]
    for _, size in setup.conv[:index]:
        height, width = (height - size + 1) // 2, (width - size + 1) // 2
    h, size = h.reshape(len(h), height, width, -1), setup.conv[index][1]
    pools = itertools.product(range(0, height - size, 2), range(0, width - size, 2))
    patches = [
        [h[:, top + i :, left + j :][:, :size, :size] for i, j in np.ndindex(2, 2)]
        for top, left in pools
    ]
    patches = np.moveaxis(np.array(patches), 2, 0)
    return patches.reshape(*patches.shape[:3], -1) @ weights.T


def activations(fields, bias):
    """Batch norm of (rows, pools, units), as flat rows."""
    normalised = (fields - fields.mean(axis=(0, 1))) / np.sqrt(fields.var(axis=(0, 1)) + 1)
    return (normalised + bias).reshape(len(fields), -1)


@pytest.mark.parametrize(
    "setup", [dense(9, 1), dense(9, 4), dense(9, 6, 1), dense(9, 7, 5, 3), *WIDER, PLANAR]
)
def test_gradients_are_those_of_the_surrogate(setup):
    rng = np.random.default_rng(1)
    model, x = random_model(setup, rng)
    x, y, units = x[:20] - model.centre, rng.integers(0, setup.classes, 20), setup.shape[-1]
    wanted = y[:, None] == (np.arange(units) if units > 1 else 1)
    model.find_gradients(x.astype(np.float32), wanted.astype(np.float32))
    weights = [w.signs.astype(float) for w in model.weights]
    biases = [b.values.astype(float) for b in model.biases]
    log_gains, gaps, winners = np.zeros(len(model.scales)), {}, {}

    def loss():
        h = x.astype(float)
        for index in range(len(weights) - 1):
            fields = corner_fields(setup, index, h, weights[index])
            # The corners that win at the first call, since a nudge would break ties among them.
            best = winners.setdefault(index, fields.round(6).argmax(axis=2, keepdims=True))
            z = activations(np.take_along_axis(fields, best, 2)[:, :, 0], biases[index])
            smooth = np.sign(z) * (1 - np.maximum(1 - np.abs(z) / 1.5, 0) ** 2)
            # The sign's value at the first call, and the smooth curve's slope around it.
            h = smooth + gaps.setdefault(index, np.where(z > 0, 1, -1) - smooth)
        logits = np.exp(log_gains) * model.gain * model.scales * (h @ weights[-1].T) + biases[-1]
        if units == 1:
            logits = np.hstack([0 * logits, logits])
        return -log_softmax(logits, axis=1)[np.arange(20), y].sum()

    base = loss()
    parameters = [*model.weights, *model.biases, model.log_gains]
    for array, parameter in zip([*weights, *biases, log_gains], parameters, strict=True):
        assert parameter.gradient.any()
        for position in rng.permutation(list(np.ndindex(array.shape)))[:64]:
            array[*position] += 1e-7
            assert parameter.gradient[*position] == pytest.approx((loss() - base) / 1e-7, abs=1e-3)
            array[*position] -= 1e-7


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


def test_the_kernels_and_blas_train_the_same_network(monkeypatch):
    x, y = clusters(3, 150, inputs=75)
    monkeypatch.setattr(products, "_FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(products, "cpu_target", lambda: Target("", "AVX2", 32))
    by_kernels = train(x, y, hidden=[37, 18], epochs=10).network
    monkeypatch.setattr(products, "cpu_target", lambda: Target("", "NEON", 0))
    assert train(x, y, hidden=[37, 18], epochs=10).network == by_kernels


FOLDED = [dense(8, 5), dense(7, 12, 1), dense(8, 12, 9, 6), dense(8, 6, 6, 1), *WIDER]


@pytest.mark.parametrize("setup", [*FOLDED, *(replace(each, copies=2) for each in FOLDED), PLANAR])
@pytest.mark.parametrize("bias", ["random", "zero", "huge", "halves"])
def test_folding_keeps_every_bit_of_the_float_model(setup, bias):
    rng = np.random.default_rng(4)
    model, x = random_model(setup, rng)
    if setup.inputs < 9:
        x = every_input(setup.inputs)
    assert len(np.unique(model.weights[0].signs)) == 1 + setup.copies
    for values in (b.values for b in model.biases):
        # Zero puts fields exactly on their cuts, and makes classes tie.
        values *= {"random": 1, "zero": 0, "huge": 1e30, "halves": 1}[bias]
    if bias == "halves":
        model.biases[-1].values[:] = rng.integers(-2, 3, setup.shape[-1]) / 2
    network = fold(model, x if setup.input_range else pack(x))
    assert network.shape[1:] == setup.shape[1:]
    assert (network.scales is not None) == setup.scales

    h, x = x.astype(float) - model.centre, x.repeat(setup.copies, axis=1)
    for index, bits in enumerate(network.trace(x)[:-1]):
        fields = corner_fields(setup, index, h, model.weights[index].signs).max(axis=2)
        h = np.where(activations(fields, model.biases[index].values) > 0, 1.0, -1.0)
        np.testing.assert_array_equal(bits, h)
    scaled = model.scales * (h @ model.weights[-1].signs.T)
    logits = model.gain * scaled + model.biases[-1].values
    expected = logits.argmax(axis=1) if setup.classes > 2 else logits[:, 0] > 0
    np.testing.assert_array_equal(answers(network, x), expected)


def test_errors_are_counted_with_the_scales():
    model, x = random_model(dense(9, 5, scales=True), np.random.default_rng(0))
    network = fold(model, pack(x))
    scores = x @ network.layers[0].weights.T.astype(int) * network.scales + network.biases
    clear = (scores == scores.max(axis=1, keepdims=True)).sum(axis=1) == 1
    assert Samples(pack(x[clear]), scores[clear].argmax(axis=1)).errors(network) == 0


def test_sums_of_wide_integers_are_rounded_only_at_the_end():
    rng = np.random.default_rng(0)
    # Dark and bright rows under mostly equal weights give sums that float32 cannot hold.
    x = rng.integers(0, 5536, (100, 900)) + rng.choice([0, 60_000], (100, 1))
    setup, signs = dense(900, 16, 3, input_range=(0, 65535)), rng.choice([-1, 1, 1], (16, 900))
    descent = ste_descent.Descent(Samples(x, np.arange(100) % 3), setup, math.inf)
    batch, model = descent._batch(np.arange(100), 0, 0)[0], descent._model
    eighths = (8 * x - (8 * model.centre).astype(int)) @ signs.T
    fields = model._sums[0].fields(batch, signs.astype(np.float32))
    np.testing.assert_array_equal(fields, (eighths / 8).astype(np.float32))


def test_equal_scales_become_plain_thresholds():
    model, x = random_model(dense(9, 5, scales=True), np.random.default_rng(0))
    model.log_gains.values[:] = 0.3
    network = fold(model, pack(x))
    logits = model.gain * 15 * ((x - model.centre) @ model.weights[0].signs.T.astype(float))
    assert network.scales is None
    np.testing.assert_array_equal(network.predict(x), (logits + model.biases[0].values).argmax(1))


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
        ({"hidden": 64}, "`hidden` must be a list, not 64"),
        ({"hidden": "64"}, "`hidden` must be a list, not '64'"),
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
