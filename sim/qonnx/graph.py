"""Reads an ONNX file into a graph of plain Python and numpy objects.

No size, path or order of nodes in the file is trusted.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, missing_extra, quote
from ..limits import MAX_INPUTS, MAX_WEIGHTS
from .formats import foreign_kind
from .metadata import ExportNotes, read_notes

Tensor = NDArray[Any]

ACCEPTED = (
    "threshnet takes one chain of MatMul, Gemm or Conv layers with 1-bit weights and binary or "
    "ternary activations, with any bias, scaling, batch norm or max-pooling"
)

CHANNELS_LAST = "qonnx.custom_op.channels_last"

MAX_FILE_BYTES = (1 << 31) - 1  # Protocol Buffers' own limit.
MAX_NODES = 1 << 16
MAX_BATCH_VALUES = 1 << 22

_STANDARD_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 7  # Before it, broadcasting meant something else.
# By their numbers in TensorProto.DataType.
_TYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
    9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Node:
    """One operator. `label` names it in messages, and `opset` is the model's ONNX version."""

    label: str
    op: str
    domain: str
    opset: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]

    @property
    def channels_last(self) -> bool:
        """Whether it takes an image so. The others have the channels second."""
        usual = self.op in ("Conv", "MaxPool", "GlobalMaxPool", "BatchNormalization")
        return self.domain == CHANNELS_LAST or not usual

    def refusal(self, reason: str, advice: str = ACCEPTED) -> InputError:
        return InputError(f"{self.label} {reason}; {advice}")


