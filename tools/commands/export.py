"""`threshnet export`"""

from pathlib import Path
from typing import Annotated

import typer

from ..reports.terminal import progress, show
from . import learning
from . import options as flags


def command(
    folder: flags.Folder,
    network_file: Annotated[Path | None, flags.NETWORK_FILE] = None,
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
    learns: flags.Learning = False,
    inputs: Annotated[int | None, flags.INPUTS] = None,
    pairs: flags.Pairs = None,
    counter_bits: flags.CounterBits = None,
    k: Annotated[float | None, flags.WINDOW_WIDTH] = None,
    max_group: flags.MaxGroup = None,
    as_json: flags.Json = False,
) -> None:
    """Write a network's Verilog, testbench and data sheet.

    --inputs, --pairs, --counter-bits, --k and --max-group describe a --learning core.
    """
    from ...hdl import export, export_image, export_learning

    options = flags.given(
        arch=arch,
        target=target,
        name=name,
        stream_width=stream_width,
        pipeline_depth=pipeline_depth,
        cycles=cycles,
        loadable=loadable or None,
    )
    shape = flags.given(
        inputs=inputs, pairs=pairs, counter_bits=counter_bits, k=k, max_group=max_group
    )
    if learns:
        others = options | flags.given(image_only=image_only or None)
        with progress("export"):
            core = export_learning(folder, **learning.learning_options(network_file, shape, others))
        wrote = f"Wrote {core.verilog}, {core.testbench} and {core.datasheet}"
        show(core, [wrote, learning.clocks(core)], as_json=as_json)
        return
    network = learning.load_network(network_file, shape)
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
