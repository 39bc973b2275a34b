"""threshnet beside its peers, measured side by side in one run."""

from .results import Comparison, Machine, Report
from .suites import SUITES, bench

__all__ = ["SUITES", "Comparison", "Machine", "Report", "bench"]
