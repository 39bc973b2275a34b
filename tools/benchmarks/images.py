"""The suites `images` and `import`: running and importing convolutions.

They use the public files in the folder that THRESHNET_DATA names. Without it, a network of random
weights in CNV's shape stands in for the public ones.
"""

import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim import Convolution, Layer, Network, Window
from ...sim.model.bits import random_signs
from ...sim.qonnx import export_qonnx, import_qonnx
from .isolated import in_fresh_process
from .measuring import OURS, Comparison, Contender, best_rates, faster, require

_MODELS = {"CNV-W1A1": "cnv_w1a1_cifar10", "a CNN for MNIST": "brevitas_cnn_mnist"}
_STAND_IN = "CNV's shape"
PIXEL_SCALE = "1/255"
_PEER = "ONNX Runtime"
_IMAGES = 256
_PEER_BATCHES = (1, 16, _IMAGES)


def run_predict(seed: int, quick: bool) -> Iterator[Comparison]:
    """`Network.predict` beside ONNX Runtime in float32, which gets its best size of batch."""
    rng = np.random.default_rng(seed)
    imported = {name: import_qonnx(path, input_scale=PIXEL_SCALE) for name, path in _models(quick)}
    for name, network in (imported or {_STAND_IN: random_cnv(rng)}).items():
        shape, input_range = (
            (4 if quick else _IMAGES, network.inputs),
            network.layers[0].input_range,
        )
        x = (
            rng.integers(*input_range, shape, np.int32)
            if input_range
            else random_signs(rng, *shape)
        )
        by_peer, floats = float_scores(network), x.astype(np.float32)
        contenders = {OURS: Contender(partial(network.predict, x), len(x))} | {
            f"batch {size}": Contender(partial(by_peer, floats, size), len(x))
            for size in _PEER_BATCHES
        }
        ours, *theirs = best_rates(contenders, quick).values()
        scores = by_peer(floats, len(x)).astype(np.int64)
        if network.scales:
            scores = scores * np.array(network.scales) + np.array(network.biases)
        agrees = np.array_equal(network.trace(x)[-1], scores)
        yield faster(name, "images/s", {OURS: ours, _PEER: max(theirs)}, _PEER, agrees)


def run_import(seed: int, quick: bool) -> Iterator[Comparison]:
    """A whole import with its check, in a fresh process."""
    with TemporaryDirectory(prefix="threshnet-") as folder:
        models = [(name, path, PIXEL_SCALE) for name, path in _models(quick)]
        if not models:
            network = random_cnv(np.random.default_rng(seed))
            models = [(_STAND_IN, export_qonnx(network, Path(folder, "cnv.onnx")), "1")]
        for name, path, scale in models:
            usage = in_fresh_process(_import, str(path), scale)
            yield Comparison(name, "a process", {"s": usage.seconds, "MiB": usage.mebibytes})


def _import(path: str, scale: str) -> None:
    import_qonnx(path, input_scale=scale)


def public_data(name: str) -> Path | None:
    folder = os.environ.get("THRESHNET_DATA")
    return Path(folder, name) if folder else None


def _models(quick: bool) -> list[tuple[str, Path]]:
    paths = ((name, public_data(f"models/{stem}.onnx")) for name, stem in _MODELS.items())
    return [(name, path) for name, path in paths if path][: 1 if quick else None]


def random_cnv(rng: np.random.Generator) -> Network:
    """FINN's CNV, with random weights and thresholds. The time does not depend on them."""
    image, layers = (32, 32, 3), list[Layer]()

    def add(units: int, fan_in: int, **kind: Any) -> None:
        spread = math.isqrt(fan_in)
        thresholds = rng.integers(0, spread, units)
        layers.append(Layer(random_signs(rng, units, fan_in), thresholds, **kind))

    for index, units in enumerate((64, 64, 128, 128, 256, 256)):
        pool = Window(2, stride=2) if index in (1, 3) else None
        shape = Convolution(image, Window(3), pool, channels_first=not index)
        add(units, shape.fan_in, convolution=shape, input_range=None if index else (-128, 127))
        image = (*shape.pooled, units)
    for units in (512, 512, 10):
        add(units, layers[-1].outputs)
    return Network(layers, "argmax")


def float_scores(network: Network) -> Callable[[NDArray[np.float32], int], NDArray[np.float32]]:
    """ONNX Runtime's last fields less their thresholds, for rows and a size of batch.

    The network has convolutions and then fully connected layers. The graph is the quickest that we
    found: twice a score less 1 is odd, so clipping it gives a unit's output, and ONNX Runtime fuses
    a Clip into the Conv before it, as it does not a Sign.
    """
    onnx, runtime = require("onnx"), require("onnxruntime")
    graph = onnx.GraphProto(name="peer")

    def add(op: str, *parameters: Any, **attributes: Any) -> None:
        step = len(graph.node)
        names = [f"{step}.{index}" for index in range(len(parameters))]
        for name, parameter in zip(names, parameters, strict=True):
            kind = np.int64 if op == "Reshape" else np.float32
            graph.initializer.append(onnx.numpy_helper.from_array(np.array(parameter, kind), name))
        inputs, outputs = [str(step), *names], [str(step + 1)]
        graph.node.append(onnx.helper.make_node(op, inputs, outputs, **attributes))

    def window(of: Window) -> dict[str, object]:
        return {"kernel_shape": of.size, "strides": of.stride, "pads": of.padding}

    first = network.layers[0].convolution
    assert first
    add("Reshape", [-1, first.image[2], *first.image[:2]])
    channels = first.image[2]
    for layer in network.layers:
        hidden, shape = layer is not network.layers[-1], layer.convolution
        weights = layer.weights.reshape(layer.units, -1, channels).swapaxes(1, 2) * (1 + hidden)
        biases = -2 * layer.thresholds - 1 if hidden else -layer.thresholds
        if shape:
            kernels = weights.reshape(layer.units, channels, *shape.kernel.size)
            add("Conv", kernels, biases, **window(shape.kernel))
        else:
            add("Flatten")
            add("Gemm", weights.reshape(layer.units, -1).T, biases)
        if hidden:
            add("Clip", -1, 1)
        if shape and shape.pool:
            add("MaxPool", **window(shape.pool))
        channels = layer.units
    declare = partial(onnx.helper.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
    graph.input.append(declare("0", shape=["batch", network.inputs]))
    graph.output.append(declare(str(len(graph.node)), shape=["batch", channels]))
    opsets = [onnx.helper.make_opsetid("", 13)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=7)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def scores(x: NDArray[np.float32], batch: int) -> NDArray[np.float32]:
        parts = (x[start : start + batch] for start in range(0, len(x), batch))
        return np.concatenate([session.run(None, {"0": part})[0] for part in parts])

    return scores
