"""Monte Carlo trials of the paper's rules. Threads and the CPU never change a result."""

from .draws import Draws
from .neuron import neuron_errors
from .pairs import pair_errors

__all__ = ["Draws", "neuron_errors", "pair_errors"]
