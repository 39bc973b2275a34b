"""What the training rows hold: each column's counts, range, categories and a sample."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import Category
from .amounts import amounts
from .table import Block, categories, numbers

SAMPLE_CELLS = 1 << 24
MAX_CATEGORIES = 1 << 12
# More values than that are counted, since several may be spellings of one category.
_MOST_COUNTED = 2 * MAX_CATEGORIES
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Survey:
    """Counts and ranges of some columns, from one pass. Each array has an entry for each column.

    Attributes
    ----------
    missing, words
        How many cells are empty, and how many hold text other than true or false.
    bits
        For -1, 0 and 1: how many cells have that value.
    is_bit
        Whether every number is 0 or 1, or every number is -1 or 1, and there are no words.
    lows, highs
        The range of the finite numbers.
    whole
        Whether those are all integers.
    has_amounts
        Whether some of the numbers are amounts, such as 47%.
    first_words
        For a column with words: the row and the text of the first.
    """

    def __init__(self, blocks: Iterable[Block], columns: Sequence[int]) -> None:
        self.columns = np.array(columns, np.intp)
        self.rows = 0
        self.missing, self.words = np.zeros((2, len(columns)), np.int64)
        self.bits = {bit: np.zeros(len(columns), np.int64) for bit in (-1, 0, 1)}
        self.lows, self.highs = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
        self.whole = np.ones(len(columns), np.bool_)
        self.has_amounts = np.zeros(len(columns), np.bool_)
        self.first_words: dict[int, tuple[int, object]] = {}
        self._sample = _Sample(max(SAMPLE_CELLS // len(columns), 64))
        for block in blocks:
            self._add(block)
        self.numbers = self.rows - self.missing - self.words
        bits = self.bits[1] + np.maximum(self.bits[0], self.bits[-1])
        self.is_bit = (bits == self.numbers) & (self.words == 0)
        self._sampled = self._sample.rows()

    def _add(self, block: Block) -> None:
        values, words = numbers(block, self.columns)
        self.rows += len(values)
        self._sample.add(values)
        for bit, counts in self.bits.items():
            counts += np.count_nonzero(values == bit, axis=0)
        if values.dtype.kind == "f":
            self.missing += np.count_nonzero(np.isnan(values), axis=0)
            values = np.where(np.isinf(values), np.nan, values)
            self.whole &= ~(np.floor(values) < values).any(axis=0)
        self.lows = np.fmin(self.lows, np.fmin.reduce(values).astype(np.float64))
        self.highs = np.fmax(self.highs, np.fmax.reduce(values).astype(np.float64))
        if (found := amounts(block, self.columns)) is not None:
            self.has_amounts |= found.any(axis=0)
        if words is not None:
            counts = np.count_nonzero(words, axis=0)
            for index in np.flatnonzero((counts > 0) & (self.words == 0)).tolist():
                row = int(words[:, index].argmax())
                self.first_words[index] = block.rows[row], block.value(row, self.columns[index])
            self.words += counts
            self.missing -= counts

    def sample(self, columns: int | Sequence[int]) -> NDArray[np.float64]:
        """The finite numbers in some columns: of every row, unless the table is very large."""
        values = self._sampled[:, columns].astype(np.float64)
        return np.asarray(values[np.isfinite(values)])


class _Sample:
    """Keeps up to `most` rows, evenly spread. They are chosen by their numbers, not at random."""

    def __init__(self, most: int) -> None:
        self._most, self._seen, self._bound = most, 0, 2**64 - 1
        self._parts: list[tuple[NDArray[np.uint64], NDArray[Any]]] = []

    def add(self, values: NDArray[Any]) -> None:
        tickets = np.arange(self._seen, self._seen + len(values), dtype=np.uint64) * _GOLDEN
        self._seen += len(values)
        self._parts.append(self._kept(tickets, values))
        while sum(len(tickets) for tickets, _ in self._parts) > self._most:
            self._bound //= 2
            self._parts = [self._kept(*part) for part in self._parts]

    def _kept(
        self, tickets: NDArray[np.uint64], values: NDArray[Any]
    ) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        kept = tickets <= self._bound
        return tickets[kept], values[kept]

    def rows(self) -> NDArray[Any]:
        parts, self._parts = self._parts, []
        return np.concatenate([values for _, values in parts])


def count_categories(blocks: Iterable[Block], columns: Sequence[int]) -> list[Counter[Category]]:
    """How often each column has each value. Counting stops where there are far too many."""
    counters: list[Counter[Category]] = [Counter() for _ in columns]
    for block in blocks if columns else ():
        open_ = [index for index, each in enumerate(counters) if not is_uncounted(each)]
        found = categories(block, np.array(columns, np.intp)[open_])
        for index, (values, which) in zip(open_, found, strict=True):
            for value, count in zip(values, np.bincount(which).tolist(), strict=True):
                counters[index][value] += count
    return counters


def is_uncounted(counter: Counter[Category]) -> bool:
    return len(counter) > _MOST_COUNTED
