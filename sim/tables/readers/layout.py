"""Guessing the layout of a text file from its first lines.

`find_layout` makes every guess: the separator, the titles, the header, the table's columns and the
decimal mark. `header.py` weighs for it whether a row holds names.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from ...errors import InputError, counted, quote
from ..amounts import split_amount
from ..cells import MISSING_SPELLINGS, PAIR, bare, doubtful_mark, number, plain_number, sure_mark
from ..table import Hints, check_size, no_data, uneven_row
from .header import has_known_names, header_warnings, is_header, verdict, weigh
from .splitting import Dialect, Row

# A tie goes to the earliest: "1,0;0,0" is two numbers with decimal commas.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_JUDGED_LINES, _JUDGED_CELLS = 60, 200
_LINES_OF_A_ROW = 50
_SINGLE_QUOTED = re.compile(r"(^|[,;|\t]) *'[^'\n]*' *($|[,;|\t])")
JUDGED_ROWS = 500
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
    mark, grouped
        As in `Notation`.
    warnings
        A line for each guess that the user should check.
    """

    dialect: Dialect
    mark: str
    first_line: int
    margin: int
    width: int
    names: list[str] | None
    titles: int
    grouped: list[int]
    warnings: list[str]

    @property
    def has_index(self) -> bool:
        return bool(self.names and self.names[0] in ("", "Unnamed: 0") and self.names[1:])

    def spelling(self) -> list[str]:
        return [
            f"parted by {_SEPARATORS.get(self.dialect.separator, repr(self.dialect.separator))}",
            "decimal commas" if self.mark == "," else "decimal points",
        ]

    def details(self) -> list[str]:
        return [
            "a header" if self.names else "no header",
            f"{counted(self.titles, 'title row')} skipped" if self.titles else "",
        ]


