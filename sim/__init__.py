"""Networks of binary weights and integer thresholds: the model, its rules and its capacity."""

from .backend import Backend
from .bits import pack, unpack
from .errors import InputError, MissingToolError, ThreshnetError
from .layer import Layer
from .network import Network

__all__ = [
    "Backend",
    "InputError",
    "Layer",
    "MissingToolError",
    "Network",
    "ThreshnetError",
    "pack",
    "unpack",
]
