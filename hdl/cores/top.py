# amaranth: UnusedElaboratable=no
"""The top module of an export, for each architecture."""

from ...sim import Network
from ...sim.network import check_network
from ..options import CoreOptions
from .axi import AxiStreamCore, AxiStreamTop
from .unrolled import CombinationalCore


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
