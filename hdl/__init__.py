"""A network as hardware: Amaranth components, Verilog export and co-simulation."""

from .cores.blocks import Popcount, ThresholdLayer, ThresholdUnit
from .cores.unrolled import CombinationalCore, PipelinedCore
from .cosim.backend import SimulatorBackend
from .cosim.check import Cosimulation, check_backend, cosimulate
from .cosim.compare import Mismatch
from .estimates import Estimate, estimate
from .folded.core import FoldedCore
from .folded.image import load_image
from .options import CoreOptions
from .programs import ToolError
from .proof import Counterexample, Proof, prove
from .toolchain import Measurement, measure
from .verilog.export import Export, export, export_image

__all__ = [
    "CombinationalCore",
    "CoreOptions",
    "Cosimulation",
    "Counterexample",
    "Estimate",
    "Export",
    "FoldedCore",
    "Measurement",
    "Mismatch",
    "PipelinedCore",
    "Popcount",
    "Proof",
    "SimulatorBackend",
    "ThresholdLayer",
    "ThresholdUnit",
    "ToolError",
    "check_backend",
    "cosimulate",
    "estimate",
    "export",
    "export_image",
    "load_image",
    "measure",
    "prove",
]
