# amaranth: UnusedElaboratable=no
"""The top module of an export, for each architecture."""

from ...sim import Network
from ...sim.model.network import check_network
from ..buses.axi import AxiStreamCore, AxiStreamTop
from ..cores.unrolled.core import CombinationalCore
from ..lib.options import CoreOptions


class CombinationalTop(CombinationalCore):
    """States its timing as the clocked tops do."""

    beats = 1
    latency = 0
    cycles_per_vector = 1
    user_bits = 0
    loadable = False
    folding = None


Top = CombinationalTop | AxiStreamTop


def make_top(network: Network, options: CoreOptions) -> Top:
    """The component that `export` writes as the top module."""
    check_network(network)
    if options.arch == "combinational":
        return CombinationalTop(network, target=options.target)
    return AxiStreamCore(network, options)
