"""`threshnet info`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..reports.terminal import show, table
from . import options as flags

if TYPE_CHECKING:
    from ..reports.network_info import NetworkInfo

_MOST_MEANINGS = 40


def command(
    network_file: flags.NetworkFile,
    arch: flags.Arch = None,
    stream_width: flags.StreamWidth = None,
    pipeline_depth: flags.PipelineDepth = None,
    cycles: flags.Cycles = None,
    loadable: flags.Loadable = False,
    as_json: flags.Json = False,
) -> None:
    """Describe a network, and estimate its hardware.

    It estimates every architecture, unless --arch names one or --cycles or --loadable implies it.
    """
    from ...sim import Network
    from ..reports.network_info import info

    result = info(
        Network.load(network_file),
        arch=arch,
        stream_width=stream_width,
        pipeline_depth=pipeline_depth,
        cycles=cycles,
        loadable=loadable,
    )
    show(result, _lines(result), as_json=as_json)


def _lines(result: "NetworkInfo") -> Iterator[str]:
    from ...sim.model.network import shape_text

    shape = shape_text(result.shape)
    yield f"Network {shape}, output {result.output}, hash {result.network_hash:08x}"
    yield f"Weights: {result.weights:,}, of which {result.distinct_weights:,} in distinct rows"
    if result.classes:
        yield f"Classes: {', '.join(map(repr, result.classes))}"
    if result.provenance:
        yield "Made with: " + ", ".join(f"{k} {v}" for k, v in result.provenance.items())
    if result.encoding:
        yield ""
        yield f"Encodes {result.encoding}"
        for each in result.input_bits[:_MOST_MEANINGS]:
            text = f"column {each.columns} {each.condition}"
            yield f"  {'no input' if each.bits is None else 'input ' + each.bits}: {text}"
        if rest := len(result.input_bits[_MOST_MEANINGS:]):
            yield f"  and {rest:,} more, which --json and the data sheet list"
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
    yield ""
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
    for arch, reason in result.refusals.items():
        yield f"No {arch} core: {reason}"
