"""Integer inputs, convolutions and class scales: their values, their checks and their file."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings

from threshnet.sim import Convolution, Encoding, InputError, Layer, Network, Window, pack
from threshnet.sim.encoding import Bit, Integer, Quantiser, Skip

from .plain_layers import networks, plain_predict, plain_trace, random_inputs, random_layer


def ones(units, fan_in, **kind):
    return Layer(np.ones((units, fan_in)), np.zeros(units), **kind)


def convolving(image, kernel, units=1, pool=None, **kind):
    shape = Convolution(image, kernel, pool, kind.pop("channels_first", False))
    return ones(units, shape.fan_in, convolution=shape, **kind)


def assert_same_values(network, x):
    for ours, plain in zip(network.trace(x), plain_trace(network, x), strict=True):
        np.testing.assert_array_equal(ours, plain)
    np.testing.assert_array_equal(network.predict(x), plain_predict(network, x))


@settings(max_examples=200)
@given(networks())
def test_every_value_equals_plain_numpy(network):
    x = random_inputs(np.random.default_rng(0), network.layers[0], 11)
    assert_same_values(network, x)
    assert len(network.predict(x[:0])) == 0
    first = network.layers[0]
    fired = first.fire(x if first.input_range else pack(x))
    np.testing.assert_array_equal(fired, pack(plain_predict(Network([first]), x)))  # Padding too.


@pytest.mark.parametrize("input_range", [None, (-128, 127)])
def test_a_convolution_equals_scipys(input_range):
    rng = np.random.default_rng(1)
    shape = Convolution((7, 9, 3), Window((3, 5), padding=(1, 2)))
    layer = random_layer(rng, 4, shape.fan_in, convolution=shape, input_range=input_range)
    x = random_inputs(rng, layer, 3)[2:]
    fields = layer.fields(x if input_range else pack(x)).reshape(7, 9, 4)
    for unit, weights in enumerate(layer.weights.astype(int)):
        planes = x.reshape(7, 9, 3).T, weights.reshape(3, 5, 3).T
        sums = [scipy.signal.correlate2d(*pair, "same") for pair in zip(*planes, strict=True)]
        assert (fields[..., unit] == sum(sums).T).all()


@pytest.mark.parametrize("input_range", [None, (0, 255)])
def test_a_batch_of_many_chunks_gives_the_same_values(input_range, monkeypatch):
    monkeypatch.setattr("threshnet.sim.model.bits.CHUNK_ENTRIES", 1 << 16)
    monkeypatch.setattr("threshnet.sim.model.network.CHUNK_ENTRIES", 1 << 18)
    rng = np.random.default_rng(2)
    shape = Convolution((20, 21, 2), Window(3, padding=1), Window(2, 2), channels_first=True)
    first = random_layer(rng, 24, 18, convolution=shape, input_range=input_range)
    network = Network([first, random_layer(rng, 5, first.outputs)], "scores")
    assert_same_values(network, random_inputs(rng, first, 203))


def test_the_largest_fields_and_scores_are_exact():
    fan_in, most = 16384, 2**31 - 1
    layer = Layer([[1] * fan_in, [-1] * fan_in], [0, 0], input_range=(0, 65535))
    x, field = np.full((1, fan_in), 65535, np.uint16), fan_in * 65535
    extreme = Layer(layer.weights, [-field - 1, field], input_range=(0, 65535))
    assert Network([extreme], "scores").predict(x).tolist() == [[2 * field + 1, -2 * field]]
    network = Network([layer], "argmax", scales=[most, -most], biases=[2**53 - 2, 2**53 - 1])
    assert network.trace(x)[0].tolist() == [[most * field + 2**53 - 2, most * field + 2**53 - 1]]
    assert network.predict(x).tolist() == [1]


@pytest.mark.parametrize(("fan_in", "high"), [(7, 4681), (8, 4096), (1, 32767), (1, 32768)])
def test_fields_on_either_side_of_16_bits_are_exact(fan_in, high):
    layer = Layer([[1] * fan_in, [-1] * fan_in], [0, 0], input_range=(0, high))
    assert layer.fields([[high] * fan_in]).tolist() == [[fan_in * high, -fan_in * high]]


@pytest.mark.parametrize("dtype", [bool, "u1", ">i2", "u8", "f2", "f8", np.longdouble])
def test_whole_numbers_of_any_type_are_taken(dtype):
    network = Network([Layer([[1, -1, 1]], [0], input_range=(-5, 255))], "scores")
    x = np.array([[1, 0, 1], [0, 1, 0]], dtype, order="F")
    assert network.predict(x).tolist() == [[2], [-1]]


@pytest.mark.parametrize("value", [256, -1, 0.5, np.nan, np.inf, 2**32 + 1, 1e30])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_value_outside_the_range_is_named(value, copies, monkeypatch):
    monkeypatch.setattr("threshnet.sim.model.network.CHUNK_ENTRIES", 64)
    encoding = Encoding([Integer(0, 255)] * 3, copies=copies)
    network = Network([ones(1, 3 * copies, input_range=(0, 255))], encoding=encoding)
    x = np.zeros((50, 3), type(value))
    x[41, 2] = value
    with pytest.raises(InputError, match="whole numbers from 0 to 255, but row 41, column 2 is"):
        network.predict(x)


def test_memory_does_not_grow_with_the_batch():
    first = convolving((16, 16, 3), Window(3, padding=1), 32, input_range=(0, 255))
    second = convolving((16, 16, 32), Window(3), 8, Window(2, 2))
    network = Network([first, second, ones(3, second.outputs)], "argmax")
    x, peaks = np.zeros((12_000, first.inputs), np.uint8), []
    network.predict(x[:1])
    for rows in (3000, len(x)):
        tracemalloc.start()
        network.predict(x[:rows])
        peaks.append(tracemalloc.get_traced_memory()[1] - 8 * rows)
        tracemalloc.stop()
    assert peaks[1] < 1.05 * peaks[0] < 16 << 20


@settings(max_examples=40)
@given(networks(counts=(1, 2, 3)))
def test_a_file_keeps_everything_in_the_oldest_version_that_can(tmp_path_factory, network):
    path = tmp_path_factory.getbasetemp() / "kinds.json"
    network.save(path)
    assert Network.load(path) == network == pickle.loads(pickle.dumps(network))
    first, document = network.layers[0], json.loads(path.read_text())
    plain = not (first.convolution or first.input_range or network.scales)
    assert document["version"] == (1 if plain else 2)
    if not plain:
        path.write_text(json.dumps(document | {"version": 1}))
        with pytest.raises(InputError, match="needs format version 2, not 1"):
            Network.load(path)


def test_layers_that_differ_only_in_kind_are_not_equal():
    layers = [ones(1, 4), ones(1, 4, input_range=(0, 1)), ones(1, 4, input_range=(0, 2))]
    layers += [convolving((2, 2, 1), Window(2)), convolving((1, 4, 1), Window((1, 4)))]
    assert len({*layers, *map(pickle.loads, map(pickle.dumps, layers))}) == len(layers)


PIXELS = {"input_range": (0, 255)}
REFUSALS = {
    "a kernel of 5x5 does not fit in 4x9": lambda: convolving((4, 9, 1), Window(5)),
    "a pool of 3x3 does not fit in 2x2": lambda: convolving((4, 4, 1), Window(3), 1, Window(3)),
    "padding smaller than that": lambda: convolving((4, 4, 1), Window(1), 1, Window(2, 1, 2)),
    "must be a Window": lambda: Convolution((4, 4, 1), 3),
    "height, width and channels": lambda: Convolution((4, 4), Window(1)),
    "stride must be an integer from 1": lambda: Window(3, 0),
    "size must be an integer": lambda: Window("3"),
    "padding must be 1, 2 or 4 integers": lambda: Window(3, 1, (1, 1, 1)),
    "must be a Convolution": lambda: ones(1, 9, convolution=Window(3)),
    "3x3x2 needs 18 weights": lambda: ones(1, 9, convolution=Convolution((4, 4, 2), Window(3))),
    "values in an image": lambda: Convolution((1024, 1024, 2), Window(1)),
    "values in a padded image": lambda: Convolution((1, 1, 1), Window(1, 9999, 9999)),
    "number of outputs": lambda: convolving((1024, 1024, 1), Window(1), 2),
    "before pooling": lambda: convolving((1024, 1024, 1), Window(1), 5, Window(4, 4)),
    "number of products": lambda: convolving((1024, 1024, 1), Window(100)),
    "size of its pool": lambda: convolving((1024, 1024, 1), Window(1), 1, Window(100)),
    "times its largest input": lambda: ones(1, 16385, input_range=(0, 65535)),
    "fit 16 bits": lambda: ones(1, 1, input_range=(-1, 32768)),
    "a least and a greater": lambda: ones(1, 1, input_range=(3, 3)),
    "from -511 to 510": lambda: Layer([[1, 1]], [511], **PIXELS),
    "takes 2 integers, but each row has 1": lambda: ones(1, 2, **PIXELS).fire([[1]]),
    "layer 1 takes 9 inputs, but layer 0 gives 2x2x2": lambda: Network(
        [convolving((4, 4, 1), Window(3), 2), ones(1, 9)]
    ),
    "layer 1 takes 2x3x1 inputs, but layer 0 gives 3x2x1": lambda: Network(
        [convolving((3, 2, 1), Window(1)), convolving((2, 3, 1), Window(1))]
    ),
    "cannot have an input_range": lambda: Network([ones(1, 1), ones(1, 1, **PIXELS)]),
    "cannot be channels_first": lambda: Network(
        [ones(8, 1), convolving((2, 2, 2), Window(1), channels_first=True)]
    ),
    "need the output 'argmax'": lambda: Network([ones(2, 1)], scales=[1, 2], biases=[0, 0]),
    "biases must be a list": lambda: Network([ones(2, 1)], "argmax", scales=[1, 2]),
    "2 classes need as many": lambda: Network([ones(2, 1)], "argmax", scales=[1], biases=[0]),
    "entry of scales": lambda: Network([ones(1, 1)], "argmax", scales=[0.5], biases=[0]),
    "thresholds must be 0": lambda: Network([Layer([[1]], [1])], "argmax", scales=[1], biases=[0]),
    "gives bits, but the first layer takes integers from 0 to 255": lambda: Network(
        [ones(1, 1, **PIXELS)], encoding=Encoding([Bit()])
    ),
    "gives integers from -1 to 0, but the first layer takes integers": lambda: Network(
        [ones(1, 1, **PIXELS)], encoding=Encoding([Skip(), Quantiser([1], -1)])
    ),
    "all give bits, or all give integers": lambda: Encoding([Bit(), Integer(0, 1)]),
    "never fall": lambda: Quantiser([2, 1]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_does_not_fit_gets_one_line(message):
    with pytest.raises(InputError, match=message) as caught:
        REFUSALS[message]()
    assert "\n" not in str(caught.value)
