"""Where the table lies in a text file: below which titles, under which names, in which columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ...errors import InputError, quote
from ..cells import number
from ..table import Hints, check_size, no_data, uneven_row
from .dialect import (
    SEPARATORS,
    Dialect,
    Row,
    choose_dialect,
    choose_mark,
    grouped_columns,
    is_one_column,
    usual,
)
from .header import has_known_names, header_doubts, is_header, verdict, weigh

_JUDGED_ROWS = 500
_MOST_TITLES, _MOST_WIDE_TITLES = 100, 20
_COMMENT = re.compile(r"#+[ \n]")
_EXCEL_SEPARATOR = re.compile(r'"?sep=([\t!#-/:-@|~^ ])"?[,;\t ]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """What a text file's first lines show.

    Attributes
    ----------
    first_line
        The number of the line where the data may start.
    margin
        How many empty columns lie left of the table.
    grouped, doubts
        As in `Notation` and in `Table`.
    """

    dialect: Dialect
    mark: str
    first_line: int
    margin: int
    width: int
    names: list[str] | None
    titles: int
    grouped: list[int]
    doubts: list[str]

    @property
    def has_index(self) -> bool:
        return bool(self.names and self.names[0] in ("", "Unnamed: 0") and self.names[1:])

    def details(self) -> list[str]:
        return [
            f"parted by {SEPARATORS.get(self.dialect.separator, repr(self.dialect.separator))}",
            "decimal commas" if self.mark == "," else "decimal points",
            "a header" if self.names else "no header",
            f"{self.titles} title row{'s' * (self.titles > 1)} skipped" if self.titles else "",
        ]


def find_layout(source: str, lines: list[str], hints: Hints) -> Layout:
    """Judge a file by its first lines."""
    # Of a long preamble only the last line matters, which may hold the names.
    preamble = next((n for n, line in enumerate(lines) if not _COMMENT.match(line)), 0)
    comments = max(preamble - 1, 0)
    lines = ["\n"] * comments + lines[comments:]
    doubts = []
    if lines and (declared := _EXCEL_SEPARATOR.fullmatch(lines[0])):
        dialect, lines = Dialect(declared[1]), ["\n", *lines[1:]]
    else:
        dialect = choose_dialect(
            lines, [key for key in SEPARATORS if key != " " or not hints.as_list]
        )
        if is_one_column(lines, dialect, hints):
            if dialect.separator == "," and "," in lines[comments]:
                doubts.append(f"{source}: the commas are taken for decimal marks, in one column")
            dialect = Dialect(";", dialect.quote)
    rows = [
        row._replace(cells=[cell.strip() for cell in row.cells])
        for row in islice(dialect.rows(source, lines), _JUDGED_ROWS)
    ]
    if not rows:
        raise no_data(source)
    if hints.as_list:
        beside_index = len(rows[0].cells) == 2 and not rows[0].cells[0]
        titles, names = 0, rows[0].cells if hints.header or beside_index else None
    elif hints.header is not False and _is_r_table(rows, lines):
        titles, names = 0, ["", *rows[0].cells]
    else:
        titles, names = _find_header(source, rows, dialect, hints)
    if names and any(name.count("\n") > 2 for name in names):
        raise InputError(
            f"{source}, row {rows[titles].line}: a name runs over several lines; "
            "look for a stray quotation mark"
        )
    body = [row.cells for row in rows[titles + bool(names) :]]
    first_line = rows[titles].last_line + 1 if names else rows[titles].line
    end = max(_table_end(body) if body else 0, _end(names or []))
    margin = 0
    if names:
        if len(names) < end:
            raise uneven_row(source, rows[titles].line, len(names), end)
        doubts += header_doubts(f"{source}, row {rows[titles].line}", names[:end], body, hints)
        margin = min(_start(cells) for cells in [names, *body])
        names = [" ".join(name.split("\n")) for name in names[margin:end]]
    elif end < hints.columns <= min(map(len, body)):
        end = hints.columns  # Those are missing values, not trailing separators.
    check_size(source, 0, end - margin)
    mark = choose_mark(body, dialect.separator)
    grouped = [column - margin for column in grouped_columns(body, dialect.separator, mark)]
    doubts += [
        f"{source}, row {row.line}: {quote(row.cells[_start(row.cells)])} is taken for a title; "
        "if the row is data, add a header above it"
        for row in rows[:titles]
        if not names and len(row.cells) == end and not row.cells[0].startswith("#")
    ]
    width, titles = end - margin, titles + comments
    return Layout(dialect, mark, first_line, margin, width, names, titles, grouped, doubts)


def _find_header(
    source: str, rows: Sequence[Row], dialect: Dialect, hints: Hints
) -> tuple[int, list[str] | None]:
    """How many rows are titles, and the names in the next if it is a header."""
    table = [row.cells for row in rows]
    length, end = usual([len(cells) for cells in table]), _table_end(table)
    filled = usual([_filled(cells) for cells in table])

    def is_odd(cells: list[str]) -> bool:
        sparse = 2 * _filled(cells) <= filled and _end(cells) < end
        return sparse or len(cells) < end or _end(cells) > length

    def is_comment(cells: list[str]) -> bool:
        return cells[0].startswith("#") and not table[-1][0].startswith("#")

    def is_named(index: int, cells: list[str]) -> bool:
        return is_header(f"{source}, row {rows[index].line}", cells, table[index + 1 :], hints)

    top, last = 0, min(len(rows) - 1, _MOST_TITLES)
    while top < last and (is_comment(table[top]) or is_odd(table[top])):
        # A header with a name too few is still the header, and no title.
        named = not is_comment(table[top]) and has_known_names(table[top], hints)
        if named and 2 * _filled(table[top]) > end:
            break
        top += 1

    if hints.header is not False:
        top += _wide_titles(source, rows[top:], dialect, hints)
        # numpy.savetxt writes its header as a comment, and R has no name above its row names.
        above = _uncommented(table[top - 1], dialect) if top else []
        if _lacks_index_name(table[top], table[top + 1 :]):
            return top, ["", *table[top]]
        if top and not is_comment(table[top - 1]) and _lacks_index_name(above, table[top:]):
            above = ["", *above]
        may_be_above = bool(above) and not is_odd(above)
        if hints.header:
            is_data = may_be_above and weigh(table[top], table[top + 1 :], hints).fitting
            return (top - 1, above) if is_data else (top, table[top])
        if is_named(top, table[top]):
            return top, table[top]
        if may_be_above and is_named(top - 1, above):
            return top - 1, above

    # With no header to mark the start, a short row of data must not pass for a title.
    for index, cells in enumerate(table[:top]):
        # #DIV/0! and #ff0000 are cells.
        if is_comment(cells) and (is_odd(cells) or cells[0].split()[0] == "#"):
            continue
        evidence = weigh(cells, table[top:], hints)
        if evidence.fitting > (evidence.strange if len(cells) != length else 0):
            return index, None
        words = sum(number(cell) is None for cell in cells if cell)
        touches = rows[index].last_line + 1 == rows[top].line and dialect.separator != " "
        if touches and hints.header is None and words > max(1, end / 2):
            raise uneven_row(source, rows[index].line, _end(cells), end)
    return top, None


def _wide_titles(source: str, rows: Sequence[Row], dialect: Dialect, hints: Hints) -> int:
    """How many titles that happen to be as wide as the table stand above a plain header."""
    table = [row.cells for row in rows]
    for index in range(1, min(len(rows) - 1, _MOST_WIDE_TITLES + 1)):
        title, cells, below = table[index - 1], table[index], table[index + 1 :]
        if has_known_names(title, hints):
            break
        upper = weigh(title, below[len(below) // 2 :], hints)
        if upper.strange < max(1, upper.fitting):
            break
        if has_known_names(cells, hints):
            return index
        lower = weigh(cells, below, hints)
        if lower.fitting or lower.strange < 2 or not verdict(lower):
            continue
        gap_above = rows[index].line > rows[index - 1].last_line + 1
        apart = gap_above and rows[index + 1].line == rows[index].last_line + 1
        narrower = _filled(title) < _filled(cells) and title[0]
        if apart or narrower or upper.numbers or dialect.separator == " ":
            return index
        if hints.header is None and len(lower.over_numbers) > 1 and len(below) > 2:
            column = lower.over_numbers[0]
            raise InputError(
                f"{source}, row {rows[index].line}, column {column + 1}: {quote(cells[column])} "
                "is in a second row of names or units; keep one row of names above the data"
            )
    return 0


def _uncommented(cells: list[str], dialect: Dialect) -> list[str]:
    if cells[0] == "#":
        return cells[1:] if dialect.separator == " " else cells
    return [cells[0].removeprefix("#").strip(), *cells[1:]]


def _lacks_index_name(names: list[str], below: Sequence[list[str]]) -> bool:
    if not below or not 1 < len(names) == len(below[0]) - 1 or number(names[0]) is not None:
        return False
    first = int(below[0][0] != "0")  # R counts from 1, and pandas from 0.
    return all(cells[0] == str(row) for row, cells in enumerate(below, first))


def _is_r_table(rows: Sequence[Row], lines: Sequence[str]) -> bool:
    """R's write.table quotes a different name before each row, and has none above them."""
    names, *below = (row.cells for row in rows)
    return (
        len({cells[0] for cells in below}) == len(below) > 1
        and len(below[0]) == len(names) + 1 > 2
        and all(lines[row.line - 1].startswith('"') for row in rows)
        and all(number(name) is None for name in names)
    )


def _table_end(rows: Sequence[list[str]]) -> int:
    """The columns of the usual row, less those on the right that nothing fills."""
    length = usual([len(cells) for cells in rows])
    return max(_end(cells) for cells in rows if len(cells) == length)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _start(cells: list[str]) -> int:
    return next((index for index, cell in enumerate(cells) if cell), len(cells))


def _end(cells: list[str]) -> int:
    return len(cells) - _start(cells[::-1])
