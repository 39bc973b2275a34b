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
from ..words import slices
from .binomial import Floats
from .hebbian import PairModel, majority_bias, majority_mean, neuron_error_at, window

# Samples times counter states: the most in all (about half a second), and in one array.
_MOST_ENTRIES, _ENTRIES_AT_ONCE = 1 << 24, 1 << 18
# In a pair, each sample's own correlation costs milliseconds.
_LARGEST_SATURATING_GROUP = 64

# After 8 S^2 later samples, less than 1e-17 of a sample's correlation is left.
_HORIZON = 8
# A walk of M steps strays 12 sqrt(M) with a chance below 1e-31.
_REACH = 12


class HebbianModel(NamedTuple):
    """N-1, or N-2L-1 with grouped labels, where each row stores `group_size` samples."""

    inputs: int
    pairs: int | None
    group_size: int
    k: float
    faults: Faults
    counter_bits: int | None

    def exact_error(self) -> float | None:
        """The exact mean error, or None if computing it would take too long."""
        size, bits, faults = self.group_size, self.counter_bits, self.faults
        if bits is None or not _saturates(bits, size):
            rho = np.array([majority_bias(size)])
            return self._error(faults.mean_weight(majority_mean(size)), rho, np.ones(1))
        if self.pairs and size > _LARGEST_SATURATING_GROUP:
            return None
        if (traces := _counter_traces(bits, size)) is None:
            return None
        mean_weight, rhos = traces
        shares = np.ones(len(rhos))
        if forgotten := size - len(rhos):
            rhos, shares = np.append(rhos, 0.0), np.append(shares, forgotten)
        return self._error(faults.mean_weight(mean_weight), rhos, shares)

    def rough_error(self) -> float:
        """A quick estimate, as if weights had mean 0 and counters held only their last samples."""
        size, bits = self.group_size, self.counter_bits
        kept = size if bits is None else min(size, 4**bits // 3)
        error = self._error(0.0, np.array([majority_bias(kept)]), np.ones(1))
        return error if kept == size else 0.5 + (error - 0.5) * kept / size

    def _error(self, mean_weight: float, rhos: Floats, counts: Floats) -> float:
        """The mean error, if so many samples have each of these correlations before the faults."""
        rhos = rhos * self.faults.correlation()
        if self.pairs is None:
            return float((neuron_error_at(self.inputs, rhos) * counts).sum() / counts.sum())
        edges, shares = window(self.inputs, self.group_size, self.k), counts / counts.sum()
        return PairModel(self.inputs, self.pairs, edges, mean_weight, rhos, shares).mean_error()


def _saturates(counter_bits: int, samples: int) -> bool:
    """Whether saturation can change a weight often enough for a float to show it."""
    top = 1 << (counter_bits - 1)
    return samples > top and _REACH**2 * samples > top**2


def _counter_traces(counter_bits: int, samples: int) -> tuple[float, Floats] | None:
    """A saturating counter's mean weight, and its correlation with each sample, the latest first.

    Samples older than those listed have the correlation 0. None means that it would take too long.
    """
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
    for part in slices(ages, _ENTRIES_AT_ONCE // states):
        age = np.arange(part.start, part.stop)[:, None]
        # The distribution of the count before the sample, and the mean final weight that follows
        # from each count after it.
        before, after = idct(start * decay ** (samples - 1 - age)), idct(sign * decay**age)
        parts.append((before * (after[:, up] - after[:, down])).sum(axis=1) / 2)
    mean_weight = float(idct(sign * decay**samples)[states // 2 - 1])
    return mean_weight, np.clip(np.concatenate(parts), 0, 1)
