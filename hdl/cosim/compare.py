"""Compares what a simulator saw with what the stimulus expects, for any core."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim.model.fields import Bits, Field
from ..buses.bus import Bus
from ..buses.traffic import Observation
from ..design.stimulus import ANY_BIT, CheckedRule, Script, Stimulus, timed_intervals

UNKNOWN = 2
"""Stands among the bits that were seen for an X or a Z."""
LISTED_VALUES = 20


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


@dataclass(frozen=True)
class Findings:
    """The outcome of a comparison.

    Attributes
    ----------
    mismatches, wrong_values
        How many vectors had a wrong bit anywhere, and the first few wrong values.
    faults
        Broken rules of the data sheet, and timing that is not as stated.
    probed
        False if only the ports were compared.
    """

    mismatches: int
    wrong_values: tuple[WrongValue, ...]
    faults: tuple[str, ...]
    probed: bool = False
    timing: Timing = dataclasses.field(default_factory=Timing)
    checks: tuple[CheckedRule, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.mismatches and not self.faults

    def then(self, later: "Findings") -> "Findings":
        """The findings of a `later` run, with these mismatches added."""
        listed = (self.wrong_values + later.wrong_values)[:LISTED_VALUES]
        return replace(later, mismatches=self.mismatches + later.mismatches, wrong_values=listed)


def compare(readings: Sequence[Readings], faults: Sequence[str], first: int = 0) -> Findings:
    """Find the wrong values, and number their vectors from `first`.

    Those of one vector stand in the order of `readings`, so that a cause comes before its effects.
    """
    wrong = np.unique(np.concatenate([each.wrong_vectors() for each in readings])).tolist()
    values = (v for vector in wrong for each in readings for v in each.wrong_values(vector))
    listed = (v._replace(vector=first + v.vector) for v in islice(values, LISTED_VALUES))
    return Findings(len(wrong), tuple(listed), tuple(faults))


def judge(
    bus: Bus, script: Script, seen: list[Observation], stated: Mapping[str, object], first: int = 0
) -> Findings:
    """Judge the scenes up to the first that fails, since it leaves the core in an unknown state.

    `stated` has the timing to hold the core to, by the names in `Timing`. Vectors are numbered
    from `first`.
    """
    played = 0
    timing, faults = _measure_timing(bus, script.scenes[0].stimulus, seen[0], stated)
    for (check, stimulus), observed in zip(script.scenes, seen, strict=False):
        findings = _judge_scene(bus, stimulus, observed, first)
        first, played = first + len(stimulus.results), played + 1
        if not findings.passed:
            symptoms = findings.faults or ["a value is wrong"] * bool(check)
            faults += (f"{check.complaint}; {each}" if check else each for each in symptoms)
            break
    probed = any(name not in bus.core.flags for name in seen[0].probes)
    checks = script.coverage(played)
    return replace(findings, faults=tuple(faults), probed=probed, timing=timing, checks=checks)


def _judge_scene(bus: Bus, stimulus: Stimulus, seen: Observation, first: int) -> Findings:
    core, count = bus.core, len(stimulus.results)
    readings, faults = [], [seen.breach] if seen.breach else []
    for number, (result, last) in enumerate(
        zip(seen.results, stimulus.traffic.lasts, strict=False)
    ):
        if result.last != str(last):
            expected_last = f"expected {bus.last_name} {last}"
            faults.append(f"vector {first + number}: {expected_last}, got {result.last}")
            break
    for probe in (probe for probe in core.probes if probe.name in seen.probes):
        words = seen.probes[probe.name]
        if len(words) != (wanted := count * probe.words) and not seen.breach:
            faults.append(f"the {probe.name} probe should show {wanted} words, not {len(words)}")
        if count:
            whole = words[: len(words) - len(words) % probe.words]
            actual = parse_digits(whole, len(probe.out)).reshape(-1, probe.field.bits)
            readings.append(Readings(probe.name, probe.field, stimulus.probes[probe.name], actual))
    expected = stimulus.results.reshape(count, core.gives.bits)
    padded = np.pad(expected, ((0, 0), (0, bus.output_bits - core.gives.bits)))
    results = parse_digits([result.data for result in seen.results], bus.output_bits)
    return compare([*readings, Readings(None, core.gives, padded, results)], faults, first)


def parse_digits(values: list[str], width: int) -> Bits:
    """Turn binary numbers into rows of 0, 1 and UNKNOWN."""
    digits = np.frombuffer("".join(values).encode(), np.uint8).reshape(len(values), width)
    return np.asarray(np.minimum(digits[:, ::-1] - ord("0"), UNKNOWN), np.uint8)


def _measure_timing(
    bus: Bus, opening: Stimulus, seen: Observation, stated: Mapping[str, object]
) -> tuple[Timing, list[str]]:
    """Time the opening scene, and complain of each figure that is not as stated."""
    clocks = {"beat": seen.beats_taken, "result": [result.clock for result in seen.results]}
    measured, faults = {}, []
    for interval in timed_intervals(bus, opening.traffic):
        transfers = interval.start, interval.end
        if all(number < len(clocks[kind]) for kind, number in transfers):
            start, end = (clocks[kind][number] for kind, number in transfers)
            measured[interval.attribute] = end - start
            if (promised := stated.get(interval.attribute)) not in (None, end - start):
                faults.append(interval.complaint(promised, end - start))
    return Timing(**measured), faults


def _differing(expected: Bits, actual: Bits) -> NDArray[np.bool_]:
    return np.asarray((expected != actual) & (expected != ANY_BIT))
