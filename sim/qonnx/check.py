"""Compares an imported network with its source graph, as an independent executor runs that.

Random inputs go through the whole graph, which tests every weight. A deep unit's threshold is hard
to reach from the input, so each layer's sums are then set directly, to either side of each one.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..encoding.encoders import NEVER, Numeric
from ..errors import ThreshnetError
from ..model.bits import pack
from ..model.layer import Layer, fields_per_unit
from ..model.network import Network, with_scales
from .chain import Chain
from .executor import Executor, NodeFailedError
from .graph import Tensor, malformed, node_label
from .images import BORDER
from .inputs import InputCoding
from .levels import NEGLIGIBLE, Levels
from .operators import CHOICES, count_reached
from .stage import Tap
from .sums import Sums

_RUNS = 64
_RUNS_FOR_A_SHARE = 2000
_MOST_PRODUCTS = 1 << 31  # Fewer runs for larger models.
_MOST_VALUES = 1 << 22
_MOST_NODES = 1 << 16


class ImportMismatchError(ThreshnetError):
    """The imported network and its source graph disagree."""

    status = 1


@dataclass(frozen=True)
class Translation:
    """An imported network, and how its values correspond to the graph's.

    `sums` has an entry for each layer, and `levels` one for each layer of bits. With `signed`, the
    last bits are the signs of the graph's scores. Classes within `tolerance` may change places.
    """

    chain: Chain
    network: Network
    coding: InputCoding
    sums: list[Sums]
    levels: list[Levels]
    signed: bool = False
    tolerance: float = 0.0


@dataclass(frozen=True)
class Agreement:
    """`inputs` were tried in all, and `whole` of them on the whole graph.

    In `rounded` of those the executor's rounding changed some value, and in `changed` the answer.
    """

    inputs: int
    whole: int
    rounded: int
    changed: int


def check(translation: Translation, *, measure: bool) -> Agreement:
    """Compare every bit of every layer. To `measure` what rounding does, run many more inputs."""
    try:
        comparison = _Comparison(translation)
        agreement = comparison.whole(_RUNS_FOR_A_SHARE if measure else _RUNS)
        count = sum(map(comparison.thresholds, range(len(translation.sums))))
    except NodeFailedError as error:
        index, reason = error.args
        label = node_label(translation.chain.graph.model.graph.node[index], index)
        raise malformed(label, reason) from None
    return replace(agreement, inputs=agreement.inputs + count)


class _Comparison:
    def __init__(self, translation: Translation) -> None:
        self.translation, self.network = translation, translation.network
        chain = translation.chain
        self.stages, self.source = chain.stages, chain.graph.source
        self.rng = np.random.default_rng(0)
        self.taps = [tap for stage in self.stages for tap in (stage.sums, stage.result)]
        self.answer = []
        if chain.ending and chain.ending.op in CHOICES:
            numbers = np.arange(self.source.batch * chain.ranked)
            self.answer = [Tap(chain.ending.outputs[chain.ending.op == "TopK"], numbers)]
        self.executor = Executor(chain.graph.model, [t.name for t in self.taps + self.answer])

    def run(self, start: Tap, rows: Tensor, taps: list[Tap]) -> list[Tensor]:
        """Set a tensor to each of the `rows`, and give the values of `taps` as rows too."""
        batch, names = self.source.batch, {tap.name for tap in taps}
        results: list[list[Tensor]] = [[] for _ in taps]
        for first in range(0, len(rows), batch):
            values = np.resize(rows[first : first + batch], (batch, rows.shape[1])).ravel()
            tensors = self.executor.run(start.name, values[start.numbers], names)
            for tap, parts in zip(taps, results, strict=True):
                tensor = tensors[tap.name]
                if tensor.size != tap.numbers.size:
                    raise ImportMismatchError(
                        f"the model's tensor {tap.name!r} has {tensor.size:,} values, where the "
                        f"imported network expects {tap.numbers.size:,}; it cannot be used"
                    )
                inside = tap.numbers != BORDER
                flat = np.empty(np.count_nonzero(inside), tensor.dtype)
                flat[tap.numbers[inside]] = tensor.reshape(inside.shape)[inside]
                parts.append(flat.reshape(batch, -1))
        return [np.concatenate(parts)[: len(rows)] for parts in results]

    def whole(self, runs: int) -> Agreement:
        """Run the whole graph, on data at and around the input's levels."""
        batch, stages = self.source.batch, self.stages
        size = sum(stage.sums.numbers.size for stage in stages) // batch
        products = sum(stage.sums.numbers.size * len(stage.weights) for stage in stages) // batch
        nodes = len(self.translation.chain.graph.nodes)
        most = min(_MOST_PRODUCTS // products, 8 * _MOST_VALUES // size, _MOST_NODES // nodes)
        count = min(runs, max(most, 2))
        coding, rounded, changed = self.translation.coding, 0, 0
        generate = _generator(coding, self.source.dtype, self.rng)
        for part in np.array_split(np.arange(count), min(1 + count * size // _MOST_VALUES, count)):
            data, ours = generate(len(part))
            x = coding.data.received(data, self.source.dtype)
            theirs = self.run(stages[0].sums, x, self.taps + self.answer)
            self.fail_if(_unlike(coding.levels, ours, theirs[1]), 0)
            differs, answers = self.follow(ours, theirs[2:])
            rounded, changed = rounded + int(differs.sum()), changed + int(answers.sum())
        return Agreement(count, count, rounded, changed)

    def follow(self, ours: Tensor, theirs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Compare layer by layer. Give the rows where rounding changed a value, and the answer."""
        if self.translation.coding.levels.width == 2:
            ours = np.stack([ours >= 0, ours > 0], axis=2).reshape(len(ours), -1)
        parted = np.zeros(len(ours), bool)  # From there on the two compute different things.
        for index, layer in enumerate(self.network.layers):
            fields = layer.fields(ours if layer.input_range else pack(ours))
            drift, slack = self.drift(index, fields, theirs[2 * index])
            self.fail_if((drift > slack) & ~parted[:, np.newaxis], index + 1)
            differs = self.differences(index, fields, theirs[2 * index + 1 :], 0.0)
            noisy = np.resize(self.translation.sums[index].noise > 0, drift.shape[1])
            inexact = noisy | (drift > NEGLIGIBLE)
            if index == len(self.translation.levels):  # Any two scores may have changed places.
                inexact |= inexact.any(axis=1, keepdims=True) | (self.translation.tolerance > 0)
            self.fail_if(differs & ~inexact & ~parted[:, np.newaxis], index + 1)
            parted |= differs.any(axis=1)
            ours = fields > np.resize(layer.thresholds, layer.outputs)
        return parted, np.asarray(differs.any(axis=1))

    def drift(self, index: int, fields: Tensor, products: Tensor) -> tuple[Tensor, Tensor]:
        """How far the graph's `products` lie from our `fields`, and how far they may."""
        stage, sums = self.stages[index + 1], self.translation.sums[index]
        layer = self.network.layers[index]
        bias, at_one = (stage.fused.apply(np.full(stage.channels, x)) for x in (0.0, 1.0))
        gain = sums.gain * (at_one - bias)
        by_unit = products.reshape(len(products), -1, stage.channels).astype(np.float64)
        theirs = _pooled(layer, (by_unit - bias) / gain - sums.offset)
        ours = fields.reshape(*theirs.shape, -1)[..., 0]
        epsilon = np.finfo(np.result_type(products, np.float16)).eps
        slack = 0.25 + 8 * sums.noise + 4 * epsilon * abs(by_unit / gain).max(axis=(0, 1))
        drift = np.where(gain != 0, abs(theirs - ours), 0).reshape(len(fields), -1)
        return drift, np.resize(slack, stage.size)

    def differences(
        self, index: int, fields: Tensor, theirs: list[Tensor], tolerance: float
    ) -> Tensor:
        """Where a layer with these `fields` differs from the stage's result, `theirs[0]`."""
        network, layer, result = self.network, self.network.layers[index], theirs[0]
        scores = fields.astype(np.int64) - np.resize(layer.thresholds, layer.outputs)
        last = index == len(network.layers) - 1
        if last and self.translation.signed:
            return np.asarray((scores > 0) != (result >= 0))
        if not last or network.output == "bits":
            ours = np.where(scores > 0, 1, -1).reshape(*result.shape, -1).sum(axis=2)
            return _unlike(self.translation.levels[index], ours, result)
        if network.output == "scores":
            return np.asarray(scores != result)
        chosen = network.decide(with_scales(network, scores))
        winners = theirs[1][:, 0] if self.answer else result.argmax(axis=1)
        rows, wrong = np.arange(len(result)), np.zeros(result.shape, bool)
        shortfall = abs(result[rows, winners].astype(np.float64) - result[rows, chosen])
        wrong[rows, chosen] = (chosen != winners) & (shortfall >= tolerance)
        return wrong

    def thresholds(self, index: int) -> int:
        """Set a layer's sums directly, and return for how many inputs."""
        stage, sums = self.stages[index + 1], self.translation.sums[index]
        layer = self.network.layers[index]
        last = index == len(self.network.layers) - 1
        places = fields_per_unit(layer)
        ranked = last and self.network.output == "argmax"
        fields = np.array(list((self.contests if ranked else self.edges)(index, places)))
        products = stage.fused.apply(sums.at(fields)).reshape(len(fields), -1)
        theirs = self.run(stage.sums, products, [stage.result, *self.answer * last])
        ours = _pooled(layer, fields).repeat(layer.units // stage.channels, axis=2)
        ours = ours.reshape(len(fields), -1)
        self.fail_if(self.differences(index, ours, theirs, self.translation.tolerance), index + 1)
        return len(fields)

    def edges(self, index: int, places: int) -> Iterator[Tensor]:
        """Fields on either side of each threshold: everywhere, and mixed so that a pool matters."""
        layer, sums = self.network.layers[index], self.translation.sums[index]
        pool = layer.convolution and layer.convolution.pool
        shares = [0, 1, 0.5 / math.prod(pool.size)] if pool else [0, 1]
        for thresholds in layer.thresholds.reshape(len(sums.gain), -1).T:
            for share in shares:
                above = self.rng.random((places, len(thresholds))) < share
                yield _possible(sums, thresholds + sums.stride * above)

    def contests(self, index: int, places: int) -> Iterator[Tensor]:
        """Fields at which two classes score nearly alike, and the others as little as they can."""
        network, sums = self.network, self.translation.sums[index]
        layer = network.layers[index]
        scales = np.array(network.scales or [1] * layer.units)[: layer.units]
        biases = np.array(network.biases or -layer.thresholds)[: layer.units]
        worst = np.where(scales < 0, sums.reach, -sums.reach)
        least = (scales * worst + biases).max()
        for _ in range(max(min(8 * _RUNS, _MOST_VALUES // (places * layer.units)), 2)):
            pair = self.rng.integers(layer.units, size=2)
            most = (biases - scales * worst)[pair].min()
            target = self.rng.uniform(min(least, most), most)
            fields = np.tile(worst, (places, 1))
            level = np.rint((target - biases[pair]) / np.where(scales[pair], scales[pair], 1))
            fields[:, pair] = level.clip(-sums.reach, sums.reach)
            fields[:, pair] += self.rng.integers(0, 2, (places, 2))
            yield _possible(sums, fields)

    def fail_if(self, wrong: Tensor, index: int) -> None:
        if wrong.any():
            stage = self.stages[index]
            channel = wrong.any(axis=0).argmax() % stage.channels
            place = f"unit {channel} of {stage.node.label}" if stage.node else f"input {channel}"
            raise ImportMismatchError(
                f"the imported network disagrees with the model at {place}, on "
                f"{wrong.any(axis=1).sum()} of {len(wrong)} generated inputs; it cannot be used"
            )


def _generator(
    coding: InputCoding, dtype: np.dtype[Any], rng: np.random.Generator
) -> Callable[[int], tuple[Tensor, Tensor]]:
    """A function that makes so many rows of data, and gives their encoding too."""
    encoders, kinds = coding.encoders, coding.kinds
    numeric = [each for each in encoders if isinstance(each, Numeric)]
    counts = np.array([len(each.cuts) for each in numeric], np.int64)
    cuts = np.full((len(numeric), counts.max(initial=0)), np.inf)
    for row, each in zip(cuts, numeric, strict=True):
        row[: len(each.cuts)] = each.cuts
    lows = np.array([each.input_range[0] for each in numeric if each.input_range])

    def generate(rows: int) -> tuple[Tensor, Tensor]:
        shape, (low, high) = (rows, len(kinds)), coding.levels.span
        if not numeric:
            data = rng.integers(low, high + 1, shape) if encoders else rng.choice([-1, 1], shape)
            return data, data
        at = cuts[kinds, rng.integers(counts[kinds], size=shape)]
        at = np.where(abs(at) < NEVER, at, 0.0)
        if numeric[0].whole:
            data = at - rng.integers(2, size=shape)
        else:
            data = at + rng.choice([-1, -1e-3, -1e-6, 0, 0, 1], shape) * np.maximum(abs(at), 1e-20)
        # A level may have been rounded up to a neat number that the model cannot tell from these.
        above = cuts[kinds, count_reached(cuts, kinds, data).clip(max=counts[kinds] - 1)]
        alike = coding.data.received(data, dtype) == coding.data.received(above, dtype)
        data = np.where(alike & (data < above) & (above < NEVER), above, data)
        reached = count_reached(cuts, kinds, data)
        return data, lows[kinds] + reached if lows.size else low + 2 * reached

    return generate


def _unlike(levels: Levels, ours: Tensor, theirs: Tensor) -> Tensor:
    """Where `theirs` is not the value that `ours` stands for, give or take its rounding."""
    each = levels.select(np.arange(ours.shape[1]))
    slack = np.where(each.varies, abs(each.swing) / 4, abs(each.zero) * 1e-5)
    wrong_bit = ~each.varies & (ours != each.constant_bits)
    return np.asarray(~(abs(each.values(ours) - theirs) <= slack) | wrong_bit)


def _possible(sums: Sums, fields: Tensor) -> Tensor:
    """The greatest fields that can occur and do not exceed these, or else the least."""
    fields = fields.astype(np.int64).clip(-sums.reach, sums.reach)
    return np.asarray(fields - (fields + sums.reach) % sums.stride)


def _pooled(layer: Layer, fields: Tensor) -> Tensor:
    """Pool (rows, places, units) as the layer does."""
    if not layer.convolution or not (pool := layer.convolution.pool):
        return fields
    top, left, bottom, right = pool.padding
    images = fields.reshape(len(fields), *layer.convolution.positions, -1)
    padded = np.pad(images, [(0, 0), (top, bottom), (left, right), (0, 0)], "edge")
    windows = sliding_window_view(padded, (1, *pool.size, 1))
    greatest = windows[:, :: pool.stride[0], :: pool.stride[1]].max(axis=(4, 5, 6, 7))
    return np.asarray(greatest.reshape(len(fields), -1, fields.shape[2]))
