"""Reads an ONNX file into a graph of plain Python and numpy objects.

No size, path or order of nodes in the file is trusted.
"""

import math
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, missing_extra, quote
from ..limits import MAX_INPUTS, MAX_WEIGHTS

Tensor = NDArray[Any]

# Keys of a model's metadata.
OUTPUT_KEY = "threshnet.output"
RANGE_KEY = "threshnet.input_range"
CLASSES_KEY = "threshnet.classes"

ACCEPTED = (
    "threshnet takes one chain of MatMul or Gemm layers with 1-bit weights and 1-bit inputs "
    "(BipolarQuant, 1-bit Quant or MultiThreshold), with any bias, scaling or batch norm"
)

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

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.label} {reason}; {ACCEPTED}")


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
    """The nodes that the outputs depend on, each after those that it reads."""

    source: ModelInput
    nodes: list[Node]
    constants: dict[str, Tensor]
    outputs: list[str]
    metadata: dict[str, str]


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
        {each.key: each.value for each in model.metadata_props},
    )


def _parse(path: Path) -> Any:
    onnx = load_onnx()
    from google.protobuf.message import DecodeError

    try:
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
        raise InputError(f"this is not an ONNX model, or it is damaged; {_remedy(content)}")
    return model


def _remedy(content: bytes) -> str:
    if content.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, so run `git lfs pull`"
    if content.startswith(b"\x1f\x8b"):
        return "it is gzipped, so unpack it first"
    if content.startswith(b"PK"):
        return "unpack it if it is an archive, or export it as QONNX if it is a checkpoint"
    return "export or copy it again"


def _node(proto: Any, index: int, opset: int, folder: Path) -> Node:
    op = proto.op_type if str(proto.op_type).isidentifier() else quote(proto.op_type)
    if proto.name:
        label = f"node {quote(proto.name)} ({op[:40]})"
    else:
        label = f"node {index} ({op[:40]}, giving {quote(next(iter(proto.output), ''))})"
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
    domain = "" if proto.domain in _STANDARD_DOMAINS else proto.domain
    return Node(label, op, domain, opset, tuple(proto.input), tuple(proto.output), attributes)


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
            return np.frombuffer(content, dtype.newbyteorder("<")).reshape(shape)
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
