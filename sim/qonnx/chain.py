"""Follows the data through a graph, and cuts it into stages at its matrix products.

A channel is one value of a sample: an input, or a unit's sum. Whatever does not depend on the
data's values is computed on the way. A reshaping node adds nothing to a stage. Instead it is
applied to a tensor of channel numbers, which then shows where each channel has gone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError, quote
from ..limits import MAX_LAYERS
from . import operators as ops
from .graph import ACCEPTED, Graph, Node, Tensor

MAX_STAGE_NODES = 128


@dataclass(frozen=True)
class ChannelFunction:
    """A node as a monotonic function of each channel, on a (rows, channels) tensor."""

    node: Node
    apply: Callable[[Tensor], Any]


@dataclass
class Stage:
    """The model's input or a matrix product, and the functions up to the next product or end."""

    channels: int
    node: Node | None = None
    # (inputs, channels), and the node that quantized them, if any.
    weights: Tensor = field(default_factory=lambda: np.empty((0, 0)))
    quantizer: Node | None = None
    functions: list[ChannelFunction] = field(default_factory=list)
    # The tensor that ends the stage, and the flat position in it of the first sample's channels.
    result: str = ""
    positions: Tensor = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def product(self) -> Node:
        """The node of the matrix product, which every stage but the first has."""
        assert self.node
        return self.node

    def apply(self, values: Tensor) -> Tensor:
        for function in self.functions:
            with ops.running(function.node):
                values = function.apply(values)
        return values


