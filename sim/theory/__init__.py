"""Formulas for the two networks of Ji and Psaltis, and Baum's bounds for real weights.

N-1 is one unit with N inputs, and N-2L-1 has a hidden layer of L pairs of units. The functions
share these arguments. The symbol is the one that their formulas use.

inputs, pairs, hidden : int
    N, L, and the number h of hidden units with real weights (0 for a single unit).
samples, group_size : int
    The number P of all samples, and the number M that one pair stores.
dimension : int
    The VC dimension d, or any upper bound on it.
tolerance : float
    tau, from 1e-100 to 1: a gap between two errors, which [1] writes as epsilon with a prime. It is
    not the `epsilon` of `capacity`, the allowed training error. With random labels, that is
    1/2 - tau.
k : float
    The half-width of a pair's window, as a share of its centre: above 0 and below 1.

A size may be a whole float such as 1e9, and at most 1e24. docs/papers.md says how the formulas
that are unreadable in [1] were rebuilt.

References
----------
[1] C. Ji and D. Psaltis, "The VC-Dimension versus the Statistical Capacity of Multilayer Networks",
NIPS 1991, pp. 928-935.

[2] M. A. Kraaijveld and R. P. W. Duin, "The effective capacity of multilayer feedforward network
classifiers", ICPR 1994.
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
