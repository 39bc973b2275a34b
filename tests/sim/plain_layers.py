"""Random networks of every kind of layer, and what they compute by definition, in plain numpy."""

import numpy as np
from hypothesis import strategies as st

from threshnet.sim import Convolution, Layer, Network, Window

RANGES = [(0, 1), (-1, 1), (0, 255), (-128, 127), (3, 9), (-7, -2), (0, 65535), (-32768, 32767)]


def windows_of(images, window, fill):
    """Every window of (batch, height, width, channels), as (batch, rows, columns, *its shape)."""
    top, left, bottom, right = window.padding
    padded = np.pad(images, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)
    views = np.lib.stride_tricks.sliding_window_view(padded, window.size, axis=(1, 2))
    return views[:, :: window.stride[0], :: window.stride[1]].transpose(0, 1, 2, 4, 5, 3)


def plain_fields(layer, x):
    """A layer's fields as (batch, positions, units)."""
    x, weights, shape = np.asarray(x, np.int64), layer.weights.astype(np.int64), layer.convolution
    if shape is None:
        return (x @ weights.T)[:, np.newaxis]
    height, width, channels = shape.image
    if shape.channels_first:
        x = x.reshape(len(x), channels, height, width).transpose(0, 2, 3, 1)
    patches = windows_of(x.reshape(len(x), *shape.image), shape.kernel, 0)
    fields = patches.reshape(*patches.shape[:3], weights.shape[1]) @ weights.T
    if shape.pool:
        fields = windows_of(fields, shape.pool, -(2**62)).max(axis=(3, 4))
    return fields.reshape(len(x), fields.shape[1] * fields.shape[2], len(weights))


def plain_trace(network, x):
    trace = []
    for layer in network.layers:
        scores = plain_fields(layer, x) - layer.thresholds
        scores = scores.reshape(len(x), scores.shape[1] * scores.shape[2])
        trace.append(x := np.where(scores > 0, 1, -1))
    if network.output != "bits":
        trace[-1] = scores * network.scales + network.biases if network.scales else scores
    return trace


def plain_predict(network, x):
    last = plain_trace(network, x)[-1]
    if network.output != "argmax":
        return last
    order = np.array(network.tie_order or range(last.shape[1]))
    return order[last[:, order].argmax(axis=1)]


def random_inputs(rng, layer, count):
    if layer.input_range is None:
        return rng.choice([-1, 1], (count, layer.inputs))
    x = rng.integers(*layer.input_range, (count, layer.inputs), endpoint=True)
    x[:2] = np.array(layer.input_range)[: len(x), np.newaxis]
    return x


def random_layer(rng, units, fan_in, **kind):
    """Each threshold is a field that occurs, so that outputs vary and ties are met."""
    weights = rng.choice([-1, 1], (units, fan_in))
    if units % 2 == 0 and rng.integers(2):  # As ternary activations are.
        weights[1::2] = weights[::2]
    blank = Layer(weights, np.zeros(units, int), **kind)
    fields = plain_fields(blank, random_inputs(rng, blank, 3))[-1]
    return Layer(weights, fields[rng.integers(len(fields), size=units), np.arange(units)], **kind)


@st.composite
def windows(draw, height, width, *, pool=False):
    """A window that fits an image."""
    size = [draw(st.integers(1, min(5, length + 2))) for length in (height, width)]
    padding = [draw(st.sampled_from([0, 0, 1, 2])) for _ in range(4)]
    for axis, length in enumerate((height, width)):
        if pool:
            padding[axis::2] = [min(edge, size[axis] - 1) for edge in padding[axis::2]]
        padding[axis] = max(padding[axis], size[axis] - length - padding[axis + 2])
    return Window(size, [draw(st.sampled_from([1, 1, 2, 3])) for _ in range(2)], padding)


@st.composite
def networks(draw, counts=(1, 2, 3, 7, 8, 16, 17, 33, 64, 70)):
    """Up to three convolutions and up to two fully connected layers, with any input and output."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    image = (draw(st.integers(1, 9)), draw(st.integers(1, 9)), draw(st.sampled_from(counts)))
    convolutions = draw(st.integers(0, 3))
    layers = []
    for index in range(convolutions + draw(st.integers(0 if convolutions else 1, 2))):
        units, fan_in = draw(st.sampled_from(counts)), int(np.prod(image))
        kind = {} if index else {"input_range": draw(st.none() | st.sampled_from(RANGES))}
        if index < convolutions:
            kernel = draw(windows(*image[:2]))
            pool = draw(st.none() | windows(*kernel.positions(*image[:2]), pool=True))
            shape = Convolution(image, kernel, pool, not index and draw(st.booleans()))
            kind["convolution"], fan_in, image = shape, shape.fan_in, (*shape.pooled, units)
        else:
            image = (1, 1, units)
        layers.append(random_layer(rng, units, fan_in, **kind))
    output = draw(st.sampled_from(["bits", "scores", "argmax"]))
    last, options = layers[-1], {}
    if output == "argmax" and draw(st.booleans()):
        options["tie_order"] = rng.permutation(last.outputs)
    if output == "argmax" and draw(st.booleans()):
        most = draw(st.sampled_from([2, 1000]))
        options["scales"] = rng.integers(-most, most, last.outputs, endpoint=True)
        options["biases"] = rng.integers(-most, most, last.outputs) * 5
        kind = {"input_range": last.input_range, "convolution": last.convolution}
        layers[-1] = Layer(last.weights, 0 * last.thresholds, **kind)
    return Network(layers, output, **options)
