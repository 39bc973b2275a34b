"""Finds the weights and integer thresholds that each stage of a chain amounts to.

A stage that gives bits is monotonic in each unit's field, so bisection finds the field at which its
result changes. The input's thresholds are found the same way. A last stage that gives real scores
is tabulated over all fields, and becomes thresholds and an order for ties.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.layer import Layer
from .chain import Stage
from .graph import Node, Tensor
from .operators import QUANTIZERS

_FARTHEST_INPUT = 2.0**100  # Leaves float32 room for the model's own scaling.
_NEGLIGIBLE = 1e-10  # The error of our own float64 arithmetic, in units of the field.
# How far a score may lie from a straight line, in rounding errors of the largest score.
_SCORE_ROUNDINGS = 4


@dataclass(frozen=True)
class Levels:
    """The values that the graph gives each channel where our bit is -1 and where it is +1.

    A channel that never varies has the bit +1 if its value is above `middle`.
    """

    off: Tensor
    on: Tensor
    middle: Tensor | float = 0.0

    @property
    def varies(self) -> Tensor:
        return np.asarray(self.off != self.on)

    @property
    def constant_bits(self) -> Tensor:
        """The bit of each channel that never varies."""
        return np.where(self.on > self.middle, 1, -1).astype(np.int8)

    def values(self, bits: Tensor) -> Tensor:
        return np.where(bits > 0, self.on, self.off)


@dataclass(frozen=True)
class Sums:
    """A matrix product as `gain * (field + offset)`, where field is `signs @ bits`.

    `noise` is about how far, in units of the field, a runtime's order of operations can move it.
    """

    signs: Tensor
    gain: Tensor
    offset: Tensor
    dtype: np.dtype[Any]
    noise: Tensor

    @property
    def inputs(self) -> int:
        return int(self.signs.shape[1])

    def at(self, fields: Tensor) -> Tensor:
        return np.asarray(self.gain * (fields + self.offset)).astype(self.dtype)


def read_sums(stage: Stage, levels: Levels) -> Sums:
    """Express a stage's matrix product in terms of +-1 weights and the bits with these `levels`."""
    weights = stage.weights.T.astype(np.float64)
    if not np.isfinite(weights).all():
        raise InputError(f"{stage.product.label} has a weight that is not a finite number")
    off, on, varies = levels.off.astype(np.float64), levels.on.astype(np.float64), levels.varies
    values = np.abs([off, on])
    if (values[values > 0] < 10 * _NEGLIGIBLE * abs(on - off).max()).any():
        raise stage.product.refusal(
            f"adds values as unlike as {values[values > 0].min():.6g} and {values.max():.6g}, "
            "so that rounding decides its sums"
        )
    swings = weights * ((on - off) / 2)
    sizes = np.abs(swings[:, varies] if varies.any() else weights * (values.max() or 1))
    gain = sizes.max(axis=1)
    uneven = sizes.min(axis=1) != gain
    if varies.any() and uneven.any():
        raise _uneven(stage, int(uneven.argmax()), varies)
    signs = np.where(np.where(varies, swings, weights) < 0, -1, 1).astype(np.int8)
    offset = (weights * ((on + off) / 2) / np.where(gain > 0, gain, 1)[:, np.newaxis]).sum(axis=1)
    offset -= signs[:, ~varies] @ levels.constant_bits[~varies].astype(np.float64)
    # A sum of exactly 0 must stay so, since quantizers step there.
    offset = np.where(abs(offset - np.rint(offset)) < _NEGLIGIBLE, np.rint(offset), offset)
    dtype = np.result_type(levels.on, stage.weights)
    noise = _rounding(stage, weights, off, on, dtype) / np.where(gain > 0, gain, np.inf)
    return Sums(signs, gain, offset, dtype, noise)


