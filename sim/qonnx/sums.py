"""Expresses a stage's product with weights of +-1, on the values that the network has."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..convolution import Convolution
from ..encoding.encoders import Range
from ..errors import InputError, naming
from ..model.layer import Layer
from .graph import Node, Tensor
from .levels import NEGLIGIBLE, Levels
from .stage import Stage

_MOST_SPREAD = 2.0**-17  # 64 roundings of float32.


@dataclass(frozen=True)
class Sums:
    """A product as `gain * (field + offset)`, where the field has the weights `signs`.

    Fields run from -`reach` to `reach`, and are `stride` apart. `noise` is about how far, in units
    of the field, a runtime's order of operations can move a sum.
    """

    node: Node
    signs: Tensor
    gain: Tensor
    offset: Tensor
    dtype: np.dtype[Any]
    noise: Tensor
    reach: int
    stride: int
    input_range: Range | None
    convolution: Convolution | None

    def at(self, fields: Tensor | int, numbers: Tensor | None = None) -> Tensor:
        """The sums for `fields`, which are those of the units or of the values with `numbers`."""
        units = slice(None) if numbers is None else numbers % len(self.gain)
        return np.asarray(self.gain[units] * (fields + self.offset[units])).astype(self.dtype)

    def negated(self, units: Tensor) -> "Sums":
        """The same sums, from the opposite weights in the units where this is true."""
        sign = np.where(units, -1, 1).astype(np.int8)
        signs = self.signs * sign[:, np.newaxis]
        return replace(self, signs=signs, gain=self.gain * sign, offset=self.offset * sign)

    def rising_through(self, stage: Stage) -> "Sums":
        """The same sums, from fields with which the result of `stage` never falls."""
        least, greatest = (stage.apply(self.at(end)) for end in (-self.reach, self.reach))
        return self.negated(greatest < least)

    def layer(self, thresholds: Tensor, width: int = 1) -> Layer:
        """A layer with `width` neighbouring units on each row of weights."""
        rows = self.signs.repeat(width, axis=0)
        with naming(self.node.label):
            return Layer(
                rows, thresholds, input_range=self.input_range, convolution=self.convolution
            )


def read_sums(stage: Stage, given: Levels, *, every_field: bool = False) -> Sums:
    """Read the product of a stage that takes values with the levels `given`.

    With `every_field`, fields that their parity rules out count as possible too.
    """
    weights, spread = _weights(stage)
    levels = _of_one_pixel(stage, given).select(np.arange(weights.shape[1]))
    varies, (low, high) = levels.varies, levels.span
    reach = weights.shape[1] * max(high, -low)
    values = np.abs([levels.values(low), levels.values(high)])
    if not levels.bend and (values[values > 0] < 20 * NEGLIGIBLE * abs(levels.swing).max()).any():
        raise stage.product.refusal(
            f"adds values as unlike as {values[values > 0].min():.6g} and {values.max():.6g}, "
            "so that rounding decides its sums"
        )
    swings = weights * levels.swing
    sizes = np.abs(swings[:, varies] if varies.any() else weights * (values.max() or 1))
    gain = sizes.max(axis=1)
    uneven = sizes.min(axis=1) < gain * (1 - 4 * levels.bend / (high - low))
    if varies.any() and uneven.any():
        raise _uneven(stage, int(uneven.argmax()), varies)
    signs = np.where(np.where(varies, swings, weights) < 0, -1, 1).astype(np.int8)

    # What each weight adds to the sum beyond what it adds to our field, in units of the field.
    weighed = weights / np.where(gain > 0, gain, 1)[:, np.newaxis]
    extras = weighed * levels.zero
    extras[:, ~varies] -= signs[:, ~varies] * levels.constant_bits[~varies]
    if stage.padding is not None:
        _check_padding(stage, (extras - weighed * stage.padding)[gain > 0], levels)
    offset = extras.sum(axis=1)
    # A sum of exactly 0 must stay so, since quantizers step there.
    slack = NEGLIGIBLE * max(high, -low)
    offset = np.where(abs(offset - np.rint(offset)) < slack, np.rint(offset), offset)

    dtype = np.result_type(levels.dtype, stage.weights)
    noise = _rounding(stage, weights, levels, dtype) / np.where(gain > 0, gain, np.inf)
    convolution = stage.convolution
    if convolution:
        height, width, channels = convolution.image
        with naming(stage.product.label):
            convolution = replace(convolution, image=(height, width, channels * levels.width))
    # A pixel of padding takes all its channels out of a field.
    odd_padding = stage.padding is not None and stage.reads.shape[1] * levels.width % 2
    sums = Sums(
        stage.product,
        signs.repeat(levels.width, axis=1),
        gain,
        offset,
        dtype,
        noise + levels.bend * weights.shape[1] + spread * (reach + abs(offset)),
        reach,
        1 if every_field or levels.input_range or odd_padding else 2,
        levels.input_range,
        convolution,
    )
    sums.layer(np.zeros(stage.channels, np.int64))  # Past a limit, stop before any more work.
    # A pool must take the greatest field, so its rows face the way of what it compares.
    return sums.rising_through(stage.part(0, stage.before_pool)) if stage.pooled else sums


def _weights(stage: Stage) -> tuple[Tensor, Tensor]:
    """The weights as (units, fan-in), and by what share of its size each unit's were evened out.

    An exporter that folds (q - w) + w into a constant leaves rounding errors in it.
    """
    weights = stage.weights.T.astype(np.float64)
    if not np.isfinite(weights).all():
        raise InputError(f"{stage.product.label} has a weight that is not a finite number")
    sizes = abs(weights).max(axis=1)
    spread = 1 - abs(weights).min(axis=1) / sizes
    rounded = (spread > 0) & (spread <= _MOST_SPREAD)
    weights[rounded] = np.copysign(sizes[rounded, np.newaxis], weights[rounded])
    return weights, np.where(rounded, spread, 0.0)


def _of_one_pixel(stage: Stage, given: Levels) -> Levels:
    """The levels of each channel that the stage reads, which must hold at every pixel."""
    every = given.select(stage.reads)
    pixels = every.varies.argmax(axis=0)
    levels = given.select(stage.reads[pixels, np.arange(len(pixels))])
    slack = 4 * given.bend * abs(levels.swing)
    for end in given.span:
        n = np.where(every.varies, end, every.constant_bits)
        if (abs(every.values(n) - levels.values(n)) > slack).any():
            raise stage.product.refusal("takes pixels that each have a different scale or offset")
    return levels


def _check_padding(stage: Stage, errors: Tensor, levels: Levels) -> None:
    """Padding adds nothing to our field, so it must lie where our values have their 0."""
    by_pixel = errors.reshape(-1, stage.reads.shape[1]).sum(axis=1)
    if (abs(by_pixel) > NEGLIGIBLE * errors.shape[1]).any():
        channel = int(abs(levels.zero - (stage.padding or 0.0)).argmax())
        low, high = sorted(levels.values(end)[channel] + 0.0 for end in levels.span)
        middle = "not halfway between"
        if levels.input_range:
            middle = "neither one of them nor halfway between two"
        raise stage.product.refusal(
            f"pads values from {low:.6g} to {high:.6g} with {stage.padding:.6g}, which is "
            f"{middle}, so that the image's edges would need thresholds of their own"
        )


def _rounding(stage: Stage, weights: Tensor, levels: Levels, dtype: np.dtype[Any]) -> Tensor:
    """About how far rounding can move each unit's sum: 0 if it is exact in any order."""
    if dtype.kind != "f":
        return np.zeros(stage.channels)
    precision = np.finfo(dtype)
    low, high = levels.span
    # Every value is a multiple of whatever divides two neighbours.
    neighbours = [levels.values(n) for n in (low, low + (1 if levels.input_range else 2))]
    reach = abs(weights) @ np.maximum(abs(levels.values(low)), abs(levels.values(high)))

    def exact(factor: float, bias: Tensor) -> Tensor:
        """Whether all terms are multiples of the last digit of the largest possible sum."""
        exponents = np.frexp(abs(factor) * reach + abs(bias))[1] - precision.nmant - 1
        digit = np.ldexp(1.0, exponents)[:, np.newaxis]
        terms = [*(weights * (factor * each) for each in neighbours), bias[:, np.newaxis]]
        fits = [(np.rint(t / digit) * digit == t).all(axis=1) for t in terms]
        return np.asarray(np.all(fits, axis=0))

    zeros = np.zeros(stage.channels, dtype)
    safe = exact(1.0, zeros)
    if stage.product.op in ("Gemm", "Conv"):  # It may fuse alpha, or start the sum from the bias.
        safe &= exact(stage.product.attributes.get("alpha", 1.0), stage.fused.apply(zeros))
    return np.where(safe, 0.0, reach * float(precision.eps))


def _uneven(stage: Stage, unit: int, varies: Tensor) -> InputError:
    sizes = np.abs(stage.weights[varies, unit])
    if sizes.min() == sizes.max():
        return stage.product.refusal("adds inputs that each have a different scale")
    origin = f" from {stage.quantizer.label}" if stage.quantizer else ""
    return stage.product.refusal(
        f"has weights{origin} that are not binary: in unit {unit} "
        f"their sizes run from {sizes.min():.6g} to {sizes.max():.6g}"
    )
