"""Counts the cells of an unrolled core from its plan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import ceil, isqrt, log2

import numpy as np

from ....sim import Layer, Network
from ....sim.encoding import Encoding
from ....sim.encoding.encoders import plain_encoder
from ....sim.model.fields import Field
from ....sim.model.layer import distinct_rows
from ....sim.model.ports import input_field, layer_field, result_field
from ....sim.words import Signs
from ...lib.cells import Netlist, PlannedCell
from ...lib.core import Estimate
from ...lib.graph import net_of
from ...lib.options import MAX_VECTOR_BITS, CoreOptions, Target
from ...lib.sizes import ceil_div
from .layer import plan_layer, split_rows
from .plan import DEFAULT_LEVELS, Schedule, Stages, argmax_rounds, check_unrollable, schedule
from .pruning import PrunedLayer, prune

_PLANNED_WEIGHTS = 6_000
_FEWEST_IN_EXCERPT = 2_048
_MOST_ALIKE = 32
_MOST_ROWS = 64
_MOST_INPUTS = 1_024
_FEWEST_INPUTS = 32
# More inputs and more rows each share better. Fitted to whole plans of random layers.
_INPUTS_EXPONENT = -0.045
_ROWS_EXPONENT = -0.04


@dataclass(frozen=True)
class _Excerpt:
    """Some of a layer's rows and inputs, from which the size of the whole layer is estimated.

    The whole takes `scale` times the logic, and has 2 ** `doublings` times the inputs.
    """

    layer: PrunedLayer
    scale: float = 1.0
    doublings: float = 0.0
    whole: bool = True


# `info` asks for every architecture and target in turn, and they share most of the work.
_pruned = lru_cache(maxsize=1)(prune)


@lru_cache(maxsize=1)
def _excerpts(network: Network) -> list[_Excerpt]:
    layers = _pruned(network)
    # An integer counts for less than its bits, since too few of them misjudge the registers.
    sizes = [
        int(np.count_nonzero(layer.weights_read(_rows(layer))[0])) * isqrt(layer.takes.width)
        for layer in layers
    ]
    share = _PLANNED_WEIGHTS / max(sum(sizes), 1)
    excerpts: list[_Excerpt] = []
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, (layer, size) in enumerate(zip(layers, sizes, strict=True)):
        budget = max(int(size * share), _FEWEST_IN_EXCERPT)
        measures = size, len(layer.positions), int(layer.computed.sum()), layer.gives_scores
        (kind := alike[tuple(each.bit_length() for each in measures)]).append(index)
        if size and len(kind) > _MOST_ALIKE:
            # In a deep network, the first layers of each size take turns to stand for the rest.
            other = kind[len(kind) % _MOST_ALIKE]
            scale = excerpts[other].scale * size / sizes[other]
            excerpts.append(replace(excerpts[other], scale=scale, whole=False))
        elif size <= budget and min(size, len(layer.positions)) <= _MOST_INPUTS:
            excerpts.append(_Excerpt(layer))
        else:
            excerpts.append(_excerpt(layer, budget // isqrt(layer.takes.width)))
    if network.scales and not excerpts[-1].whole:
        excerpts.append(_multipliers(layers[-1]))
    return excerpts


def _multipliers(last: PrunedLayer) -> _Excerpt:
    """The class scales, which an excerpt leaves out, as a layer that takes a row's matches."""
    units = np.flatnonzero(last.computed).tolist()
    kept = _spread(units, _MOST_ROWS)
    # Counted from a reference row, matches have a bit more than they need.
    width, ones = int(last.most_matches.max()).bit_length() + 1, np.ones((len(kept), 1), np.int8)
    layer = PrunedLayer(
        Layer(ones, [0] * len(kept)),
        Field(1, width, "unsigned"),
        last.gives,
        (0, (1 << width) - 1),
        copies=1,
        rows=distinct_rows(ones),
        positions=np.arange(1),
        scales=last.scales[kept] * last.step,
        thresholds=last.thresholds[kept],
        used=last.used[kept],
    )
    return _Excerpt(layer, len(units) / len(kept), whole=False)


def _rows(pruned: PrunedLayer) -> list[int]:
    return sorted(set(pruned.rows.row[pruned.computed].tolist()))


