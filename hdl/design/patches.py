"""Which inputs lie under each output of a layer."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...sim import Layer, Window
from ...sim.convolution import NO_POOL, over_one_pixel
from ...sim.model.network import Integers

Indices = NDArray[np.intp]
Reals = NDArray[np.float64]
_NEVER = -1 << 40


class Patches:
    """The patches that a layer's kernel covers. A fully connected layer has just one.

    A *pixel* is one of the image that the layer gives. It pools the patches at its *places*.

    Attributes
    ----------
    spots : (pixels, places) array
        Numbers from 0, which are equal for the same place with the same padding under the kernel.
        They are -1 in the pool's own padding.
    innermost
        A pixel and a place with as little padding under the kernel as any.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self._shape = shape = layer.convolution or over_one_pixel(layer.inputs)
        self._pool, kernel = shape.pool or NO_POOL, shape.kernel
        height, width, channels = shape.image
        order = np.arange(layer.inputs).reshape(shape.image)
        if shape.channels_first:
            order = order.reshape(channels, height, width).transpose(1, 2, 0)
        self._order = order.ravel()
        # The padding reads one more input, which is 0.
        self._inputs = _padded(order, kernel, layer.inputs).ravel()
        grid = np.arange(self._inputs.size).reshape(shape.padded)
        self._offsets = grid[: kernel.size[0], : kernel.size[1]].ravel()
        self._corners = self._pooled(grid[_stops(kernel, shape.positions)][..., 0])

        (rows, heights), (columns, widths) = (self._overhangs(axis) for axis in (0, 1))
        edges = self._pooled(rows[:, None] * (columns.max() + 1) + columns)
        kinds, is_real = edges * edges.shape[1] + np.arange(edges.shape[1]), edges >= 0
        self.spots = np.where(is_real, np.searchsorted(np.unique(kinds[is_real]), kinds), -1)
        inside = self._pooled(np.outer(heights, widths))
        self.innermost = divmod(int(inside.argmax()), inside.shape[1])

    def _overhangs(self, axis: int) -> tuple[Indices, Indices]:
        """Number the positions by the kernel's reach beyond either edge, and count what is left."""
        shape, kernel = self._shape, self._shape.kernel
        starts = np.arange(shape.positions[axis]) * kernel.stride[axis] - kernel.padding[axis]
        beyond = np.maximum(0, [-starts, starts + kernel.size[axis] - shape.image[axis]])
        kinds = np.unique(beyond, axis=1, return_inverse=True)[1].ravel()
        return kinds, np.maximum(0, kernel.size[axis] - beyond.sum(axis=0))

    def _pooled(self, numbers: Indices) -> Indices:
        """Arrange a number for each position of the kernel as (pixels, places)."""
        pools = sliding_window_view(_padded(numbers, self._pool, -1), self._pool.size)
        chosen = pools[_stops(self._pool, self._shape.pooled)]
        return chosen.reshape(-1, chosen[0, 0].size)

    def _taps(self, pixels: Indices) -> Indices:
        corners = self._corners[pixels][..., None]
        return np.where(corners < 0, self.layer.inputs, self._inputs[corners + self._offsets])

    def read(
        self, x: Integers, vectors: Indices, pixels: Indices, units: Indices
    ) -> tuple[Integers, Integers]:
        """For some outputs: the products, as (outputs, places, fan_in), and each place's score."""
        if self.layer.convolution:
            taps = self._taps(pixels)
            values = x[vectors[:, None, None], taps % x.shape[1]] * (taps < x.shape[1])
        else:
            values = x[vectors, None]
        products = values * self.layer.weights[units, None]
        scores = products.sum(axis=2, dtype=np.int64) - self.layer.thresholds[units, None]
        return products, np.where(self.spots[pixels] < 0, _NEVER, scores)

    def scatter(self, pixels: Indices, amounts: Reals) -> Reals:
        """Add (batch, places, fan_in) `amounts` to the inputs under one pixel of each vector."""
        if not self.layer.convolution:
            return amounts[:, 0]
        batch, size = len(pixels), self.layer.inputs + 1
        taps = self._taps(pixels) + size * np.arange(batch)[:, None, None]
        totals = np.bincount(taps.ravel(), amounts.ravel(), batch * size)
        return np.asarray(totals.reshape(batch, size)[:, :-1], np.float64)

    @cached_property
    def _weights(self) -> Reals:
        return self.layer.weights.astype(np.float64)

    def back(self, amounts: Reals) -> Reals:
        """Pass (batch, outputs) `amounts` through the weights to the inputs, from every place."""
        if not self.layer.convolution:
            return amounts @ self._weights
        shape, units = self._shape, self.layer.units
        pooled = amounts.reshape(-1, *shape.pooled, units)
        fields = _spread(self._pool, shape.positions, lambda *_: pooled)
        kernel = self._weights.reshape(units, *shape.kernel.size, -1)
        image = _spread(
            shape.kernel, shape.image[:2], lambda *at: np.tensordot(fields, kernel[:, *at], 1)
        )
        return image.reshape(len(image), -1)[:, self._order.argsort()]


def _padded(numbers: Indices, window: Window, fill: int) -> Indices:
    top, left, bottom, right = window.padding
    edges = [(top, bottom), (left, right), (0, 0)][: numbers.ndim]
    return np.pad(numbers, edges, constant_values=fill)


def _stops(
    window: Window, counts: tuple[int, ...], at: tuple[int, ...] = (0, 0)
) -> tuple[slice, ...]:
    """The rows and columns that the point `at` of a window visits."""
    axes = zip(at, counts, window.stride, strict=True)
    return tuple(slice(first, first + (count - 1) * step + 1, step) for first, count, step in axes)


def _spread(window: Window, size: tuple[int, int], part: Callable[..., Reals]) -> Reals:
    """Add up what each point of a sliding window gives to an image of this `size`."""
    batch, *counts, channels = part(0, 0).shape
    total = np.zeros((batch, *window.padded(*size), channels))
    for at in np.ndindex(window.size):
        total[:, *_stops(window, tuple(counts), at)] += part(*at)
    top, left = window.padding[:2]
    return total[:, top : top + size[0], left : left + size[1]]
