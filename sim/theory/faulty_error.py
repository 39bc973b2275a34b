"""The mean error of a Hebbian network on imperfect hardware. docs/faults.md has the formulas.

Faults and saturation act on each bit alone, so they change only the two numbers that the formulas
of `mean_error` rest on: the mean of a weight, and its correlation with a stored input.
"""

import numpy as np

from ..faults import Faults
from .counters import Traces, counter_traces, remembered, saturates
from .mean_error import majority_bias, majority_mean, neuron_error_at, pair_error_at

# Each age of sample in a pair costs milliseconds.
_LARGEST_SATURATING_GROUP = 64


def faulty_mean_error(
    inputs: int,
    pairs: int | None,
    group_size: int,
    k: float,
    faults: Faults,
    counter_bits: int | None,
) -> float | None:
    """For N-1, or for N-2L-1 with grouped labels. None where the sum would take too long."""
    if counter_bits is None or not saturates(counter_bits, group_size):
        rho = np.array([majority_bias(group_size)])
        traces: Traces | None = Traces(majority_mean(group_size), rho)
        forgotten = 0
    elif pairs and group_size > _LARGEST_SATURATING_GROUP:
        return None
    else:
        traces = counter_traces(counter_bits, group_size)
        forgotten = group_size - len(traces.correlations) if traces else 0
    if traces is None:
        return None
    correlations = np.append(traces.correlations * faults.correlation(), [0.0] * bool(forgotten))
    shares = np.append(np.ones(len(traces.correlations)), [forgotten] * bool(forgotten))
    if pairs is None:
        return float(np.average(neuron_error_at(inputs, correlations), weights=shares))
    mean_weight = faults.mean_weight(traces.mean_weight)
    return pair_error_at(inputs, pairs, group_size, k, mean_weight, correlations, shares)


def rough_mean_error(
    inputs: int,
    pairs: int | None,
    group_size: int,
    k: float,
    faults: Faults,
    counter_bits: int | None,
) -> float:
    """Quickly, as if the weights had no bias and the counters held just their last samples."""
    kept = remembered(counter_bits, group_size)
    correlation = np.array([majority_bias(kept) * faults.correlation()])
    if pairs is None:
        error = float(neuron_error_at(inputs, correlation)[0])
    else:
        error = pair_error_at(inputs, pairs, group_size, k, 0.0, correlation, np.ones(1))
    return error if kept == group_size else 0.5 + (error - 0.5) * kept / group_size
