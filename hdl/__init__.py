"""A network as hardware: Amaranth components, Verilog export and co-simulation."""

from .cores.blocks import Popcount, ThresholdLayer, ThresholdUnit
from .cores.unrolled import CombinationalCore, PipelinedCore
from .cosim.backend import SimulatorBackend
from .cosim.check import Cosimulation, cosimulate
from .cosim.compare import Mismatch
from .options import CoreOptions
from .programs import ToolError
from .verilog.export import Export, export

__all__ = [
    "CombinationalCore",
    "CoreOptions",
    "Cosimulation",
    "Export",
    "Mismatch",
    "PipelinedCore",
    "Popcount",
    "SimulatorBackend",
    "ThresholdLayer",
    "ThresholdUnit",
    "ToolError",
    "cosimulate",
    "export",
]
