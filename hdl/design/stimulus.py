"""What co-simulation and the exported testbench play to a core, and what they expect of it.

A run is a list of scenes. The first holds the vectors that test the arithmetic. Each later one is a
case of a `Check`, which tests one promise of the data sheet.
"""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...sim.model.fields import Bits
from ..buses.bus import Bus
from ..buses.traffic import Traffic

ANY_BIT = 3
"""Stands among expected bits for one that may have any value."""
# The checks may take this share of the clocks that the vectors take.
_CHECKS_SHARE = 0.3
_FEWEST_TIMED = 3


@dataclass(frozen=True)
class Stimulus:
    """Traffic, and what a correct core shows in return: a row of bits for each of its results.

    `probes` holds those rows for each probe that is to be checked, by its name.
    """

    traffic: Traffic
    probes: Mapping[str, Bits] = field(default_factory=dict)
    results: Bits = field(default_factory=lambda: np.zeros((0, 0), np.uint8))


def joined(parts: Iterable[Stimulus]) -> Stimulus:
    """One part after another, with no pause between them."""
    first, *others = parts
    traffic = Traffic.joined([each.traffic for each in (first, *others)])
    if not (answered := [each for each in (first, *others) if len(each.results)]):
        return Stimulus(traffic)
    probes = {n: np.concatenate([each.probes[n] for each in answered]) for n in answered[0].probes}
    return Stimulus(traffic, probes, np.concatenate([each.results for each in answered]))


@dataclass(frozen=True, eq=False)
class Check:
    """A promise of the data sheet, and the cases that test it.

    Attributes
    ----------
    name, rule
        What the cases do, and what the core must do then.
    cases
        Each makes one scene, which starts and ends with an idle core. The most revealing are first.
    is_essential
        Whether the first case runs however long it takes.
    turns
        How many cases it may choose for each one of the other checks.
    """

    name: str
    rule: str
    cases: Sequence[Callable[[], Stimulus]]
    is_essential: bool = True
    turns: int = 1

    @property
    def complaint(self) -> str:
        return f"broken rule: {self.rule} ({self.name})"


@dataclass(frozen=True)
class CheckedRule:
    """How far a co-simulation tested one promise of the data sheet.

    Attributes
    ----------
    name : str
        What the core was put through, such as "reset in mid-vector".
    cases, most : int
        How many cases of that ran, and how many there are. Fewer run if the core is slow to
        simulate, and none runs after a failure.
    """

    name: str
    cases: int
    most: int


class Effort(NamedTuple):
    """How much a run does after its vectors.

    Attributes
    ----------
    spare
        The clocks that the checks get beyond their share of the vectors' clocks.
    batches
        How many cases there are of each check that draws random vectors, networks or samples.
    is_hurried
        Whether even the first case of a reset or a stall runs only if there is time for it.
    """

    spare: float
    batches: int
    is_hurried: bool = False


class Scene(NamedTuple):
    """A case of `check` or, with None, the vectors that open a run."""

    check: Check | None
    stimulus: Stimulus


class Script(NamedTuple):
    """The scenes of a run, and all the checks that apply to its core."""

    scenes: list[Scene]
    checks: list[Check]

    def coverage(self, played: int) -> tuple[CheckedRule, ...]:
        """What the first `played` scenes test."""
        ran = [scene.check for scene in self.scenes[:played]]
        return tuple(CheckedRule(c.name, ran.count(c), len(c.cases)) for c in self.checks)


def write_script(
    cost: Callable[[Traffic], float], vectors: Stimulus, checks: Iterable[Check], spare: float
) -> Script:
    """Follow `vectors` with the cases that fit a share of their clocks, and `spare` more.

    The checks take turns to choose a case, and then each plays all of its own.
    """
    applying = [check for check in checks if check.cases]
    left = spare + _CHECKS_SHARE * cost(vectors.traffic)
    chosen: dict[str, list[Scene]] = {check.name: [] for check in applying}
    turns = [(n / c.turns, not c.is_essential, c, n) for c in applying for n in range(len(c.cases))]
    for *_, check, number in sorted(turns, key=lambda turn: turn[:2]):
        if len(scenes := chosen[check.name]) < number:  # An earlier case did not fit.
            continue
        case = check.cases[number]()
        if (clocks := cost(case.traffic)) <= left or (check.is_essential and not number):
            left -= clocks
            scenes.append(Scene(check, case))
    cases = (scene for scenes in chosen.values() for scene in scenes)
    return Script([Scene(None, vectors), *cases], applying)


def coverage_lines(coverage: Sequence[CheckedRule]) -> list[str]:
    """Say how many cases of each check ran, for the report and the testbench alike."""
    counts = [
        f"{each.name} {each.cases}" + f" of {each.most}" * (each.cases < each.most)
        for each in coverage
    ]
    unbroken = ", ".join(count.replace(" ", "~") for count in counts)
    lines = textwrap.wrap(
        unbroken, 96, initial_indent="Cases: ", subsequent_indent="  ", break_on_hyphens=False
    )
    return [line.replace("~", " ") for line in lines]


class Interval(NamedTuple):
    """Clocks that the data sheet states, as the `attribute` of `Core`, between two transfers.

    A transfer is "beat" or "result", and its number in the first scene.
    """

    attribute: str
    name: str
    start: tuple[str, int]
    end: tuple[str, int]

    def complaint(self, stated: object, measured: object) -> str:
        return f"the {self.name} should be {stated} clocks, but is {measured}"


def timed_intervals(bus: Bus, traffic: Traffic) -> list[Interval]:
    """What can be timed in the vectors and samples with which `traffic` opens."""
    if not bus.is_timed:
        return []
    core = bus.core
    results, samples, beats = traffic.timed_results, traffic.timed_samples, core.beats
    intervals = []
    if core.clocked:
        intervals.append(Interval("latency", "latency", ("beat", beats - 1), ("result", 0)))
    if core.clocked and results >= _FEWEST_TIMED:
        ends = ("result", results - 2), ("result", results - 1)
        intervals.append(Interval("cycles_per_vector", "time between results", *ends))
    if samples >= _FEWEST_TIMED:
        final = (results + samples) * beats - 1
        ends = ("beat", final - beats), ("beat", final)
        intervals.append(Interval("cycles_per_sample", "time between samples", *ends))
    return intervals
