"""threshnet beside its peers, measured side by side in one run."""

from .results import Benchmark, Comparison, Machine
from .suites import SUITES, bench

__all__ = ["SUITES", "Benchmark", "Comparison", "Machine", "bench"]
