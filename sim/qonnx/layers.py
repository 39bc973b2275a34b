"""Finds the thresholds of a stage whose channels each have two or three values.

Two values are one unit. Three are two units on one row of weights, whose bits add up to -2, 0 or 2.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..model.layer import Layer
from .graph import Node, Tensor
from .levels import Levels, bit_levels, linear_levels
from .operators import ACTIVATIONS, QUANTIZERS
from .stage import Stage
from .steps import Steps, find_steps
from .sums import Sums

SUMS_OF_TWO_BITS = np.array([[-2], [0], [2]])


@dataclass(frozen=True)
class Activation:
    """A stage as a layer of bits. A runtime's rounding could decide `fragile` of its channels."""

    layer: Layer
    sums: Sums
    levels: Levels
    fragile: int


def read_layer(stage: Stage, sums: Sums, reader: Stage | None) -> Activation:
    """Read a stage whose result goes to the stage `reader`, or is the model's output."""
    stage.check_same_everywhere()
    if not stage.pooled:  # Otherwise a falling unit holds the opposite of the graph's bit.
        sums = sums.rising_through(stage)
    reach, stride = sums.reach, sums.stride

    def entering(positions: Tensor, channels: Tensor) -> Tensor:
        return sums.at(positions * stride - reach, channels)

    steps = find_steps(stage, entering, 0, 2 * reach // stride, 2 if reader else 1)
    levels = _levels(stage, steps, reader) if steps.complete else None
    if levels is None:
        raise _too_many_values(stage, steps, reader)
    if not steps.counts.any() and (relu := stage.last({"Relu"})):
        raise relu.refusal("leaves no negative value, so the sign after it never changes")
    if not reader and (levels.swing < 0).any():
        raise stage.product.refusal("is pooled to an AND of bits, which only a next layer can take")

    # A unit fires from the first field at which its channel is far enough up its levels.
    ours = np.rint((steps.values - levels.zero) / np.where(levels.varies, levels.swing, 1))
    ours = np.where(levels.varies, ours, levels.constant_bits)
    fields = np.vstack([np.zeros_like(steps.positions[0]), steps.positions]) * stride - reach
    needed = range(2 - levels.width, levels.width + 1, 2)
    firing = np.array([np.where(ours >= n, fields, reach + 1).min(axis=0) for n in needed])
    firing = firing.clip(max=reach + 1)
    layer = sums.layer(firing.T.ravel() - 1, levels.width)
    return Activation(layer, sums, levels, _count_fragile(stage, sums, firing))


def _levels(stage: Stage, steps: Steps, reader: Stage | None) -> Levels | None:
    """One bit for each channel if the next stage can take that, or else two."""
    low, high = _ends(stage)
    middle = np.where(np.isfinite(high - low) & (low != high), (low + high) / 2, 0.0)
    first, last = steps.values[0], steps.values[-1]
    bits = bit_levels(first, last, middle) if steps.counts.max() < 2 else None
    if bits and (not reader or _suits(bits, reader)):
        return bits

    # A channel may not reach all three of its values. Then its quantizer, or another, shows them.
    seen = steps.values[[0, 1, -1]].astype(np.float64)
    full = steps.counts == 2
    ladder = np.array([low, middle, high])
    ladder = np.where(_holds(ladder, seen), ladder, np.sort(seen[:, [full.argmax()]], axis=0))
    ladder = np.where(full, seen, np.where(last < first, ladder[::-1], ladder))
    pairs = linear_levels(ladder.astype(first.dtype), SUMS_OF_TWO_BITS)
    return pairs if pairs and _holds(ladder, seen).all() else bits


def _suits(bits: Levels, reader: Stage) -> bool:
    """Whether the reader can take these bits: they weigh alike, and its padding lies between."""
    sizes = abs(bits.select(np.resize(reader.reads[0], len(reader.weights))).swing)
    weighed = (sizes * abs(reader.weights[:, 0]))[sizes > 0]
    if (weighed != weighed[:1]).any():
        return False
    at_padding = (bits.zero == reader.padding) & ~bits.varies
    return bits.centred_on(reader.padding) and not at_padding.any()


def _holds(ladder: Tensor, seen: Tensor) -> Tensor:
    """Whether each channel's values are among the three of its `ladder`."""
    distances = abs(seen[:, np.newaxis] - ladder).min(axis=1).max(axis=0)
    height = abs(ladder[2] - ladder[0])
    return np.asarray(np.isfinite(height) & (distances < 1e-6 * height))


def _ends(stage: Stage) -> Tensor:
    """The least and greatest result of the last quantizer, whether a unit reaches them or not."""
    start = max((i for i, s in enumerate(stage.functions) if s.node.op in QUANTIZERS), default=0)
    ends = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), stage.channels, axis=1)
    return np.sort(stage.part(start).apply(ends).astype(np.float64), axis=0)


def _count_fragile(stage: Stage, sums: Sums, firing: Tensor) -> int:
    """Move the sums that lie nearest to each step towards it, and see whether they cross."""
    inside = (firing > -sums.reach) & (firing <= sums.reach)  # Otherwise it is past one end.
    above = np.where(inside, firing, -sums.reach)
    below = np.where(inside, firing - sums.stride, sums.reach)
    crossed = [
        stage.apply(sums.at(fields + move)) != stage.apply(sums.at(fields))
        for fields, move in ((above, -sums.noise), (below, sums.noise))
    ]
    return int(np.any(crossed, axis=(0, 1)).sum())


def _too_many_values(stage: Stage, steps: Steps, reader: Stage | None) -> InputError:
    culprit: Node | None
    if culprit := stage.last(QUANTIZERS):
        unit = int(steps.counts.argmax())
        values = ", ".join(f"{value + 0:.6g}" for value in np.unique(steps.values[:, unit]))
        most = "three evenly spaced values" if reader else "one bit at the output"
        return culprit.refusal(f"gives more than {most}: unit {unit} takes the values {values}")
    if culprit := stage.last(ACTIVATIONS):
        return culprit.refusal("gives real values, not bits")
    assert reader
    return reader.product.refusal("reads real values: no quantizer follows the layer before it")
