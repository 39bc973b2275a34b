"""From a network to a QONNX file in FINN's dialect: MatMul or Conv, and MultiThreshold."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from ..convolution import Convolution, Window
from ..encoding import Quantiser, Thermometer, Threshold
from ..encoding.encoders import Numeric
from ..errors import InputError
from ..files import PathLike, check_writable, write_file
from ..model.layer import Layer
from ..model.network import Network, check_network
from .graph import Tensor, load_onnx
from .metadata import CLASSES_KEY, LEVELS_KEY, OUTPUT_KEY, RANGE_KEY

_DOMAIN = "qonnx.custom_op.general"
_OPSET = 13
_IR_VERSION = 7
_FLOAT32_DIGITS, _FLOAT64_DIGITS = 24, 53
_MOST_INPUT_LEVELS = 1 << 24


def export_qonnx(network: Network, path: PathLike) -> Path:
    """Write a network as a QONNX model that gives the same output.

    The model takes one pattern, of shape (1, inputs). If the network's encoding makes one value
    of each column, by a threshold or a quantiser, it takes the raw values. Otherwise it takes what
    `Network.encode` makes: bits as -1 and +1, or integers.

    Parameters
    ----------
    network : Network
    path : path

    Returns
    -------
    Path
        The file written.

    Raises
    ------
    InputError, MissingToolError
        If `path` cannot be written, or the extra `onnx` is missing.
    """
    check_network(network)
    check_writable(path)
    builder, weights = _start(network)
    for index, layer in enumerate(network.layers):
        name = f"layer{index}"
        _add_fields(builder, name, layer, layer.weights if index else weights)
        if index < len(network.layers) - 1 or network.output == "bits":
            # MultiThreshold fires on >=, and a unit on >.
            builder.threshold(f"{name}_bits", layer.thresholds[:, np.newaxis] + 1, "BIPOLAR")
    builder.flatten("outputs")
    if network.output != "bits":
        _add_scores(builder, network)
    if network.output == "argmax":
        builder.choose()
    metadata = {OUTPUT_KEY: network.output, RANGE_KEY: json.dumps(network.layers[0].input_range)}
    if network.classes:
        metadata[CLASSES_KEY] = json.dumps(network.classes)
    if network.encoding and input_thresholds(network) is not None:
        encoders = (each for _, each in network.encoding.runs() if isinstance(each, Numeric))
        metadata[LEVELS_KEY] = json.dumps(sorted({at for each in encoders for at in each.cuts}))
    write_file(path, builder.finish(metadata))
    return Path(path)


def input_thresholds(network: Network) -> Tensor | None:
    """The levels that the model compares its input with, or None if it takes no raw values.

    They are float32, in a row for each input or in one row for all.
    """
    encoding, first = network.encoding, network.layers[0]
    if not encoding or encoding.copies > 1:
        return None
    runs = list(encoding.runs())
    if not all(_gives_one_value(encoder, first) for _, encoder in runs):
        return None
    if len({encoder.width for _, encoder in runs}) > 1:
        return None
    low, high = first.input_range or (0, runs[0][1].width)
    shared = len(runs) == 1 and first.input_range is not None
    if not shared and len(encoding.columns) * (high - low) > _MOST_INPUT_LEVELS:
        return None
    # Where a quantiser's range is the narrower, levels lie below and above every value.
    at = np.full((1 if shared else len(encoding.columns), high - low), np.inf)
    for run, encoder in runs:
        assert isinstance(encoder, Threshold | Thermometer | Quantiser)
        below = encoder.low - low if isinstance(encoder, Quantiser) else 0
        at[run.start : run.stop, : below + len(encoder.cuts)] = (-np.inf,) * below + encoder.cuts
    limits = np.finfo(np.float32)
    # The nearest float32, as the data are rounded; but a whole number stays below a higher level.
    nearest = at.clip(limits.min, limits.max).astype(np.float32)
    passed = (nearest < at) & (nearest % 1 == 0) & (abs(nearest) < 2**_FLOAT32_DIGITS)
    return np.nextafter(nearest, np.float32(np.inf), out=nearest, where=passed)


def _gives_one_value(encoder: object, first: Layer) -> bool:
    if isinstance(encoder, Thermometer) and len(encoder.levels) == encoder.width == 2:
        # Two bits that always meet the same weight are one ternary value.
        weights = first.weights
        return not first.convolution and np.array_equal(weights[:, ::2], weights[:, 1::2])
    return isinstance(encoder, Threshold | Quantiser) and encoder.width == 1


def _start(network: Network) -> tuple["_Builder", Tensor]:
    """A model up to the first layer's input, and that layer's weights on it."""
    first, at = network.layers[0], input_thresholds(network)
    datatype = "BIPOLAR"
    if first.input_range:
        datatype = f"{'INT' if first.takes.signed else 'UINT'}{first.takes.width}"
    ternary = at is not None and not first.input_range and at.shape[1] == 2
    builder = _Builder(network.inputs // 2 if ternary else network.inputs)
    if at is None:
        builder.annotate("input", datatype)
    elif first.input_range:
        builder.threshold("input_values", at, datatype, low=first.input_range[0], step=1)
    elif ternary:
        builder.threshold("input_values", at, "INT3", low=-2)
    else:
        builder.threshold("input_bits", at, datatype)
    return builder, first.weights[:, ::2] if ternary else first.weights


def _add_fields(builder: "_Builder", name: str, layer: Layer, weights: Tensor) -> None:
    builder.hold(name, (layer.reach + 1).bit_length())
    fields, convolution = f"{name}_fields", layer.convolution
    if convolution:
        builder.unflatten(f"{name}_image", convolution)
        kernels = weights.reshape(layer.units, *convolution.kernel.size, -1).transpose(0, 3, 1, 2)
        builder.shape = (layer.units, *convolution.positions)
        builder.add("Conv", fields, builder.reals(kernels), **_attributes(convolution.kernel))
    else:
        builder.flatten(f"{name}_row")
        builder.shape = (layer.units,)
        builder.add("MatMul", fields, builder.reals(weights.T))
    builder.annotate(f"{fields}_parameter", "BIPOLAR")
    builder.annotate(fields, "INT32")
    if convolution and convolution.pool:
        builder.shape = (layer.units, *convolution.pooled)
        builder.add("MaxPool", f"{name}_pooled", **_attributes(convolution.pool))


def _attributes(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.size, "strides": window.stride, "pads": window.padding}


def _add_scores(builder: "_Builder", network: Network) -> None:
    """Each bias is less a fraction that breaks ties in the network's order."""
    last = network.layers[-1]
    biases = np.array(network.biases or -np.resize(last.thresholds, last.outputs), np.float64)
    greatest = 2 * last.reach + 1
    if network.scales:
        greatest = max(map(abs, network.scales)) * last.reach + int(abs(biases).max()) + 1
    digits = 0
    if network.tie_order:
        digits = (last.outputs - 1).bit_length()
        biases -= np.argsort(network.tie_order) / 2**digits
    builder.hold("scores", greatest.bit_length() + digits)
    if network.scales:
        builder.add("Mul", "scaled", builder.reals(np.array(network.scales)))
    builder.add("Add", "scores", builder.reals(biases))


