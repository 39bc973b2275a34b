"""Fingerprints: cells of a few milliseconds whose results show whether two runs compute alike.

A changed rule, fault or search gives them other results, and so may a floating-point rule on
another type of CPU. Studies store a fingerprint by its label, so a changed one needs a new label.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import update_wrapper
from typing import Any, cast

from ...sim import Network, random_samples, shatter
from ...sim.functions import UserFunctionError
from ...sim.model.bits import pack
from ...sim.shattering.backprop import Backprop
from .cells import Cell, canonical, digest
from .own_values import OwnValue, own_values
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
    "fresh_error",  # Only a teacher's rows have it.
)
_OWN_SAMPLES = 32  # For each pair, where the study has no sizes.
_SEARCH: Point = {"inputs": 255, "epsilon": 0.02, "trials": 200}


def fingerprints_for(points: Iterable[Point]) -> list[Cell]:
    """A fingerprint for each rule, network, fault and own value of the points, and for a search."""
    points = list(points)
    kinds: dict[str, Point] = {}
    searches = False
    for point in points:
        searches |= "samples" not in point
        if "rule" in own_values(point):
            continue
        kind: dict[str, Value] = {"rule": "hebb"}
        kind |= {key: point[key] for key in ("rule", "label_model") if key in point}
        if "patterns" in point and "patterns" not in own_values(point):
            kind["patterns"] = point["patterns"]
        kind |= {key: value for key, value in _SWITCHES.items() if key in point}
        words = (key if key in _SWITCHES else str(value) for key, value in kind.items())
        kinds[" ".join(words)] = kind
    sized: dict[str, Point] = {
        label: {**_SIZES.get(kind["rule"], _DEFAULT_SIZE), **kind} for label, kind in kinds.items()
    }
    if searches:
        sized["the search"] = _SEARCH
    ours = [Cell("fingerprint", _measure_briefly, point, label) for label, point in sized.items()]
    return [*_own_fingerprints(points), *ours]


def _own_fingerprints(points: Iterable[Point]) -> Iterator[Cell]:
    """For each value of the user's own: its digest, and two trials for what that cannot see.

    A function may suit no other network than the study's, so the trials use the smallest of those.
    """
    users: dict[tuple[str, OwnValue], list[Point]] = {}
    for point in points:
        for item in own_values(point).items():
            users.setdefault(item, []).append(point)
    for key, value in users:
        arguments = {"key": key, "value": value}
        yield Cell("digest", _digest, arguments, f"{key} = {value}", (key, value))
    for (key, value), candidates in users.items():
        point = min(candidates, key=_order)
        samples = cast(int, point.get("pairs", 1)) * min(cast(int, point["inputs"]), _OWN_SAMPLES)
        brief = {"samples": samples, **point, "trials": 2}
        yield Cell(f"own {key}", _measure_own, brief, f"the {key} {value}", (key, value))


def _order(point: Point) -> tuple[Any, ...]:
    """The smallest network first, and there the most samples, which show a change best."""
    samples = cast(int, point.get("samples", 0))
    others = len(own_values(point))  # Another function would bring in its changes too.
    return others, point["inputs"], point.get("pairs", 0), -samples, canonical(point)


def _digest(value: OwnValue, **_: object) -> str:
    return value.digest


def _measure_own(**options: Any) -> dict[str, object]:
    """Refuse a function that does not repeat, since its study could never be resumed."""
    first, second = _observed(**options), _observed(**options)
    for key, value in sorted(own_values(options).items()):  # A rule depends on its patterns.
        if first.get(key) != second.get(key):
            raise UserFunctionError(
                f"the {key} {value} gave two different results for the same trial, so its study "
                "could not be repeated or resumed; draw only from rng, and keep no state"
            )
    return first


def _observed(**options: Any) -> dict[str, object]:
    """Errors say little in so few trials, so what a user's function returns counts too."""
    drawn: list[object] = []
    layers: list[object] = []
    if isinstance(rule := options.get("rule"), OwnValue):

        def recording(*arguments: object) -> object:
            network = rule.content.function(*arguments)
            for layer in network.layers if isinstance(network, Network) else ():
                layers.append(digest([pack(layer.weights).tolist(), layer.thresholds.tolist()]))
            return network

        # It is wrapped so that messages still name the user's line.
        function = update_wrapper(recording, rule.content.function)
        options["rule"] = replace(rule.content, function=function)
    row = _measure_briefly(**options)
    patterns = options.get("patterns")
    if row and isinstance(patterns, OwnValue) and patterns.content.function:
        size, seed = (options["inputs"], options["samples"]), options.get("seed", 0)
        for trial in range(options["trials"]):
            x, y = random_samples(*size, seed=seed, trial=trial, patterns=patterns.content)
            drawn.append(hashlib.sha256(x.tobytes() + y.tobytes()).hexdigest())
    return {"row": row, "rule": layers, "patterns": drawn}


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
