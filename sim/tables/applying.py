"""Turning a table's cells into what a first layer takes, bits or integers, a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..encoding.codes import Codes
from ..encoding.encoders import (
    MISSING,
    Binary,
    Bit,
    Categorical,
    Category,
    Encoder,
    Encoding,
    Integer,
    Numeric,
    Quantiser,
    number_category,
)
from ..encoding.raw import RawColumns
from ..errors import InputError, argument, quote
from ..words import first_true, slices
from .amounts import UnitCheck
from .cells import Finder, not_a_number, plain_number
from .scale import ScaleCheck
from .table import Block, Mask, Table, categories, numbers, some_rows

MAX_LISTED = 100
_MOST_LINES = 10
_INPUTS_AT_ONCE = 1 << 24

Kind = TypeVar("Kind", bound=Encoder)
Measuring = TypeVar("Measuring", bound=Numeric)
# A (rows, inputs) array of an encoding's `input_type`.
Inputs = NDArray[Any]


def input_type(encoding: Encoding) -> np.dtype[Any]:
    """bool for bits, and for integers the narrowest type that holds them."""
    if encoding.input_range is None:
        return np.dtype(np.bool_)
    low, high = encoding.input_range
    return np.min_scalar_type(min(low, -high - 1) if low < 0 else high)


def as_signed(inputs: Inputs) -> NDArray[np.signedinteger[Any]]:
    """Bits as +-1, and integers in a type in which they can be negated or subtracted."""
    if inputs.dtype == np.bool_:
        return np.where(inputs, np.int8(1), np.int8(-1))
    return inputs.astype(np.int32)


class TableEncoder:
    """Encodes the blocks of one table, and keeps what should be reported about them.

    `columns` says where the table has each of the encoding's columns.
    """

    def __init__(self, encoding: Encoding, table: Table, columns: Sequence[int]) -> None:
        self._copies, encoding = encoding.copies, replace(encoding, copies=1)
        self._width, self._type = encoding.width, input_type(encoding)
        self._table, self._columns = table, np.array(columns, np.intp)
        self.unseen = UnseenRecord(table)
        common = encoding, columns, table, self.unseen
        groups: list[_Columns[Any]] = (
            [_Integers(Integer, *common), _Quantised(Quantiser, *common)]
            if encoding.input_range
            else [
                _Bits(Bit, *common),
                _Numbers(Numeric, *common),
                _Categories(Categorical, *common),
            ]
        )
        self._groups = [group for group in groups if group.encoders]

    def encode(self, block: Block, raw: RawColumns | None = None) -> Iterator[Inputs]:
        """Yield the block's inputs, or else their `raw` codes, as one or more arrays."""
        for rows in slices(len(block.rows), _INPUTS_AT_ONCE // self._width):
            part = some_rows(block, rows)
            inputs = self._each_once(part)
            inputs = inputs if self._copies == 1 else inputs.repeat(self._copies, axis=1)
            yield self._codes(raw, part, inputs) if raw else inputs

    def _codes(self, raw: RawColumns, block: Block, inputs: Inputs) -> Codes:
        columns = self._columns
        values, _ = numbers(block, columns.clip(0))  # A skipped column may be absent.
        return raw.codes(inputs, values, lambda r, c: self._table.place(block.rows[r], columns[c]))

    def _each_once(self, block: Block) -> Inputs:
        if len(self._groups) == 1 and isinstance(self._groups[0], _OneInputEach):
            return self._groups[0].read(block).astype(self._type, "C", copy=False)
        # With a row for each input, every encoder writes to contiguous memory.
        out = np.zeros((self._width, len(block.rows)), self._type)
        for group in self._groups:
            group.write(block, out)
        return np.ascontiguousarray(out.T)

    def warnings(self) -> list[str]:
        """What the user should know about the rows so far."""
        scales = [group.scale for group in self._groups if isinstance(group, _Measured)]
        return [*(line for scale in scales for line in scale.warning()), *self.unseen.lines()]


class _Columns(Generic[Kind]):
    """The columns whose encoders are of one kind. `_starts` has the first input of each."""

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
        if members:
            self._prepare()

    def _prepare(self) -> None:
        raise NotImplementedError

    def write(self, block: Block, out: NDArray[Any]) -> None:
        """Set the columns' inputs in an (inputs, rows) array that starts out as zeros."""
        raise NotImplementedError

    def _first_cell(self, block: Block, found: Mask) -> tuple[str, object]:
        """The place and the value of the first cell for which `found` is true."""
        row, index = first_true(found)
        column = int(self.columns[index])
        return self._table.place(block.rows[row], column), block.value(row, column)

    def _check_whole(
        self, block: Block, values: NDArray[Any], ends: NDArray[Any], among: Mask | bool = True
    ) -> None:
        """Refuse all but whole numbers between each column's two `ends`, `among` some columns."""
        valid = (values >= ends[:, 0]) & (values <= ends[:, 1])
        if values.dtype.kind == "f":
            valid &= np.floor(values) == values
        if not valid.all() and (wrong := ~valid & among).any():
            place, value = self._first_cell(block, wrong)
            low, high = ends[first_true(wrong)[1]]
            raise InputError(
                f"{place}: {_is_not(value, 'an input of this network')}; "
                f"give whole numbers from {low:,.0f} to {high:,.0f}"
            )


class _OneInputEach(_Columns[Kind]):
    def write(self, block: Block, out: NDArray[Any]) -> None:
        out[self._starts] = self.read(block).T

    def read(self, block: Block) -> NDArray[Any]:
        """The columns' inputs, as a (rows, columns) array."""
        raise NotImplementedError


class _Bits(_OneInputEach[Bit]):
    def _prepare(self) -> None:
        self._first_places: dict[int, tuple[int, int]] = {}

    def read(self, block: Block) -> Mask:
        values, _ = numbers(block, self.columns)
        ones: Mask = values == 1
        lows = {0: values == 0, -1: values == -1}
        valid = ones | lows[0] | lows[-1]
        if not valid.all():
            place, value = self._first_cell(block, ~valid)
            raise InputError(
                f"{place}: {_is_not(value, 'a bit')}; inputs must be 0/1, -1/+1 or true/false"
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


class _Integers(_OneInputEach[Integer]):
    def _prepare(self) -> None:
        self._ends = np.array([each.input_range for each in self.encoders], np.int32)
        self._units = UnitCheck(self._table, self.columns)

    def read(self, block: Block) -> NDArray[Any]:
        values, _ = numbers(block, self.columns)
        self._check_whole(block, values, self._ends)
        self._units.check(block, values)
        return values


def _is_not(value: object, what: str) -> str:
    missing = value == MISSING or value != value
    return "the value is missing" if missing else f"{quote(value)} is not {what}"


class _Measured(_Columns[Measuring]):
    """Columns of numbers that are compared with levels."""

    def _prepare(self) -> None:
        self.scale = ScaleCheck(self._table, self.columns, self.encoders)
        self._whole = np.array([each.whole for each in self.encoders])
        self._spans = np.array([each.span or (0, 0) for each in self.encoders])

    def _numbers(self, block: Block) -> NDArray[Any]:
        cells, words = numbers(block, self.columns)
        if words is not None:
            place, word = self._first_cell(block, words)
            problem = not_a_number(str(word), ", but the network takes one here")
            raise InputError(f"{place}: {problem}")
        if self._whole.any():
            self._check_whole(block, cells, self._spans, self._whole)
        self.scale.add(block, cells)
        return cells

    def _note_missing(self, block: Block, index: int, missing: Mask, lowest: int) -> None:
        fill = self.encoders[index].fill
        outcome = f"it gives {lowest}" if fill is None else f"it counts as {fill:g}"
        row, count = block.rows[int(missing.argmax())], int(missing.sum())
        self._unseen.add(row, int(self.columns[index]), MISSING, count, outcome)


class _Quantised(_Measured[Quantiser], _OneInputEach[Quantiser]):
    def _prepare(self) -> None:
        from ..kernels.quantising import Ladders  # Loads numba.

        super()._prepare()
        distinct = {each: place for place, each in enumerate(dict.fromkeys(self.encoders))}
        which = np.array([distinct[each] for each in self.encoders])
        self._ladders = Ladders([each.levels for each in distinct], which)
        self._fills = np.array([each.fill for each in self.encoders], np.float64)  # None is NaN.
        self._lows = np.array([each.low for each in self.encoders], np.int32)

    def read(self, block: Block) -> NDArray[Any]:
        cells = self._numbers(block)
        if cells.dtype.kind == "f" and (missing := np.isnan(cells)).any():
            cells = np.where(missing, self._fills, cells)
            for index in np.flatnonzero(missing.any(axis=0)).tolist():
                self._note_missing(block, index, missing[:, index], self.encoders[index].low)
        return self._ladders.reached(cells) + self._lows


class _Numbers(_Measured[Numeric]):
    def _prepare(self) -> None:
        super()._prepare()
        counts = np.array([len(each.cuts) for each in self.encoders], np.intp)
        # For each level of each column: the column, the level, and the input bit that it decides.
        self._sources = np.repeat(np.arange(len(counts)), counts)
        self._cuts = np.array([cut for each in self.encoders for cut in each.cuts])[:, None]
        shifts = self._starts - (np.cumsum(counts) - counts)
        self._targets = np.arange(len(self._sources)) + shifts[self._sources]

    def write(self, block: Block, out: Mask) -> None:
        values = np.array(self._numbers(block).T, np.float64, order="C")
        missing = np.isnan(values)
        for index in np.flatnonzero(missing.any(axis=1)).tolist():
            self._fill(block, index, values[index], missing[index], out)
        for part in slices(len(self._cuts), len(values)):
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
            self._note_missing(block, index, missing, -1)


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
