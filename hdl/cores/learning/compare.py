"""Judges what a simulator saw of a learning core."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...cosim.compare import Comparison, parse_digits
from ...cosim.traffic import Observation
from ...lib.ports import Field, whole_bytes
from .options import LearningOptions
from .probes import watched_values
from .stimulus import Recall
from .traffic import expected_bits, in_probe_order


@dataclass(frozen=True)
class LearningMismatch:
    """One value that differs from the model's.

    Attributes
    ----------
    vector
        The recall that showed it, counted from 0.
    what
        "counter", "threshold", "hidden", "dropped" or "output".
    row, index
        For a counter, its pair (0 in N-1) and its input. For a threshold or a hidden bit, its pair
        and 0 or 1 within that. Otherwise None.
    expected, actual
        A number, or +1 or -1 for a unit's bit. `actual` is None for X or Z.
    """

    vector: int
    what: str
    row: int | None
    index: int | None
    expected: int
    actual: int | None

    def __str__(self) -> str:
        name = "hidden unit" if self.what == "hidden" else self.what
        place = name if self.row is None else f"row {self.row}, {name} {self.index}"
        actual = "X" if self.actual is None else self.actual
        return f"vector {self.vector}, {place}: expected {self.expected}, got {actual}"


class Findings:
    """Each watched value and the output, beside the model's."""

    def __init__(self, options: LearningOptions, recalls: list[Recall], seen: Observation) -> None:
        self._options = options
        self._comparisons: dict[str, Comparison] = {}
        self.faults: list[str] = []
        expected = expected_bits(options, recalls)
        for watched, words in zip(watched_values(options), seen.layers.values(), strict=False):
            name, field, each = watched
            if len(words) != each * len(recalls):
                self.faults.append(
                    f"the {name} probe should show {each * len(recalls)} words, not {len(words)}"
                )
            count = min(len(words) // each, len(recalls))
            actual = parse_digits(words[: count * each], watched.word_bits).reshape(
                count, field.bits
            )
            if name == "counter":
                actual = np.where(self._in_use(recalls)[:count], actual, expected[name][:count])
            self._comparisons[name] = Comparison(None, field, expected[name], actual)
        width = whole_bytes(1)
        results = parse_digits([offer.data for offer in seen.offers if offer.ready], width)
        padded = np.pad(expected["output"], ((0, 0), (0, width - 1)))
        self._comparisons["output"] = Comparison(None, Field(1, 1), padded, results)

    def _in_use(self, recalls: list[Recall]) -> NDArray[np.bool_]:
        """The bits of the counters that are neither padding nor in an empty row."""
        options, ones = self._options, np.ones(self._options.inputs, np.int32)
        sizes = [in_probe_order(options, np.outer(each.sizes, ones)) > 0 for each in recalls]
        return np.repeat(np.array(sizes), options.counter_bits, axis=1)

    def wrong_vectors(self) -> list[int]:
        wrong = (each.wrong_vectors().tolist() for each in self._comparisons.values())
        return sorted(set().union(*wrong))

    def mismatches(self, vector: int) -> Iterator[LearningMismatch]:
        for name, comparison in self._comparisons.items():
            for found in comparison.mismatches(vector):
                row, index = None, None
                if name == "counter":
                    row, index = self._counter_at(found.unit or 0)
                elif name in ("threshold", "hidden"):
                    row, index = divmod(found.unit or 0, 2)
                expected = self._meaning(name, found.expected)
                actual = None if found.actual is None else self._meaning(name, found.actual)
                yield LearningMismatch(vector, name, row, index, expected, actual)

    def _counter_at(self, position: int) -> tuple[int, int]:
        word, lane = divmod(position, self._options.lanes)
        beat, row = divmod(word, self._options.rows)
        return row, beat * self._options.lanes + lane

    def _meaning(self, name: str, value: int) -> int:
        """A comparison gives any one-bit value v as 2 v - 1, and a counter is stored less 1."""
        if name in ("counter", "dropped") and self._comparisons[name].field.width == 1:
            value = (value + 1) // 2
        return value + (name == "counter")