def find_layout(source: str, lines: list[str], hints: Hints, *, is_sheet: bool = False) -> Layout:
    """Guess a file's layout from its first lines. A sheet's have commas and decimal points."""
    # Of a long preamble only the last line matters, which may hold the names.
    preamble = next((n for n, line in enumerate(lines) if not _COMMENT.match(line)), 0)
    comments = max(preamble - 1, 0)
    lines = ["\n"] * comments + lines[comments:]
    warnings = []
    if is_sheet:
        dialect = Dialect(",")
    elif lines and (declared := _EXCEL_SEPARATOR.fullmatch(lines[0])):
        dialect, lines = Dialect(declared[1]), ["\n", *lines[1:]]
    else:
        dialect = _choose_dialect(
            lines, [key for key in _SEPARATORS if key != " " or not hints.as_list]
        )
        if _is_one_column(lines, dialect, hints):
            if dialect.separator == "," and "," in lines[comments]:
                warnings.append(f"{source}: the commas are taken for decimal marks, in one column")
            dialect = Dialect(";", dialect.quote)
    rows = [
        row._replace(cells=[cell.strip() for cell in row.cells])
        for row in islice(dialect.rows(source, lines), JUDGED_ROWS)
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
        warnings += header_warnings(f"{source}, row {rows[titles].line}", names[:end], body, hints)
        margin = min(_start(cells) for cells in [names, *body])
        names = [" ".join(name.split("\n")) for name in names[margin:end]]
    elif end < hints.columns <= min(map(len, body)):
        end = hints.columns  # Those are missing values, not trailing separators.
    check_size(source, 0, end - margin)
    mark, grouped = choose_notation(body, dialect.separator, "." if is_sheet else None)
    grouped = [column - margin for column in grouped]
    warnings += [
        f"{source}, row {row.line}: {quote(row.cells[_start(row.cells)])} is taken for a title; "
        "if the row is data, add a header above it"
        for row in rows[:titles]
        if not names and len(row.cells) == end and not row.cells[0].startswith("#")
    ]
    width, titles = end - margin, titles + comments
    return Layout(dialect, mark, first_line, margin, width, names, titles, grouped, warnings)


def _find_header(
    source: str, rows: Sequence[Row], dialect: Dialect, hints: Hints
) -> tuple[int, list[str] | None]:
    """Return how many rows are titles, and the names in the next row if it is a header."""
    table = [row.cells for row in rows]
    length, end = _usual([len(cells) for cells in table]), _table_end(table)
    filled = _usual([_filled(cells) for cells in table])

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
    """Count the titles that are as wide as the table, if a clear header follows them."""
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
    """Whether R's write.table wrote this: quoted row names, with no name above them."""
    names, *below = (row.cells for row in rows)
    return (
        len({cells[0] for cells in below}) == len(below) > 1
        and len(below[0]) == len(names) + 1 > 2
        and all(lines[row.line - 1].startswith('"') for row in rows)
        and all(number(name) is None for name in names)
    )


def _table_end(rows: Sequence[list[str]]) -> int:
    """The number of columns in a usual row, not counting empty columns on the right."""
    length = _usual([len(cells) for cells in rows])
    return max(_end(cells) for cells in rows if len(cells) == length)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _start(cells: list[str]) -> int:
    return next((index for index, cell in enumerate(cells) if cell), len(cells))


def _end(cells: list[str]) -> int:
    return len(cells) - _start(cells[::-1])


def _usual(counts: Sequence[int]) -> int:
    """The commonest count in the later half of the rows, which holds no titles.

    A tie goes to the commonest in all the rows, and then to the last.
    """
    later, overall = Counter(reversed(counts[(len(counts) - 1) // 2 :])), Counter(counts)
    return max(later, key=lambda count: (later[count], overall[count]))


def _choose_dialect(lines: Sequence[str], separators: Iterable[str]) -> Dialect:
    filled = list(islice(_whole_rows(lines), _JUDGED_LINES))
    single = not any('"' in line for line in filled) and any(
        _SINGLE_QUOTED.search(line) for line in filled if "'" in line
    )
    quote = "'" if single else '"'
    dialects = [Dialect(separator, quote) for separator in separators]
    scores = {dialect: score for dialect in dialects if (score := _score(dialect, filled))}
    return max(scores, key=scores.__getitem__, default=Dialect(",", quote))


def _whole_rows(lines: Sequence[str]) -> Iterator[str]:
    """The lines that are not blank. One that opens a quote is joined to those that close it."""
    start = 0
    while start < len(lines):
        stop = start + 1
        if lines[start].count('"') % 2:
            later = enumerate(lines[stop : start + _LINES_OF_A_ROW], stop + 1)
            stop = next((end for end, line in later if line.count('"') % 2), stop)
        if (row := "".join(lines[start:stop])).strip(",;| \t\n"):
            yield row
        start = stop


def _is_one_column(lines: Sequence[str], dialect: Dialect, hints: Hints) -> bool:
    """Whether commas or spaces lie inside the cells of the only column that a network takes."""
    if hints.columns != 1 or dialect.separator not in ", ":
        return False
    texts = [line.strip() for line in islice(_whole_rows(lines), _JUDGED_LINES)]
    if texts and texts[0].casefold() in map(str.casefold, hints.known):
        return True
    if dialect.separator == "," and not all(
        t in MISSING_SPELLINGS or plain_number(t) for t in texts[1:]
    ):
        return False
    # What follows the separator would have to be a label.
    classes = {value.casefold() for value in hints.known_values} | {"0", "1", *MISSING_SPELLINGS}
    ends = [text.rpartition(dialect.separator)[2].strip('"').casefold() for text in texts[1:]]
    lone = any(dialect.separator not in text for text in texts[len(texts) // 2 + 1 :])
    return lone or (
        dialect.separator == "," and 2 * sum(end in classes for end in ends) < len(ends)
    )


def _score(dialect: Dialect, lines: Sequence[str]) -> tuple[int, int, int] | None:
    """Rank a separator: by the text that becomes numbers, then by even rows, then by width."""
    try:
        # A row at a time, so that a stray quotation mark spoils only its own.
        rows = [row.cells for line in lines for row in dialect.rows("", [line])]
    except InputError:
        return None
    if not rows or (width := _usual([len(row) for row in rows])) == 1:
        return None
    even = [row for row in rows if len(row) == width]
    cells = [bare(cell.strip()) for row in even for cell in row[:_JUDGED_CELLS]]
    numbers = {cell for cell in set(cells) if plain_number(cell) and not cell.startswith(",")}
    words = [cell for cell in cells if cell not in numbers]
    if dialect.separator == " ":
        unquoted = not any(dialect.quote in line for line in lines[-1:])
        parted = sum(any(other in word for other in ",;|") for word in words)
        if parted * (2 if unquoted else 1) >= len(even):
            return None
    digits = sum(map(len, cells)) - sum(map(len, words))
    return digits, len(even), min(width, 2) if dialect.separator == " " else width


def choose_notation(
    rows: Sequence[Sequence[str]], separator: str, mark: str | None = None
) -> tuple[str, list[int]]:
    """A `Notation`'s `mark`, unless that is given, and its `grouped`."""
    cells = {cell for row in rows for cell in row}
    digits = {
        cell: parts.number
        for cell in cells
        if (parts := split_amount(cell)) and (separator == ";" or not PAIR.fullmatch(cell))
    }
    bared = [[digits.get(cell, cell) for cell in row] for row in rows] if digits else rows
    if mark is None:
        # Amounts choose the mark only if plain numbers cannot.
        is_plain = any(plain_number(cell) for cell in cells if "," in cell or "." in cell)
        mark = _choose_mark(rows if is_plain else bared, separator)
    return mark, _grouped_columns(bared, separator, mark)


def _choose_mark(rows: Sequence[Sequence[str]], separator: str) -> str:
    """The decimal mark, or "" if numbers such as 1.234 could be read both ways."""
    cells = {cell for row in rows for cell in row if "," in cell or "." in cell}
    if separator == "\t" and _may_part_thousands(rows, cells):
        return ""
    if separator != ";" and not any("," in cell for cell in cells):
        return "."
    votes = Counter(map(sure_mark, cells))
    if votes[","] or votes["."]:
        return "," if votes[","] > votes["."] else "."
    if separator != ";":
        return "."
    # Semicolons come with decimal commas, and so with points between thousands.
    marks = set(map(doubtful_mark, cells))
    for column in zip(*rows, strict=False):
        if any(map(doubtful_mark, column)) and any(cell.lstrip("-").isdigit() for cell in column):
            return ""
    return "," if "," in marks else "."


def _may_part_thousands(rows: Sequence[Sequence[str]], marked: Iterable[str]) -> bool:
    """Whether a column has both 851 and 1.147, as spreadsheets write in much of Europe."""
    return not any(map(sure_mark, marked)) and any(
        any(len(cell) == 3 and cell.isdigit() for cell in column)
        and "." in map(doubtful_mark, column)
        for column in zip(*rows, strict=False)
    )


def _grouped_columns(rows: Sequence[Sequence[str]], separator: str, mark: str) -> list[int]:
    """The columns that surely separate thousands, by the point or comma that is not `mark`."""
    gap = "," if mark == "." else "."
    if not mark or not any(gap in cell for row in rows for cell in row):
        return []
    whole = re.compile(rf"[-+]?[0-9]{{1,3}}([{gap}][0-9]{{3}})*")
    marks = {sure_mark(cell) for row in rows for cell in row} - {None}
    # Between commas, "1,234" had to be quoted, so the program that wrote it meant one number.
    meant = separator == gap and marks == {mark}
    return [
        index
        for index, column in enumerate(zip_longest(*rows, fillvalue=""))
        if (parted := [cell for cell in column if gap in cell])
        and gap not in map(sure_mark, parted)
        and (
            mark in map(sure_mark, parted)
            or (
                meant and all(cell in MISSING_SPELLINGS or whole.fullmatch(cell) for cell in column)
            )
        )
    ]