def _rounding(
    stage: Stage, weights: Tensor, off: Tensor, on: Tensor, dtype: np.dtype[Any]
) -> Tensor:
    """About how far rounding can move each unit's sum: 0 if it is exact in any order."""
    if dtype.kind != "f":
        return np.zeros(stage.channels)
    precision = np.finfo(dtype)
    reach = abs(weights) @ np.maximum(abs(off), abs(on))

    def exact(factor: float, bias: Tensor) -> Tensor:
        """Whether all terms are multiples of the last digit of the largest possible sum."""
        exponents = np.frexp(abs(factor) * reach + abs(bias))[1] - precision.nmant - 1
        digit = np.ldexp(1.0, exponents)[:, np.newaxis]
        terms = (weights * (factor * off), weights * (factor * on), bias[:, np.newaxis])
        fits = [(np.rint(t / digit) * digit == t).all(axis=1) for t in terms]
        return np.asarray(np.all(fits, axis=0))

    zeros = np.zeros(stage.channels, dtype)
    safe = exact(1.0, zeros)
    if (
        stage.product.op == "Gemm"
    ):  # It may fuse alpha with the bias, or start the sum from the bias.
        safe &= exact(stage.product.attributes.get("alpha", 1.0), stage.functions[0].apply(zeros))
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


def read_layer(stage: Stage, sums: Sums, reader: Node | None) -> tuple[Layer, Levels, int]:
    """A layer of bits, their levels, and how many units a runtime's rounding could decide."""
    inputs = sums.inputs
    step, first, last = _find_step(
        stage, reader, lambda agreeing: sums.at(2 * agreeing - inputs), 0, inputs
    )
    levels = Levels(np.minimum(first, last), np.maximum(first, last), _middle(stage))
    field = 2 * step - inputs  # The lowest that gives `last`.
    falling = last < first
    thresholds = np.where(falling, 1 - field, field - 1)
    constant = np.where(levels.constant_bits > 0, -inputs - 1, inputs)
    layer = Layer(
        np.where(falling[:, np.newaxis], -sums.signs, sums.signs),
        np.where(levels.varies, thresholds, constant),
    )
    # Move the sums that lie nearest to the step towards it. A constant unit's is past one end.
    above = np.where(levels.varies, field, -inputs) - sums.noise
    below = np.where(levels.varies, field - 2, inputs) + sums.noise
    fragile = (stage.apply(sums.at(above)) != last) | (stage.apply(sums.at(below)) != first)
    return layer, levels, int(fragile.sum())


def _middle(stage: Stage) -> Tensor:
    """Halfway between the two values of the last quantizer, whether a unit reaches both or not."""
    start = max((i for i, s in enumerate(stage.functions) if s.node.op in QUANTIZERS), default=0)
    ends = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), stage.channels, axis=1)
    low, high = replace(stage, functions=stage.functions[start:]).apply(ends).astype(np.float64)
    return np.where(np.isfinite(high - low) & (low != high), (low + high) / 2, 0.0)


def model_input(data: Tensor, scale: float, dtype: np.dtype[Any]) -> Tensor:
    """What the model receives for the user's data."""
    values = data * scale
    if dtype.kind == "f":
        return values.astype(dtype)
    bounds = np.iinfo(dtype)
    return np.asarray(np.rint(values).clip(bounds.min, min(bounds.max, 2**62)), dtype)


def read_input(
    stage: Stage, reader: Node | None, scale: float, dtype: np.dtype[Any]
) -> tuple[Tensor, Levels]:
    """Each input's threshold on the user's data, from which its bit is +1, and the levels."""

    def received(data: Tensor) -> Tensor:
        return model_input(data, scale, dtype)

    farthest = min(_FARTHEST_INPUT, float(np.finfo(dtype).max)) if dtype.kind == "f" else 2.0**31
    end = int(np.float64(farthest / scale).view(np.int64))
    step, first, last = _find_step(stage, reader, lambda rank: received(_ranked(rank)), -end, end)
    levels = Levels(first, last)
    if not levels.varies.any():
        node = _last(stage, {"Relu"}) or _last(stage, QUANTIZERS) or reader
        assert node
        raise node.refusal("leaves the same value for every input")

    # The exact step lies half a float32 spacing below a round threshold such as 127.5.
    exact = _ranked(step)
    rounded = np.array([float(f"{at:.6g}") if abs(at) > 1e-35 else 0.0 for at in exact])
    near = np.isclose(rounded, exact, rtol=2.0**-23, atol=1e-35)
    at = np.where(near & (stage.apply(received(rounded)) == last), rounded, exact)
    return np.where(levels.varies, at, -levels.constant_bits * np.finfo(np.float64).max), levels


def _ranked(rank: Tensor) -> Tensor:
    """The float64 values that lie `rank` representable numbers above zero."""
    return np.asarray(np.copysign(np.abs(rank).view(np.float64), rank))


