"""The bits that a correct core puts out, given the model's trace."""

from ...sim import Network
from ...sim.model.network import Integers
from ..cores.unrolled.pruning import prune
from ..lib.ports import Bits, layer_field, result_field


def expected_layers(network: Network, trace: list[Integers], *, folded: bool = False) -> list[Bits]:
    """Unless the core is `folded`, units that nothing reads are not built, and stay at 0."""
    if folded:
        return [layer_field(network, index).encode(values) for index, values in enumerate(trace)]
    layers = []
    for index, (pruned, values) in enumerate(zip(prune(network), trace, strict=True)):
        layers.append(layer_field(network, index).encode(values * ~pruned.dropped))
    return layers


def expected_results(network: Network, trace: list[Integers]) -> Bits:
    return result_field(network).encode(network.decide(trace[-1]))
