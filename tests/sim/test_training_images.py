"""Training on images and on integers."""

import re

import numpy as np
import pytest

from threshnet.sim import InputError, Network, predict_file, train, train_file
from threshnet.sim.encoding import Encoding, Threshold
from threshnet.sim.rules import Setup, choose_rule
from threshnet.sim.rules.images import Picture

from .kernels.processes import run_python
from .plain_layers import plain_predict

SHAPE = {"image": (9, 11, 3), "conv": [(8, 3), (8, 2)], "hidden": [16], "epochs": 40}
CONV = {"image": (9, 11, 3), "conv": [(8, 3)], "epochs": 40}


def strokes(count, seed, classes=3):
    """Dim noise with a bright stroke somewhere: across, down, or across in the second colour."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 20, (count, 9, 11, 3), np.uint8), np.arange(count) % classes
    for image, label in zip(x, y, strict=True):
        top, left = rng.integers(1, 5), rng.integers(1, 6)
        height, width = (3, 1) if label == 1 else (1, 3)
        image[top : top + height, left : left + width, label // 2] = 255
    return x, y


def saved(folder, name, x, y):
    np.savez(folder / name, x=x, y=y)
    return folder / name


def answers(network, x):
    """By the definition of each layer, and with no kernel."""
    out = plain_predict(network, x.reshape(len(x), -1))
    return out if out.ndim == 1 else (out[:, 0] > 0).astype(int)


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, {}), (2, {"hidden": None}), (3, {"scales": True, "input_range": (0, 255), "shift": 1})],
)
def test_convolutions_find_a_stroke_anywhere(classes, options):
    def inputs(images):
        return images if "input_range" in options else np.where(images > 127, 1, -1)

    (x, y), (unseen, labels) = strokes(300, 0, classes), strokes(300, 1, classes)
    y[:12] = (y[:12] + 1) % classes
    fit = train(inputs(x), y, **SHAPE | options)
    assert fit.network.shape[:3] == (297, 3 * 4 * 8, 1 * 1 * 8)
    assert 0 < fit.errors == np.count_nonzero(answers(fit.network, inputs(x)) != y)
    assert (answers(fit.network, inputs(unseen)) == labels).mean() > 0.9


@pytest.mark.parametrize("encode", [(), "integer", "integer:3", "thermometer:2"])
def test_a_file_is_trained_validated_tested_and_saved(tmp_path, encode):
    table, (x, y) = saved(tmp_path, "a.npz", *strokes(600, 0)), strokes(200, 1)
    test = saved(tmp_path, "b.npz", x, y)
    fit = train_file(table, encode=encode, test=test, holdout=5, folds=2, **CONV)
    assert min(fit.test_accuracy, fit.holdout_accuracy, *fit.fold_accuracies) > 0.8
    channels = 6 if encode == "thermometer:2" else 3
    assert fit.network.layers[0].convolution.image == (9, 11, channels)
    fit.network.save(tmp_path / "net.json")
    network = Network.load(tmp_path / "net.json")
    expected = answers(network, network.encode(x))
    assert predict_file(network, test).answers() == expected.tolist()
    assert fit.test_accuracy == (expected == y).mean()
    again = train_file(table, encoding=tmp_path / "net.json", holdout=5, **CONV).network
    assert again.layers == network.layers


def test_channels_first_learn_what_channels_last_do(tmp_path):
    x, y = strokes(200, 0)
    last = saved(tmp_path, "last.npz", x, y)
    first = saved(tmp_path, "first.npz", x.transpose(0, 3, 1, 2), y)
    options = CONV | {"encode": "integer", "shift": 1, "epochs": 10}
    one = train_file(last, test=first, **options)
    other = train_file(first, test=last, **options | {"image": (3, 9, 11)})
    assert other.network.layers[0].convolution.channels_first
    assert other.notes[-1].endswith("9 high and 11 wide, with 3 channels one after the other")
    for a, b in zip(one.network.layers, other.network.layers, strict=True):
        np.testing.assert_array_equal(a.weights, b.weights)
        np.testing.assert_array_equal(a.thresholds, b.thresholds)
    assert one.confusion["test"] == one.confusion["train"] == other.confusion["test"]


@pytest.mark.parametrize(("image", "depth"), [((5, 6), 1), ((5, 6, 2), 3), ((2, 5, 6), 2)])
def test_a_shift_moves_every_channel_and_repeats_the_edge(image, depth):
    x = np.random.default_rng(0).integers(0, 999, (4, *image, depth))
    moves, axis = np.array([[0, 0], [2, -1], [-2, 0], [1, 2]]), int(image[0] == 2)
    moved = Picture.of(image, x[0].size).shifted(x.reshape(4, -1), moves)
    for before, after, (up, left) in zip(x, moved, moves, strict=True):
        expected = before.take(np.arange(5) + up, axis, mode="clip")
        expected = expected.take(np.arange(6) + left, axis + 1, mode="clip")
        np.testing.assert_array_equal(after, expected.ravel())


def test_shifts_teach_a_dense_network_places_that_it_never_saw():
    x, y = np.zeros((200, 9, 9), bool), np.arange(200) % 2
    x[::2, 4, 2:7] = x[1::2, 2:7, 4] = True
    moved = np.vstack([np.roll(x[:2], step, (1, 2)) for step in np.ndindex(3, 3)])

    def right(shift):
        network = train(x, y, image=(9, 9), shift=shift, hidden=[32], epochs=60).network
        assert (network.provenance["shift"], network.layers[0].convolution) == (shift, None)
        return (answers(network, np.where(moved, 1, -1)) == y[:18]).mean()

    assert right(0) < right(2) == 1


@pytest.mark.parametrize("hidden", [None, [16]])
@pytest.mark.parametrize("ends", [(0, 15), (-128, 127), (60_000, 65_535)])
def test_integers_are_compared_as_no_single_bit_could_be(hidden, ends):
    x = np.random.default_rng(0).integers(*ends, (1000, 3), endpoint=True)
    y = x[:, 0] - x[:, 1] + x[:, 2] > ends[0] + 0.7 * (ends[1] - ends[0])
    fit = train(x[:500], y[:500], input_range=ends, hidden=hidden, epochs=100)
    assert fit.network.layers[0].input_range == ends
    assert (answers(fit.network, x[500:]) == y[500:]).mean() > 0.96


def test_integers_can_be_presented_twice(tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (400, 6))
    table = saved(tmp_path, "a.npz", x, y := x[:, 1] > x[:, 4])
    network = train_file(table, encode="integer", epochs=300).network
    assert network.encoding.copies == 2
    assert (answers(network, x.repeat(2, axis=1)) == y).mean() > 0.97


@pytest.mark.parametrize("x", [[[-3], [3], [-3], [5]], [[-3, 1], [3, -1], [-3, 1], [1, -3]]])
def test_only_equal_integers_contradict_each_other(x):
    assert train(x, [0, 0, 1, 1], input_range=(-8, 7), epochs=1).contradictions == 1


def test_the_threads_of_blas_change_nothing():
    script = """
        import numpy as np
        from threshnet.sim import train
        rng = np.random.default_rng(0)
        x, y = rng.integers(0, 65536, (300, 1600)), rng.integers(0, 3, 300)
        for conv in None, [(4, 3)]:
            options = {"input_range": (0, 65535), "image": (40, 40), "conv": conv, "epochs": 5}
            for layer in train(x, y, hidden=[96], **options).network.layers:
                print(layer.thresholds.tolist(), layer.weights.sum(axis=1).tolist())
    """
    assert run_python(script, OPENBLAS_NUM_THREADS=1) == run_python(script, OPENBLAS_NUM_THREADS=3)


def test_the_default_shift_grows_with_the_image_and_replaces_dropout():
    def usual(height, conv=None):
        setup = Setup(height * 64, image=(height, 64), conv=conv, classes=10)
        rule = choose_rule(None, setup).with_defaults(setup, 1000)
        return rule.shift, rule.dropout

    assert [usual(height) for height in (16, 28, 99)] == [(0, 0.5), (1, 0.12), (2, 0.12)]
    assert usual(28, [(4, 3)]) == (1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": None}, "`conv` needs the size of the images; give `image` too"),
        ({"image": None, "conv": None, "shift": 1}, "`shift` moves images; give `image` too"),
        ({"image": (3, 9, 11)}, "each sample is an array of 9x11x3, not 3x9x11; give `image` the"),
        ({"image": (11, 9, 3)}, "each sample is an array of 9x11x3, not 11x9x3"),
        ({"encode": "1=skip"}, "9x11x3 has 297 values, but a row has 296 to learn from"),
        ({"image": (297,)}, "`image` takes a height, a width and any channels, not (297,)"),
        ({"image": "9x11x3"}, "`image` must be a list, not '9x11x3'"),
        ({"image": (9, 0)}, "a size in `image` must be an integer from 1"),
        ({"image": (2000, 2000)}, "the number of values in `image` must be an integer from 1 to"),
        ({"conv": (8, 3)}, "`conv` must list pairs of channels and kernel, not 8"),
        ({"conv": [(0, 3)]}, "a convolution's number of channels must be an integer from 1"),
        ({"conv": [(8, 9)]}, "convolution 1 gets 9x11 pixels, but a kernel of 9 and its pooling"),
        ({"conv": [(8, 3), (8, 3)]}, "convolution 2 gets 3x4 pixels, but a kernel of 3 and its"),
        ({"conv": [(20_000, 3)]}, "ste trains at most 131,072 inputs and units, not 240,300"),
        ({"shift": 5}, "`shift` must be an integer from 0 to 4, not 5"),
        ({"rule": "bp"}, "bp cannot train convolutions; use the rule ste, or leave out `conv`"),
        ({"rule": "sbpi", "conv": None}, "sbpi cannot train on images; use the rule ste"),
        (
            {"rule": "hebb", "image": None, "conv": None, "encode": "integer"},
            "hebb cannot train on integer inputs; use the rule ste, or encode them as bits",
        ),
        ({"scales": True, "scores": True}, "`scales` are for choosing a class; leave out `scores`"),
        ({"scales": 1}, "`scales` must be true or false, not 1"),
        (
            {"encoding": Encoding([Threshold(at) for at in range(297)])},
            "`image` needs one encoder for all pixels of a channel",
        ),
    ],
)
def test_refusals_of_a_file(tmp_path, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train_file(saved(tmp_path, "a.npz", *strokes(9, 0)), **CONV | options)


@pytest.mark.parametrize("options", [{"encode": "thermometer:2"}, {"copies": 2}])
def test_channels_first_take_one_input_for_each_value(tmp_path, options):
    x, y = strokes(9, 0)
    table = saved(tmp_path, "a.npz", x.transpose(0, 3, 1, 2), y)
    with pytest.raises(InputError, match="one input for each value, not 2; save the images with"):
        train_file(table, **CONV | {"image": (3, 9, 11)} | options)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((6, 5), {"image": (5, 6)}, "x: each sample is an array of 6x5, not 5x6"),
        ((31,), {"image": (5, 6)}, "x: an image of 5x6 has 30 values, but a row has 31"),
        ((3,), {"input_range": (2, 9)}, "whole numbers from 2 to 9, but row 0, column 0 is 1"),
        ((3,), {"input_range": (-1, 65535)}, "`input_range` must be a least and a greater integer"),
        ((20_000,), {"input_range": (0, 65535)}, "a sum of 20,000 integers of up to 65,535 may"),
        ((3,), {"input_range": (0, 9), "pairs": 2}, "integer inputs; leave out `pairs` and use"),
        ((3,), {"scales": True}, "two classes have one output and need no scale"),
        ((200, 200), {"image": (200, 200), "conv": [(16, 90)]}, "268,435,456 products for each"),
    ],
)
def test_refusals_of_arrays(shape, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train(np.ones((2, *shape), int), [0, 1], **options)
