"""`threshnet info`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..terminal import show, table
from .options import Json, NetworkFile

if TYPE_CHECKING:
    from ..summary import Summary


def command(network_file: NetworkFile, as_json: Json = False) -> None:
    """Describe a saved network."""
    from ...sim import Network
    from ..summary import summarize

    summary = summarize(Network.load(network_file))
    show(summary, _lines(summary), as_json=as_json)


def _lines(summary: "Summary") -> Iterator[str]:
    shape = "-".join(map(str, summary.shape))
    yield f"Network {shape}, output {summary.output}, hash {summary.hash}"
    yield f"Weights: {summary.weights:,}, of which {summary.distinct_weights:,} in distinct rows"
    if summary.classes:
        yield f"Classes: {', '.join(map(repr, summary.classes))}"
    if summary.provenance:
        yield "Made with: " + ", ".join(f"{k} {v}" for k, v in summary.provenance.items())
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
