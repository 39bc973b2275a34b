"""Encoders, which turn the columns of a table into input bits. docs/encoding.md describes them."""

from .encoders import Binary, Bit, Encoder, OneHot, Skip, Thermometer, Threshold
from .encoding import Encoding

__all__ = ["Binary", "Bit", "Encoder", "Encoding", "OneHot", "Skip", "Thermometer", "Threshold"]
