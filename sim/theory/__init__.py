"""Exact results for the two networks of Ji and Psaltis, NIPS 1991, pp. 928-935.

N is the number of inputs, L of hidden pairs, M of samples in a group and P of all samples.
"""

from .bounds import counting_bound
from .mean_error import neuron_mean_error, pair_mean_error
from .window import window

__all__ = ["counting_bound", "neuron_mean_error", "pair_mean_error", "window"]
