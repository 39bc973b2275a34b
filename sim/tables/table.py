"""`Table` and `Block`, which every reader gives, and ways to take columns out of a block."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import MISSING, TRUTHS, Category, number_category
from ..errors import InputError, quote
from ..limits import MAX_INPUTS

MAX_ROWS = 50_000_000
MAX_COLUMNS = MAX_INPUTS + 1
MAX_SPARSE_CELLS = 1 << 30
BLOCK_CELLS = 1 << 20
USUAL_LABEL_NAMES = frozenset(["class", "label", "target"])

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# The different texts of a column, and for each row the index of its text.
Spellings = tuple[Sequence[str], NDArray[np.integer]]


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of a table.

    Attributes
    ----------
    values : (rows, columns) array
        The numbers: of an array's own type, or float64 for text. NaN where a cell is no number.
        An amount such as 47% is a text, but has its value here too.
    rows
        Each row's number in the file, from 1, for messages.
    codes : (rows, columns) int32 array, or None if every cell is a number
        -1 for a number, otherwise an index into `texts`.
    texts
        Stripped, and all different. A missing cell has the text "". True and false are texts.
    written
        The function behind `spellings`, if the file holds its numbers as text.
    """

    values: NDArray[Any]
    rows: Sequence[int]
    codes: NDArray[np.int32] | None = None
    texts: Sequence[str] = ()
    written: Callable[[int], Spellings] | None = None

    def value(self, row: int, column: int) -> object:
        if self.codes is None or self.codes[row, column] < 0:
            return self.values[row, column].item()
        return self.texts[self.codes[row, column]]

    def spellings(self, column: int) -> Spellings:
        """A column's cells as they were written, which labels need.

        007 and 7, 1e5 and 100000, or two 19-digit numbers have one value but two spellings.
        Only a decimal comma is changed, to a point. A missing cell is "".
        """
        if self.written:
            return self.written(column)
        distinct, places = np.unique(self.values[:, column], return_inverse=True)
        return ["" if value != value else str(value) for value in distinct], places


