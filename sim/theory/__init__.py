"""Exact results for the two networks of Ji and Psaltis (NIPS 1991), and Baum's bounds.

N is the number of inputs, L of hidden pairs, M of samples in a group and P of all samples.
docs/theory.md gives the formulas.
"""

from .bounds import (
    baum_haussler_upper_bound,
    baum_lower_bound,
    counting_bound,
    deviation_bound,
    log_deviation_bound,
    sample_bound_constant,
    sauer_bound,
    universal_sample_bound,
)
from .hebbian import (
    asymptotic_neuron_capacity,
    asymptotic_pair_capacity,
    neuron_mean_error,
    pair_mean_error,
    window,
)

__all__ = [
    "asymptotic_neuron_capacity",
    "asymptotic_pair_capacity",
    "baum_haussler_upper_bound",
    "baum_lower_bound",
    "counting_bound",
    "deviation_bound",
    "log_deviation_bound",
    "neuron_mean_error",
    "pair_mean_error",
    "sample_bound_constant",
    "sauer_bound",
    "universal_sample_bound",
    "window",
]
