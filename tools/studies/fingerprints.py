"""Fingerprints: cells of a few milliseconds whose results show whether two runs compute alike.

A changed rule, fault or search gives them other results, and so may a floating-point rule on
another type of CPU. Studies store a fingerprint by its label, so a changed one needs a new label.
"""

from collections.abc import Iterable
from typing import Any

from ...sim import shatter
from ...sim.shattering.backprop import Backprop
from .cells import Cell
from .points import Point, Row, Value, measure_point

# Each network is overloaded, so that its errors depend on every detail of its rule.
_SIZES: dict[Value, Point] = {
    "exact": {"inputs": 5, "samples": 24, "trials": 16},
    "ste": {"inputs": 31, "samples": 48, "trials": 2},
    "bp": {"inputs": 47, "samples": 160, "trials": 6, "sweeps": 40},
    "anneal": {"inputs": 47, "samples": 240, "trials": 4, "sweeps": 40},
    "sbpi": {"inputs": 47, "samples": 160, "trials": 6, "sweeps": 40},
}
_DEFAULT_SIZE: Point = {"inputs": 70, "samples": 36, "trials": 200}
# The options that choose which code runs, with the value that stands for any but the default.
_SWITCHES: Point = {
    "pairs": 2,
    "free_rows": True,
    "counter_bits": 2,
    "weight_flips": 0.1,
    "stuck_at_0": 0.1,
    "stuck_at_1": 0.1,
    "input_flips": 0.1,
    "margin": 3,
}
# A fixed list, since a column that is added later must not make stored studies look different.
_COMPARED = (
    *("capacity", "capacity_low", "capacity_high", "counting", "sauer"),
    *("success", "success_low", "success_high", "mean_error", "stderr", "exact_mean_error"),
)
_SEARCH: Point = {"inputs": 255, "epsilon": 0.02, "trials": 200}


def fingerprints_for(points: Iterable[Point]) -> list[Cell]:
    """A fingerprint for each rule, network and fault among the grid points, and for a search."""
    kinds: dict[str, Point] = {}
    searches = False
    for point in points:
        searches |= "samples" not in point
        kind: dict[str, Value] = {"rule": "hebb"}
        kind |= {key: point[key] for key in ("rule", "label_model") if key in point}
        kind |= {key: value for key, value in _SWITCHES.items() if key in point}
        words = (key if key in _SWITCHES else str(value) for key, value in kind.items())
        kinds[" ".join(words)] = kind
    sized: dict[str, Point] = {
        label: {**_SIZES.get(kind["rule"], _DEFAULT_SIZE), **kind} for label, kind in kinds.items()
    }
    if searches:
        sized["the search"] = _SEARCH
    return [Cell("fingerprint", _measure_briefly, point, label) for label, point in sized.items()]


def _measure_briefly(**options: Any) -> Row:
    row = measure_point(**options)
    return {key: row[key] for key in _COMPARED if key in row}


def _shatter_briefly(**resources: Any) -> Any:
    linear = shatter(inputs=2, hidden=0, updates=2000, subsets=8, **resources)
    square, parity = [[0, 0], [0, 1], [1, 0], [1, 1]], [1, -1, -1, 1]
    weights = Backprop(2, hidden=3, updates=200).final_weights(square, parity)
    # Sorted, since their layout in memory is no result.
    return [list(linear.witness.indices), sorted(weights.ravel().tolist())]


BACKPROP_FINGERPRINT = Cell("backprop-fingerprint", _shatter_briefly, {}, "backprop")
