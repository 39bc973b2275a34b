"""Lets units with equal or opposite weights share a stored row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import Network


class Rows(NamedTuple):
    """A layer's stored rows, each of which is compared with up to `taps` thresholds.

    Attributes
    ----------
    owners
        For each row, the unit whose weights it holds.
    slots
        For each unit, row * taps + tap.
    opposite
        For each unit, whether its weights are the opposite of its row's.
    """

    owners: NDArray[np.intp]
    slots: NDArray[np.intp]
    opposite: NDArray[np.bool_]


def gives_scores(network: Network, index: int) -> bool:
    return network.output != "bits" and index == len(network.layers) - 1


def assign_rows(network: Network, index: int, taps: int) -> Rows:
    """A layer that gives scores has a row for each unit, since a score needs an adder anyway."""
    layer = network.layers[index]
    if taps == 1 or gives_scores(network, index):
        units = np.arange(layer.units)
        return Rows(units, units * taps, np.zeros(layer.units, bool))
    owners: list[int] = []
    slots: list[int] = []
    free: dict[int, int] = {}
    for unit, row in enumerate(layer.distinct_rows.row.tolist()):
        if free.get(row, 0) % taps == 0:
            free[row] = len(owners) * taps
            owners.append(unit)
        slots.append(free[row])
        free[row] += 1
    sign = layer.distinct_rows.sign
    return Rows(np.array(owners), np.array(slots), sign != sign[owners][np.array(slots) // taps])
