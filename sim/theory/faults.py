"""The mean error of a Hebbian network on imperfect hardware. docs/capacity.md has the formulas.

Faults and saturation act on each weight separately. So they change only the two numbers that the
formulas of hebbian.py take: a weight's mean, and its correlation with a stored input.

A saturating counter of B bits takes fair steps among S = 2^B states, and stays put at either end.
The eigenvectors of that chain are cos(pi j (s + 1/2) / S), with the eigenvalues cos(pi j / S), so
any number of steps takes one cosine transform.
"""

from typing import NamedTuple

import numpy as np

from ..model.faults import Faults
from .binomial import Floats
from .hebbian import majority_bias, majority_mean, neuron_error_at, pair_error_at

# Samples times counter states: the most in all (about half a second), and in one array.
_MOST_ENTRIES, _ENTRIES_AT_ONCE = 1 << 24, 1 << 18
# In a pair, each sample's own correlation costs milliseconds.
_LARGEST_SATURATING_GROUP = 64

# After 8 S^2 later samples, less than 1e-17 of a sample's correlation is left.
_HORIZON = 8
# A walk of M steps strays 12 sqrt(M) with a chance below 1e-31.
_REACH = 12


class _Traces(NamedTuple):
    """The mean weight, and its correlation with each sample's vote, the latest sample first.

    Samples older than those listed have the correlation 0.
    """

    mean_weight: float
    correlations: Floats


def _saturates(counter_bits: int | None, samples: int) -> bool:
    """Whether saturation can change a weight often enough for a float to show it."""
    if counter_bits is None:
        return False
    top = 1 << (counter_bits - 1)
    return samples > top and _REACH**2 * samples > top**2


def _remembered(counter_bits: int | None, samples: int) -> int:
    """Roughly how many of the last samples decide a weight."""
    return samples if counter_bits is None else min(samples, 4**counter_bits // 3)


def _counter_traces(counter_bits: int, samples: int) -> _Traces | None:
    """The traces in a saturating counter, or None if computing them would take too long."""
    from scipy.fft import dct, idct

    states = 1 << counter_bits
    ages = min(samples, _HORIZON * states**2)
    if ages * states > _MOST_ENTRIES:
        return None
    counts = np.arange(states) - (states // 2 - 1)
    start, sign = dct((counts == 0) * 1.0), dct(np.where(counts > 0, 1.0, -1.0))
    decay = np.cos(np.pi * np.arange(states) / states)
    up, down = np.minimum(np.arange(states) + 1, states - 1), np.maximum(np.arange(states) - 1, 0)
    parts = []
    step = max(1, _ENTRIES_AT_ONCE // states)
    for first in range(0, ages, step):
        age = np.arange(first, min(first + step, ages))[:, None]
        # The distribution of the count before the sample, and the mean final weight that follows
        # from each count after it.
        before, after = idct(start * decay ** (samples - 1 - age)), idct(sign * decay**age)
        parts.append((before * (after[:, up] - after[:, down])).sum(axis=1) / 2)
    mean_weight = float(idct(sign * decay**samples)[states // 2 - 1])
    return _Traces(mean_weight, np.clip(np.concatenate(parts), 0, 1))


def faulty_mean_error(
    inputs: int,
    pairs: int | None,
    group_size: int,
    k: float,
    faults: Faults,
    counter_bits: int | None,
) -> float | None:
    """The exact mean error of N-1, or of N-2L-1 with grouped labels. None if it takes too long."""
    if counter_bits is None or not _saturates(counter_bits, group_size):
        rho = np.array([majority_bias(group_size)])
        traces: _Traces | None = _Traces(majority_mean(group_size), rho)
        forgotten = 0
    elif pairs and group_size > _LARGEST_SATURATING_GROUP:
        return None
    else:
        traces = _counter_traces(counter_bits, group_size)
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
    """A quick estimate, as if weights had mean 0 and counters held only their last samples."""
    kept = _remembered(counter_bits, group_size)
    correlation = np.array([majority_bias(kept) * faults.correlation()])
    if pairs is None:
        error = float(neuron_error_at(inputs, correlation)[0])
    else:
        error = pair_error_at(inputs, pairs, group_size, k, 0.0, correlation, np.ones(1))
    return error if kept == group_size else 0.5 + (error - 0.5) * kept / group_size
