"""What a Hebbian counter of B bits remembers of each sample.

Its count takes fair steps among S = 2^B states and stays put at either end. The cosines
cos(pi j (s + 1/2) / S) are the eigenvectors of that chain, with eigenvalues cos(pi j / S), so
any number of steps is one cosine transform.
"""

from typing import NamedTuple

import numpy as np

from .binomial import Floats

# Ages times states: about half a second.
_MOST_ENTRIES, _ENTRIES_AT_ONCE = 1 << 24, 1 << 18
# After 8 S^2 later samples, less than 1e-17 of a sample's trace is left.
_HORIZON = 8
# A walk of M steps strays 12 sqrt(M) with a chance below 1e-31.
_REACH = 12


class Traces(NamedTuple):
    """The mean weight, and its correlation with the vote of each sample from the last back.

    Samples older than those listed have left no trace.
    """

    mean_weight: float
    correlations: Floats


def saturates(counter_bits: int | None, samples: int) -> bool:
    """Whether saturation can change a weight often enough for a float to show it."""
    if counter_bits is None:
        return False
    top = 1 << (counter_bits - 1)
    return samples > top and _REACH**2 * samples > top**2


def remembered(counter_bits: int | None, samples: int) -> int:
    """Roughly how many of the last samples decide a weight."""
    return samples if counter_bits is None else min(samples, 4**counter_bits // 3)


def counter_traces(counter_bits: int, samples: int) -> Traces | None:
    """None if that would take too long."""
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
        # The law of the count before the sample, and the mean final weight from each count after.
        before, after = idct(start * decay ** (samples - 1 - age)), idct(sign * decay**age)
        parts.append((before * (after[:, up] - after[:, down])).sum(axis=1) / 2)
    mean_weight = float(idct(sign * decay**samples)[states // 2 - 1])
    return Traces(mean_weight, np.clip(np.concatenate(parts), 0, 1))
