"""What `threshnet info` tells about a network."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, get_args

import numpy as np
from amaranth.build import Platform

from ...boards.bitstream.building import find_linked_board
from ...boards.bitstream.fit import CoreRequest
from ...hdl import Estimate, estimate
from ...hdl.cores.folded.image import network_hash
from ...hdl.cores.unrolled.pruning import PrunedLayer, prune
from ...hdl.lib.options import ARCHS_WITH, Arch, BusName, Target, implied_arch, options_for
from ...sim import Convolution, InputError, Network, Window
from ...sim.convolution import sides
from ...sim.encoding.codes import Raw, RawForm
from ...sim.encoding.description import CodeMeaning, Meaning, code_meanings, meanings, summary
from ...sim.errors import argument, quote
from ...sim.model.layer import fields_per_unit
from ...sim.model.network import columns_of, shape_text
from .board_fit import BoardFit, board_fit, fit_lines
from .terminal import table

_MOST_MEANINGS = 40
_MOST_SCALES = 20


@dataclass(frozen=True)
class LayerInfo:
    """One layer, with the names that `Layer` has.

    `distinct_rows` counts equal and opposite rows once, `thresholds` is their range, and `products`
    counts those of a weight and a value for one input, padding included.
    """

    inputs: int
    units: int
    distinct_rows: int
    constant_units: int
    thresholds: tuple[int, int]
    outputs: int
    weights: int
    products: int
    input_range: tuple[int, int] | None
    convolution: Convolution | None


@dataclass(frozen=True)
class NetworkInfo:
    """What `info` found out about a network.

    Attributes
    ----------
    shape, output, classes, provenance, scales, biases
        As in `Network`.
    encoding, input_bits
        A summary of the input encoding, if there is one, and the meaning of each input.
    weights, distinct_weights : int
        All weights, and those left when equal and opposite rows are counted once.
    layers : tuple of LayerInfo
        Each layer's size, its units that never change, and the range of its thresholds.
    network_hash : int
        The hash that exports state and that a board reports.
    estimates, refusals
        An `Estimate` for each architecture and target, and why any architecture has none.
    fit : BoardFit or None
        With a board: its `BoardInfo` as `board`, whether the network `fits`, the `cores` with
        their link, and the `reason` if none fits.
    raw, raw_columns
        The form of raw columns, if one was given, and what their codes mean. Each entry has its
        `columns`, their `bits` on the port and the `code` in words. For numbers it has the `step`,
        the `offset` and the `levels` as codes, and otherwise any `categories`.
    """

    shape: tuple[int, ...]
    output: str
    classes: tuple[str | int, ...] | None
    encoding: str | None
    input_bits: tuple[Meaning, ...]
    weights: int
    distinct_weights: int
    layers: tuple[LayerInfo, ...]
    network_hash: int
    provenance: dict[str, Any]
    estimates: tuple[Estimate, ...]
    refusals: dict[str, str]
    fit: BoardFit | None = None
    scales: tuple[int, ...] | None = None
    biases: tuple[int, ...] | None = None
    raw: Raw | None = None
    raw_columns: tuple[CodeMeaning, ...] = ()


def info(
    network: Network,
    *,
    arch: Arch | None = None,
    stream_width: int | None = None,
    pipeline_depth: int | None = None,
    cycles: int | None = None,
    loadable: bool = False,
    board: str | type[Platform] | Platform | None = None,
    raw: Raw | None = None,
    bus: BusName = "stream",
) -> NetworkInfo:
    """Describe a network, and estimate its hardware on each target without synthesis.

    Parameters
    ----------
    network : Network
    arch : {"combinational", "pipelined", "folded"}, optional
        The one architecture to estimate. `cycles` and `loadable` imply "folded", unless
        `pipeline_depth` asks for a pipelined core beside it. By default, all three.
    stream_width, pipeline_depth, cycles, loadable, raw, bus
        As for `threshnet.hdl.export`. Among several architectures, each applies where it can.
    board : str, or an Amaranth platform class or instance, optional
        As for `threshnet.boards.build`. Also say which cores fit it, and which one `build` would
        try first with these options.

    Returns
    -------
    NetworkInfo

    Raises
    ------
    InputError
        If an option is out of range, or does not suit `arch` or `board`.

    Examples
    --------
    >>> from threshnet.sim import Layer, Network
    >>> {each.arch for each in info(Network([Layer([[1, -1, 1]], [0])]), cycles=50).estimates}
    {'folded'}
    """
    if not isinstance(network, Network):
        raise InputError(f"give a Network, such as Network.load(path), not {quote(network)}")
    fit = None
    if board is not None:
        if stream_width is not None:
            raise InputError(f"a board's core takes bytes; leave out {argument('stream_width')}")
        request = CoreRequest(arch, cycles, loadable, pipeline_depth, raw, bus)
        fit = board_fit(network, request, find_linked_board(board, bus)[1])
    asked: dict[str, Any] = {
        "stream_width": stream_width,
        "pipeline_depth": pipeline_depth,
        "cycles": cycles,
        "loadable": loadable,
        "bus": bus,
    }
    if arch is None and pipeline_depth is None:
        arch = implied_arch(asked)
    # Checked first, since a bad option is the user's error and not a refusal.
    cores = [
        options_for(
            network,
            arch=each,
            raw=raw,
            **{k: v for k, v in asked.items() if arch or each in ARCHS_WITH[k]},
        )
        for each in ([arch] if arch else get_args(Arch) if bus == "stream" else ARCHS_WITH["bus"])
    ]
    estimates, refusals = [], {}
    for core, target in product(cores, get_args(Target)):
        try:
            estimates.append(estimate(network, **asdict(core) | {"target": target}))
        except InputError as error:
            refusals[str(core.arch)] = str(error)

    columns = columns_of(network, raw)
    layers = tuple(map(_layer_info, prune(network, in_range=True)))
    return NetworkInfo(
        shape=network.shape,
        output=network.output,
        classes=network.classes,
        encoding=summary(network.encoding) if network.encoding else None,
        input_bits=tuple(meanings(network.encoding)) if network.encoding else (),
        weights=sum(layer.weights for layer in layers),
        distinct_weights=sum(layer.distinct_rows.weights.size for layer in network.layers),
        layers=layers,
        network_hash=network_hash(network, raw),
        provenance=network.provenance,
        estimates=tuple(estimates),
        refusals=refusals,
        fit=fit,
        scales=network.scales,
        biases=network.biases,
        raw=cores[0].raw,
        raw_columns=tuple(code_meanings(columns)) if columns else (),
    )


def _layer_info(pruned: PrunedLayer) -> LayerInfo:
    layer = pruned.layer
    return LayerInfo(
        inputs=layer.inputs,
        units=layer.units,
        distinct_rows=len(layer.distinct_rows.weights),
        constant_units=int(np.count_nonzero(pruned.constant)),
        thresholds=(int(layer.thresholds.min()), int(layer.thresholds.max())),
        outputs=layer.outputs,
        weights=layer.weights.size,
        products=layer.weights.size * fields_per_unit(layer),
        input_range=layer.input_range,
        convolution=layer.convolution,
    )


def info_lines(result: NetworkInfo) -> Iterator[str]:
    """What the command prints."""
    shape = shape_text(result.shape)
    yield f"Network {shape}, output {result.output}, hash {result.network_hash:08x}"
    yield f"Weights: {result.weights:,}, of which {result.distinct_weights:,} in distinct rows"
    yield from _takes(result.layers[0])
    if result.classes:
        yield f"Classes: {', '.join(map(repr, result.classes))}"
    if result.scales and result.biases:
        yield f"Class scales: {_listed(result.scales)}"
        yield f"Class biases: {_listed(result.biases)}"
    if result.provenance:
        yield "Made with: " + ", ".join(f"{k} {v}" for k, v in result.provenance.items())
    if result.encoding:
        yield ""
        yield f"Encodes {result.encoding}"
        yield from _first_few(
            f"{'no input' if each.bits is None else 'input ' + each.bits}: "
            f"column {each.columns} {each.condition}"
            for each in result.input_bits
        )
    if result.raw is not None:
        form = RawForm.parse(result.raw)
        yield ""
        yield f"Takes each column as a code from {form.codes[0]} to {form.codes[-1]}"
        yield from _first_few(f"column {each.columns}: {each.code}" for each in result.raw_columns)
    yield ""
    yield from table(
        ["layer", "inputs", "units", "distinct rows", "constant units", "thresholds"],
        (
            [
                index,
                layer.inputs,
                layer.units,
                layer.distinct_rows,
                layer.constant_units,
                "{} to {}".format(*layer.thresholds),
            ]
            for index, layer in enumerate(result.layers)
        ),
    )
    if any(layer.convolution for layer in result.layers):
        yield ""
        yield from _convolutions(result.layers)
    yield ""
    if result.estimates:
        yield from table(
            ["estimates", "cells", "RAM blocks", "latency", "clocks a vector"],
            (
                [
                    f"{each.arch}, {each.target}",
                    f"{each.cells:,}",
                    each.ram_blocks,
                    f"{'' if each.exact_latency else 'about '}{each.latency:,}",
                    f"{each.cycles_per_vector:,}",
                ]
                for each in result.estimates
            ),
        )
    for reason in dict.fromkeys(result.refusals.values()):
        archs = (arch for arch, each in result.refusals.items() if each == reason)
        yield f"No {' or '.join(archs)} core: {reason}"
    if result.fit:
        yield ""
        yield from fit_lines(result.fit)


def _first_few(lines: Iterable[str]) -> Iterator[str]:
    listed = list(lines)
    yield from (f"  {line}" for line in listed[:_MOST_MEANINGS])
    if rest := len(listed[_MOST_MEANINGS:]):
        yield f"  and {rest:,} more, which {argument('json')} and the data sheet list"


def _takes(first: LayerInfo) -> Iterator[str]:
    """What the first layer takes, unless that is plain bits."""
    values = "integers from {} to {}".format(*first.input_range) if first.input_range else "bits"
    if shape := first.convolution:
        order = "channel, row, column" if shape.channels_first else "row, column, channel"
        yield f"Takes a {sides(shape.image)} image of {values}, flat in the order {order}"
    elif first.input_range:
        yield f"Takes {values}"


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:_MOST_SCALES])) + ", ..." * (len(numbers) > _MOST_SCALES)


def _convolutions(layers: Sequence[LayerInfo]) -> Iterator[str]:
    rows = []
    for index, layer in enumerate(layers):
        cells: list[object] = [layer.inputs, "-", "-", layer.outputs]
        if shape := layer.convolution:
            gives = sides((*shape.pooled, layer.units))
            cells = [sides(shape.image), _window(shape.kernel), _window(shape.pool), gives]
        rows.append([index, *cells, f"{layer.weights:,}", f"{layer.products:,}"])
    yield from table(["layer", "takes", "kernel", "pool", "gives", "weights", "products"], rows)
    yield f"Products for each input: {sum(layer.products for layer in layers):,}"


def _window(window: Window | None) -> str:
    """Such as "3x3 stride 2 pad 1". A stride of 1 and no padding go unsaid."""
    if window is None:
        return "-"
    words = [sides(window.size)]
    for name, values, usual in (("stride", window.stride, 1), ("pad", window.padding, 0)):
        if len(set(values)) > 1:
            words += [name, ",".join(map(str, values))]
        elif values[0] != usual:
            words += [name, str(values[0])]
    return " ".join(words)