@dataclass(frozen=True)
class Table:
    """An open file: what is known of it, and its `blocks` of rows, which can be read once.

    Attributes
    ----------
    source
        What a message calls the table.
    names
        The header, if there is one.
    labels
        The file's separate array of labels, if it has one.
    reading
        One line on how the file was read, or "" for rows that were given in Python.
    categories
        The values that the file declares for a column, by the column's index.
    has_index
        Whether the first column has no name in a header that names the rest, as pandas and R
        save their row labels. It still counts as a column.
    warnings
        A line for each guess about the layout that the user should check. Reading may add more.
    label
        The index of the label's column, if the format fixes it.
    test_arrays
        The names of the arrays to test on, if the file holds them beside those to train on.
    may_be_bits
        Whether the caller has the argument `bits`, so that a message may advise it.
    axes
        The shape of one sample, if the table is an array.
    """

    source: str
    width: int
    blocks: Iterator[Block] = field(default_factory=lambda: iter(()))
    names: Sequence[str] | None = None
    labels: "Table | None" = None
    reading: str = ""
    categories: Mapping[int, Sequence[str]] = field(default_factory=dict)
    has_index: bool = False
    warnings: Sequence[str] = ()
    label: int | None = None
    test_arrays: str = ""
    may_be_bits: bool = False
    axes: tuple[int, ...] = ()

    def with_blocks(self, blocks: Iterator[Block]) -> "Table":
        """Give the table its rows. Reading them refuses the table if there are none."""

        def checked() -> Iterator[Block]:
            block = None
            for block in blocks:
                yield block
            if block is None:
                raise no_data(self.source)

        return replace(self, blocks=checked())

    def column(self, index: int) -> str:
        """How a message refers to a column."""
        name = f" ({quote(self.names[index])})" if self.names and self.names[index] else ""
        return f"column {index + 1}{name}"

    @property
    def is_file(self) -> bool:
        return bool(self.reading)

    def advice(self, text: str) -> str:
        """Keep advice about an argument only for a file, since `Network.encode` has none."""
        return text if self.is_file else ""

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {row}, {self.column(column)}"


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a file.

    Attributes
    ----------
    as_list
        The file is a list of labels: no header is looked for, and spaces do not separate cells.
    header
        Whether there is a row of names; by default the first rows decide.
    known, known_values
        The column names, and the categories and classes, that a network knows. They are evidence
        for that decision.
    columns
        How many columns that network takes, or 0.
    to_test
        Of a file with rows to train on and rows to test on, the second are wanted.
    """

    as_list: bool = False
    header: bool | None = None
    known: Collection[str] = ()
    known_values: Collection[str] = ()
    columns: int = 0
    to_test: bool = False


def check_size(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source}: more than {MAX_ROWS:,} rows; split the file")
    if columns > MAX_COLUMNS:
        raise InputError(f"{source}: more than {MAX_COLUMNS:,} columns; use fewer inputs")


def check_sparse(source: str, cells: int) -> None:
    if cells > MAX_SPARSE_CELLS:
        raise InputError(
            f"{source}: the sparse rows stand for over {MAX_SPARSE_CELLS:,} cells; "
            "split the file, or use fewer columns"
        )


def no_data(source: str) -> InputError:
    return InputError(f"{source}: there are no rows of data; give one sample to a row")


def uneven_row(source: str, row: int, count: int, width: int) -> InputError:
    return InputError(
        f"{source}, row {row}: the table has {width} columns, but this row has {count}; "
        "give every row the same columns"
    )


def numbers(block: Block, columns: Indices) -> tuple[NDArray[Any], Mask | None]:
    """Some columns as numbers, and a mask of the cells that hold words, or None if none does.

    True and false are 1 and 0. Both a word and a missing value are NaN.
    """
    values = take(block.values, columns)
    if block.codes is None:
        return values, None
    codes = take(block.codes, columns)
    present = np.flatnonzero(np.bincount(codes[codes >= 0]))
    # A number's code, -1, finds the last entry of each table.
    truths = np.full(len(block.texts) + 1, np.nan)
    is_word = np.zeros(len(truths), np.bool_)
    for code in present.tolist():
        text = block.texts[code]
        if text.lower() in TRUTHS:
            truths[code] = TRUTHS[text.lower()]
        else:
            is_word[code] = text != MISSING
    if not np.isnan(truths).all():
        values = np.where(np.isnan(values), truths[codes], values)
    if is_word.any() and (words := is_word[codes] & np.isnan(values)).any():
        return values, words
    return values, None


def categories(block: Block, columns: Indices) -> Iterator[tuple[list[Category], Indices]]:
    """For each column, its different values, and for each row the index of its value."""
    all_codes = None if block.codes is None else block.codes.T[columns]
    for index, column in enumerate(columns):
        codes = np.full(len(block.rows), -1) if all_codes is None else all_codes[index]
        counts = np.bincount(codes + 1)
        present = np.flatnonzero(counts[1:])
        found: list[Category] = [block.texts[code] for code in present.tolist()]
        renumbered = np.empty(len(counts), np.intp)
        renumbered[present] = np.arange(len(present))
        places = renumbered[codes]
        if counts[0]:
            rows = codes < 0
            values = block.values[rows, column].astype(np.float64)
            distinct = np.unique(values)
            places[rows] = len(found) + np.searchsorted(distinct, values)
            found += map(number_category, distinct.tolist())
        yield found, places


def some_rows(block: Block, rows: slice | Mask) -> Block:
    return replace(
        block,
        values=block.values[rows],
        rows=block.rows[rows] if isinstance(rows, slice) else np.array(block.rows)[rows].tolist(),
        codes=None if block.codes is None else block.codes[rows],
        written=None,
    )


def take(cells: NDArray[Any], columns: Indices) -> NDArray[Any]:
    """Select columns, without a copy if they are neighbours."""
    if len(columns) and (np.diff(columns) == 1).all():
        return cells[:, columns[0] : columns[-1] + 1]
    return cells.take(columns, axis=1)
