"""Monte Carlo trials of Ji and Psaltis's Hebbian rules. No result depends on threads or CPU."""

from .draws import Draws
from .hebb import neuron_errors, pair_errors

__all__ = ["Draws", "neuron_errors", "pair_errors"]