class Chain:
    """A graph as its `stages` and its `ending`: a Sigmoid, a softmax or a choice of class."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.constants = dict(graph.constants)
        self.path: list[Node] = []  # The nodes that carry data, up to the last stage's result.
        self.ending: Node | None = None  # The choice, if one follows a softmax.
        self.ranked = 1  # How many classes a TopK lists.
        source = graph.source
        size = math.prod(source.shape)
        self.stages = [Stage(size // source.batch)]
        self._most_values = 2 * sum(each.size for each in _stored(graph)) + 2 * size + (1 << 22)
        self._values_left = 16 * self._most_values
        self._quantizers: dict[str, Node] = {}
        self._data = {source.name: np.zeros(source.shape, source.dtype)}
        self._head = source.name
        self._stage_nodes = 0
        self._numbers: Tensor = np.arange(size).reshape(source.shape)  # sample * channels + channel
        for node in graph.nodes:
            ops.check_known(node)
            with ops.running(node):
                self._take(node)
        if len(self.stages) == 1 or self._head not in graph.outputs:
            raise InputError(f"the model's output comes from no fully connected layer; {ACCEPTED}")
        if not self.stages[-1].result:
            self._end_stage()
        if (np.diff([self.stages[-1].positions, self._positions()]) < 0).any():
            raise self.stages[-1].product.refusal("has its outputs shuffled by a later Transpose")

    def run(self, x: Tensor) -> dict[str, Tensor]:
        """The graph's tensors for the input `x`, computed node by node as the graph says."""
        values = {**self.constants, self.graph.source.name: x}
        for node in self.path:
            values[node.outputs[0]] = ops.evaluate(node, [values.get(name) for name in node.inputs])
        return values

    def _take(self, node: Node) -> None:
        known = self.constants, self._data
        operands = [next((d[name] for d in known if name in d), None) for name in node.inputs]
        for name, operand in zip(node.inputs, operands, strict=True):
            if name and operand is None:
                raise node.refusal(f"reads {quote(name)}, a side result of another node")
        carrying = [index for index, name in enumerate(node.inputs) if name in self._data]
        if not carrying or node.op in ops.SHAPES:
            self._fold(node, operands)
            return
        self._stage_nodes = 0 if node.op in ops.PRODUCTS else self._stage_nodes + 1
        if self._stage_nodes > MAX_STAGE_NODES:
            raise node.refusal(f"is past the limit of {MAX_STAGE_NODES} nodes between two layers")
        if len(carrying) > 1 or node.inputs[carrying[0]] != self._head:
            raise node.refusal("is where the data branch or join")
        if self.ending or node.op in ops.ENDINGS:
            self._take_ending(node, operands)
        else:
            self._take_operator(node, operands, carrying[0])

    def _fold(self, node: Node, operands: list[Any]) -> None:
        value = ops.evaluate(node, operands, min(self._most_values, self._values_left))
        self._values_left -= value.size
        self.constants[node.outputs[0]] = value
        if node.op in ("Quant", "IntQuant"):
            self._quantizers[node.outputs[0]] = node
        elif node.inputs and node.inputs[0] in self._quantizers:
            self._quantizers[node.outputs[0]] = self._quantizers[node.inputs[0]]

    def _take_operator(self, node: Node, operands: list[Any], place: int) -> None:
        if node.op in ops.PRODUCTS and place < 2:
            result = ops.evaluate(node, operands, self._most_values)
            self._take_product(node, operands, place, result)
        elif node.op in ops.LAYOUTS and place == 0:
            result = ops.evaluate(node, operands)
            self._numbers = ops.evaluate(node, [self._numbers, *operands[1:]])
        elif node.op in ops.ELEMENTWISE and (place == 0 or node.op in ops.EITHER_SIDE):
            result = ops.evaluate(node, operands, self._most_values)
            if result.size != self._numbers.size:
                raise node.refusal("makes several values of each one")
            self._numbers = self._numbers.reshape(result.shape)
            self._add_function(node, ops.ELEMENTWISE[node.op], ops.aligned(node, operands), place)
        else:
            raise node.refusal("is applied to the data in a way that thresholds cannot express")
        self.path.append(node)
        self._head = node.outputs[0]
        self._data[self._head] = np.broadcast_to(np.zeros((), result.dtype), result.shape)

    def _add_function(
        self, node: Node, function: Callable[..., Any], operands: list[Any], place: int = 0
    ) -> None:
        before, after = (
            [self._by_channel(node, each) for each in part]
            for part in (operands[:place], operands[place + 1 :])
        )

        def apply(values: Tensor) -> Any:
            result = function(node, *before, values, *after)
            ops.check_no_wrapping(node, [*before, values, *after], result)
            return result

        self.stages[-1].functions.append(ChannelFunction(node, apply))

    def _by_channel(self, node: Node, operand: Tensor | None) -> Tensor | None:
        if operand is None:
            return None
        if np.isnan(operand).any():
            raise InputError(f"{node.label} has a parameter that is NaN; did training diverge?")
        if operand.size == 1:
            return operand.reshape(())
        values = np.empty(self._numbers.size, operand.dtype)
        values[self._numbers] = operand
        samples = values.reshape(-1, self.stages[-1].channels)
        if (samples != samples[0]).any():
            raise node.refusal("treats the samples of a batch differently")
        return np.asarray(samples[0])

    def _take_product(self, node: Node, operands: list[Any], place: int, result: Tensor) -> None:
        pair = [operands[0], operands[1]]
        pair[place] = self._numbers
        left, right = ops.gemm_operands(node, *pair)
        numbers, weights = (right.T, left.T) if place else (left, right)
        if weights.ndim > 2 or (place and numbers.ndim > 2):
            raise node.refusal("multiplies by a stack of matrices")
        if len(self.stages) > MAX_LAYERS:
            raise node.refusal(f"is past the limit of {MAX_LAYERS:,} layers")
        order = self._sample_order(node, numbers.reshape(-1, numbers.shape[-1]))
        self._end_stage()
        weights = weights.reshape(len(order), -1)[np.argsort(order)]
        units = weights.shape[1]
        numbers = np.arange(result.size)
        self._numbers = (numbers.reshape(-1, units).T if place else numbers).reshape(result.shape)

        counting = node.op == "XnorPopcountMatMul"
        if counting:
            weights = 2.0 * weights - 1
        quantizer = self._quantizers.get(node.inputs[1 - place])
        self.stages.append(Stage(units, node, weights, quantizer))
        if node.op == "Gemm":
            self._add_function(node, ops.gemm_finish, [result, *operands[2:]])
        if counting:
            # (2x - 1) @ w is 2 (x @ w) - sum(w), and the count is half of that plus the inputs.
            rest = (len(weights) - weights.sum(axis=0)) / 2
            self.stages[-1].functions.append(ChannelFunction(node, lambda sums: sums + rest))

    def _sample_order(self, node: Node, rows: Tensor) -> Tensor:
        """The order of the channels in `rows`, each of which must be one whole sample."""
        channels = self.stages[-1].channels
        starts = channels * np.arange(len(rows))[:, np.newaxis]
        if rows.shape[1] != channels or (rows - starts != rows[0]).any():
            raise node.refusal(f"does not work on all {channels:,} values of one sample at once")
        return np.asarray(rows[0])

    def _end_stage(self) -> None:
        self.stages[-1].result = self._head
        self.stages[-1].positions = self._positions()

    def _positions(self) -> Tensor:
        return np.argsort(self._numbers, axis=None)[: self.stages[-1].channels]

    def _take_ending(self, node: Node, operands: list[Any]) -> None:
        """Take a node that ends the last stage, or a later one that changes no answer."""
        output, last = node.outputs[0], self.ending
        if last is None or (last.op in ops.SOFTMAXES and node.op in ops.SOFTMAXES | ops.CHOICES):
            if last is None:
                self._end_stage()
            if node.op != "Sigmoid":
                self._check_across_classes(node)
            self.ending = node
            if node.op == "TopK":
                output = node.outputs[1]
                self.ranked = int(operands[1].item() if len(operands) > 1 else node.attributes["k"])
                if self.ranked < 1 or output not in self._wanted():
                    raise node.refusal("must give the index of the best class")
        elif last.op not in ops.CHOICES and node.op in ops.LAYOUTS:
            self._numbers = ops.evaluate(node, [self._numbers, *operands[1:]])
        elif last.op not in ops.CHOICES or node.op not in (*ops.LAYOUTS, "Cast"):
            raise last.refusal(f"must end the model, but {node.label} follows it")
        self._head = output
        self._data[output] = self._numbers

    def _wanted(self) -> set[str]:
        return {*self.graph.outputs, *(name for node in self.graph.nodes for name in node.inputs)}

    def _check_across_classes(self, node: Node) -> None:
        numbers = self._numbers
        if node.op in ops.SOFTMAXES and node.opset < 13:  # Then it spanned all later axes too.
            rows = numbers.reshape(math.prod(numbers.shape[: node.attributes.get("axis", 1)]), -1)
        else:
            axis = node.attributes.get("axis", 0 if node.op.startswith("Arg") else -1)
            rows = np.moveaxis(numbers, axis, -1).reshape(-1, numbers.shape[axis])
        if (np.diff(self._sample_order(node, rows)) < 0).any():
            raise node.refusal("sees the classes in another order than the layer before it")


def _stored(graph: Graph) -> list[Tensor]:
    attributes = (value for node in graph.nodes for value in node.attributes.values())
    return [*graph.constants.values(), *(a for a in attributes if isinstance(a, np.ndarray))]
