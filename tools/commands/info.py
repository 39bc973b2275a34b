"""`threshnet info`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..terminal import show, table
from . import options as flags

if TYPE_CHECKING:
    from ..summary import Summary

_MOST_MEANINGS = 40


def command(
    network_file: flags.NetworkFile,
    stream_width: flags.StreamWidth = None,
    pipeline_depth: flags.PipelineDepth = None,
    cycles: flags.Cycles = None,
    loadable: flags.Loadable = False,
    as_json: flags.Json = False,
) -> None:
    """Describe a saved network, and estimate its hardware without synthesis."""
    from ...sim import Network
    from ..summary import summarize

    summary = summarize(
        Network.load(network_file),
        stream_width=stream_width,
        pipeline_depth=pipeline_depth,
        cycles=cycles,
        loadable=loadable,
    )
    show(summary, _lines(summary), as_json=as_json)


def _lines(summary: "Summary") -> Iterator[str]:
    from ...sim.network import shape_text

    shape = shape_text(summary.shape)
    yield f"Network {shape}, output {summary.output}, hash {summary.network_hash:08x}"
    yield f"Weights: {summary.weights:,}, of which {summary.distinct_weights:,} in distinct rows"
    if summary.classes:
        yield f"Classes: {', '.join(map(repr, summary.classes))}"
    if summary.provenance:
        yield "Made with: " + ", ".join(f"{k} {v}" for k, v in summary.provenance.items())
    if summary.encoding:
        yield ""
        yield f"Encodes {summary.encoding}"
        for each in summary.input_bits[:_MOST_MEANINGS]:
            text = f"column {each.columns} {each.condition}"
            yield f"  {'no input' if each.bits is None else 'input ' + each.bits}: {text}"
        if rest := len(summary.input_bits[_MOST_MEANINGS:]):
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
            for index, layer in enumerate(summary.layers)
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
            for each in summary.estimates
        ),
    )
    for arch, reason in summary.refusals.items():
        yield f"No {arch} core: {reason}"
