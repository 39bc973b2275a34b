"""What it means for a sample to clear a margin.

A unit of the first layer is sure if its field is at least the margin away from its threshold, or if
no field could change its answer. A sample clears the margin if the network's answer is right
whatever the unsure units say. For N-1 that is a right answer with label * field >= margin.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, argument
from ..model.network import Network
from ..words import slices

_FIELDS_AT_ONCE = 1 << 22


def misses(
    network: Network, patterns: NDArray[Any], labels: NDArray[Any], margin: int
) -> NDArray[np.bool_]:
    """Whether each sample, whose label is +-1, fails to clear a margin of 1 or more."""
    first, last = network.layers[0], network.layers[-1]
    if len(network.layers) > 2 or last.units > 1 or first.convolution:
        raise InputError(
            f"{argument('margin')} is for a network with one output, at most one hidden layer and "
            "no convolution; leave it out"
        )
    can_change = (-first.reach <= first.thresholds) & (first.thresholds < first.reach)
    # Without a hidden layer, the one unit's answer is passed on.
    weights, threshold = (last.weights[0], last.thresholds[0]) if last is not first else ([1], 0)
    missed = np.empty(len(labels), bool)
    for part in slices(len(labels), _FIELDS_AT_ONCE // first.units):
        excess = first.fields(patterns[part]).astype(np.int64) - first.thresholds
        is_unsure = (np.abs(excess) < margin) & can_change
        votes = np.where(excess > 0, 1, -1) * weights
        worst = np.where(is_unsure, -labels[part, None], votes).sum(axis=1)
        missed[part] = (worst > threshold) != (labels[part] > 0)
    return missed


def usual_share(margin: int, inputs: int) -> float:
    """Roughly the share of a capacity that a margin leaves.

    Each sample rules out half of all neurons, and with a margin more. This compares the bits.
    """
    twice_the_chance = math.erfc(min(margin / math.sqrt(2 * inputs), 20))
    return 1 / (1 - math.log2(twice_the_chance))
