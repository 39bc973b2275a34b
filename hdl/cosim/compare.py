"""Judges what a simulator saw."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..design.top import Top
from ..lib.ports import Bits, Field
from .traffic import Observation, Traffic

UNKNOWN = 2
LISTED_MISMATCHES = 20
_FEWEST_TIMED = 3


@dataclass(frozen=True)
class Mismatch:
    """One value that differs from the model's.

    Attributes
    ----------
    vector, layer, unit
        Counted from 0. `layer` is None for the result on the core's port, and `unit` is None for a
        class index and for the port's padding.
    expected, actual
        +1 or -1 for a bit; else a score or a class index. `actual` is None for X or Z.
    """

    vector: int
    layer: int | None
    unit: int | None
    expected: int
    actual: int | None

    def __str__(self) -> str:
        place = "output" if self.layer is None else f"layer {self.layer}"
        unit = "" if self.unit is None else f", unit {self.unit}"
        actual = "X" if self.actual is None else self.actual
        return f"vector {self.vector}, {place}{unit}: expected {self.expected}, got {actual}"


def parse_digits(values: list[str], width: int) -> Bits:
    """Binary numbers as rows of 0, 1 and UNKNOWN."""
    digits = np.frombuffer("".join(values).encode(), np.uint8).reshape(len(values), width)
    return np.asarray(np.minimum(digits[:, ::-1] - ord("0"), UNKNOWN), np.uint8)


@dataclass(frozen=True)
class Comparison:
    """One layer's outputs, or the core's results, beside the model's. `actual` may be shorter."""

    layer: int | None
    field: Field
    expected: Bits
    actual: Bits
    is_index: bool = False

    def wrong_vectors(self) -> NDArray[np.intp]:
        count = min(len(self.expected), len(self.actual))
        return np.flatnonzero((self.expected[:count] != self.actual[:count]).any(axis=1))

    def mismatches(self, vector: int) -> Iterator[Mismatch]:
        if vector >= len(self.actual):
            return
        rows = np.stack([self.expected[vector], self.actual[vector]])
        values = self.field.decode(rows)
        if self.field.width == 1 and not self.is_index:
            values = 2 * values - 1
        units = rows[:, : self.field.bits].reshape(2, self.field.count, self.field.width)
        for unit in np.flatnonzero((units[0] != units[1]).any(axis=1)).tolist():
            expected, actual = values[:, unit].tolist()
            known = UNKNOWN not in units[1, unit]
            place = None if self.is_index else unit
            yield Mismatch(vector, self.layer, place, expected, actual if known else None)
        if (padding := rows[1, self.field.bits :]).any():
            yield Mismatch(vector, self.layer, None, 0, None if UNKNOWN in padding else 1)


def stream_faults(seen: Observation, traffic: Traffic) -> Iterator[str]:
    """Each way in which the core broke the rules of its streams, or lost count."""
    vectors = len(traffic.stalls)
    results = [offer for offer in seen.offers if offer.ready]
    if seen.unknown_handshakes:
        yield f"tready or tvalid is X in clock {seen.unknown_handshakes[0]}"
    if len(results) != vectors:
        yield f"{vectors} vectors gave {len(results)} results"
    for index, values in seen.layers.items():
        if len(values) != vectors:
            yield f"{vectors} vectors passed layer {index} {len(values)} times"
    for offer, following in pairwise(seen.offers):
        held = (following.clock - 1, following.last, following.data)
        if not offer.ready and held != (offer.clock, offer.last, offer.data):
            yield f"a result was withdrawn or changed after clock {offer.clock}, before being taken"
            break
    for vector, (offer, last) in enumerate(zip(results, traffic.lasts, strict=False)):
        if offer.last != str(last):
            yield f"vector {vector}: expected tlast {last}, got {offer.last}"
            break


def measured_timing(seen: Observation, traffic: Traffic, top: Top) -> tuple[int | None, int | None]:
    """The first vector's latency, and the clocks between results before the first pause."""
    clocks = [offer.clock for offer in seen.offers if offer.ready][: traffic.steady]
    if len(seen.beats_taken) < top.beats or not clocks:
        return None, None
    latency = clocks[0] - seen.beats_taken[top.beats - 1]
    is_timed = len(clocks) == traffic.steady >= _FEWEST_TIMED
    return latency, clocks[-1] - clocks[-2] if is_timed else None


def timing_faults(top: Top, latency: int | None, cycles: int | None) -> Iterator[str]:
    """Where what `measured_timing` gave is not what the core states."""
    yield from clock_faults("latency", latency, top.latency)
    yield from clock_faults("time between results", cycles, top.cycles_per_vector)


def clock_faults(name: str, measured: int | None, stated: int) -> Iterator[str]:
    if measured not in (None, stated):
        yield f"the {name} should be {stated} clocks, but is {measured}"
