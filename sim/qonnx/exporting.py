"""From a network to a QONNX file in FINN's dialect: MatMul and MultiThreshold."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..encoding import Threshold
from ..files import PathLike, check_writable, write_file
from ..model.network import Network, check_network
from .graph import CLASSES_KEY, OUTPUT_KEY, Tensor, load_onnx

_DOMAIN = "qonnx.custom_op.general"
_OPSET = 13
_IR_VERSION = 7
_FLOAT32_DIGITS = 24


def export_qonnx(network: Network, path: PathLike) -> Path:
    """Write a network as a QONNX model that gives the same output.

    The model takes one pattern, of shape (1, inputs). If the network's encoding is one threshold
    for each column, with one copy, it takes the raw values. Otherwise it takes the input bits as
    -1 and +1, as `Network.encode` makes them.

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
    builder = _Builder(network.inputs)
    at = input_thresholds(network)
    if at is None:
        builder.annotate("input", "BIPOLAR")
    else:
        builder.threshold("input_bits", at)
    for index, layer in enumerate(network.layers):
        name = f"layer{index}"
        builder.width = layer.units
        builder.add("MatMul", f"{name}_fields", layer.weights.T.astype(np.float32))
        builder.annotate(f"{name}_fields_parameter", "BIPOLAR")
        builder.annotate(f"{name}_fields", "INT32")
        if index < len(network.layers) - 1 or network.output == "bits":
            # MultiThreshold fires on >=, and a unit on >.
            builder.threshold(f"{name}_bits", (layer.thresholds + 1).astype(np.float32))
    if network.output != "bits":
        biases = _biases(network)
        if biases.dtype != np.float32:
            builder.widen()
        builder.add("Add", "scores", biases)
    if network.output == "argmax":
        builder.choose()
    metadata: dict[str, str] = {OUTPUT_KEY: network.output}
    if network.classes:
        metadata[CLASSES_KEY] = json.dumps(network.classes)
    write_file(path, builder.finish(metadata))
    return Path(path)


def input_thresholds(network: Network) -> Tensor | None:
    """The network's encoding as float32 thresholds, or None unless each input has its own."""
    columns = network.encoding.columns if network.encoding else ()
    at = np.array([c.at for c in columns if isinstance(c, Threshold) and c.width == 1])
    if not len(at) == len(columns) == network.inputs:
        return None
    limits = np.finfo(np.float32)
    # The nearest float32, as the data are rounded; but 0 must stay below a positive threshold.
    least = np.where(at > 0, limits.smallest_subnormal, limits.min)
    return np.asarray(at.clip(least, limits.max), np.float32)


def _biases(network: Network) -> Tensor:
    """The negated thresholds, each less a fraction that breaks ties in the network's order."""
    last = network.layers[-1]
    if network.tie_order is None:
        return (-last.thresholds).astype(np.float32)
    digits = (last.units - 1).bit_length()
    biases = -last.thresholds - np.argsort(network.tie_order) / 2**digits
    fits = (2 * last.inputs + 1).bit_length() + digits <= _FLOAT32_DIGITS
    return np.asarray(biases, np.float32 if fits else np.float64)


class _Builder:
    """A chain of nodes. qonnx's executor needs the shape of every tensor to be declared."""

    def __init__(self, inputs: int) -> None:
        self._onnx = load_onnx()
        self._graph = self._onnx.GraphProto(name="threshnet")
        self._type = self._onnx.TensorProto.FLOAT
        self._head = "input"
        self.width = inputs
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

    def threshold(self, name: str, at: Tensor) -> None:
        self.add(
            "MultiThreshold",
            name,
            at[:, np.newaxis],
            domain=_DOMAIN,
            out_dtype="BIPOLAR",
            out_scale=2.0,
            out_bias=-1.0,
            data_layout="NC",
        )
        self.annotate(name, "BIPOLAR")

    def widen(self) -> None:
        self._type = self._onnx.TensorProto.DOUBLE
        self.add("Cast", "wide_fields", to=self._type)

    def choose(self) -> None:
        self.width = 1
        self.add("TopK", "top_score", np.ones(1, np.int64), axis=-1).output.append("class")
        self._type = self._onnx.TensorProto.INT64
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
        return self._onnx.helper.make_tensor_value_info(name, self._type, [1, self.width])
