"""Rows that are images: how they are laid out, and the convolutions that fit on them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..convolution import POOL, Shape, keeps_order, sides
from ..errors import InputError, argument, check_integer, check_list, quote
from ..limits import MAX_INPUTS, MAX_LAYERS, MAX_UNITS

# Of three sizes, the last counts the channels if it is at most this, or at most the first.
_MOST_COLOURS = 4


class LayerSize(NamedTuple):
    """A layer to train. A convolution has an `image`, and its units fire in each of `pools`."""

    units: int
    fan_in: int
    pools: int = 1
    image: Shape | None = None
    kernel: int = 0
    channels_first: bool = False

    @property
    def outputs(self) -> int:
        return self.units * self.pools

    @property
    def products(self) -> int:
        """The multiplications for one sample."""
        return self.outputs * self.fan_in * (POOL**2 if self.image else 1)


class Picture(NamedTuple):
    """How a row's inputs make an image.

    Each cell of the row gives `depth` neighbouring inputs, which count as that many channels.
    """

    height: int
    width: int
    colours: int
    channels_first: bool
    depth: int

    @classmethod
    def of(cls, image: Sequence[int], inputs: int) -> "Picture":
        """From the argument `image`, once checked."""
        depth = max(inputs // math.prod(image), 1)
        if len(image) == 3 and image[2] > max(image[0], _MOST_COLOURS):
            return cls(image[1], image[2], image[0], image[0] > 1, depth)
        return cls(image[0], image[1], math.prod(image[2:]), False, depth)

    @property
    def axes(self) -> tuple[int, int, int, int]:
        """The shape of a row: planes, lines, pixels, and the inputs of a pixel in one plane."""
        if self.channels_first:
            return self.colours, self.height, self.width, self.depth
        return 1, self.height, self.width, self.colours * self.depth

    def sizes(self, conv: Sequence[tuple[int, int]], copies: int) -> list[LayerSize]:
        """The layers that the argument `conv` asks for, provided that they fit."""
        if self.channels_first and self.depth * copies > 1:
            raise InputError(
                "with the channels first, a convolution takes one input for each value, not "
                f"{self.depth * copies:,}; save the images with the channels last, or use one copy "
                "of a threshold or an integer"
            )
        image = self.height, self.width, self.colours * self.depth
        sizes: list[LayerSize] = []
        for number, (units, kernel) in enumerate(conv, 1):
            height, width, channels = image
            if kernel >= min(height, width):
                raise InputError(
                    f"convolution {number} gets {sides(image[:2])} pixels, but a kernel of "
                    f"{kernel} and its pooling need {kernel + 1}x{kernel + 1}; "
                    f"give {argument('conv')} smaller kernels, or fewer"
                )
            rows, columns = (height - kernel + 1) // POOL, (width - kernel + 1) // POOL
            fan_in, is_planar = kernel**2 * channels, self.channels_first and not sizes
            sizes.append(LayerSize(units, fan_in, rows * columns, image, kernel, is_planar))
            image = rows, columns, units
        return sizes

    def shifted(self, rows: NDArray[Any], moves: NDArray[np.int64]) -> NDArray[Any]:
        """Flat images, each moved up and left by its row of `moves`. The edges repeat."""
        most = int(np.abs(moves).max())
        margins = (0, 0), (0, 0), (most, most), (most, most), (0, 0)
        padded = np.pad(rows.reshape(len(rows), *self.axes), margins, "edge")
        windows = sliding_window_view(padded, (1, *self.axes))
        chosen = windows[np.arange(len(rows)), 0, most + moves[:, 0], most + moves[:, 1]]
        return np.reshape(chosen, rows.shape)


def checked_image(image: object) -> tuple[int, ...]:
    name = argument("image")
    sizes = check_list(name, image)
    if len(sizes) not in (2, 3):
        raise InputError(f"{name} takes a height, a width and any channels, not {quote(image)}")
    sizes = tuple(check_integer(f"a size in {name}", size, 1, MAX_INPUTS) for size in sizes)
    check_integer(f"the number of values in {name}", math.prod(sizes), 1, MAX_INPUTS)
    return sizes


def checked_conv(conv: object) -> tuple[tuple[int, int], ...]:
    name, checked = argument("conv"), []
    for entry in check_list(name, conv):
        if np.shape(np.asarray(entry, object)) != (2,):
            raise InputError(f"{name} must list pairs of channels and kernel, not {quote(entry)}")
        units = check_integer("a convolution's number of channels", entry[0], 1, MAX_UNITS)
        checked.append((units, check_integer("a kernel's size", entry[1], 1, MAX_INPUTS)))
    check_integer("the number of convolutions", len(checked), 0, MAX_LAYERS - 1)
    return tuple(checked)


def check_rows(image: Sequence[int], columns: int, axes: Sequence[int]) -> None:
    """Refuse rows that are not such images. `axes` is the shape of a row in an array."""
    name, own = argument("image"), [length for length in axes if length > 1]
    if len(own) > 1 and not keeps_order(own, image):
        raise InputError(
            f"each sample is an array of {sides(axes)}, not {sides(image)}; "
            f"give {name} the array's sizes, in their order"
        )
    if columns != math.prod(image):
        raise InputError(
            f"an image of {sides(image)} has {math.prod(image):,} values, but a row has "
            f"{columns:,} to learn from; correct {name}"
        )
