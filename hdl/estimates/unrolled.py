"""Counts the cells of an unrolled core from its plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ...sim import Network
from ..options import CoreOptions, Target
from ..plan.cells import Cell, Lut
from ..plan.graph import net_of
from ..plan.layer import plan_layer
from ..plan.network import Netlist, argmax_rounds, style_for
from ..plan.schedule import DEFAULT_LEVELS, Schedule, Stages, schedule
from ..ports import layer_field, result_field, whole_bytes
from .sampling import sample_layers

# The figures below are fitted to nextpnr's counts.
_LUTS_PER_BIT_REMOVED = 2.0
_CHAIN_LUTS_PER_BIT = {"generic": 2.0, "ice40": 2.0, "ecp5": 2.9, "gowin": 4.2}
_LEVELS_PER_DOUBLING = 2.9


@dataclass(frozen=True)
class Logic:
    """`paired` flip-flops are the only reader of a LUT, and can share its cell."""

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


class UnrolledCost(NamedTuple):
    cells: int
    latency: int
    cycles_per_vector: int
    exact_latency: bool


def unrolled_cost(network: Network, options: CoreOptions) -> UnrolledCost:
    clocked = options.arch == "pipelined"
    depth = options.pipeline_depth if clocked else 1
    # The families' LUTs differ only in name.
    mapped_for: Target = "generic" if options.target == "generic" else "ice40"
    samples, (stages, total) = _samples(network), _layers(network, mapped_for, depth)
    total += _argmax(network, stages.argmax, options.target)
    if not clocked:
        return UnrolledCost(total.cells(options.target), 0, 1, True)

    latency = stages.depth
    if depth is None:
        latency += round(sum(s.doublings for s in samples) * _LEVELS_PER_DOUBLING / DEFAULT_LEVELS)
    beats = -(-network.inputs // (options.stream_width or whole_bytes(network.inputs)))
    total += _streams(network, latency, stages.depth - stages.argmax.last, beats)
    exact = depth is not None or all(sample.whole for sample in samples)
    return UnrolledCost(total.cells(options.target), latency + (beats > 1), beats, exact)


# `info` asks for every architecture and target in turn, and they share most of the work.
_samples = lru_cache(maxsize=1)(sample_layers)


@lru_cache(maxsize=2)
def _netlists(network: Network, target: Target) -> list[Netlist]:
    plans = (plan_layer(sample.layer, style_for(target)) for sample in _samples(network))
    return [Netlist.of(plan, target) for plan in plans]


@lru_cache(maxsize=2)
def _layers(network: Network, target: Target, depth: int | None) -> tuple[Schedule, Logic]:
    netlists = _netlists(network, target)
    stages = schedule([netlist.cells for netlist in netlists], argmax_rounds(network), depth)
    layers = zip(netlists, stages.layers, _samples(network), strict=True)
    return stages, sum((_layer(n, cuts) * sample.scale for n, cuts, sample in layers), Logic())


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


def _luts(cell: Cell, read: dict[int, int]) -> float:
    if isinstance(cell, Lut):
        return 1
    live = sum(net in read for net in cell.outputs)
    if len(cell.inputs) <= 4:
        return live
    return _LUTS_PER_BIT_REMOVED * (len(cell.inputs) - live)


def _argmax(network: Network, stages: Stages, target: Target) -> Logic:
    """A match compares two scores and passes one on. A score's lowest bit is constant."""
    last = layer_field(network, len(network.layers) - 1)
    width, contenders = last.width - 1, last.count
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
    last = layer_field(network, len(network.layers) - 1)
    bits = last.bits - last.count * last.signed
    if network.output == "argmax":
        bits = result_field(network).bits
    total = Logic(bits + 6, 2 * depth + (output_stages + 1) * bits + 3, bits + 2)
    if beats > 1:
        total += Logic(2 * beats + 8, network.inputs + beats + 3, beats + 2)
    return total
