"""A record of the cells that an encoding has no meaning for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..data.table import Table
from ..errors import quote
from .encoders import MISSING, Category

MAX_LISTED = 100
_MOST_LINES = 10


@dataclass(frozen=True)
class Unseen:
    """A category, or a missing value, that its column never had in training.

    Attributes
    ----------
    row, column
        Where in the file it first stands, counted from 1.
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
    """Lists the first few different values, in the order of the file, and counts every cell."""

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
