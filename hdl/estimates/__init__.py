"""Cells, RAM and clocks without synthesis."""

from .core import Estimate, estimate

__all__ = ["Estimate", "estimate"]
