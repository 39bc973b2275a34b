"""Long computations, cut into cells and stored as they finish so that they can be resumed."""

from ...sim.progress import Progress
from .cells import Cell, Results
from .execution import Executor, LocalThreads, executor
from .folder import StudyFolder, open_study
from .running import Tally, run_cells

__all__ = [
    "Cell",
    "Executor",
    "LocalThreads",
    "Progress",
    "Results",
    "StudyFolder",
    "Tally",
    "executor",
    "open_study",
    "run_cells",
]
