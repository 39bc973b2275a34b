"""Proves exported combinational Verilog equal to its network, for every input."""

from .check import Proof, prove

__all__ = ["Proof", "prove"]
