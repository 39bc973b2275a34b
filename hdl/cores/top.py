# amaranth: UnusedElaboratable=no
"""The top module of an export, for each architecture."""

from ...sim import Network
from ..options import CoreOptions
from .axi import AxiStreamCore
from .unrolled import CombinationalCore


class CombinationalTop(CombinationalCore):
    """States its timing as the clocked tops do."""

    beats = 1
    latency = 0
    cycles_per_vector = 1
    loadable = False
    folding = None


Top = CombinationalTop | AxiStreamCore


def make_top(network: Network, options: CoreOptions) -> Top:
    """The component that `export` writes as the top module."""
    if options.arch == "combinational":
        return CombinationalTop(network, target=options.target)
    return AxiStreamCore(network, options)
