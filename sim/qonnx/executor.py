"""Runs an ONNX model for the check of an import, with none of the importer's code.

ONNX's own reference implementation computes each node, with a few exceptions that are written here:
QONNX's operators, which it lacks, and those that it computes slowly, or wrongly in some opsets.
"""

from collections.abc import Callable, Collection
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
_BLOCK = 1 << 22  # The most entries of a temporary array.
# Runtimes approximate these differently, so they are computed precisely and rounded once.
_SMOOTH = {"Tanh", "Sigmoid", "Erf", "Atan", "Softsign", "Softplus", "HardSigmoid"}
_NOW_OPERANDS = {"axes", "min", "max", "starts", "k", "pads"}  # Attributes up to opset 9.


class NodeFailedError(Exception):
    """Its arguments are the node's index in the model, and the reason."""


class Executor:
    """Computes the tensors `wanted` of a model. Softmax is left out, lest it round ties in."""

    def __init__(self, model: Any, wanted: Collection[str]) -> None:
        from onnx import numpy_helper

        nodes = list(model.graph.node)
        makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
        before: dict[int, list[int]] = {}
        pending = [makers[name] for name in wanted if name in makers]
        while pending:
            if (index := pending.pop()) not in before:
                before[index] = [makers[name] for name in nodes[index].input if name in makers]
                pending += before[index]
        self._nodes = {index: nodes[index] for index in TopologicalSorter(before).static_order()}
        self._inputs = {index: set(node.input) for index, node in self._nodes.items()}
        self._last_reader = {name: i for i, node in self._nodes.items() for name in node.input}
        self._functions: dict[int, Callable[..., Any]] = {}
        self._values: dict[str, Any] = {
            each.name: numpy_helper.to_array(each)
            for each in model.graph.initializer
            if each.name in self._last_reader
        }

    def run(self, name: str, value: Array, wanted: Collection[str]) -> dict[str, Array]:
        """Set the tensor `name`, and compute what follows from it as far as `wanted`.

        The first run must start at the model's input, and go all the way.
        """
        changed, values, wanted = {name}, self._values, set(wanted)
        values[name] = value
        results = {name: value} if name in wanted else {}
        for index, node in self._nodes.items():
            if len(results) == len(wanted):
                break
            if index in self._functions and changed.isdisjoint(self._inputs[index]):
                continue
            outputs = self._compute(index, [values.get(each) for each in node.input])
            values.update(zip(node.output, outputs, strict=False))
            results |= {each: values[each] for each in node.output if each in wanted}
            if not changed.isdisjoint(node.input):
                changed.update(filter(None, node.output))
            for each in changed.intersection(node.input):
                # Only a Shape node can still ask for it, unless it is a shape itself.
                if self._last_reader[each] == index and values[each].size > 8:
                    values[each] = np.broadcast_to(values[each].flat[0], values[each].shape)
        return results

    def _compute(self, index: int, operands: list[Any]) -> list[Array]:
        try:
            if index not in self._functions:
                self._functions[index] = _function(self._nodes[index])
            return [np.asarray(each) for each in self._functions[index](*operands)]
        except MemoryError:
            raise
        except Exception as error:  # The reference implementation raises every kind.
            raise NodeFailedError(index, str(error)) from None


def _function(node: Any) -> Callable[..., Any]:
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    if node.op_type in _OWN:
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        options = {k: v.decode() if isinstance(v, bytes) else v for k, v in given.items()}
        own = partial(_OWN[node.op_type], options)
        if node.op_type == "MaxPoolNHWC" or node.domain.endswith("channels_last"):
            own = partial(_with_channels_last, own)
        return lambda *operands: [own(*operands)]
    graph = helper.make_graph([node], "one node", [], [])
    graph.node[0].domain = ""
    # qonnx's tools can leave a node in another opset's form than the model declares.
    opset = 9 if any(each.name in _NOW_OPERANDS for each in node.attribute) else 18
    evaluator: Any = ReferenceEvaluator(graph, opsets={"": opset})

    def compute(*operands: Any) -> Any:
        if node.op_type in _SMOOTH:
            (result,) = evaluator.run(node.output, {node.input[0]: operands[0].astype(np.float64)})
            return [result.astype(operands[0].dtype)]
        feeds = {name: each for name, each in zip(node.input, operands, strict=True) if name}
        return evaluator.run([name for name in node.output if name], feeds)

    return compute


def _with_channels_last(function: Callable[..., Any], *operands: Any) -> Any:
    turned = (np.moveaxis(each, -1, 1) if np.ndim(each) > 2 else each for each in operands)
    return np.moveaxis(function(*turned), 1, -1)


def _real(x: Array) -> np.dtype[Any]:
    return x.dtype if x.dtype.kind == "f" else np.dtype(np.float32)


def _bipolar_quant(_: dict[str, Any], x: Array, scale: Array) -> Any:
    return (2 * (x >= 0).astype(_real(x)) - 1) * scale


