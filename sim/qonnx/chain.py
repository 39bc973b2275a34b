"""Follows the data through a graph, and cuts it into stages at its products with weights.

Whatever does not depend on the data's values is computed on the way. A reshaping node adds nothing
to a stage. Instead it is applied to a tensor of the values' numbers, which then shows where each
value has gone.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..convolution import Convolution, Window
from ..errors import InputError, naming, quote
from ..limits import MAX_LAYERS
from . import operators as ops
from .graph import ACCEPTED, Graph, Node, Tensor
from .images import Image, check_size, find_image, read_window, with_border, without_pixels
from .stage import ChannelFunction, Stage, Tap

MAX_STAGE_NODES = 128
MAX_CHAIN_VALUES = 1 << 25  # Of all stages together, for a batch.


class Chain:
    """A graph as its `stages` and its `ending`: a Sigmoid, a softmax or a choice of class."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.ending: Node | None = None  # The choice, if one follows a softmax.
        self.ranked = 1  # How many classes a TopK lists.
        source = graph.source
        size = math.prod(source.shape)
        self._constants = dict(graph.constants)
        self._most_values = 2 * sum(each.size for each in _stored(graph)) + 2 * size + (1 << 22)
        self._values_left = 16 * self._most_values
        self._quantizers: dict[str, Node] = {}
        self._data = {source.name: np.zeros(source.shape, source.dtype)}
        self._head = source.name
        self._stage_nodes = 0
        self._numbers: Tensor = np.arange(size).reshape(source.shape)  # sample * size + value
        # A Pad or an Im2Col node whose convolution is still to come, and what it pads with.
        self._opening: Node | None = None
        self._padding: float | None = None
        self._patches: tuple[Image, Window] | None = None
        start = Tap(self._head, self._numbers)
        self.stages = [Stage(size // source.batch, start, start)]
        for node in graph.nodes:
            ops.check_known(node)
            with ops.running(node):
                self._take(node)
        if self._opening:
            raise self._opening.refusal("is not followed by a convolution")
        if len(self.stages) == 1 or self._head not in graph.outputs:
            raise InputError(f"the model's output comes from no layer of weights; {ACCEPTED}")
        last = self.stages[-1]
        for numbers in (last.result.numbers, self._numbers):
            if (np.diff(numbers[numbers < last.size]) < 0).any():
                raise last.product.refusal(
                    "has its outputs in another order than row, column and channel"
                    if last.convolution
                    else "has its outputs shuffled by a later Transpose"
                )

    def _take(self, node: Node) -> None:
        known = self._constants, self._data
        operands = [next((d[name] for d in known if name in d), None) for name in node.inputs]
        for name, operand in zip(node.inputs, operands, strict=True):
            if name and operand is None:
                raise node.refusal(f"reads {quote(name)}, a side result of another node")
        carrying = [index for index, name in enumerate(node.inputs) if name in self._data]
        if not carrying or node.op in ops.SHAPES:
            self._fold(node, operands)
            return
        self._stage_nodes = 0 if node.op in (*ops.PRODUCTS, "Conv") else self._stage_nodes + 1
        if self._stage_nodes > MAX_STAGE_NODES:
            raise node.refusal(f"is past the limit of {MAX_STAGE_NODES} nodes between two layers")
        if len(carrying) > 1 or node.inputs[carrying[0]] != self._head:
            raise node.refusal("is where the data branch or join")
        if self._opening and not self._may_follow_opening(node, operands):
            raise self._opening.refusal(f"is followed by {node.label}, not by a convolution")
        if self.ending or self._ends(node):
            self._take_ending(node, operands)
            return
        dtype = self._take_operator(node, operands, carrying[0])
        self._head = node.outputs[0]
        self._data[self._head] = np.broadcast_to(np.zeros((), dtype), self._numbers.shape)
        if not self._patches:
            self.stages[-1].result = Tap(self._head, self._numbers)

    def _may_follow_opening(self, node: Node, operands: list[Any]) -> bool:
        """Whether a node may follow a Pad or an Im2Col. A border must keep a single value."""
        if self._patches:
            return node.op in ops.PRODUCTS
        lists = [each for each in operands if each is not None and each.size > 1]
        return node.op in (*ops.LAYOUTS, "Conv") or (node.op in ops.ELEMENTWISE and len(lists) < 2)

    def _ends(self, node: Node) -> bool:
        """Whether a node ends the last stage. A Sigmoid does unless something quantizes it."""
        if node.op != "Sigmoid":
            return node.op in ops.ENDINGS
        later = self.graph.nodes[self.graph.nodes.index(node) :]
        return not any(each.op in ops.QUANTIZERS | ops.ROUNDERS for each in later)

    def _fold(self, node: Node, operands: list[Any]) -> None:
        if node.op in ops.SLIDING:
            raise node.refusal("works on constants only; fold it before exporting")
        value = ops.evaluate(node, operands, min(self._most_values, self._values_left))
        self._values_left -= value.size
        self._constants[node.outputs[0]] = value
        if node.op in ("Quant", "IntQuant"):
            self._quantizers[node.outputs[0]] = node
        elif node.inputs and node.inputs[0] in self._quantizers:
            self._quantizers[node.outputs[0]] = self._quantizers[node.inputs[0]]

    def _take_operator(self, node: Node, operands: list[Any], place: int) -> np.dtype[Any]:
        """Add a node to the stages, and return the type of its result."""
        data: Tensor = operands[place]
        if node.op in ops.PRODUCTS and place < 2:
            self._take_product(node, operands, place)
            return np.result_type(data, self.stages[-1].weights)
        if node.op in ops.ELEMENTWISE and (place == 0 or node.op in ops.EITHER_SIDE):
            result = ops.evaluate(node, operands, max(self._most_values, data.size))
            if result.size != self._numbers.size:
                raise node.refusal("makes several values of each one")
            self._numbers = self._numbers.reshape(result.shape)
            _check_not_nan(node, operands)
            function, operands = ops.prepared(node, operands)
            self._add_function(node, function, operands[:place] + operands[place + 1 :], place)
            if self._opening:
                border = np.full(1, self._padding, data.dtype)
                self._padding = float(self.stages[-1].functions[-1].apply(border).item())
            return result.dtype
        if place or node.op not in (*ops.LAYOUTS, *ops.SLIDING, "ReduceMax"):
            raise node.refusal("is applied to the data in a way that thresholds cannot express")
        if node.op in ops.LAYOUTS:
            self._numbers = ops.evaluate(node, [self._numbers, *operands[1:]])
        elif node.op == "Pad":
            self._take_pad(node, operands)
        elif node.op == "Im2Col":
            self._take_patches(node)
        elif node.op == "Conv":
            self._take_conv(node, *operands[1:])
        else:
            self._take_pool(node, operands)
        return data.dtype

    def _add_function(
        self, node: Node, function: Callable[..., Any], operands: list[Any], place: int = 0
    ) -> None:
        _check_not_nan(node, operands)
        listed = tuple(None if each is None else self._listed(node, each) for each in operands)
        self.stages[-1].functions.append(ChannelFunction(node, function, listed, place))

    def _listed(self, node: Node, operand: Tensor) -> Tensor:
        """An operand as one entry, one for each channel or, failing that, one for each value."""
        if operand.size == 1:
            return operand.reshape(())
        values = np.empty(self._numbers.size, operand.dtype)
        values[self._numbers] = operand
        for length in (self.stages[-1].channels, self.stages[-1].size):
            rows = values.reshape(-1, length)
            if (rows == rows[0]).all():
                return np.array(rows[0])
        raise node.refusal("treats the samples of a batch differently")

    def _take_product(self, node: Node, operands: list[Any], place: int) -> None:
        pair = [operands[0], operands[1]]
        pair[place] = self._numbers
        left, right = ops.gemm_operands(node, *pair)
        numbers, weights = (right.T, left.T) if place else (left, right)
        if weights.ndim > 2 or (place and numbers.ndim > 2):
            raise node.refusal("multiplies by a stack of matrices")
        if numbers.shape[-1] != len(weights):
            raise _unchained(node, f"{len(weights):,} values", f"{numbers.shape[-1]:,}")
        counting = node.op == "XnorPopcountMatMul"
        weights = (2.0 * weights - 1 if counting else weights).reshape(len(weights), -1)
        quantizer = self._quantizers.get(node.inputs[1 - place])
        # FINN multiplies the channels of each pixel, or the patch that Im2Col has put there.
        if self._patches or (numbers.ndim == 4 and math.prod(numbers.shape[1:3]) > 1):
            image, window = self._patches or (find_image(node, numbers, self.stages[-1]), Window(1))
            kernels = weights.reshape(*image.pair(window.size, 1), -1, weights.shape[1])
            self._start_convolution(node, image, window, kernels, quantizer)
        else:
            order = self._sample_order(node, numbers.reshape(-1, numbers.shape[-1]))
            shape = ops.evaluate(node, operands, self._most_values).shape
            new = np.arange(math.prod(shape))
            self._numbers = (new.reshape(-1, weights.shape[1]).T if place else new).reshape(shape)
            reads = np.arange(len(order))[np.newaxis]
            self._start(node, weights[np.argsort(order)], quantizer=quantizer, reads=reads)
        if node.op == "Gemm":
            self._add_function(node, ops.gemm_finish, operands[2:])
        if counting:
            # (2x - 1) @ w is 2 (x @ w) - sum(w), and the count is half of that plus the inputs.
            rest = (len(weights) - weights.sum(axis=0)) / 2
            self.stages[-1].functions.append(ChannelFunction(node, _add_bias, (rest,)))

    def _take_conv(self, node: Node, kernels: Tensor, bias: Tensor | None = None) -> None:
        image = find_image(node, self._numbers, self.stages[-1])
        kernels = np.moveaxis(kernels, -1, 1) if node.channels_last else kernels
        window = read_window(node, image, kernels.shape[2:])
        if kernels.shape[1] != image.shape[2]:
            raise _unchained(node, f"{kernels.shape[1]:,} channels", f"{image.shape[2]:,}")
        if self._padding and window.padding != image.border:
            raise node.refusal(f"pads with 0 what is padded with {self._padding:g} already")
        kernels = (kernels[:, :, np.newaxis] if image.line else kernels).transpose(2, 3, 1, 0)
        self._start_convolution(node, image, window, kernels, self._quantizers.get(node.inputs[1]))
        if bias is not None:
            after = 0 if node.channels_last else self._numbers.ndim - 2
            self._add_function(node, _add_bias, [bias.reshape(-1, *[1] * after)])

    def _take_pad(self, node: Node, operands: list[Any]) -> None:
        numbers, value = with_border(node, self._numbers, operands[1:])
        if numbers.size > self._numbers.size:
            self._opening, self._padding, self._numbers = node, value, numbers

    def _take_patches(self, node: Node) -> None:
        image = find_image(node, self._numbers, self.stages[-1])
        window = read_window(node, image, node.attributes["kernel_size"])
        convolution = self._convolution(node, image, window)
        check_size(node, math.prod(convolution.positions) * convolution.fan_in, len(image.numbers))
        self._opening, self._padding = node, node.attributes.get("pad_value", 0)
        self._patches = image, window
        self._numbers = image.numbered(*convolution.positions, convolution.fan_in)

    def _convolution(self, node: Node, image: Image, window: Window) -> Convolution:
        with naming(node.label):
            return Convolution(image.shape, window, None, image.channels_first)

    def _start_convolution(
        self, node: Node, image: Image, window: Window, kernels: Tensor, quantizer: Node | None
    ) -> None:
        convolution, weights = self._convolution(node, image, window), image.weights(kernels)
        check_size(node, math.prod(convolution.positions) * weights.shape[1], len(image.numbers))
        self._numbers = image.numbered(*convolution.positions, weights.shape[1])
        self._start(
            node,
            weights,
            quantizer=quantizer,
            reads=image.numbers[0].reshape(-1, image.shape[2]),
            convolution=convolution,
            padding=(self._padding or 0.0) if any(window.padding) else None,
        )

    def _start(self, node: Node, weights: Tensor, **fields: Any) -> None:
        if len(self.stages) > MAX_LAYERS:
            raise node.refusal(f"is past the limit of {MAX_LAYERS:,} layers")
        if self._numbers.size + sum(s.sums.numbers.size for s in self.stages) > MAX_CHAIN_VALUES:
            raise node.refusal(f"is past the limit of {MAX_CHAIN_VALUES:,} values in all layers")
        if not weights.size:
            raise node.refusal("has no weights")
        start = Tap(node.outputs[0], self._numbers)
        self.stages.append(Stage(weights.shape[1], start, start, node, weights, **fields))
        self._opening = self._padding = self._patches = None

    def _take_pool(self, node: Node, operands: list[Any]) -> None:
        stage = self.stages[-1]
        if not stage.convolution or stage.pooled:
            raise node.refusal("is not the one pool that may follow each convolution")
        stage.check_same_everywhere()
        stage.before_pool = len(stage.functions)
        if node.op == "ReduceMax":
            self._numbers = without_pixels(node, self._numbers, operands[1:], stage)
            stage.convolution = replace(stage.convolution, pool=Window(stage.convolution.positions))
            return
        image = find_image(node, self._numbers, stage)
        size = node.attributes.get("kernel_shape", self._numbers.shape[2:])
        pool = read_window(node, image, size)
        with naming(node.label):
            stage.convolution = replace(stage.convolution, pool=pool)
        check_size(node, stage.size, len(image.numbers))
        self._numbers = image.numbered(*stage.convolution.pooled, stage.channels)

    def _sample_order(self, node: Node, rows: Tensor) -> Tensor:
        """The order of the values in `rows`, each of which must be one whole sample."""
        size = self.stages[-1].size
        starts = size * np.arange(len(rows))[:, np.newaxis]
        if rows.shape[1] != size or (rows - starts != rows[0]).any():
            raise node.refusal(f"does not work on all {size:,} values of one sample at once")
        return np.asarray(rows[0])

    def _take_ending(self, node: Node, operands: list[Any]) -> None:
        """Take a node that ends the last stage, or a later one that changes no answer."""
        output, last = node.outputs[0], self.ending
        if last is None or (last.op in ops.SOFTMAXES and node.op in ops.SOFTMAXES | ops.CHOICES):
            if node.op != "Sigmoid":
                self._check_across_classes(node)
            self.ending = node
            if node.op == "TopK":
                output = node.outputs[1]
                self.ranked = int(operands[1].item() if len(operands) > 1 else node.attributes["k"])
                if not 1 <= self.ranked <= self.stages[-1].size or output not in self._wanted():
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


def _add_bias(_: Node, sums: Tensor, bias: Tensor) -> Any:
    return sums + bias


def _check_not_nan(node: Node, operands: list[Any]) -> None:
    if any(each is not None and np.isnan(each).any() for each in operands):
        raise InputError(f"{node.label} has a parameter that is NaN; did training diverge?")


def _unchained(node: Node, takes: str, gets: str) -> InputError:
    return InputError(
        f"{node.label} is malformed: its weights are for {takes}, but it gets {gets}; "
        "export the model again, with an input of the size that it was trained on"
    )


def _stored(graph: Graph) -> list[Tensor]:
    attributes = (value for node in graph.nodes for value in node.attributes.values())
    return [*graph.constants.values(), *(a for a in attributes if isinstance(a, np.ndarray))]
