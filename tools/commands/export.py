"""`threshnet export`"""

from typing import Annotated

import typer

from ..terminal import progress, show
from . import options as flags


def command(
    network_file: flags.NetworkFile,
    folder: flags.Folder,
    arch: flags.Arch = None,
    target: flags.Target = None,
    name: flags.Name = None,
    stream_width: flags.StreamWidth = None,
    pipeline_depth: flags.PipelineDepth = None,
    cycles: flags.Cycles = None,
    loadable: flags.Loadable = False,
    image_only: Annotated[
        bool,
        typer.Option("--image-only", help="Write only NAME.bin, for an existing loadable core."),
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Write a network's Verilog, its testbench and its data sheet."""
    from ...hdl import export, export_image
    from ...sim import Network

    network = Network.load(network_file)
    options = flags.given(
        arch=arch,
        target=target,
        name=name,
        stream_width=stream_width,
        pipeline_depth=pipeline_depth,
        cycles=cycles,
        loadable=loadable or None,
    )
    if image_only:
        image = export_image(network, folder, **options)
        show({"image": image}, [f"Wrote {image}"], as_json=as_json)
        return
    with progress("export"):
        result = export(network, folder, **options)
    lines = [f"Wrote {result.verilog}, {result.testbench} and {result.datasheet}"]
    if result.image:
        lines.append(f"Wrote the network's load image, {result.image}")
    if result.latency:
        lines.append(f"Clocks: {result.latency} of latency, {result.cycles_per_vector} a vector")
    show(result, lines, as_json=as_json)
