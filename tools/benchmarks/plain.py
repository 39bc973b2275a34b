"""The same work in plain numpy: int8 draws and float32 products."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...sim import Convolution, Layer, Network, Window, train
from ...sim.model.bits import random_signs

Floats = NDArray[np.float32]


def random_layer(rng: np.random.Generator, inputs: int, units: int) -> Layer:
    spread = int(np.sqrt(inputs))
    return Layer(random_signs(rng, units, inputs), rng.integers(-spread, spread, units))


def random_classifier(rng: np.random.Generator, shape: tuple[int, ...]) -> Network:
    return Network([random_layer(rng, *sizes) for sizes in pairwise(shape)], "argmax")


def random_image_classifier(
    rng: np.random.Generator,
    image: tuple[int, int, int],
    channels: Sequence[int],
    units: Sequence[int],
    input_range: tuple[int, int] | None = None,
    padding: int = 0,
    scaled: bool = False,
) -> Network:
    """Pooled convolutions with so many `channels`, then dense layers of so many `units`.

    Kernels are 3 x 3, and pools 2 x 2. Both have one row if the image has.
    """
    layers: list[Layer] = []
    rows = min(image[0], 2)
    kernel = Window((2 * rows - 1, 3), padding=(padding * (rows - 1), padding))
    for index, count in enumerate((*channels, *units)):
        shape = None
        if index < len(channels):
            shape = Convolution(image, kernel, Window((rows, 2), stride=(rows, 2)))
        layer = random_layer(rng, shape.fan_in if shape else math.prod(image), count)
        takes = None if index else input_range
        thresholds = layer.thresholds * (takes[1] // 2 if takes else 1)
        layers.append(Layer(layer.weights, thresholds, input_range=takes, convolution=shape))
        image = (*(shape.pooled if shape else (1, 1)), count)
    if not scaled:
        return Network(layers, "argmax")
    layers[-1] = Layer(layers[-1].weights, [0] * units[-1])
    scales, biases = rng.integers(512, 1024, units[-1]), rng.integers(-4096, 4096, units[-1])
    return Network(layers, "argmax", scales=scales.tolist(), biases=biases.tolist())


def paired_network(rng: np.random.Generator, inputs: int, pairs: int) -> Network:
    """N-2L-1, loaded to about its capacity, with labels that alternate."""
    group = max(2, inputs // 48)
    y = np.repeat(np.resize([1, -1], pairs), group)
    return train(random_signs(rng, len(y), inputs), y, "hebb", pairs, label_model="grouped").network


def random_samples(
    rng: np.random.Generator, inputs: int, samples: int, groups: int | None
) -> tuple[Floats, Floats]:
    labels = random_signs(rng, groups or samples).astype(np.float32)
    patterns = random_signs(rng, samples, inputs).astype(np.float32)
    return patterns, labels if groups is None else labels.repeat(samples // groups)


def neuron_errors(x: Floats, y: Floats) -> int:
    return int(np.count_nonzero((x @ _sign(y @ x) > 0) != (y > 0)))


def pair_errors(x: Floats, y: Floats, pairs: int, a: int, b: int) -> int:
    labels = y[:: len(y) // pairs]
    weights = _sign(labels[:, np.newaxis] * x.reshape(pairs, -1, x.shape[1]).sum(axis=1))
    fields = x @ weights.T
    fired = (fields > labels * a).sum(axis=1) > (fields > labels * b).sum(axis=1)
    return int(np.count_nonzero(fired != (y > 0)))


def classifier(network: Network, batch: int) -> Callable[[NDArray[np.generic]], NDArray[np.intp]]:
    """`network.predict` for batches of one size, with weights and buffers made beforehand."""
    weights = [layer.weights.T.astype(np.float32) for layer in network.layers]
    # Half a step up, so that the sign of a hidden score is the unit's output.
    offsets = [layer.thresholds.astype(np.float32) + 0.5 for layer in network.layers]
    buffers = [np.empty((batch, layer.units), np.float32) for layer in network.layers]

    def predict(x: NDArray[np.generic]) -> NDArray[np.intp]:
        values = x.astype(np.float32, copy=False)
        for matrix, offset, buffer in zip(weights, offsets, buffers, strict=True):
            values = np.matmul(values, matrix, out=buffer)
            values -= offset
            if buffer is not buffers[-1]:
                np.copysign(1, values, out=values)
        return np.asarray(values.argmax(axis=1))

    return predict


def _sign(values: Floats) -> Floats:
    return np.where(values > 0, np.float32(1), np.float32(-1))
