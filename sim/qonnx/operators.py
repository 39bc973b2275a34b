"""Running one node of a graph on whole tensors."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import InputError, quote
from .elementwise import CONSTANT_ELEMENTWISE, ELEMENTWISE, aligned
from .graph import Node, Tensor

_QONNX_OPERATORS = {
    "BipolarQuant", "Quant", "IntQuant", "MultiThreshold", "XnorPopcountMatMul", "DebugMarker",
}  # fmt: skip
_QONNX_DOMAINS = {
    "qonnx.custom_op.general", "qonnx.custom_ops.general", "finn.custom_op.general",
    "onnx.brevitas", "finn",
}  # fmt: skip
_CONSTANT_TYPES = {
    "value": None, "value_float": "float32", "value_floats": "float32",
    "value_int": "int64", "value_ints": "int64",
}  # fmt: skip


def product(x: Tensor, weights: Tensor) -> Tensor:
    """`x @ weights`, rounded once. For binary operands no order of summation shows in it."""
    # Narrower values add up exactly in float64 once the weights are +-1.
    x_scale = (float(abs(x).max()) or 1.0) if x.dtype == np.float64 else 1.0
    scales = np.abs(weights, dtype=np.float64).max(axis=0)
    scales = np.where(scales > 0, scales, 1.0)
    sums = (x.astype(np.float64) / x_scale) @ (weights / scales)
    dtype, sums = np.result_type(x, weights), sums * (x_scale * scales)
    return np.asarray(sums if dtype.kind == "f" else np.rint(sums), dtype)


def _matmul(_: Node, a: Tensor, b: Tensor) -> Tensor:
    return product(a, b) if b.ndim <= 2 else np.asarray(a @ b)


def gemm_operands(node: Node, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    get = node.attributes.get
    return a.T if get("transA") else a, b.T if get("transB") else b


def gemm_finish(node: Node, sums: Tensor, bias: Tensor | None = None) -> Any:
    scaled = sums * node.attributes.get("alpha", 1.0)
    result = scaled if bias is None else scaled + bias * node.attributes.get("beta", 1.0)
    return result.astype(sums.dtype)


def _gemm(node: Node, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Any:
    return gemm_finish(node, product(*gemm_operands(node, a, b)), bias)


def _xnor_popcount(_: Node, a: Tensor, b: Tensor) -> Any:
    return (product(2.0 * a - 1, 2.0 * b - 1) + len(b)) / 2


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


def _reduce_product(node: Node, x: Tensor, axes: Tensor | None = None) -> Any:
    get = node.attributes.get
    chosen = _axes(node, axes) or (() if get("noop_with_empty_axes") else None)
    return x.prod(chosen, x.dtype, keepdims=bool(get("keepdims", 1)))


def _shape(node: Node, x: Tensor) -> Tensor:
    get = node.attributes.get
    return np.array(x.shape[get("start") : get("end")], np.int64)


PRODUCTS: dict[str, Callable[..., Any]] = {
    "MatMul": _matmul,
    "Gemm": _gemm,
    "XnorPopcountMatMul": _xnor_popcount,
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
    "Gather": lambda node, x, at: np.take(x, at, node.attributes.get("axis", 0)),
    "Concat": lambda node, *parts: np.concatenate(parts, node.attributes["axis"]),
    "Slice": _slice,
    "ReduceProd": _reduce_product,
}
SOFTMAXES = {"Softmax", "LogSoftmax"}
CHOICES = {"ArgMax", "ArgMin", "TopK"}
ENDINGS = {"Sigmoid", *SOFTMAXES, *CHOICES}
_OPERATORS = ELEMENTWISE | CONSTANT_ELEMENTWISE | PRODUCTS | LAYOUTS | SHAPES | _ON_CONSTANTS


def check_known(node: Node) -> None:
    if node.domain and not (node.op in _QONNX_OPERATORS and node.domain in _QONNX_DOMAINS):
        raise node.refusal(f"of the domain {quote(node.domain)} is not supported")
    if node.op not in _OPERATORS and node.op not in ENDINGS:
        if "Conv" in node.op or "Pool" in node.op or node.op == "Im2Col":
            raise node.refusal("belongs to a convolutional layer, not a fully connected one")
        raise node.refusal("has no exact form in binary weights and thresholds")


@contextmanager
def running(node: Node) -> Iterator[None]:
    """Blame `node` for operands and attributes that do not fit its operator."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        detail = f"unknown or missing {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{node.label} is malformed ({detail.strip()[:120]}); export the model again"
        ) from None


def evaluate(node: Node, operands: list[Any], most_values: float = math.inf) -> Tensor:
    """The node's first output, unless it would hold more than `most_values`."""
    with running(node):
        operands = aligned(node, operands) if operands else operands
        if _size_bound(node, operands) > most_values:
            raise node.refusal("would make a tensor far larger than the model")
        return np.asarray(_OPERATORS[node.op](node, *operands))


def _size_bound(node: Node, operands: list[Any]) -> int:
    given = [each for each in operands if each is not None]
    if node.op in ELEMENTWISE or node.op in CONSTANT_ELEMENTWISE:
        return math.prod(np.broadcast_shapes(*(each.shape for each in given)))
    if node.op in PRODUCTS:
        a, b = gemm_operands(node, *given[:2])
        if node.op == "Gemm" and len(given) > 2:
            return math.prod(np.broadcast_shapes((len(a), b.shape[1]), given[2].shape))
        return int(a.size * b.size // a.shape[-1] ** 2)
    if node.op == "Gather":
        return int(given[0].size // given[0].shape[node.attributes.get("axis", 0)] * given[1].size)
    return sum(each.size for each in given) if node.op == "Concat" else 0
