"""The ONNX and QONNX operators that the importer knows, computed on numpy tensors.

Each operator in ELEMENTWISE works in the graph's own number type, and is monotonic in the operand
that may carry data. The search for thresholds relies on that.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np

from ..errors import InputError, quote
from .graph import CHANNELS_LAST, Node, Tensor, malformed, number_type

_QONNX_OPERATORS = {
    "BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "XnorPopcountMatMul", "DebugMarker",
    "Im2Col", "MaxPoolNHWC",
}  # fmt: skip
_QONNX_DOMAINS = {
    "qonnx.custom_op.general", "qonnx.custom_ops.general", "finn.custom_op.general",
    "onnx.brevitas", "finn",
}  # fmt: skip
_DOMAINS = {
    **dict.fromkeys(_QONNX_DOMAINS, _QONNX_OPERATORS),
    CHANNELS_LAST: {"Conv", "MaxPool", "BatchNormalization"},
}
_CONSTANT_TYPES = {
    "value": None, "value_float": "float32", "value_floats": "float32",
    "value_int": "int64", "value_ints": "int64",
}  # fmt: skip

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


def count_reached(table: Tensor, row: Tensor, x: Tensor) -> Tensor:
    """Count, by bisection, the entries that each x reaches in its `row` of the sorted `table`."""
    passed, most = np.zeros(np.broadcast_shapes(x.shape, row.shape), np.int64), table.shape[1]
    for digit in reversed(range(most.bit_length())):
        more = np.minimum(passed + (1 << digit), most)
        passed = np.where(x >= table[row, more - 1], more, passed)
    return passed


def _multithreshold(table: Tensor, node: Node, x: Tensor, row: Tensor) -> Any:
    passed = count_reached(table, row, x)
    count = passed.astype(x.dtype if x.dtype.kind == "f" else np.float32)
    return count * node.attributes.get("out_scale", 1.0) + node.attributes.get("out_bias", 0.0)


def _batch_norm(
    node: Node, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor
) -> Any:
    # Before opset 14, only the statistics among its outputs showed training mode.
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


def _smooth(function: Callable[..., Any]) -> Callable[..., Any]:
    """Rounding once, from float64, keeps a curve monotonic."""
    return lambda node, x: function(node.attributes.get, x.astype(np.float64)).astype(x.dtype)


_CURVES: dict[str, Callable[..., Any]] = {
    "Tanh": lambda _, x: np.tanh(x),
    "Sigmoid": lambda _, x: 1 / (1 + np.exp(-x)),
    "HardSigmoid": lambda get, x: np.clip(get("alpha", 0.2) * x + get("beta", 0.5), 0, 1),
    "Softsign": lambda _, x: x / (1 + abs(x)),
    "Softplus": lambda _, x: np.logaddexp(x, 0),
    "Atan": lambda _, x: np.arctan(x),
    "Erf": lambda _, x: np.vectorize(math.erf, [np.float64])(x),
}

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{op: _smooth(curve) for op, curve in _CURVES.items()},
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
_CONSTANT_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": _plain(np.abs, 1),
    "Sqrt": _plain(np.sqrt, 1),
    "Reciprocal": _plain(np.reciprocal, 1),
    "Pow": lambda _, x, y: np.power(x, y).astype(x.dtype),
}

_COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
QUANTIZERS = {"BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "Sign", *_COMPARISONS}
ROUNDERS = {"Floor", "Ceil", "Round"}
ACTIVATIONS = {"Relu", "LeakyRelu", "PRelu", "Clip", "Min", "Max", *_CURVES}
# The others take data as their first operand only.
EITHER_SIDE = {"Add", "Sub", "Mul", "Min", "Max", *_COMPARISONS}


def check_no_wrapping(node: Node, operands: list[Any], result: Tensor) -> None:
    """Refuse integers that wrap, and a cast of negatives to bool: neither is monotonic."""
    if result.dtype.kind == "f" or node.op not in ("Cast", "Add", "Sub", "Mul", "Neg"):
        return
    wide = [each.astype(np.float64) for each in operands]
    exact = wide[0] if node.op == "Cast" else ELEMENTWISE[node.op](node, *wide)
    if (exact < 0 if result.dtype.kind == "b" else abs(exact - result) >= 1).any():
        raise node.refusal(f"can give values that do not fit {result.dtype}")


def prepared(node: Node, operands: list[Any]) -> tuple[Callable[..., Any], list[Any]]:
    """The node's function, and its operands with those for each channel shaped to broadcast."""
    function, (x, *rest) = _OPERATORS[node.op], operands or [None]
    # Before opset 9, a batch norm's parameters could be shaped like a sample, and so broadcast.
    if node.op == "BatchNormalization" and node.attributes.get("spatial", 1):
        axis = x.ndim - 1 if node.channels_last else 1
        return function, [x, *(_along(each, axis, x) for each in rest)]
    if node.op == "MultiThreshold":
        (thresholds,) = rest
        table = np.sort(thresholds, axis=1)
        firsts: dict[bytes, int] = {}  # Channels with equal thresholds share a row.
        rows = np.array([firsts.setdefault(row.tobytes(), i) for i, row in enumerate(table)])
        # Without a layout, qonnx takes three axes for NWC, and otherwise puts channels second.
        layout = node.attributes.get("data_layout") or ("NWC" if x.ndim == 3 else "NC")
        axis = layout.index("C") if "C" in layout else 1
        return partial(function, table), [x, _along(rows, axis, x)]
    return function, operands


