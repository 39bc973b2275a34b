"""Networks of binary weights and integer thresholds: the model, its rules and its capacity."""

from .backend import Backend
from .bits import pack, unpack
from .data import FileFit, Predictions, predict_file, read_inputs, train_file
from .dnf import dnf_network
from .encoding import Encoding
from .errors import InputError, MissingToolError, ThreshnetError
from .layer import Layer
from .montecarlo import (
    Capacity,
    CurvePoint,
    Generalisation,
    OverlappingClasses,
    SuccessCurve,
    capacity,
    generalisation_curve,
    random_samples,
    success_curve,
)
from .network import Network
from .qonnx import export_qonnx, import_qonnx
from .rules import Fit, train
from .shattering import Shattering, shatter

__all__ = [
    "Backend",
    "Capacity",
    "CurvePoint",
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
    "capacity",
    "dnf_network",
    "export_qonnx",
    "generalisation_curve",
    "import_qonnx",
    "pack",
    "predict_file",
    "random_samples",
    "read_inputs",
    "shatter",
    "success_curve",
    "train",
    "train_file",
    "unpack",
]
