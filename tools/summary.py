"""What `threshnet info` tells about a network."""

from dataclasses import dataclass
from typing import Any

from ..hdl.plan.pruning import prune
from ..hdl.verilog.source import network_digest
from ..sim import Network


@dataclass(frozen=True)
class LayerSummary:
    """`distinct_rows` counts equal and opposite rows once; `thresholds` is their range."""

    inputs: int
    units: int
    distinct_rows: int
    constant_units: int
    thresholds: tuple[int, int]


@dataclass(frozen=True)
class Summary:
    """`hash` covers all that decides the network's answers, and stands in its exports too."""

    shape: tuple[int, ...]
    output: str
    classes: tuple[str | int, ...] | None
    weights: int
    distinct_weights: int
    layers: tuple[LayerSummary, ...]
    hash: str
    provenance: dict[str, Any]


def summarize(network: Network) -> Summary:
    layers = tuple(
        LayerSummary(
            inputs=layer.inputs,
            units=layer.units,
            distinct_rows=len(layer.distinct_rows.weights),
            constant_units=int((pruned.constant != 0).sum()),
            thresholds=(int(layer.thresholds.min()), int(layer.thresholds.max())),
        )
        for layer, pruned in zip(network.layers, prune(network), strict=True)
    )
    return Summary(
        shape=network.shape,
        output=network.output,
        classes=network.classes,
        weights=sum(layer.inputs * layer.units for layer in layers),
        distinct_weights=sum(layer.inputs * layer.distinct_rows for layer in layers),
        layers=layers,
        hash=network_digest(network),
        provenance=network.provenance,
    )