def _along(values: Tensor, axis: int, x: Tensor) -> Tensor:
    axis = min(axis, x.ndim - 1)
    if values.size not in (1, x.shape[axis]):
        raise ValueError(f"{values.size} values for {x.shape[axis]} channels")
    return values.reshape(-1, *[1] * (x.ndim - 1 - axis))


def gemm_operands(node: Node, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    get = node.attributes.get
    return a.T if get("transA") else a, b.T if get("transB") else b


def gemm_finish(node: Node, sums: Tensor, bias: Tensor | None = None) -> Any:
    scaled = sums * node.attributes.get("alpha", 1.0)
    result = scaled if bias is None else scaled + bias * node.attributes.get("beta", 1.0)
    return result.astype(sums.dtype)


def _gemm(node: Node, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Any:
    return gemm_finish(node, np.matmul(*gemm_operands(node, a, b)), bias)


def _reshape(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    keep = not node.attributes.get("allowzero")
    return x.reshape([x.shape[i] if keep and n == 0 else n for i, n in enumerate(shape.tolist())])


def _axes(node: Node, axes: Tensor | None) -> Any:
    """Axes moved from an attribute to an operand in opset 13."""
    given = node.attributes.get("axes") if axes is None else axes.ravel().tolist()
    return None if given is None else tuple(given)


def _dropout(node: Node, x: Tensor, _: Any = None, training: Any = None) -> Tensor:
    if training:
        raise node.refusal("is in training mode, so export the model in evaluation mode")
    return x


def _slice(node: Node, x: Tensor, *operands: Tensor | None) -> Tensor:
    names = ("starts", "ends", "axes", "steps")
    pairs = zip(names, operands, strict=False)
    given = node.attributes | {name: each.tolist() for name, each in pairs if each is not None}
    parts = [slice(None)] * x.ndim
    count = len(given["starts"])
    axes, steps = given.get("axes", range(count)), given.get("steps", [1] * count)
    for axis, start, end, step in zip(axes, given["starts"], given["ends"], steps, strict=True):
        # Going backwards from before the first entry, ONNX takes that entry and Python none.
        parts[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(parts)]


def _constant(node: Node) -> Any:
    for name, value in node.attributes.items():
        if name in _CONSTANT_TYPES:
            return np.asarray(value, _CONSTANT_TYPES[name])
    raise node.refusal("is not a dense tensor of numbers")


def reduced(function: Callable[..., Any], node: Node, x: Tensor, axes: Tensor | None = None) -> Any:
    get = node.attributes.get
    chosen = _axes(node, axes) or (() if get("noop_with_empty_axes") else None)
    return function(x, chosen, keepdims=bool(get("keepdims", 1))).astype(x.dtype)


def _shape(node: Node, x: Tensor) -> Tensor:
    get = node.attributes.get
    return np.array(x.shape[get("start") : get("end")], np.int64)


PRODUCTS: dict[str, Callable[..., Any]] = {
    "MatMul": _plain(np.matmul, 2),
    "Gemm": _gemm,
    "XnorPopcountMatMul": lambda _, a, b: ((2.0 * a - 1) @ (2.0 * b - 1) + len(b)) / 2,
}
# These move values without changing them.
LAYOUTS: dict[str, Callable[..., Any]] = {
    "Identity": lambda _, x: x,
    "DebugMarker": lambda _, x: x,
    "Dropout": _dropout,
    "Reshape": _reshape,
    "Flatten": lambda node, x: x.reshape(math.prod(x.shape[: node.attributes.get("axis", 1)]), -1),
    "Transpose": lambda node, x: x.transpose(node.attributes.get("perm")),
    "Squeeze": lambda node, x, axes=None: x.squeeze(_axes(node, axes)),
    "Unsqueeze": lambda node, x, axes=None: np.expand_dims(x, _axes(node, axes)),
}
SHAPES: dict[str, Callable[..., Any]] = {"Shape": _shape, "Size": lambda _, x: x.size}
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "Constant": _constant,
    "ConstantOfShape": lambda node, shape: np.full(
        shape, node.attributes.get("value", np.zeros(1, np.float32)).ravel()[0]
    ),
    "Gather": lambda node, x, at: np.take(x, at, node.attributes.get("axis", 0)),
    "Concat": lambda node, *parts: np.concatenate(parts, node.attributes["axis"]),
    "Slice": _slice,
    "ReduceMax": partial(reduced, np.max),
    "ReduceMean": partial(reduced, np.mean),
    "ReduceProd": partial(reduced, np.prod),
    "ReduceSum": partial(reduced, np.sum),
}
# These are read for their geometry, and never computed.
SLIDING = {"Conv", "Im2Col", "Pad", "MaxPool", "GlobalMaxPool", "MaxPoolNHWC"}
SOFTMAXES = {"Softmax", "LogSoftmax"}
CHOICES = {"ArgMax", "ArgMin", "TopK"}
ENDINGS = {"Sigmoid", *SOFTMAXES, *CHOICES}
_OPERATORS = ELEMENTWISE | _CONSTANT_ELEMENTWISE | PRODUCTS | LAYOUTS | SHAPES | _ON_CONSTANTS


def check_known(node: Node) -> None:
    if node.domain and node.op not in _DOMAINS.get(node.domain, ()):
        raise node.refusal(f"of the domain {quote(node.domain)} is not supported")
    if node.op not in _OPERATORS and node.op not in ENDINGS | SLIDING:
        raise node.refusal("is not supported")


@contextmanager
def running(node: Node) -> Iterator[None]:
    """Turn an error from operands or attributes that do not fit `node` into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        detail = f"unknown or missing {error}" if isinstance(error, KeyError) else str(error)
        raise malformed(node.label, detail) from None


def evaluate(node: Node, operands: list[Any], most_values: float = math.inf) -> Tensor:
    """Compute the node's first output. Refuse one that would hold more than `most_values`."""
    with running(node):
        function, operands = prepared(node, operands)
        if _size_bound(node, operands) > most_values:
            raise node.refusal("would make a tensor far larger than the model")
        return np.asarray(function(node, *operands))


def _size_bound(node: Node, operands: list[Any]) -> int:
    given = [each for each in operands if each is not None]
    if node.op in ELEMENTWISE or node.op in _CONSTANT_ELEMENTWISE:
        return math.prod(np.broadcast_shapes(*(each.shape for each in given)))
    if node.op in PRODUCTS:
        a, b = gemm_operands(node, *given[:2])
        if node.op == "Gemm" and len(given) > 2:
            return math.prod(np.broadcast_shapes((len(a), b.shape[1]), given[2].shape))
        return int(a.size * b.size // a.shape[-1] ** 2)
    if node.op == "ConstantOfShape":
        return int(math.prod(given[0].tolist()))
    if node.op == "Gather":
        return int(given[0].size // given[0].shape[node.attributes.get("axis", 0)] * given[1].size)
    return sum(each.size for each in given) if node.op == "Concat" else 0
