"""A table as a file holds it: cells in blocks of rows, with no meaning given to them yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ..errors import InputError, quote
from ..limits import MAX_INPUTS

MAX_ROWS = 50_000_000
MAX_COLUMNS = MAX_INPUTS + 1
BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Block:
    """Consecutive rows.

    Attributes
    ----------
    cells : (rows, columns) array
        The values themselves or, if there are `texts`, places in that list.
    rows
        The number by which a user would find each row, from 1.
    """

    cells: NDArray[Any]
    rows: Sequence[int]
    texts: Sequence[str] | None = None

    def value(self, row: int, column: int) -> object:
        cell = self.cells[row, column]
        return cell.item() if self.texts is None else self.texts[cell]


@dataclass(frozen=True)
class Table:
    """An open file's rows, which can be read once.

    Attributes
    ----------
    source
        What a message calls the table.
    names
        The header, if there is one.
    labels
        The file's separate array of labels, if it has one.
    """

    source: str
    width: int
    blocks: Iterator[Block]
    names: Sequence[str] | None = None
    labels: "Table | None" = None

    def column(self, index: int) -> str:
        """How a message refers to a column."""
        name = f" ({quote(self.names[index])})" if self.names and self.names[index] else ""
        return f"column {index + 1}{name}"

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, row {row}, {self.column(column)}"


def check_size(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source}: more than {MAX_ROWS:,} rows; split the file")
    if columns > MAX_COLUMNS:
        raise InputError(f"{source}: more than {MAX_COLUMNS:,} columns; use fewer inputs")


def no_data(source: str) -> InputError:
    return InputError(f"{source}: there are no rows of data; give one sample to a row")
