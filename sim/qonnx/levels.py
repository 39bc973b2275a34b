"""How the values that a layer of the network takes stand for the graph's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..encoding.encoders import Range
from .graph import Tensor

NEGLIGIBLE = 1e-10  # The error of our own float64 arithmetic, in units of the field.
_MOST_BEND = 1 / 16


@dataclass(frozen=True)
class Levels:
    """The graph gives a channel `zero + swing * n`, where ours is n.

    n is an integer in `input_range`, or else the sum of `width` bits of +-1. Rounding in the graph
    moves a value up to `bend` times its swing off that line. A channel whose one bit never varies
    has no swing, and the bit is in `constant_bits`.
    """

    zero: Tensor
    swing: Tensor
    dtype: np.dtype[Any]
    constant_bits: Tensor
    width: int = 1
    input_range: Range | None = None
    bend: float = 0.0

    @property
    def varies(self) -> Tensor:
        return np.asarray(self.swing != 0)

    @property
    def span(self) -> Range:
        """The least and greatest n."""
        return self.input_range or (-self.width, self.width)

    def values(self, n: Tensor | int) -> Tensor:
        return np.asarray(self.zero + self.swing * n)

    def select(self, numbers: Tensor) -> "Levels":
        """The levels of the values with these numbers."""
        at = numbers % len(self.zero)
        return replace(
            self, zero=self.zero[at], swing=self.swing[at], constant_bits=self.constant_bits[at]
        )

    def centred_on(self, padding: float | None) -> bool:
        """Whether our 0 stands for the value that the next convolution pads with, if it does."""
        near = abs(self.zero - (padding or 0.0)) <= NEGLIGIBLE * abs(self.swing)
        return padding is None or bool(near[self.varies].all())


def bit_levels(off: Tensor, on: Tensor, middle: Tensor | float = 0.0) -> Levels:
    """The levels of one bit. Where it never varies, it is +1 if its value is above `middle`."""
    low, high = off.astype(np.float64), on.astype(np.float64)
    return Levels((high + low) / 2, (high - low) / 2, on.dtype, np.where(high > middle, 1, -1))


def linear_levels(
    values: Tensor, n: Tensor, input_range: Range | None = None, swing: float = 0.0
) -> Levels | None:
    """The levels that give these (rows, channels) `values` for `n`, if they lie on a line.

    Without `input_range`, n is a sum of two bits. `swing` is for a channel that has only one n.
    """
    exact = values.astype(np.float64)
    run = n[-1] - n[0]
    swings = np.where(run > 0, (exact[-1] - exact[0]) / np.maximum(run, 1), swing)
    if not swings.all() or not np.isfinite(exact).all():
        return None
    zero = exact[0] - swings * n[0]
    errors = abs(exact - zero - swings * n).max(axis=0)
    rounding = np.finfo(np.result_type(values, np.float16)).eps * abs(exact).max(axis=0)
    if (errors > np.clip(8 * rounding / abs(swings), 1e-3, _MOST_BEND) * abs(swings)).any():
        return None
    # A sum that is 0 but for rounding must be exactly so, since quantizers step there.
    neat = np.rint(2 * zero / swings) / 2 * swings
    moved = abs(neat - zero)
    close = moved <= 2 * errors + rounding
    bend = float(((errors + moved * close) / abs(swings)).max())
    return Levels(
        np.where(close, neat, zero),
        swings,
        values.dtype,
        np.ones(len(swings), np.int64),
        1 if input_range else 2,
        input_range,
        bend if bend > NEGLIGIBLE else 0.0,
    )
