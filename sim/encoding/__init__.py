"""Encoders, which turn the columns of a table into input bits. docs/data.md describes them."""

from .encoders import Binary, Bit, Encoding, OneHot, Skip, Thermometer, Threshold

__all__ = ["Binary", "Bit", "Encoding", "OneHot", "Skip", "Thermometer", "Threshold"]
