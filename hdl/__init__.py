"""A network as hardware: Amaranth components, Verilog export and co-simulation."""

from .cores.blocks import Popcount, ThresholdLayer, ThresholdUnit
from .cores.unrolled import CombinationalCore, PipelinedCore
from .cosim.backend import SimulatorBackend
from .cosim.check import Cosimulation, cosimulate
from .cosim.compare import Mismatch
from .folded.core import FoldedCore
from .folded.image import load_image
from .options import CoreOptions
from .programs import ToolError
from .verilog.export import Export, export, export_image

__all__ = [
    "CombinationalCore",
    "CoreOptions",
    "Cosimulation",
    "Export",
    "FoldedCore",
    "Mismatch",
    "PipelinedCore",
    "Popcount",
    "SimulatorBackend",
    "ThresholdLayer",
    "ThresholdUnit",
    "ToolError",
    "cosimulate",
    "export",
    "export_image",
    "load_image",
]
