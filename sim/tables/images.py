"""Matching the axes of an array of images to the image that a network's first layer takes."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..convolution import Convolution, keeps_order, sides
from ..errors import InputError, counted
from .table import Indices, Table


def image_order(table: Table, convolution: Convolution, columns: int) -> Indices | None:
    """Where an array with its channels at the other end has each of an encoding's `columns`.

    It is None if the array is in the network's order, or is flat and so shows none.
    """
    given = _long(table.axes)
    if len(given) < 2:
        return None
    height, width, _ = convolution.image
    # An encoder may make several of the layer's channels from one of the data's.
    channels = columns // (height * width)
    last, first = (height, width, channels), (channels, height, width)
    own, other = (first, last) if convolution.channels_first else (last, first)
    if table.width == math.prod(own) and keeps_order(given, own):
        return None
    if given == _long(other):
        places = np.arange(table.width).reshape(other)
        return places.transpose((2, 0, 1) if convolution.channels_first else (1, 2, 0)).ravel()
    raise InputError(
        f"{table.source}: each image is {sides(table.axes)}, but the network takes "
        f"{height} rows of {width} pixels in {counted(channels, 'channel')}; "
        f"give an array of Nx{sides(own)}, where N counts the images"
    )


def order_warning(table: Table, shape: object) -> Iterator[str]:
    """Warn if an array has the axes of `shape`, a text such as 3x32x32, in another order."""
    given = [*map(str, _long(table.axes))]
    own = [length for length in str(shape).split("x") if length != "1"]
    if given != own and sorted(given) == sorted(own):
        yield (
            f"{table.source}: each sample is {sides(table.axes)}, but the model took {shape}; "
            "the values are read flat, so put the axes in the model's order"
        )


def _long(axes: Sequence[int]) -> list[int]:
    """An axis of length 1 changes no order."""
    return [length for length in axes if length != 1]
