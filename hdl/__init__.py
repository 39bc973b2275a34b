"""A network as hardware: Amaranth components, Verilog export and co-simulation."""

from .cores.blocks import Popcount, ThresholdLayer, ThresholdUnit
from .cores.unrolled import CombinationalCore, PipelinedCore
from .cosim.backend import SimulatorBackend
from .cosim.check import Cosimulation, check_backend, cosimulate
from .estimates import Estimate, estimate
from .folded.core import FoldedCore
from .folded.image import load_image
from .learning.check import LearningCosimulation, cosimulate_learning
from .learning.core import LearningCore
from .learning.export import LearningExport, export_learning, measure_learning
from .learning.options import Operation
from .learning.ordering import learning_groups
from .options import CoreOptions as CoreOptions  # For boards and tools; not public.
from .programs import ToolError
from .proof import Proof, prove
from .toolchain import Measurement, measure
from .verilog.export import Export, export, export_image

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
]
