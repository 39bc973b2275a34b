"""`threshnet export-qonnx`"""

from pathlib import Path
from typing import Annotated

from ..reports.terminal import show
from . import options as flags


def command(
    network_file: flags.NetworkFile,
    model: Annotated[Path, flags.output("MODEL.onnx", "The model to write.")],
    as_json: flags.Json = False,
) -> None:
    """Write a network as a QONNX model."""
    from ...sim import Network
    from ...sim.files import check_writable
    from ...sim.qonnx.exporting import export_qonnx, input_thresholds

    check_writable(model, [network_file])
    network = Network.load(network_file)
    export_qonnx(network, model)
    takes = "bits" if input_thresholds(network) is None else "values"
    form = "bits as -1 and +1" if takes == "bits" else "raw values"
    lines = [f"Wrote {model}: it takes {network.inputs:,} {form}, output {network.output}"]
    if takes == "bits" and network.encoding:
        lines.append("The network's encoding is left out; make the bits with Network.encode")
    show({"model": model, "input": takes, "output": network.output}, lines, as_json=as_json)