def _excerpt(pruned: PrunedLayer, budget: int) -> _Excerpt:
    rows, copies = _rows(pruned), pruned.copies
    whole, positions = pruned.weights_read(rows)
    # Zeros take no time to plan, so an excerpt with many is wider.
    inputs, sparsity = len(positions), whole.size / np.count_nonzero(whole)
    most_rows = _MOST_ROWS * pruned.takes.width  # Rows of integers go on sharing better for longer.
    kept_rows = _spread(
        rows, min(most_rows, budget // min(ceil(inputs / sparsity), _FEWEST_INPUTS))
    )
    widest = min(_MOST_INPUTS, budget // len(kept_rows))
    kept_inputs = _spread(positions.tolist(), int(widest * sparsity))
    units = np.flatnonzero(pruned.computed & np.isin(pruned.rows.row, kept_rows))
    weights = pruned.layer.weights[units][:, np.add.outer(kept_inputs, range(copies)).ravel()]
    kept = pruned.rows.weights[:, kept_inputs]
    wider, taller = inputs / len(kept_inputs), len(rows) / len(kept_rows)
    # Scaled about the middle as the fields' spread is, and kept within the fields' ends so that
    # no unit turns constant.
    middle, half = copies * sum(pruned.ends) / 2, copies * (pruned.ends[1] - pruned.ends[0]) / 2
    thresholds = pruned.thresholds[units] // pruned.scales[units]
    rows_of, signs = pruned.rows.row[units], pruned.rows.sign[units]
    offsets = thresholds - middle * signs * pruned.rows.weights.sum(axis=1)[rows_of]
    centres = middle * signs * kept[rows_of].sum(axis=1)
    reach = half * abs(kept[rows_of]).sum(axis=1)
    thresholds = np.round(centres + offsets / wider**0.5).clip(centres - reach, centres + reach - 1)
    ends = pruned.layer.input_range and pruned.ends
    part = Network(
        [Layer(weights, thresholds, input_range=ends)],
        "scores" if pruned.gives_scores else "bits",
        encoding=Encoding([plain_encoder(ends)] * len(kept_inputs), copies=copies),
    )

    scale = _counted_bits(whole) / _counted_bits(kept[kept_rows])
    if len(rows) > 1:
        scale *= wider**_INPUTS_EXPONENT * taller**_ROWS_EXPONENT
    return _Excerpt(prune(part)[0], scale, log2(wider), whole=False)


def _spread(items: list[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _counted_bits(rows: Signs) -> float:
    """The bits that go into a layer's adders, before any is shared."""
    inputs, split = rows.shape[1], split_rows(rows)
    own = split.opposed.sum() + split.others.sum()
    return float(inputs * split.relative.any() + own + log2(inputs) * split.relative.sum())


# The figures below are fitted to nextpnr's counts.
_LUTS_PER_BIT_REMOVED = 2.0
_CHAIN_LUTS_PER_BIT = {"generic": 2.0, "ice40": 2.0, "ecp5": 2.9, "gowin": 4.2}
_LEVELS_PER_DOUBLING = 2.9


@dataclass(frozen=True)
class Logic:
    """LUTs and flip-flops. A `paired` flip-flop is a LUT's only reader, and can share its cell."""

    luts: float = 0
    flip_flops: float = 0
    paired: float = 0

    def __add__(self, other: "Logic") -> "Logic":
        return Logic(
            self.luts + other.luts, self.flip_flops + other.flip_flops, self.paired + other.paired
        )

    def __mul__(self, scale: float) -> "Logic":
        return Logic(self.luts * scale, self.flip_flops * scale, self.paired * scale)

    def cells(self, target: Target) -> int:
        """On iCE40 a lone flip-flop takes a cell. The other families count theirs apart."""
        lone = 0 if target in ("ecp5", "gowin") else self.flip_flops - self.paired
        return round(self.luts + lone)


def estimate_unrolled(network: Network, options: CoreOptions) -> Estimate:
    check_unrollable(network)
    clocked = options.arch == "pipelined"
    depth = options.pipeline_depth if clocked else 1
    # The families' LUTs differ only in name.
    mapped_for: Target = "generic" if options.target == "generic" else "ice40"
    excerpts, (stages, total) = _excerpts(network), _layers(network, mapped_for, depth)
    total += _argmax(network, stages.argmax, options.target)
    if not clocked:
        return Estimate(options.arch, options.target, total.cells(options.target), 0, 0, 1)

    latency = stages.depth
    if depth is None:
        levels = sum(each.doublings for each in excerpts) * _LEVELS_PER_DOUBLING
        latency += round(levels / DEFAULT_LEVELS)
    beats = ceil_div(input_field(network).bits, options.stream_width or MAX_VECTOR_BITS)
    total += _streams(network, latency, stages.depth - stages.argmax.last, beats)
    exact = depth is not None or all(each.whole for each in excerpts)
    cells = total.cells(options.target)
    return Estimate(options.arch, options.target, cells, 0, latency + (beats > 1), beats, exact)


@lru_cache(maxsize=2)
def _netlists(network: Network, target: Target) -> list[Netlist]:
    plan_once = cache(plan_layer)
    return [plan_once(each.layer, target) for each in _excerpts(network)]


@lru_cache(maxsize=2)
def _layers(network: Network, target: Target, depth: int | None) -> tuple[Schedule, Logic]:
    netlists = _netlists(network, target)
    stages = schedule(netlists, argmax_rounds(network), depth)
    layers = zip(netlists, stages.layers, _excerpts(network), strict=True)
    count_once = cache(_layer)
    return stages, sum((count_once(n, cuts) * each.scale for n, cuts, each in layers), Logic())


def _layer(netlist: Netlist, stages: Stages) -> Logic:
    born: dict[int, int] = {}
    first_read: dict[int, int] = {}
    last_read: Counter[int] = Counter()
    outputs = [net_of(literal) for unit in netlist.plan.outputs for literal in unit]
    readers: list[tuple[Sequence[int], int]] = [(outputs, stages.last)]
    for cell, stage in zip(netlist.cells, stages.of_cell, strict=True):
        born |= dict.fromkeys(cell.outputs, stage)
        readers.append((cell.inputs, stage))
    for nets, stage in readers:
        for net in filter(None, nets):
            first_read[net] = min(first_read.get(net, stage), stage)
            last_read[net] = max(last_read[net], stage)
    return Logic(
        luts=sum(_luts(cell, first_read) for cell in netlist.cells),
        flip_flops=sum(stage - born.get(net, stages.first) for net, stage in last_read.items()),
        paired=sum(first_read.get(net, stage) > stage for net, stage in born.items()),
    )


def _luts(cell: PlannedCell, read: dict[int, int]) -> float:
    if isinstance(cell.logic, int):
        return 1
    live = sum(net in read for net in cell.outputs)
    if len(cell.inputs) <= 4:
        return live
    return _LUTS_PER_BIT_REMOVED * (len(cell.inputs) - live)


def _score_bits(network: Network) -> int:
    """The bits of a last layer's output that vary. A field over signs moves in steps of 2."""
    last = layer_field(network, -1)
    return last.width - (last.signed and not network.layers[-1].input_range)


def _argmax(network: Network, stages: Stages, target: Target) -> Logic:
    """A match compares two scores and passes one on."""
    width, contenders = _score_bits(network), network.shape[-1]
    # Yosys puts only the wider comparisons on a carry chain, whose ends cost extra.
    comparison = width * (2 if width <= 4 else _CHAIN_LUTS_PER_BIT[target])
    total, stage = Logic(), stages.first
    for number, round_stage in enumerate(stages.of_cell):
        if round_stage > stage:
            stage, bits = round_stage, contenders * (width + number)
            total += Logic(0, bits, bits * (0.7 if number else 0.2))
        matches = contenders // 2
        contenders -= matches
        total += Logic(matches * (comparison + number + (width if contenders > 1 else 0)))
    return total


def _streams(network: Network, depth: int, output_stages: int, beats: int) -> Logic:
    """The valid and last bits, the result's registers, its spare, and the gathered vector."""
    bits = network.shape[-1] * _score_bits(network)
    if network.output == "argmax":
        bits = result_field(network).bits
    total = Logic(bits + 6, 2 * depth + (output_stages + 1) * bits + 3, bits + 2)
    if beats > 1:
        total += Logic(2 * beats + 8, _inputs_read(network) + beats + 3, beats + 2)
    return total


def _inputs_read(network: Network) -> int:
    """How many input bits an unrolled core reads. Synthesis keeps no flip-flop for the others."""
    first = _pruned(network)[0]
    return len(first.weights_read(_rows(first))[1]) * first.takes.width
