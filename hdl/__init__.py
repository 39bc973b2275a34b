"""A network as hardware: Amaranth components, Verilog export and co-simulation."""

from .cores.choice import estimate
from .cores.folded.core import FoldedCore
from .cores.folded.image import load_image
from .cores.learning.core import LearningCore
from .cores.learning.options import Operation, learning_groups
from .cores.unrolled.blocks import Popcount, ThresholdLayer, ThresholdUnit
from .cores.unrolled.core import CombinationalCore, PipelinedCore
from .cosim.backend import SimulatorBackend
from .cosim.check import (
    Cosimulation,
    LearningCosimulation,
    check_backend,
    cosimulate,
    cosimulate_learning,
)
from .design.export import Export, LearningExport, export, export_image, export_learning
from .design.measure import measure, measure_learning
from .lib.core import Estimate
from .lib.options import CoreOptions as CoreOptions  # For boards and tools; not public.
from .proof.check import prove, prove_learning
from .proof.outcome import Proof
from .toolchain.flow import Measurement
from .toolchain.programs import ToolError

__all__ = [
    "CombinationalCore",
    "Cosimulation",
    "Estimate",
    "Export",
    "FoldedCore",
    "LearningCore",
    "LearningCosimulation",
    "LearningExport",
    "Measurement",
    "Operation",
    "PipelinedCore",
    "Popcount",
    "Proof",
    "SimulatorBackend",
    "ThresholdLayer",
    "ThresholdUnit",
    "ToolError",
    "check_backend",
    "cosimulate",
    "cosimulate_learning",
    "estimate",
    "export",
    "export_image",
    "export_learning",
    "learning_groups",
    "load_image",
    "measure",
    "measure_learning",
    "prove",
    "prove_learning",
]