def _find_step(
    stage: Stage, reader: Node | None, entering: Callable[[Tensor], Tensor], start: int, end: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Bisect each channel for the first integer at which the stage's result changes.

    The result is monotonic, so it has two values only if it reaches its last one right there.
    Returns those integers, and the results at `start` and at `end`.
    """
    low, high = np.full(stage.channels, start), np.full(stage.channels, end)
    first, last = stage.apply(entering(low)), stage.apply(entering(high))
    _check_numbers(stage, entering(low))
    for _ in range((end - start).bit_length()):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        unchanged = stage.apply(entering(middle)) == first
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    between = stage.apply(entering(high))
    if (wrong := between != last).any():
        channel = int(wrong.argmax())
        raise _not_binary(stage, reader, channel, [v[channel] for v in (first, between, last)])
    if stage.node and (first == last).all() and (relu := _last(stage, {"Relu"})):
        raise relu.refusal("leaves no negative value, so the sign after it never changes")
    return high, first, last


def _check_numbers(stage: Stage, values: Tensor) -> None:
    """Refuse a NaN that a quantizer would hide, such as the root of a negative variance."""
    for function in stage.functions:
        values = function.apply(values)
        if np.isnan(values).any():
            raise InputError(f"{function.node.label} gives NaN; check its parameters")


def _not_binary(stage: Stage, reader: Node | None, channel: int, seen: list[Any]) -> InputError:
    which = f"{'unit' if stage.node else 'input'} {channel}"
    if quantizer := _last(stage, QUANTIZERS):
        if quantizer.op == "Sign":
            return quantizer.refusal(f"can give a third value, 0, for {which}")
        values = ", ".join(f"{value + 0:.6g}" for value in seen)
        return quantizer.refusal(f"gives more than one bit: {which} takes the values {values}")
    if activation := _last(stage, {"Relu", "LeakyRelu", "PRelu", "Clip", "Min", "Max"}):
        return activation.refusal("gives real values, not bits")
    assert reader
    if stage.node:
        return reader.refusal("reads real values: no 1-bit quantizer follows the layer before it")
    return reader.refusal(
        "is a real-valued first layer: its input is neither binarized in the graph nor annotated "
        "BIPOLAR or BINARY (if it is bits, say so with qonnx's set_tensor_datatype)"
    )


def _last(stage: Stage, ops: set[str]) -> Node | None:
    return next((each.node for each in reversed(stage.functions) if each.node.op in ops), None)


@dataclass(frozen=True)
class Ranking:
    """A layer whose argmax is the graph's, apart from scores within `tolerance` of each other.

    That is 0 unless rounding in the graph can separate classes that tie in exact arithmetic.
    """

    layer: Layer
    tie_order: list[int] | None
    tolerance: float


def preference(ending: Node | None, classes: int) -> tuple[int, Tensor]:
    """+1 if the largest score wins and -1 if the least, and each class's place in a tie."""
    get = (ending.attributes if ending else {}).get
    least = ending is not None and (ending.op == "ArgMin" or not get("largest", 1))
    places = np.arange(classes)
    return -1 if least else 1, places[::-1] if get("select_last_index") else places


def integer_scores(stage: Stage, sums: Sums) -> Layer | None:
    """The layer whose scores are exactly the graph's, if there is one."""
    fields, table = _table(stage, sums)
    thresholds = fields[0] - table[0]
    fits = (thresholds % 1 == 0) & (abs(thresholds + 0.5) <= sums.inputs + 0.5)
    if fits.all() and (table == fields - thresholds).all():
        return Layer(sums.signs, thresholds)
    return None


def read_ranking(stage: Stage, sums: Sums, ending: Node | None) -> Ranking:
    """Find integer thresholds and an order for ties that pick the same class as the graph."""
    inputs = sums.inputs
    direction, places = preference(ending, stage.channels)
    fields, table = _table(stage, sums)
    table = direction * table
    falling = table[-1] < table[0]
    table = np.where(falling, table[::-1], table)
    signs = np.where(falling[:, np.newaxis], -sums.signs, sums.signs)

    # A class whose best score is below another's worst never wins, whatever its scale.
    rivals = np.flatnonzero(table[-1] >= table[0].max())
    table, places = table[:, rivals], places[rivals]
    slope = float((table[-1] - table[0]).mean()) / (2 * inputs)
    biases = table.mean(axis=0)
    epsilon = float(np.finfo(np.result_type(sums.dtype, np.float16)).eps)
    tolerance = _SCORE_ROUNDINGS * epsilon * float(abs(table).max())
    if slope <= 0 and len(rivals) > 1:
        raise _bending_node(stage, sums).refusal("makes the scores independent of the input")
    slope = slope or 1.0
    handicaps = (biases.max() - biases) / slope

    # Only where the sums are exact does the table show how a runtime breaks near ties.
    noise = float(sums.noise[rivals].max())
    tolerance = max(tolerance, slope * noise)
    for blur in (tolerance / slope,) if noise else (tolerance / slope, 0.0):
        gaps, ranks, ties = _split(handicaps, places, blur)
        if _same_order(table, fields - gaps, ranks, places):
            tolerance = tolerance if noise and ties else 0.0
            break
    else:
        if abs(table - slope * fields - biases).max() > tolerance or tolerance > slope / 4:
            raise _bending_node(stage, sums).refusal(
                "gives the classes different scales, or bends their scores, "
                "so that integer scores cannot rank them; use one scale for all classes"
            )
        gaps, ranks, ties = _split(handicaps, places, tolerance / slope)

    thresholds = np.full(stage.channels, 2 * inputs + 1)
    thresholds[rivals] = np.minimum(gaps, 2 * inputs + 1)
    # A common bias changes no answer. Keep it only if the graph's scores are in our units.
    common = -int(np.ceil(biases.max())) if slope == 1 else 0
    thresholds += min(max(common, -inputs - 1), inputs - int(thresholds.max()))
    order = [*rivals[np.argsort(ranks)].tolist(), *np.setdiff1d(range(len(signs)), rivals).tolist()]
    plain = order == sorted(order) or _same_order(table, fields - gaps, rivals, places)
    return Ranking(Layer(signs, thresholds), None if plain else order, 2 * tolerance)


def _table(stage: Stage, sums: Sums) -> tuple[Tensor, Tensor]:
    """Every possible field as a column, and each class's score for it."""
    fields = np.arange(-sums.inputs, sums.inputs + 1, 2)[:, np.newaxis]
    table = stage.apply(sums.at(fields)).astype(np.float64)
    if not np.isfinite(table).all():
        raise InputError(f"the scores after {stage.product.label} are not all finite numbers")
    return fields, table


def _split(handicaps: Tensor, places: Tensor, blur: float) -> tuple[Tensor, Tensor, bool]:
    """Split handicaps into whole parts and ranks for ties. Also return whether any can tie.

    Where whole parts tie, the smaller fraction wins. Fractions within `blur` count as equal.
    """
    gaps = np.floor(handicaps + blur)
    fractions = handicaps - gaps
    ascending = np.argsort(fractions)
    groups = np.zeros(len(gaps), np.int64)
    groups[ascending[1:]] = np.cumsum(np.diff(fractions[ascending]) > blur)
    # All fields have one parity, so only gaps of one parity can meet.
    ties = len(np.unique(2 * groups + gaps % 2)) < len(gaps)
    # A blur of 1 or more, from huge scores, has raised every gap.
    return gaps - gaps.min(), np.argsort(np.lexsort((places, groups))), ties


def _same_order(table: Tensor, scores: Tensor, ranks: Tensor, places: Tensor) -> bool:
    """Whether our scores and ranks sort every (field, class) as the graph's scores do."""
    theirs = np.lexsort((np.broadcast_to(places, table.shape).ravel(), -table.ravel()))
    ours = np.lexsort((np.broadcast_to(ranks, table.shape).ravel(), -scores.ravel()))
    return table.shape[1] == 1 or bool((theirs == ours).all())


def _bending_node(stage: Stage, sums: Sums) -> Node:
    """The node after which the scores are no longer parallel, sloping lines."""
    values = sums.at(np.linspace(-sums.inputs, sums.inputs, 9)[:, np.newaxis])
    culprit = None if _parallel(values) else stage.product
    for function in stage.functions:
        values = function.apply(values)
        culprit = None if _parallel(values) else culprit or function.node
    return culprit or (stage.functions[-1].node if stage.functions else stage.product)


def _parallel(values: Tensor) -> bool:
    rises = abs(np.diff(values.astype(np.float64), axis=0))
    return bool(rises.min() > rises.max() * (1 - 1e-4))
