"""Encoders, which turn the columns of a table into inputs. docs/data.md describes them."""

from .encoders import (
    Binary,
    Bit,
    Encoding,
    Integer,
    OneHot,
    Quantiser,
    Skip,
    Thermometer,
    Threshold,
)

__all__ = [
    "Binary",
    "Bit",
    "Encoding",
    "Integer",
    "OneHot",
    "Quantiser",
    "Skip",
    "Thermometer",
    "Threshold",
]
