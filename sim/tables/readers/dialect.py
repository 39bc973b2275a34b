"""How a text file parts its cells and writes its decimals, judged by its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

from ...errors import InputError
from ..cells import MISSING_SPELLINGS, doubtful_mark, plain_number, sure_mark
from ..table import Hints

# A tie goes to the earliest: "1,0;0,0" is two numbers with decimal commas.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_JUDGED_LINES, _JUDGED_CELLS = 60, 200
_LINES_OF_A_ROW = 50
_SINGLE_QUOTED = re.compile(r"(^|[,;|\t]) *'[^'\n]*' *($|[,;|\t])")


class Row(NamedTuple):
    """The numbers of a row's first and last lines, and its cells."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """A space as the separator stands for any run of spaces and tabs."""

    separator: str
    quote: str = '"'

    def rows(self, source: str, lines: Iterable[str], first: int = 1) -> Iterator[Row]:
        """Every row that is not blank. `first` is the number of the first line."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        reader = csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True
        )
        line = first
        try:
            for cells in reader:
                following = first + reader.line_num
                if any(map(str.strip, cells)):
                    yield Row(line, following - 1, cells)
                line = following
        except csv.Error:
            raise InputError(
                f"{source}, row {line}: a cell is over {csv.field_size_limit():,} characters; "
                "look for a stray quotation mark"
            ) from None


def usual(counts: Sequence[int]) -> int:
    """The commonest in the later half, which is clear of any title; then in all; then the last."""
    later, overall = Counter(reversed(counts[(len(counts) - 1) // 2 :])), Counter(counts)
    return max(later, key=lambda count: (later[count], overall[count]))


def choose_dialect(lines: Sequence[str], separators: Iterable[str]) -> Dialect:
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


def is_one_column(lines: Sequence[str], dialect: Dialect, hints: Hints) -> bool:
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
    """The right separator puts the most text into numbers, then gives even rows, then cells."""
    try:
        # A row at a time, so that a stray quotation mark spoils only its own.
        rows = [row.cells for line in lines for row in dialect.rows("", [line])]
    except InputError:
        return None
    if not rows or (width := usual([len(row) for row in rows])) == 1:
        return None
    even = [row for row in rows if len(row) == width]
    cells = [cell.strip() for row in even for cell in row[:_JUDGED_CELLS]]
    words = [cell for cell in cells if plain_number(cell) is None or cell.startswith(",")]
    if dialect.separator == " ":
        unquoted = not any(dialect.quote in line for line in lines[-1:])
        parted = sum(any(other in word for other in ",;|") for word in words)
        if parted * (2 if unquoted else 1) >= len(even):
            return None
    digits = sum(map(len, cells)) - sum(map(len, words))
    return digits, len(even), min(width, 2) if dialect.separator == " " else width


def choose_mark(rows: Sequence[Sequence[str]], separator: str) -> str:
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


def grouped_columns(rows: Sequence[Sequence[str]], separator: str, mark: str) -> list[int]:
    """The columns that surely part thousands by whichever of point and comma is not the `mark`."""
    gap = "," if mark == "." else "."
    if not mark or not any(gap in cell for row in rows for cell in row):
        return []
    whole = re.compile(rf"[-+]?[0-9]{{1,3}}([{gap}][0-9]{{3}})*")
    marks = {sure_mark(cell) for row in rows for cell in row} - {None}
    # Between commas, only a program that meant it would have quoted the cell.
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
