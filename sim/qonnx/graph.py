"""A model's graph as plain Python and numpy, and the refusal of one of its nodes."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, missing_extra

Tensor = NDArray[Any]

# Keys of a model's metadata.
OUTPUT_KEY = "threshnet.output"
CLASSES_KEY = "threshnet.classes"

ACCEPTED = (
    "threshnet takes one chain of MatMul or Gemm layers with 1-bit weights and 1-bit inputs "
    "(BipolarQuant, 1-bit Quant or MultiThreshold), with any bias, scaling or batch norm"
)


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
class Source:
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

    source: Source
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
