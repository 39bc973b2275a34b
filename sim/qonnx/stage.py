"""A stage: the model's input or a product with weights, and all that follows up to the next.

A channel is an input, or a unit's sum. A convolution has each channel at several places. The values
of a sample are numbered as the network has them: by place, then by channel.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..convolution import Convolution
from ..errors import InputError
from . import operators as ops
from .graph import Node, Tensor


@dataclass(frozen=True)
class ChannelFunction:
    """A node as a monotonic function of each channel, on a (rows, channels) tensor.

    The data are the operand at `place`. Each other one has one entry, one for each channel, or one
    for each value of a sample.
    """

    node: Node
    function: Callable[..., Any]
    operands: tuple[Tensor | None, ...] = ()
    place: int = 0

    def apply(self, values: Tensor) -> Tensor:
        operands = [*self.operands[: self.place], values, *self.operands[self.place :]]
        with ops.running(self.node):
            result = np.asarray(self.function(self.node, *operands))
            ops.check_no_wrapping(self.node, operands, result)
        return result

    @property
    def lists(self) -> list[Tensor]:
        """The operands that are not the same everywhere."""
        return [each for each in self.operands if each is not None and each.ndim]

    def select(self, numbers: Tensor) -> "ChannelFunction":
        operands = (a if a is None or not a.ndim else a[numbers % len(a)] for a in self.operands)
        return replace(self, operands=tuple(operands))


@dataclass(frozen=True)
class Tap:
    """A tensor of the graph, and the number of each of its entries: sample x size + value."""

    name: str
    numbers: Tensor


@dataclass
class Stage:
    """`sums` is the tensor with which it starts, and `result` the one with which it ends."""

    channels: int
    sums: Tap
    result: Tap
    node: Node | None = None
    # (fan-in, channels), and the node that quantized them, if any.
    weights: Tensor = field(default_factory=lambda: np.empty((0, 0)))
    quantizer: Node | None = None
    # The numbers of the values that it takes from the stage before, as (pixels, their channels).
    reads: Tensor = field(default_factory=lambda: np.empty((0, 0), np.int64))
    convolution: Convolution | None = None
    padding: float | None = None  # The value around a convolution's image, if it has a border.
    functions: list[ChannelFunction] = field(default_factory=list)
    before_pool: int = 0  # How many of the functions precede the convolution's pool.

    @property
    def product(self) -> Node:
        """The node of the product, which every stage but the first has."""
        assert self.node
        return self.node

    @property
    def pooled(self) -> bool:
        return bool(self.convolution and self.convolution.pool)

    @property
    def size(self) -> int:
        """The number of values that it gives for a sample."""
        return self.channels * (math.prod(self.convolution.pooled) if self.convolution else 1)

    @property
    def fused(self) -> "Stage":
        """Only what the product's own node does to its sums, such as adding a bias."""
        return replace(self, functions=[each for each in self.functions if each.node is self.node])

    def apply(self, values: Tensor) -> Tensor:
        """The result where the sums are `values` at every place, so that a pool changes nothing."""
        for function in self.functions:
            values = function.apply(values)
        return values

    def part(self, start: int, stop: int | None = None) -> "Stage":
        return replace(self, functions=self.functions[start:stop])

    def select(self, numbers: Tensor) -> "Stage":
        """The same functions, with the values of these `numbers` as their channels."""
        functions = [each.select(numbers) for each in self.functions]
        return replace(self, channels=len(numbers), functions=functions)

    def last(self, operators: Collection[str]) -> Node | None:
        nodes = (each.node for each in reversed(self.functions))
        return next((node for node in nodes if node.op in operators), None)

    def check_same_everywhere(self) -> None:
        for function in self.functions:
            if any(len(each) > self.channels for each in function.lists):
                raise function.node.refusal("treats the pixels of one channel differently")

    def check_numbers(self, values: Tensor) -> None:
        """Refuse a NaN that a quantizer would hide, such as the root of a negative variance."""
        for function in self.functions:
            values = function.apply(values)
            if np.isnan(values).any():
                raise InputError(f"{function.node.label} gives NaN; check its parameters")
