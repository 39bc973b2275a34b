"""Encoders, which turn the columns of a table into input bits. docs/encoding.md describes them."""

from .encoders import Binary, Bit, OneHot, Skip, Thermometer, Threshold
from .encoding import Encoding

__all__ = ["Binary", "Bit", "Encoding", "OneHot", "Skip", "Thermometer", "Threshold"]
