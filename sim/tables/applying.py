"""Turning a table's cells into input bits, a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import (
    MISSING,
    Binary,
    Bit,
    Categorical,
    Category,
    Encoder,
    Encoding,
    Numeric,
    number_category,
)
from ..errors import InputError, argument, quote
from .amounts import UnitCheck
from .cells import Finder, not_a_number, plain_number
from .table import Block, Mask, Table, categories, first_true, numbers, some_rows

MAX_LISTED = 100
_MOST_LINES = 10
_BITS_AT_ONCE = 1 << 24
# Data whose range is this many times wider or narrower than expected is on another scale.
_FACTOR = 10
# Fewer values than this may lie close together by chance.
_ENOUGH_VALUES = 50
# Numbers up to this size may be percentages that were written as fractions.
_FRACTION = 2

Kind = TypeVar("Kind", bound=Encoder)


class TableEncoder:
    """Encodes the blocks of one table, and keeps what should be reported about them.

    `columns` says where the table has each of the encoding's columns.
    """

    def __init__(self, encoding: Encoding, table: Table, columns: Sequence[int]) -> None:
        self._copies, encoding = encoding.copies, replace(encoding, copies=1)
        self._table, self._width = table, encoding.width
        self.unseen = UnseenRecord(table)
        self._bits = _Bits(Bit, encoding, columns, table, self.unseen)
        self._numbers = _Numbers(Numeric, encoding, columns, table, self.unseen)
        self._categories = _Categories(Categorical, encoding, columns, table, self.unseen)

    def encode(self, block: Block) -> Iterator[Mask]:
        """Yield the block's input bits, as one or more (rows, inputs) arrays."""
        for bits in self._each_bit_once(block):
            yield bits if self._copies == 1 else bits.repeat(self._copies, axis=1)

    def _each_bit_once(self, block: Block) -> Iterator[Mask]:
        step = max(1, _BITS_AT_ONCE // self._width)
        for start in range(0, len(block.rows), step):
            part = some_rows(block, slice(start, start + step))
            if len(self._bits.columns) == self._width:
                yield self._bits.read(part)
                continue
            # With a row for each input, every encoder writes to contiguous memory.
            out = np.zeros((self._width, len(part.rows)), np.bool_)
            for group in (self._bits, self._numbers, self._categories):
                if group.encoders:
                    group.write(part, out)
            yield np.ascontiguousarray(out.T)

    def warnings(self) -> list[str]:
        """What the user should know about the rows so far."""
        return [*self._numbers.scale_warning(), *self.unseen.lines()]


class _Columns(Generic[Kind]):
    """The columns whose encoders are of one kind. `_starts` has the first input bit of each.

    A subclass's `write` sets their bits in an (inputs, rows) array that starts out false.
    """

    def __init__(
        self,
        kind: type[Kind],
        encoding: Encoding,
        columns: Sequence[int],
        table: Table,
        unseen: "UnseenRecord",
    ) -> None:
        self._table, self._unseen = table, unseen
        self.encoders = [each for each in encoding.columns if isinstance(each, kind)]
        members = [index for index, each in enumerate(encoding.columns) if isinstance(each, kind)]
        self.columns = np.array([columns[index] for index in members], np.intp)
        self._starts = np.array(encoding.starts, np.intp)[members]
        self._prepare()

    def _prepare(self) -> None:
        raise NotImplementedError

    def _first_cell(self, block: Block, found: Mask) -> tuple[str, object]:
        """The place and the value of the first cell for which `found` is true."""
        row, index = first_true(found)
        column = int(self.columns[index])
        return self._table.place(block.rows[row], column), block.value(row, column)


class _Bits(_Columns[Bit]):
    def _prepare(self) -> None:
        self._first_places: dict[int, tuple[int, int]] = {}

    def write(self, block: Block, out: Mask) -> None:
        out[self._starts] = self.read(block).T

    def read(self, block: Block) -> Mask:
        values, _ = numbers(block, self.columns)
        ones: Mask = values == 1
        lows = {0: values == 0, -1: values == -1}
        valid = ones | lows[0] | lows[-1]
        if not valid.all():
            place, value = self._first_cell(block, ~valid)
            missing = value == MISSING or value != value
            problem = "the value is missing" if missing else f"{quote(value)} is not a bit"
            raise InputError(
                f"{place}: {problem}; inputs must be 0/1, -1/+1 or true/false"
                + self._table.advice(f", and {argument('label')} names the label's column")
            )
        for low, found in lows.items():
            if low not in self._first_places and found.any():
                row, index = first_true(found)
                self._first_places[low] = (block.rows[row], int(self.columns[index]))
        if len(self._first_places) == 2:
            raise self._mixed()
        return ones

    def _mixed(self) -> InputError:
        (earlier, (row, column)), (later, place) = sorted(
            self._first_places.items(), key=lambda item: item[1]
        )
        return InputError(
            f"{self._table.place(*place)}: {later} here, but {earlier} in row {row}, "
            f"{self._table.column(column)}; write the inputs as 0/1 or as -1/+1, not both"
        )


class _Numbers(_Columns[Numeric]):
    def _prepare(self) -> None:
        # The range of each column so far, and the number of rows.
        self._lows = np.full(len(self.encoders), np.inf)
        self._highs = np.full(len(self.encoders), -np.inf)
        self._rows = 0
        self._units = UnitCheck(self._table, self.columns)
        counts = np.array([len(each.cuts) for each in self.encoders], np.intp)
        # For each level of each column: the column, the level, and the input bit that it decides.
        self._sources = np.repeat(np.arange(len(counts)), counts)
        self._cuts = np.array([cut for each in self.encoders for cut in each.cuts])[:, None]
        shifts = self._starts - (np.cumsum(counts) - counts)
        self._targets = np.arange(len(self._sources)) + shifts[self._sources]

    def write(self, block: Block, out: Mask) -> None:
        cells, words = numbers(block, self.columns)
        if words is not None:
            place, word = self._first_cell(block, words)
            problem = not_a_number(str(word), ", but the network takes one here")
            raise InputError(f"{place}: {problem}")
        self._units.check(block, cells)
        values = np.array(cells.T, np.float64, order="C")
        self._lows = np.fmin(self._lows, np.fmin.reduce(values, axis=1))
        self._highs = np.fmax(self._highs, np.fmax.reduce(values, axis=1))
        self._rows += len(cells)
        missing = np.isnan(values)
        for index in np.flatnonzero(missing.any(axis=1)).tolist():
            self._fill(block, index, values[index], missing[index], out)
        step = len(values)
        for start in range(0, len(self._cuts), step):
            part = slice(start, start + step)
            out[self._targets[part]] = values[self._sources[part]] >= self._cuts[part]

    def _fill(
        self, block: Block, index: int, values: NDArray[np.float64], missing: Mask, out: Mask
    ) -> None:
        encoder = self.encoders[index]
        if encoder.fill is not None:
            values[missing] = encoder.fill
        if encoder.missing_bit:
            out[self._starts[index] + len(encoder.cuts)] = missing
        else:
            outcome = "it gives -1" if encoder.fill is None else f"it counts as {encoder.fill:g}"
            row, count = block.rows[int(missing.argmax())], int(missing.sum())
            self._unseen.add(row, int(self.columns[index]), MISSING, count, outcome)

    def scale_warning(self) -> Iterator[str]:
        """Warn if most columns are on another scale than in training, or one is by percent.

        Columns with equal encoders are judged together.
        """
        groups: dict[Numeric, list[int]] = {}
        for index, encoder in enumerate(self.encoders):
            groups.setdefault(encoder, []).append(index)
        off_scale, by_percent = [], []
        for encoder, members in groups.items():
            low, high = float(self._lows[members].min()), float(self._highs[members].max())
            if _is_off_scale(encoder, low, high, self._rows * len(members)):
                off_scale += [(index, encoder, low, high) for index in members]
            if _is_off_by_percent(encoder, low, high, self._units.has_percent(members[0])):
                by_percent.append((members[0], encoder, low, high))
        is_general = 2 * len(off_scale) > len(self.encoders)
        if found := off_scale if is_general else by_percent:
            table, (index, encoder, low, high) = self._table, found[0]
            as_bits = f", or give {argument('bits', True)} if it is input bits"
            advice = as_bits if is_general and table.may_be_bits else ""
            expected = (
                "those in training ran from {:g} to {:g}".format(*encoder.span)
                if encoder.span
                else f"the network compares them with {encoder.cuts[0]:g}"
            )
            yield (
                f"{table.source}: the data seems to be on another scale. In "
                f"{table.column(int(self.columns[index]))} and those like it, values run from "
                f"{low:g} to {high:g}, but {expected}; rescale it{advice}"
            )


def _is_off_scale(encoder: Numeric, low: float, high: float, count: int) -> bool:
    first, last = encoder.cuts[0], encoder.cuts[-1]
    all_alike = count >= _ENOUGH_VALUES and low < high and (high < first or low >= last)
    if encoder.span is None and first == last == 0:
        return all_alike  # A sign is the same on every scale, but not after a shift.
    # With no record of training, take the levels to lie midway in a range that starts at 0.
    least, most = encoder.span or (min(0, 2 * first), max(0, 2 * last))
    width = most - least
    reach = _FACTOR * (width if encoder.span else max(width, 1))
    too_wide = width > 0 and (high > most + reach or low < least - reach)
    return too_wide or (all_alike and _FACTOR * (high - low) < width)


def _is_off_by_percent(encoder: Numeric, low: float, high: float, has_percent: bool) -> bool:
    """Whether a column seems to have 47% where training had 0.47, or the other way round."""
    if encoder.span is None or low > high:
        return False
    size = max(-low, high)
    if has_percent:
        return max(map(abs, encoder.span)) <= min(_FRACTION, size / _FACTOR)
    usual = sorted(map(abs, encoder.cuts))[len(encoder.cuts) // 2]
    return low < high and size <= _FRACTION and _FACTOR * size < usual <= 100 * _FRACTION


class _Categories(_Columns[Categorical]):
    def _prepare(self) -> None:
        finders = {
            each: Finder([_as_read(c) for c in each.categories]) for each in set(self.encoders)
        }
        self._finders = [finders[each] for each in self.encoders]

    def write(self, block: Block, out: Mask) -> None:
        for index, (values, which) in enumerate(categories(block, self.columns)):
            encoder, start = self.encoders[index], self._starts[index]
            known = np.array([self._finders[index].place(value) for value in values])
            places = known[which]
            if isinstance(encoder, Binary):
                out[start] = places == 1
                outcome = f"it counts as {quote(encoder.categories[0])}"
            else:
                rows = np.flatnonzero(places >= 0)
                out[start + places[rows], rows] = True
                outcome = "it sets none of the column's bits"
            if (known < 0).any():
                _, firsts, counts = np.unique(which, return_index=True, return_counts=True)
                column = int(self.columns[index])
                for each in np.flatnonzero(known < 0).tolist():
                    row = block.rows[firsts[each]]
                    self._unseen.add(row, column, values[each], int(counts[each]), outcome)


def _as_read(category: Category) -> Category:
    """Turn a category such as "1.0" into a number, since a cell of that text is read as one."""
    plain = plain_number(category.strip()) if isinstance(category, str) else None
    return category if plain is None else number_category(float(plain))


@dataclass(frozen=True)
class Unseen:
    """A category, or a missing value, that its column never had in training.

    Attributes
    ----------
    row, column
        Where it first occurs in the file, counted from 1.
    name
        The column's name in the file's header, if any.
    value
        None for a missing value.
    count
        How many cells of the column have it.
    """

    row: int
    column: int
    name: str | None
    value: Category | None
    count: int


class UnseenRecord:
    """Counts the cells with unseen values, and lists the first few different values."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._entries: dict[tuple[int, Category], Unseen] = {}
        self._outcomes: dict[int, str] = {}
        self._last_row: int | None = None
        self.cells = 0

    def add(self, row: int, column: int, value: Category, count: int, outcome: str) -> None:
        """`outcome` says what the column's encoder does with such a cell."""
        self.cells += count
        if earlier := self._entries.get((column, value)):
            self._entries[column, value] = replace(earlier, count=earlier.count + count)
        elif self._last_row is None or row <= self._last_row:
            name = self._table.names[column] if self._table.names else None
            shown = None if value == MISSING else value
            self._entries[column, value] = Unseen(int(row), column + 1, name, shown, count)
            self._outcomes[column] = outcome
            if len(self._entries) == 2 * MAX_LISTED:
                self._entries = dict(self._first())
                self._last_row = self.listed()[-1].row

    def listed(self) -> tuple[Unseen, ...]:
        return tuple(entry for _, entry in self._first())

    def lines(self) -> Iterator[str]:
        shown = self.listed()[:_MOST_LINES]
        for each in shown:
            what = "a missing value" if each.value is None else quote(each.value)
            again = f" (in {each.count:,} rows)" if each.count > 1 else ""
            yield (
                f"{self._table.place(each.row, each.column - 1)}: {what} was never seen in "
                f"training{again}; {self._outcomes[each.column - 1]}"
            )
        if rest := self.cells - sum(each.count for each in shown):
            yield f"{self._table.source}: more cells with values never seen in training: {rest:,}"

    def _first(self) -> list[tuple[tuple[int, Category], Unseen]]:
        entries = sorted(self._entries.items(), key=lambda item: (item[1].row, item[1].column))
        return entries[:MAX_LISTED]