@dataclass(frozen=True)
class ModelInput:
    """The model's input. A symbolic batch counts as 1; `annotation` is its QONNX data type."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    annotation: str

    @property
    def batch(self) -> int:
        return self.shape[0] if len(self.shape) > 1 else 1


@dataclass(frozen=True)
class Graph:
    """The nodes that the outputs depend on, each after those that it reads.

    `model` is the file as ONNX has it, with any external data loaded.
    """

    source: ModelInput
    nodes: list[Node]
    constants: dict[str, Tensor]
    outputs: list[str]
    exported: ExportNotes
    model: Any


def load_onnx() -> ModuleType:
    try:
        import onnx
    except ImportError:
        raise missing_extra("QONNX files need the onnx package", "onnx") from None
    return onnx


def number_type(code: int) -> np.dtype[Any]:
    if code not in _TYPES:
        raise InputError(f"ONNX element type {quote(code)} is not supported; export as float32")
    return np.dtype(_TYPES[code])


def read_graph(path: Path) -> Graph:
    model = _parse(path)
    graph = model.graph
    versions = [each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
    opset = max(versions, default=13)
    if opset < _OLDEST_OPSET:
        raise InputError(f"ONNX opset {opset} is too old; export with {_OLDEST_OPSET} or later")
    if len(graph.node) > MAX_NODES:
        raise InputError(f"the model has {len(graph.node):,} nodes; the limit is {MAX_NODES:,}")
    if graph.sparse_initializer:
        raise InputError("the model has sparse tensors; export it with dense ones")

    stored = {tensor.name: tensor for tensor in graph.initializer}
    inputs = {each.name: each for each in graph.input if each.name not in stored}
    outputs = [each.name for each in graph.output]
    nodes = [_node(each, index, opset, path.parent) for index, each in enumerate(graph.node)]
    nodes = _needed(nodes, outputs, {*stored, *inputs})
    read = {name for node in nodes for name in node.inputs}
    nodes = _needed(_without_detours(nodes, {*inputs}), outputs, {*stored, *inputs})
    sources = [each for name, each in inputs.items() if name in read]
    if len(sources) != 1:
        raise InputError(
            f"the model must have one input and store its weights, but it reads "
            f"{len(sources)} inputs: {quote([each.name for each in sources])}"
        )
    return Graph(
        _source(sources[0], graph),
        nodes,
        {name: _tensor(each, path.parent) for name, each in stored.items() if name in read},
        outputs,
        read_notes({each.key: each.value for each in model.metadata_props}),
        model,
    )


def _parse(path: Path) -> Any:
    onnx = load_onnx()
    from google.protobuf.message import DecodeError

    try:
        if path.is_dir():
            raise InputError(f"this is not an ONNX model: it is {foreign_kind(path)}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("an ONNX file cannot be larger than 2 GiB")
        with path.open("rb") as file:
            content = file.read() if path.is_file() else file.read(MAX_WEIGHTS)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from None
    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except (DecodeError, UnicodeDecodeError):
        model.Clear()
    if not model.graph.node or not model.graph.output:
        if kind := foreign_kind(path, content[: 1 << 16]):
            raise InputError(f"this is not an ONNX model: it is {kind}")
        raise InputError("this is not an ONNX model, or it is damaged; export or copy it again")
    return model


def _operator(proto: Any) -> str:
    return str(proto.op_type) if str(proto.op_type).isidentifier() else quote(proto.op_type)


def node_label(proto: Any, index: int) -> str:
    op = _operator(proto)[:40]
    if proto.name:
        return f"node {quote(proto.name)} ({op})"
    return f"node {index} ({op}, giving {quote(next(iter(proto.output), ''))})"


def malformed(label: str, reason: str) -> InputError:
    """The error for a node that cannot be computed, with the `reason` that a library gave."""
    detail = " ".join(reason.split())[:120]
    return InputError(f"{label} is malformed ({detail}); export the model again")


def _node(proto: Any, index: int, opset: int, folder: Path) -> Node:
    attributes: dict[str, Any] = {}
    for each in proto.attribute:
        match each.type:
            case each.FLOAT:
                attributes[each.name] = each.f
            case each.INT:
                attributes[each.name] = each.i
            case each.STRING:
                attributes[each.name] = each.s.decode(errors="replace")
            case each.FLOATS:
                attributes[each.name] = list(each.floats)
            case each.INTS:
                attributes[each.name] = list(each.ints)
            case each.TENSOR:
                attributes[each.name] = _tensor(each.t, folder)
            case each.UNDEFINED:
                raise InputError(
                    f"{node_label(proto, index)} is damaged: {quote(each.name)} has no type"
                )
    domain = "" if proto.domain in _STANDARD_DOMAINS else proto.domain
    names = tuple(proto.input), tuple(proto.output)
    return Node(node_label(proto, index), _operator(proto), domain, opset, *names, attributes)


def _needed(nodes: list[Node], outputs: list[str], given: set[str]) -> list[Node]:
    """The nodes that `outputs` depend on, in running order. An empty name is an omitted operand."""
    makers: dict[str, Node] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if name in makers or name in given:
                raise InputError(f"{node.label} gives {quote(name)}, which already has a value")
            makers[name] = node
    for name in outputs:
        if name not in makers:
            raise InputError(f"no node gives the output {quote(name)}; export the model again")
    before: dict[Node, list[Node]] = {}
    pending = [makers[name] for name in outputs]
    while pending:
        node = pending.pop()
        if node in before:
            continue
        for name in filter(None, node.inputs):
            if name not in makers and name not in given:
                raise InputError(f"{node.label} reads {quote(name)}, which the model lacks")
        before[node] = [makers[name] for name in node.inputs if name in makers]
        pending += before[node]
    try:
        return list(TopologicalSorter(before).static_order())
    except CycleError as error:
        node = error.args[1][0]
        raise node.refusal("depends on its own result, in a cycle") from None


def _without_detours(nodes: list[Node], inputs: set[str]) -> list[Node]:
    """Replace q + (x - x) by q, in any order. PyTorch exports `(q - x).detach() + x` so."""
    terms: dict[str, Counter[str]] = {}  # Of each sum or difference of two tensors.
    aliases: dict[str, str] = {}
    data, plain = set(inputs), []
    for node in nodes:
        names = [aliases.get(name, name) for name in node.inputs]
        if not data.isdisjoint(names):
            data.update(node.outputs)
        if node.op == "Identity" and names:
            aliases[node.outputs[0]] = names[0]
        elif node.op in ("Add", "Sub") and len(names) == 2 and not node.domain:
            own: Counter[str] = Counter()
            spelt_out: Counter[str] = Counter()
            for name, sign in zip(names, (1, 1 if node.op == "Add" else -1), strict=True):
                own[name] += sign
                spelt_out.update({k: sign * n for k, n in terms.get(name, {name: 1}).items()})
            terms[node.outputs[0]] = own
            left = +spelt_out
            # Adding a constant and taking it away again is no such detour, but a way to round.
            (cancelled, *_) = [name for name in spelt_out if name not in left] or [""]
            alike = (cancelled in data) == any(name in data for name in left)
            if left.total() == 1 and not -spelt_out and alike:
                node = replace(node, op="Identity", inputs=tuple(left))
        plain.append(node)
    return plain


def _source(proto: Any, graph: Any) -> ModelInput:
    kind = proto.type.tensor_type
    shape = [dim.dim_value for dim in kind.shape.dim]
    if len(shape) > 1 and shape[0] <= 0:
        shape[0] = 1
    name = f"the input {quote(proto.name)}"
    if not 0 < len(shape) <= 8 or min(shape) <= 0:
        raise InputError(f"{name} needs a fixed size on every axis but the batch; export it so")
    annotations = [
        entry.value
        for each in graph.quantization_annotation
        for entry in each.quant_parameter_tensor_names
        if each.tensor_name == proto.name and entry.key == "finn_datatype"
    ]
    source = ModelInput(
        proto.name, tuple(shape), number_type(kind.elem_type), *annotations[:1] or [""]
    )
    size = math.prod(shape)
    if size > min(MAX_INPUTS * source.batch, MAX_BATCH_VALUES):
        raise InputError(
            f"{name} has the shape {quote(shape)}; the limits are {MAX_INPUTS:,} values "
            f"in a sample and {MAX_BATCH_VALUES:,} in a batch"
        )
    return source


def _tensor(proto: Any, folder: Path) -> Tensor:
    name = f"the tensor {quote(proto.name)}"
    dtype, shape = number_type(proto.data_type), list(proto.dims)
    if len(shape) > 8 or min(shape, default=1) < 0 or math.prod(shape) > MAX_WEIGHTS:
        raise InputError(
            f"{name} claims the shape {quote(shape)}; the limit is {MAX_WEIGHTS:,} values"
        )
    try:
        if proto.data_location == proto.EXTERNAL:
            content = _external(proto, name, folder, math.prod(shape) * dtype.itemsize)
            proto.raw_data, proto.data_location = content, proto.DEFAULT
        return np.asarray(load_onnx().numpy_helper.to_array(proto))
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            f"{name} is damaged: its data do not fill its shape {quote(shape)}"
        ) from None


def _external(proto: Any, name: str, folder: Path, size: int) -> bytes:
    entries = {each.key: each.value for each in proto.external_data}
    location = entries.get("location", "")
    place = f"{name} is kept in {quote(location)}"
    try:
        path: Path = (folder / location).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise InputError(f"{place}, outside the model's folder; save the model as one file")
        if not path.is_file():
            raise InputError(f"{place}, which is missing; copy it beside the model")
        offset = int(entries.get("offset", 0))
        if offset < 0 or offset + size > path.stat().st_size:
            raise InputError(f"{place}, which is too short; copy it again")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(size)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{place}, which cannot be read: {error}") from None
