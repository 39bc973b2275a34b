"""The points at which co-simulation watches a core's layers."""

from typing import NamedTuple

from amaranth.hdl import Signal

from ...sim import Network
from .ports import layer_field


class Probe(NamedTuple):
    """A layer's outputs. In a clocked core they are valid for each vector while `done` is 1."""

    out: Signal
    done: Signal


def make_probes(network: Network) -> tuple[Probe, ...]:
    return tuple(
        Probe(
            Signal(layer_field(network, index).bits, name=f"layer{index}_out"),
            Signal(name=f"layer{index}_done"),
        )
        for index in range(len(network.layers))
    )
