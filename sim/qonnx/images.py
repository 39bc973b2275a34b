"""Reads the geometry of the nodes that slide a window over an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..convolution import Window
from ..errors import InputError, naming
from ..limits import MAX_MAP_VALUES
from .graph import Node, Tensor
from .operators import reduced
from .stage import Stage

BORDER = -1  # In place of a value's number, where a Pad node has added one.


@dataclass(frozen=True)
class Image:
    """A tensor as the network's image. `numbers` is (batch, height, width, channels).

    `axes` are the tensor's own axes in that order, once a line has become an image of one row.
    `border` is what a Pad node added, as (top, left, bottom, right).
    """

    numbers: Tensor
    axes: tuple[int, ...]
    line: bool
    border: tuple[int, ...]
    channels_first: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape[1:]

    @property
    def turned(self) -> bool:
        """Whether the tensor's rows are the image's columns."""
        return self.axes[1] > self.axes[2]

    def pair(self, values: Sequence[int], fill: int) -> list[int]:
        """A node's list with an entry for each axis, as (rows, columns)."""
        rows, columns = [fill, *values] if self.line else values
        return [columns, rows] if self.turned else [rows, columns]

    def numbered(self, height: int, width: int, channels: int) -> Tensor:
        """The numbers of a new image, laid out as this one's tensor is."""
        shape = (len(self.numbers), height, width, channels)
        numbers = np.arange(np.prod(shape)).reshape(shape).transpose(np.argsort(self.axes))
        return numbers.squeeze(min(self.axes[1:3])) if self.line else numbers

    def weights(self, kernels: Tensor) -> Tensor:
        """(rows, columns, channels, units), in the tensor's directions, as (fan-in, units)."""
        return (kernels.swapaxes(0, 1) if self.turned else kernels).reshape(-1, kernels.shape[-1])


def find_image(node: Node, numbers: Tensor, source: Stage) -> Image:
    """See the values of the stage `source` as the image that `node` takes."""
    line = numbers.ndim == 3 and node.op in ("Conv", "MaxPool", "GlobalMaxPool")
    if numbers.ndim != 4 and not line:
        raise node.refusal(f"works on a tensor of {numbers.ndim} axes, not on a line or an image")
    orders = ((0, 1, 2, 3), (0, 2, 1, 3)) if node.channels_last else ((0, 2, 3, 1), (0, 3, 2, 1))
    numbers = np.expand_dims(numbers, orders[0][1]) if line else numbers
    given = source.convolution and (*source.convolution.pooled, source.channels)
    for axes in orders:
        padded = numbers.transpose(axes)
        rows, columns = (np.flatnonzero((padded != BORDER).any((0, 3, other))) for other in (2, 1))
        image = padded[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if image[0].size != source.size or (given and given != image.shape[1:]):
            continue
        below, beside = padded.shape[1] - 1 - rows[-1], padded.shape[2] - 1 - columns[-1]
        border = tuple(map(int, (rows[0], columns[0], below, beside)))
        if _in_order(image):
            return Image(image, axes, line, border, False)
        if not source.node and _in_order(np.moveaxis(image, 3, 1)):
            return Image(image, axes, line, border, True)
    raise node.refusal("takes an image that is not the one before it, but a rearrangement of it")


def _in_order(numbers: Tensor) -> bool:
    return np.array_equal(numbers.ravel(), np.arange(numbers.size))


def read_window(node: Node, image: Image, size: Sequence[int]) -> Window:
    """The window of a convolution or a pool. `size` is as the node gives it."""
    get, axes = node.attributes.get, len(size)
    sizes = image.pair(size, 1)
    strides = image.pair(get("strides", get("stride", [1] * axes)), 1)
    dilations = image.pair(get("dilations", [1] * axes), 1)
    if any(gap != 1 and length > 1 for gap, length in zip(dilations, sizes, strict=True)):
        raise node.refusal("is dilated")
    if get("group", 1) != 1 or get("depthwise"):
        raise node.refusal("splits its channels into groups")
    mode = get("auto_pad") or "NOTSET"
    pads = get("pads", get("pad_amount", [0] * 2 * axes)) if mode == "NOTSET" else [0] * 2 * axes
    padding = [*image.pair(pads[:axes], 0), *image.pair(pads[axes:], 0)]
    with naming(node.label):
        Window(sizes, strides, padding)
    for axis, (side, stride) in enumerate(zip(sizes, strides, strict=True)):
        length = image.border[axis] + image.shape[axis] + image.border[axis + 2]
        before, after = padding[axis::2]
        if mode not in ("NOTSET", "VALID"):
            total = max((length - 1) // stride * stride + side - length, 0)
            before = {"SAME_UPPER": total // 2, "SAME_LOWER": total - total // 2}[mode]
            after = total - before
        elif get("ceil_mode"):
            # One more window may hang over the edge, if it starts in the image.
            start = -((side - before - length - after) // stride) * stride
            if 0 <= start < before + length:
                after = start + side - before - length
        padding[axis::2] = before + image.border[axis], after + image.border[axis + 2]
    with naming(node.label):
        return Window(sizes, strides, padding)


def with_border(node: Node, numbers: Tensor, operands: list[Any]) -> tuple[Tensor, float]:
    """The numbers after a Pad node, and the value that it adds."""
    get = node.attributes.get
    given, value, axes = operands + [None] * (3 - len(operands))
    pads = np.zeros((2, numbers.ndim), np.int64)
    pads[:, slice(None) if axes is None else axes] = np.reshape(get("pads", given), (2, -1))
    if pads.min() < 0 or pads[:, 0].any() or (pads.any() and get("mode", "constant") != "constant"):
        raise node.refusal("does something other than put a constant around an image")
    check_size(node, (pads.sum(axis=0, dtype=float) + numbers.shape)[1:].prod(), len(numbers))
    constant = get("value", 0.0) if value is None else value.item()
    return np.pad(numbers, pads.T, constant_values=BORDER), float(constant)


def without_pixels(node: Node, numbers: Tensor, axes: list[Any], source: Stage) -> Tensor:
    """The numbers after a ReduceMax node, which must pool each channel of the stage `source`."""
    channels = numbers // source.size * source.channels + numbers % source.channels
    least, greatest = (reduced(end, node, channels, *axes) for end in (np.min, np.max))
    if (least != greatest).any() or least.size != channels.max() + 1:
        raise node.refusal("does something other than pool each channel's whole image")
    return np.asarray(least)


def check_size(node: Node, values: float, batch: int) -> None:
    """Refuse a tensor with too many `values` for each sample, before it is made."""
    if values * batch > MAX_MAP_VALUES:
        raise InputError(
            f"{node.label} gives {values:,.0f} values for each sample, in a batch of {batch:,}; "
            f"the limit is {MAX_MAP_VALUES:,} in all, so export a smaller image or batch"
        )