def _int_quant(options: dict[str, Any], x: Array, scale: Array, zero: Array, bits: Array) -> Any:
    y, width = x / scale + zero, float(bits.flat[0])
    signed, narrow = bool(options.get("signed", 1)), bool(options.get("narrow", 0))
    if signed and width == 1:
        return (np.where(y < 0, -1, 1).astype(y.dtype) - zero) * scale
    least = -(2 ** (width - 1)) if signed else 0
    y = y.clip(least + (narrow and signed), least + 2**width - 1 - (narrow and not signed))
    mode = options.get("rounding_mode", "ROUND").upper()
    if mode in ("ROUND", "HALF_EVEN", "CEIL", "FLOOR"):
        return ({"CEIL": np.ceil, "FLOOR": np.floor}.get(mode, np.round)(y) - zero) * scale
    size = abs(y) + {"HALF_UP": 0.5, "HALF_DOWN": -0.5}.get(mode, 0)
    whole = np.ceil(size) if mode in ("UP", "HALF_DOWN") else np.floor(size)
    return (np.sign(y) * whole - zero) * scale


def _multi_threshold(options: dict[str, Any], x: Array, thresholds: Array) -> Any:
    layout = options.get("data_layout") or ("NWC" if x.ndim == 3 else "NC")
    axis = min(layout.find("C") if "C" in layout else 1, x.ndim - 1)
    last = np.moveaxis(x, axis, -1)[..., np.newaxis]
    blocks = np.array_split(thresholds, 1 + x.size * thresholds.shape[1] // _BLOCK, axis=1)
    count = np.moveaxis(np.sum([(last >= each).sum(axis=-1) for each in blocks], axis=0), -1, axis)
    return options.get("out_scale", 1.0) * count.astype(_real(x)) + options.get("out_bias", 0.0)


def _batch_normalization(options: dict[str, Any], x: Array, *parameters: Array) -> Any:
    """In the order of operations that ONNX Runtime has."""
    ones = [1] * (x.ndim - 2)
    gamma, beta, mean, variance = (
        each.reshape(-1, *ones) if options.get("spatial", 1) else each for each in parameters
    )
    factor = np.reciprocal(np.sqrt(variance + options.get("epsilon", 1e-5))) * gamma
    return (factor * x + (beta - factor * mean)).astype(_real(x))


def _windows(options: dict[str, Any], x: Array, size: list[int], fill: float) -> Array:
    """A view of every window, as (batch, channels, *positions, *size)."""
    rank, mode = len(size), options.get("auto_pad") or "NOTSET"
    strides, pads = options.get("strides", [1] * rank), options.get("pads", [0] * 2 * rank)
    edges, picks = [(0, 0)] * 2, [slice(None)] * 2
    for axis, (length, side, stride) in enumerate(zip(x.shape[2:], size, strides, strict=True)):
        if mode.startswith("SAME"):
            count = -(-length // stride)
            start = (max((count - 1) * stride + side - length, 0) + (mode == "SAME_LOWER")) // 2
        else:
            start, end = (0, 0) if mode == "VALID" else pads[axis::rank]
            count, rest = divmod(start + length + end - side, stride)
            count += 1
            count += bool(options.get("ceil_mode") and rest and count * stride < start + length)
        edges.append((start, max((count - 1) * stride + side - start - length, 0)))
        picks.append(slice(0, (count - 1) * stride + 1, stride))
    padded = np.pad(x, edges, constant_values=fill)
    return sliding_window_view(padded, size, tuple(range(2, x.ndim)))[tuple(picks)]


def _conv(options: dict[str, Any], x: Array, weights: Array, bias: Array | None = None) -> Any:
    rank = x.ndim - 2
    windows = np.moveaxis(_windows(options, x, list(weights.shape[2:]), 0), 1, rank + 1)
    grid, rows = windows.shape[: rank + 1], weights.reshape(len(weights), -1)
    blocks = np.array_split(np.arange(np.prod(grid)), 1 + windows.size // _BLOCK)
    patches = (windows[np.unravel_index(each, grid)].reshape(-1, rows.shape[1]) for each in blocks)
    sums = np.concatenate([each @ rows.T for each in patches]).reshape(*grid, -1)
    return np.moveaxis(sums if bias is None else sums + bias, -1, 1)


def _max_pool(options: dict[str, Any], x: Array) -> Any:
    size = options.get("kernel_shape", x.shape[2:])
    return _windows(options, x, size, x.min()).max(axis=tuple(range(-len(size), 0)))


def _im2col(options: dict[str, Any], x: Array) -> Any:
    sliding = {"strides": options["stride"], "pads": options.get("pad_amount", [0] * 4)}
    size, fill = options["kernel_size"], options.get("pad_value", 0)
    windows = np.moveaxis(_windows(sliding, np.moveaxis(x, 3, 1), size, fill), 1, 5)
    return windows.reshape(*windows.shape[:3], -1)


_OWN: dict[str, Callable[..., Any]] = {
    "BipolarQuant": _bipolar_quant,
    "Quant": _int_quant,
    "IntQuant": _int_quant,
    "MultiThreshold": _multi_threshold,
    "XnorPopcountMatMul": lambda _, a, b: a @ b + (1 - a) @ (1 - b),
    "Im2Col": _im2col,
    "MaxPoolNHWC": _max_pool,
    "BatchNormalization": _batch_normalization,
    "Conv": _conv,
    "MaxPool": _max_pool,
    "GlobalMaxPool": _max_pool,
    **dict.fromkeys(("DebugMarker", "Dropout", "Softmax", "LogSoftmax"), lambda _, x, *rest: x),
}
