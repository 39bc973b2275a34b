"""Networks of binary weights and integer thresholds: the model, its rules and its capacity."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import encoding, theory
from .convolution import Convolution, Window
from .encoding import Encoding
from .errors import InputError, MissingToolError, ThreshnetError
from .model.backend import Backend
from .model.bits import pack, unpack
from .model.dnf import dnf_network
from .model.layer import Layer
from .model.network import Network
from .montecarlo import (
    Capacity,
    Generalisation,
    OverlappingClasses,
    SuccessCurve,
    Transition,
    capacity,
    fit_transition,
    generalisation_curve,
    placeholder_network,
    random_samples,
    success_curve,
)
from .rules import Fit, train

if TYPE_CHECKING:
    from .c.exporting import CExport, export_c
    from .datasets import FileFit, Predictions, predict_file, read_inputs, train_file
    from .datasets.estimator import ThresholdClassifier as ThresholdClassifier
    from .qonnx import export_qonnx, import_qonnx
    from .shattering import Shattering, shatter
else:
    # These subpackages take as long to import as all the rest, and most commands need none.
    _ON_DEMAND = {
        "c.exporting": ("CExport", "export_c"),
        "datasets": ("FileFit", "Predictions", "predict_file", "read_inputs", "train_file"),
        "datasets.estimator": ("ThresholdClassifier",),
        "qonnx": ("export_qonnx", "import_qonnx"),
        "shattering": ("Shattering", "shatter"),
    }

    def __getattr__(name: str) -> object:
        for subpackage, names in _ON_DEMAND.items():
            if name in names:
                return getattr(import_module(f".{subpackage}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Backend",
    "CExport",
    "Capacity",
    "Convolution",
    "Encoding",
    "FileFit",
    "Fit",
    "Generalisation",
    "InputError",
    "Layer",
    "MissingToolError",
    "Network",
    "OverlappingClasses",
    "Predictions",
    "Shattering",
    "SuccessCurve",
    "ThreshnetError",
    "Transition",
    "Window",
    "capacity",
    "dnf_network",
    "encoding",
    "export_c",
    "export_qonnx",
    "fit_transition",
    "generalisation_curve",
    "import_qonnx",
    "pack",
    "placeholder_network",
    "predict_file",
    "random_samples",
    "read_inputs",
    "shatter",
    "success_curve",
    "theory",
    "train",
    "train_file",
    "unpack",
]
# Without its extra, listing the estimator would make `from threshnet.sim import *` fail.
if find_spec("sklearn"):
    __all__ += ["ThresholdClassifier"]
