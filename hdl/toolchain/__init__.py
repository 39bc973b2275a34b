"""Finds and runs Yosys, nextpnr and the bitstream packers."""

from ..design.measure import measure
from .flow import Measurement
from .tools import cell_models, run_tool

__all__ = ["Measurement", "cell_models", "measure", "run_tool"]
