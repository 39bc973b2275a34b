"""What `threshnet info` tells about a network."""

from dataclasses import dataclass
from itertools import product
from typing import Any, get_args

from ...hdl import CoreOptions, Estimate, estimate
from ...hdl.cores.folded.image import network_hash
from ...hdl.cores.unrolled.pruning import prune
from ...hdl.lib.options import Arch, Target
from ...sim import InputError, Network
from ...sim.encoding.description import Meaning, meanings, summary
from ...sim.errors import quote


@dataclass(frozen=True)
class LayerInfo:
    """`distinct_rows` counts equal and opposite rows once; `thresholds` is their range."""

    inputs: int
    units: int
    distinct_rows: int
    constant_units: int
    thresholds: tuple[int, int]


@dataclass(frozen=True)
class NetworkInfo:
    """`network_hash` is the one that exports state and that a board reports.

    `estimates` has each architecture on each target, but for those that `refusals` explains.
    `encoding` sums up the input encoding, if there is one, and `input_bits` gives it in full.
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


def info(
    network: Network,
    *,
    stream_width: int | None = None,
    pipeline_depth: int | None = None,
    cycles: int | None = None,
    loadable: bool = False,
) -> NetworkInfo:
    """Describe a network, and estimate its hardware without synthesis.

    Each option applies to the architectures that have it.
    """
    if not isinstance(network, Network):
        raise InputError(f"give a Network, such as Network.load(path), not {quote(network)}")
    options: dict[Arch, dict[str, Any]] = {
        "combinational": {},
        "pipelined": {"stream_width": stream_width, "pipeline_depth": pipeline_depth},
        "folded": {"stream_width": stream_width, "cycles": cycles, "loadable": loadable},
    }
    estimates, refusals = [], {}
    for arch, target in product(options, get_args(Target)):
        CoreOptions(arch=arch, **options[arch])  # A bad option is the user's error, not a refusal.
        try:
            estimates.append(estimate(network, arch=arch, target=target, **options[arch]))
        except InputError as error:
            refusals[str(arch)] = str(error)

    layers = tuple(
        LayerInfo(
            inputs=layer.inputs,
            units=layer.units,
            distinct_rows=len(layer.distinct_rows.weights),
            constant_units=int((pruned.constant != 0).sum()),
            thresholds=(int(layer.thresholds.min()), int(layer.thresholds.max())),
        )
        for layer, pruned in zip(network.layers, prune(network), strict=True)
    )
    return NetworkInfo(
        shape=network.shape,
        output=network.output,
        classes=network.classes,
        encoding=summary(network.encoding) if network.encoding else None,
        input_bits=tuple(meanings(network.encoding)) if network.encoding else (),
        weights=sum(layer.inputs * layer.units for layer in layers),
        distinct_weights=sum(layer.inputs * layer.distinct_rows for layer in layers),
        layers=layers,
        network_hash=network_hash(network),
        provenance=network.provenance,
        estimates=tuple(estimates),
        refusals=refusals,
    )
