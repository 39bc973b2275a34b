"""What a folded core's memories hold for a network.

A lane counts the d inputs that differ from its row. For fan-in N and threshold t, the score is
N - t - 2d. A unit's entry holds a number c as its lowest bit, `odd`, and the rest, `offset`:

- for a bit, c = t - N, and the unit fires when c + 2d is negative;
- for a score, c = t - N - 1, and the score is the complement of c + 2d.

Padding is 0 in weights and inputs alike, so it never differs. An entry of 0 never fires.
"""

import numpy as np
from numpy.typing import NDArray

from ...sim import Network
from ..ports import to_integers
from .plan import FoldedPlan
from .sharing import assign_rows, gives_scores


def weight_words(network: Network, plan: FoldedPlan) -> list[int]:
    """One word for each clock of reading, with lane 0's bits lowest."""
    words: list[int] = []
    columns = np.arange(network.inputs)
    for index, (layer, each) in enumerate(zip(network.layers, plan.passes, strict=True)):
        rows = assign_rows(network, index, plan.task.taps)
        group, lane = np.divmod(np.arange(len(rows.owners)), each.lanes)
        stored = np.zeros((len(rows.owners), each.words * plan.width), np.uint8)
        stored[:, each.packing.positions(columns)] = layer.weights[rows.owners] > 0
        bits = np.zeros((each.groups, each.words, plan.lanes, plan.width), np.uint8)
        bits[group, :, lane] = stored.reshape(-1, each.words, plan.width)
        words += to_integers(bits.reshape(each.clocks, -1))
        columns = rows.slots
    return words


def threshold_words(network: Network, plan: FoldedPlan) -> list[int]:
    """One word for each group, with an entry for each tap of each lane."""
    task, words = plan.task, []
    for index, (layer, each) in enumerate(zip(network.layers, plan.passes, strict=True)):
        rows = assign_rows(network, index, task.taps)
        scoring = gives_scores(network, index)
        number = layer.thresholds.astype(np.int64) - layer.inputs - scoring
        # The opposite row differs in N - d inputs, which turns the comparison around.
        offset = np.where(rows.opposite, -(number >> 1) - layer.inputs - 1, number >> 1)
        values = {
            "odd": number * scoring,
            "offset": offset,
            "opposite": rows.opposite,
            "rank": ranks(network) if scoring else np.zeros_like(number),
        }
        entries = np.hstack(
            [
                values[name][:, None] >> np.arange(bits) & 1
                for name, bits in task.entry_fields.items()
            ]
        )
        bits = np.zeros((each.groups, plan.lanes * task.taps, task.entry_bits), np.uint8)
        bits[np.divmod(rows.slots, each.lanes * task.taps)] = entries
        words += to_integers(bits.reshape(each.groups, -1))
    return words


def ranks(network: Network) -> NDArray[np.intp]:
    """Each unit's place in the order in which the last layer's win a tie."""
    return np.argsort(network.tie_order or range(network.shape[-1]))
