"""Proves exported combinational Verilog equal to its network, for every input."""

from .check import Proof, prove
from .difference import Counterexample

__all__ = ["Counterexample", "Proof", "prove"]
