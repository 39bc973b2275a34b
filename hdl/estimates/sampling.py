"""Stands a part of a large layer in for the whole, since planning all of it takes seconds."""

from dataclasses import dataclass
from math import log2

import numpy as np

from ...sim import Layer, Network
from ...sim.bits import Signs
from ..plan.pruning import PrunedLayer, prune
from ..plan.sharing import nearest_reference

_PLANNED_WEIGHTS = 6_000
_FEWEST_IN_SAMPLE = 2_048
_MOST_ROWS = 64
_MOST_INPUTS = 1_024
_FEWEST_INPUTS = 32
# More inputs and more rows each share better. Fitted to whole plans of random layers.
_INPUTS_EXPONENT = -0.045
_ROWS_EXPONENT = -0.04


@dataclass(frozen=True)
class Sample:
    """A layer to plan. The real one is `scale` times as large, with `doublings` more fan-in."""

    layer: PrunedLayer
    scale: float = 1.0
    doublings: float = 0.0
    whole: bool = True


def sample_layers(network: Network) -> list[Sample]:
    layers = prune(network)
    sizes = [len(_rows(layer)) * len(layer.positions) for layer in layers]
    share = _PLANNED_WEIGHTS / max(sum(sizes), 1)
    budgets = [max(int(size * share), _FEWEST_IN_SAMPLE) for size in sizes]
    return [
        Sample(layer)
        if size <= budget and min(size, len(layer.positions)) <= _MOST_INPUTS
        else _sample(layer, budget)
        for layer, size, budget in zip(layers, sizes, budgets, strict=True)
    ]


def _rows(pruned: PrunedLayer) -> list[int]:
    return sorted(set(pruned.layer.distinct_rows.row[pruned.computed].tolist()))


def _sample(pruned: PrunedLayer, budget: int) -> Sample:
    distinct, rows = pruned.layer.distinct_rows, _rows(pruned)
    inputs = len(pruned.positions)
    kept_rows = _spread(rows, min(_MOST_ROWS, budget // min(inputs, _FEWEST_INPUTS)))
    kept_inputs = _spread(pruned.positions.tolist(), min(_MOST_INPUTS, budget // len(kept_rows)))
    units = np.flatnonzero(pruned.computed & np.isin(distinct.row, kept_rows))
    weights = pruned.layer.weights[units][:, kept_inputs]
    wider, taller = inputs / len(kept_inputs), len(rows) / len(kept_rows)
    # Scaled as the fields' spread is, and kept within reach so that no unit turns constant.
    thresholds = np.round(pruned.thresholds[units] / wider**0.5)
    thresholds = thresholds.clip(-len(kept_inputs), len(kept_inputs) - 1)
    part = Network([Layer(weights, thresholds)], "scores" if pruned.gives_scores else "bits")

    scale = _counted_bits(distinct.weights[rows][:, pruned.positions])
    scale /= _counted_bits(distinct.weights[kept_rows][:, kept_inputs])
    if len(rows) > 1:
        scale *= wider**_INPUTS_EXPONENT * taller**_ROWS_EXPONENT
    return Sample(prune(part)[0], scale, log2(wider), whole=False)


def _spread(items: list[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _counted_bits(rows: Signs) -> float:
    """The bits that go into a layer's adders, before any is shared."""
    inputs = rows.shape[1]
    differing = (rows != nearest_reference(rows)).sum(axis=1)
    return float(inputs + (np.minimum(differing, inputs - differing) + log2(inputs)).sum())