class _Builder:
    """A chain of nodes. qonnx's executor needs the shape of every tensor to be declared."""

    def __init__(self, inputs: int) -> None:
        self._onnx = load_onnx()
        self._graph = self._onnx.GraphProto(name="threshnet")
        self._type: type[np.number[Any]] = np.float32
        self._head = "input"
        self.shape: tuple[int, ...] = (inputs,)  # Of the next result. Images are channels first.
        self._graph.input.append(self._declared("input"))

    def add(self, op: str, name: str, parameter: Tensor | None = None, **attributes: Any) -> Any:
        inputs = [self._head]
        if parameter is not None:
            inputs.append(f"{name}_parameter")
            self._graph.initializer.append(self._onnx.numpy_helper.from_array(parameter, inputs[1]))
        self._graph.node.append(self._onnx.helper.make_node(op, inputs, [name], name, **attributes))
        self._graph.value_info.append(self._declared(name))
        self._head = name
        return self._graph.node[-1]

    def reals(self, values: Tensor) -> Tensor:
        """A parameter in the type that the data have now."""
        return values.astype(self._type)

    def hold(self, name: str, digits: int) -> None:
        """Go on in the narrowest type that holds so many binary digits exactly."""
        if digits > _FLOAT64_DIGITS:
            raise InputError(
                f"the scores need {digits} binary digits, but a model's numbers hold "
                f"{_FLOAT64_DIGITS}; use smaller scales and biases"
            )
        wanted = np.float32 if digits <= _FLOAT32_DIGITS else np.float64
        if wanted != self._type:
            self._type = wanted
            self.add("Cast", f"{name}_cast", to=self._element_type())

    def threshold(self, name: str, at: Tensor, datatype: str, low: int = -1, step: int = 2) -> None:
        """Give `low`, and `step` more for each level that a value reaches."""
        self.add(
            "MultiThreshold",
            name,
            self.reals(at),
            domain=_DOMAIN,
            out_dtype=datatype,
            out_scale=float(step),
            out_bias=float(low),
            data_layout="NC" if len(self.shape) == 1 else "NCHW",
        )
        self.annotate(name, datatype)

    def flatten(self, name: str) -> None:
        """If the data are an image, make them one row with the channels last."""
        if len(self.shape) > 1:
            self._transpose(f"{name}_channels_last", 2, 3, 1)
            self._reshape(name, math.prod(self.shape))

    def unflatten(self, name: str, convolution: Convolution) -> None:
        """If the data are one row, make them the image that a convolution takes."""
        height, width, channels = convolution.image
        if len(self.shape) > 1:
            return
        if convolution.channels_first or channels == 1:
            self._reshape(name, channels, height, width)
        else:
            self._reshape(f"{name}_channels_last", height, width, channels)
            self._transpose(name, 3, 1, 2)

    def _reshape(self, name: str, *shape: int) -> None:
        self.shape = shape
        self.add("Reshape", name, np.array([-1, *shape], np.int64))

    def _transpose(self, name: str, *axes: int) -> None:
        self.shape = tuple(self.shape[axis - 1] for axis in axes)
        self.add("Transpose", name, perm=[0, *axes])

    def choose(self) -> None:
        self.shape = (1,)
        self.add("TopK", "top_score", np.ones(1, np.int64), axis=-1).output.append("class")
        self._type = np.int64
        self._graph.value_info.append(self._declared("class"))

    def annotate(self, name: str, datatype: str) -> None:
        annotation = self._graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)

    def finish(self, metadata: dict[str, str]) -> bytes:
        helper = self._onnx.helper
        self._graph.output.append(self._graph.value_info.pop())
        model = helper.make_model(
            self._graph,
            producer_name="threshnet",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_DOMAIN, 1)],
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())

    def _declared(self, name: str) -> Any:
        make = self._onnx.helper.make_tensor_value_info
        return make(name, self._element_type(), [1, *self.shape])

    def _element_type(self) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(self._type)))
