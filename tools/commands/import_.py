"""`threshnet import`"""

from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import progress, show
from . import options as flags

if TYPE_CHECKING:
    from ...sim import Network


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A QONNX model.")],
    network_file: flags.NetworkOutput,
    input_scale: Annotated[
        str,
        typer.Option(
            "--input-scale",
            metavar="S",
            help="The model's input is your data times S: a fraction such as 1/255, or a decimal.",
        ),
    ] = "1",
    as_json: flags.Json = False,
) -> None:
    """Read a binary network from Brevitas or FINN.

    Every layer is checked against the model's own graph.
    """
    from ...sim.files import check_writable
    from ...sim.model.network import shape_text
    from ...sim.qonnx import import_qonnx

    check_writable(network_file, [model])
    with progress("import"):
        network = import_qonnx(model, input_scale=input_scale)
    network.save(network_file)
    checked, notes = network.provenance["checked_inputs"], network.provenance.get("notes", [])
    result = {
        "network": network_file,
        "layers": [{"inputs": layer.inputs, "units": layer.units} for layer in network.layers],
        "output": network.output,
        "checked_inputs": checked,
        "notes": notes,
    }
    lines = [
        f"Wrote {network_file}: {shape_text(network.shape)}, output {network.output}",
        _input_rule(network),
        f"Every layer agrees with the model's graph on generated inputs ({checked:,} in all)",
        *(f"Note: {note}" for note in notes),
    ]
    show(result, lines, as_json=as_json)


def _input_rule(network: "Network") -> str:
    from ...sim.encoding import Threshold

    if network.encoding is None:
        return "The inputs are bits: -1/+1 or 0/1"
    cuts = [each.at for each in network.encoding.columns if isinstance(each, Threshold)]
    cuts = [at for at in cuts if abs(at) < 1e300]  # The others belong to constant inputs.
    # Rounded up, so that the value shown does give +1.
    digits = Context(prec=6, rounding=ROUND_CEILING)
    low, high = (f"{float(digits.create_decimal(repr(at))):g}" for at in (min(cuts), max(cuts)))
    rule = low if low == high else f"its column's threshold, from {low} to {high}"
    return f"An input bit is +1 for a value >= {rule}; if that misfits your data, see --input-scale"
