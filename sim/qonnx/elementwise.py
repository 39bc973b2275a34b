"""The operators that treat each value alone, in the graph's own number type.

Each is monotonic in the operand that may carry data. The search for thresholds relies on that.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .graph import Node, Tensor
from .reading import number_type

_MOST_THRESHOLDS = 255

_ROUNDINGS: dict[str, Callable[[Tensor], Any]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "DOWN": np.trunc,
    "ROUND_TO_ZERO": np.trunc,
    "UP": lambda x: np.copysign(np.ceil(abs(x)), x),
    "HALF_UP": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "HALF_DOWN": lambda x: np.copysign(np.ceil(abs(x) - 0.5), x),
}


def _bipolar(x: Tensor) -> Tensor:
    return np.where(x >= 0, 1, -1).astype(x.dtype if x.dtype.kind == "f" else np.float32)


def _quant(node: Node, x: Tensor, scale: Tensor, zero: Tensor, bits: Tensor) -> Any:
    signed, narrow = bool(node.attributes.get("signed", 1)), bool(node.attributes.get("narrow"))
    (width,) = np.unique(bits).tolist()
    if not 1 <= width <= 64:
        raise ValueError(f"a width of {width} bits")
    steps = x / scale + zero
    if signed and width == 1:  # QONNX takes this for -1 and +1, not for -1 and 0.
        return (_bipolar(steps) - zero) * scale
    if signed:
        low, high = narrow - 2.0 ** (width - 1), 2.0 ** (width - 1) - 1
    else:
        low, high = 0.0, 2.0**width - 1 - narrow
    rounding = _ROUNDINGS[node.attributes.get("rounding_mode", "ROUND").upper()]
    return (rounding(np.clip(steps, low, high)) - zero) * scale


def _multithreshold(node: Node, x: Tensor, *thresholds: Tensor) -> Any:
    passed = np.sum([x >= each for each in thresholds], axis=0)
    count = passed.astype(x.dtype if x.dtype.kind == "f" else np.float32)
    return count * node.attributes.get("out_scale", 1.0) + node.attributes.get("out_bias", 0.0)


def _batch_norm(
    node: Node, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor
) -> Any:
    # Before opset 14, the statistics as further outputs were the only sign of it.
    if node.attributes.get("training_mode") or any(node.outputs[1:]):
        raise node.refusal("is in training mode, so export the model in evaluation mode")
    # One product and one sum, which rounds as ONNX Runtime does.
    scale = 1 / np.sqrt(variance + node.attributes.get("epsilon", 1e-5)) * gamma
    # Since opset 15 the parameters may be of a wider type than the data and the result.
    result = x * scale + (beta - mean * scale)
    return result.astype(x.dtype) if x.dtype.kind == "f" else result


def _clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Any:
    low, high = node.attributes.get("min", low), node.attributes.get("max", high)
    return x if low is None and high is None else np.clip(x, low, high)


def _leaky(node: Node, x: Tensor, slope: Tensor | None = None) -> Any:
    factor = node.attributes.get("alpha", 0.01) if slope is None else slope
    if np.any(factor < 0):
        raise node.refusal("has a negative slope, so a unit would need two thresholds")
    return np.where(x < 0, x * factor, x)


def _divide(_: Node, x: Tensor, y: Tensor) -> Any:
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def _plain(function: Callable[..., Any], operands: int) -> Callable[..., Any]:
    def apply(_: Node, *values: Tensor) -> Any:
        if len(values) != operands:  # numpy would write into one more.
            raise ValueError(f"{len(values)} operands instead of {operands}")
        return function(*values)

    return apply


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": _plain(np.add, 2),
    "Sub": _plain(np.subtract, 2),
    "Mul": _plain(np.multiply, 2),
    "Div": _divide,
    "Neg": _plain(np.negative, 1),
    "Min": lambda _, *values: reduce(np.minimum, values),
    "Max": lambda _, *values: reduce(np.maximum, values),
    "Relu": lambda _, x: np.maximum(x, 0),
    "LeakyRelu": _leaky,
    "PRelu": _leaky,
    "Clip": _clip,
    "Floor": _plain(np.floor, 1),
    "Ceil": _plain(np.ceil, 1),
    "Round": _plain(np.rint, 1),
    "Cast": lambda node, x: x.astype(number_type(node.attributes["to"])),
    "BatchNormalization": _batch_norm,
    "Sign": _plain(np.sign, 1),
    "Greater": _plain(np.greater, 2),
    "GreaterOrEqual": _plain(np.greater_equal, 2),
    "Less": _plain(np.less, 2),
    "LessOrEqual": _plain(np.less_equal, 2),
    "Not": _plain(np.logical_not, 1),
    "Where": _plain(np.where, 3),
    "BipolarQuant": lambda _, x, scale: _bipolar(x) * scale,
    "Quant": _quant,
    "IntQuant": _quant,
    "MultiThreshold": _multithreshold,
}
# These are not monotonic everywhere, so they may only compute constants.
CONSTANT_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": _plain(np.abs, 1),
    "Sqrt": _plain(np.sqrt, 1),
    "Reciprocal": _plain(np.reciprocal, 1),
    "Pow": lambda _, x, y: np.power(x, y).astype(x.dtype),
}

_COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
QUANTIZERS = {"BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "Sign", *_COMPARISONS}
# The others take data as their first operand only.
EITHER_SIDE = {"Add", "Sub", "Mul", "Min", "Max", *_COMPARISONS}


def check_no_wrapping(node: Node, operands: list[Any], result: Tensor) -> None:
    """Integers that wrap around are not monotonic, nor is a cast to bool from below zero."""
    if result.dtype.kind == "f" or node.op not in ("Cast", "Add", "Sub", "Mul", "Neg"):
        return
    wide = [each.astype(np.float64) for each in operands]
    exact = wide[0] if node.op == "Cast" else ELEMENTWISE[node.op](node, *wide)
    if (exact < 0 if result.dtype.kind == "b" else abs(exact - result) >= 1).any():
        raise node.refusal(f"can give values that do not fit {result.dtype}")


def aligned(node: Node, operands: list[Any]) -> list[Any]:
    """The operands, with those that hold one value a channel shaped to broadcast."""
    x, *rest = operands
    # Before opset 9, it could have parameters shaped like a sample, which broadcast already.
    if node.op == "BatchNormalization" and node.attributes.get("spatial", 1):
        return [x, *(_along(each, 1, x) for each in rest)]
    if node.op == "MultiThreshold":
        (thresholds,) = rest
        if thresholds.shape[1] > _MOST_THRESHOLDS:
            raise node.refusal(f"has {thresholds.shape[1]:,} thresholds a channel, not one")
        # Without a layout, qonnx takes three axes for NWC, and otherwise puts channels second.
        layout = node.attributes.get("data_layout") or ("NWC" if x.ndim == 3 else "NC")
        axis = layout.index("C") if "C" in layout else 1
        return [x, *(_along(column, axis, x) for column in thresholds.T)]
    return operands


def _along(values: Tensor, axis: int, x: Tensor) -> Tensor:
    axis = min(axis, x.ndim - 1)
    if values.size not in (1, x.shape[axis]):
        raise ValueError(f"{values.size} values for {x.shape[axis]} channels")
    return values.reshape(-1, *[1] * (x.ndim - 1 - axis))
