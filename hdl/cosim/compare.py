"""Compares what a simulator saw with what the stimulus expects, for any core."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.model.fields import Bits, Field
from ..buses.bus import Bus
from ..buses.traffic import Observation, Traffic
from ..design.design import ANY_BIT, Stimulus
from ..lib.core import Core

UNKNOWN = 2
"""Stands among the bits that were seen for an X or a Z."""
_LISTED_VALUES = 20
_FEWEST_TIMED = 3


class WrongValue(NamedTuple):
    """A value that differs from the model's, at the named `probe` or, with None, in the result.

    `place` counts the values of the field, and is None for a class index and for padding.
    `actual` is None for X or Z.
    """

    vector: int
    probe: str | None
    place: int | None
    expected: int
    actual: int | None


class Timing(NamedTuple):
    """Clocks as `Core` states them. Each is None where it could not be measured."""

    latency: int | None = None
    cycles_per_vector: int | None = None
    cycles_per_sample: int | None = None


@dataclass(frozen=True)
class Readings:
    """The rows seen at one probe, or the results, beside the model's. `actual` may be shorter."""

    probe: str | None
    field: Field
    expected: Bits
    actual: Bits

    def wrong_vectors(self) -> NDArray[np.intp]:
        count = min(len(self.expected), len(self.actual))
        return np.flatnonzero(_differing(self.expected[:count], self.actual[:count]).any(axis=1))

    def wrong_values(self, vector: int) -> Iterator[WrongValue]:
        if vector >= len(self.actual):
            return
        field, rows = self.field, np.stack([self.expected[vector], self.actual[vector]])
        values = field.decode(rows)
        wanted, seen = rows[:, : field.bits].reshape(2, field.count, field.width)
        for place in np.flatnonzero(_differing(wanted, seen).any(axis=1)).tolist():
            expected, actual = values[:, place].tolist()
            where = vector, self.probe, None if field.kind == "index" else place
            yield WrongValue(*where, expected, None if UNKNOWN in seen[place] else actual)
        if (padding := rows[1, field.bits :]).any():
            yield WrongValue(vector, self.probe, None, 0, None if UNKNOWN in padding else 1)


class Findings:
    """The outcome of a comparison.

    Attributes
    ----------
    mismatches, wrong_values
        How many vectors had a wrong bit anywhere, and the first few wrong values. Those of one
        vector stand in the order of `readings`, so that a cause comes before its effects.
    faults
        Broken stream rules, lost results, and timing that is not as stated.
    probed
        False if only the results were compared.
    """

    def __init__(self, readings: list[Readings], faults: Sequence[str], timing: Timing) -> None:
        wrong = np.unique(np.concatenate([each.wrong_vectors() for each in readings])).tolist()
        values = (v for vector in wrong for each in readings for v in each.wrong_values(vector))
        self.mismatches, self.wrong_values = len(wrong), tuple(islice(values, _LISTED_VALUES))
        self.faults, self.timing = tuple(faults), timing
        self.passed = not wrong and not faults
        self.probed = any(each.probe for each in readings)


def judge(bus: Bus, stimulus: Stimulus, seen: Observation, *, check_timing: bool) -> Findings:
    """Compare each probe and the results with `stimulus`, and check the streams' rules."""
    core, traffic = bus.core, stimulus.traffic
    readings, faults = [], list(stream_faults(seen, traffic))
    for probe in (probe for probe in core.probes if probe.name in seen.probes):
        words, expected = seen.probes[probe.name], stimulus.probes[probe.name]
        if len(words) != (wanted := len(expected) * probe.words):
            faults.append(f"the {probe.name} probe should show {wanted} words, not {len(words)}")
        whole = words[: len(words) - len(words) % probe.words]
        actual = parse_digits(whole, len(probe.out)).reshape(-1, probe.field.bits)
        readings.append(Readings(probe.name, probe.field, expected, actual))
    padded = np.pad(stimulus.results, ((0, 0), (0, bus.output_bits - core.gives.bits)))
    results = parse_digits([result.data for result in seen.results], bus.output_bits)
    readings.append(Readings(None, core.gives, padded, results))

    timing = _measured_timing(core, seen, traffic)
    names = "latency", "time between results", "time between samples"
    stated = core.latency, core.cycles_per_vector, core.cycles_per_sample
    for name, measured, clocks in zip(names, timing, stated, strict=True):
        if check_timing and measured not in (None, clocks):
            faults.append(f"the {name} should be {clocks} clocks, but is {measured}")
    return Findings(readings, faults, timing)


def parse_digits(values: list[str], width: int) -> Bits:
    """Turn binary numbers into rows of 0, 1 and UNKNOWN."""
    digits = np.frombuffer("".join(values).encode(), np.uint8).reshape(len(values), width)
    return np.asarray(np.minimum(digits[:, ::-1] - ord("0"), UNKNOWN), np.uint8)


def stream_faults(seen: Observation, traffic: Traffic) -> Iterator[str]:
    """Describe each way in which the core broke the rules of its streams, or lost count."""
    vectors, results = len(traffic.stalls), seen.results
    if seen.unknown_handshakes:
        yield f"tready or tvalid is X in clock {seen.unknown_handshakes[0]}"
    if len(results) != vectors:
        yield f"{vectors} vectors gave {len(results)} results"
    for offer, following in pairwise(seen.offers):
        held = (following.clock - 1, following.last, following.data)
        if not offer.ready and held != (offer.clock, offer.last, offer.data):
            yield f"a result was withdrawn or changed after clock {offer.clock}, before being taken"
            break
    for vector, (offer, last) in enumerate(zip(results, traffic.lasts, strict=False)):
        if offer.last != str(last):
            yield f"vector {vector}: expected tlast {last}, got {offer.last}"
            break


def _measured_timing(core: Core, seen: Observation, traffic: Traffic) -> Timing:
    """Time the vectors and samples with which the traffic opens, before its first pause."""

    def interval(clocks: list[int], count: int) -> int | None:
        is_timed = len(clocks) >= count >= _FEWEST_TIMED
        return clocks[count - 1] - clocks[count - 2] if is_timed else None

    taken = seen.beats_taken[core.beats - 1 :: core.beats]
    answered = [result.clock for result in seen.results]
    if not taken or not answered:
        return Timing()
    return Timing(
        answered[0] - taken[0],
        interval(answered, traffic.timed_results),
        interval(taken[traffic.timed_results :], traffic.timed_samples),
    )


def _differing(expected: Bits, actual: Bits) -> NDArray[np.bool_]:
    return np.asarray((expected != actual) & (expected != ANY_BIT))
