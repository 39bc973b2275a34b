"""Finds and runs Yosys, nextpnr and the bitstream packers."""

from .flow import Measurement
from .measuring import measure
from .models import cell_models
from .tools import run_tool

__all__ = ["Measurement", "cell_models", "measure", "run_tool"]
