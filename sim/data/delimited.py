"""CSV and its relatives as people save them, read a block at a time."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice

import numpy as np

from ..errors import InputError
from .cells import is_bit, number, text_block
from .table import BLOCK_CELLS, Block, Table, check_size, no_data

# A tie goes to the earliest: "1,0;0,0" is two numbers with decimal commas.
_SEPARATORS = "\t;,| "
_LONGEST_LINE = 1 << 25
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 50, 1 << 16

# A row's line number and its cells.
Row = tuple[int, list[str]]


def read_delimited(
    source: str, file: io.BufferedReader, resources: ExitStack, as_list: bool, header: bool | None
) -> Table:
    wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "surrogateescape")
    lines = _lines(source, resources.enter_context(text))
    sample = _sample(lines)
    separators = _SEPARATORS.strip(" ") if as_list else _SEPARATORS
    separator = max(separators, key=lambda separator: _plausibility(sample, separator))
    rows = _rows(source, chain(sample, lines), separator)

    head = list(islice(rows, min(max(2, len(sample)), _SAMPLE_ROWS)))
    names = None
    if head and not as_list:
        head = head[_title_rows([cells for _, cells in head]) :]
        first = _trimmed(head[0][1])
        if _is_header(first) if header is None else header:
            names = [first[0].removeprefix("#").strip(), *first[1:]]
            head = head[1:]
    if not head and not (head := list(islice(rows, 1))):
        raise no_data(source)
    width = len(names) if names else _usual_width(cells for _, cells in head)
    check_size(source, 0, width)
    return Table(source, width, _blocks(source, chain(head, rows), width), names, reading="CSV")


def _lines(source: str, text: io.TextIOWrapper) -> Iterator[str]:
    not_text = InputError(f"{source}: not a CSV, NPY or NPZ file; save it as one of those")
    try:
        while line := text.readline(_LONGEST_LINE):
            if "\0" in line:
                raise not_text
            if len(line) == _LONGEST_LINE:
                raise InputError(f"{source}: a line is too long; give one sample to a line")
            yield line
    except UnicodeError:
        raise not_text from None


def _sample(lines: Iterator[str]) -> list[str]:
    """Enough of the first lines to judge the layout by."""
    sample, filled, characters = [], 0, 0
    for line in lines:
        sample.append(line)
        filled += not line.isspace()
        characters += len(line)
        if filled >= _SAMPLE_ROWS or characters >= (_SAMPLE_CHARACTERS if filled > 3 else 1 << 24):
            break
    return sample


def _plausibility(sample: list[str], separator: str) -> tuple[int, int]:
    """The right separator uncovers the most numbers and, failing that, the most cells."""
    starts = (line[: _SAMPLE_CHARACTERS // 8] for line in sample)
    try:
        cells = [cell for _, row in _rows("", starts, separator) for cell in row]
    except InputError:
        return -1, -1
    numbers = sum(number(_clean(cell)) is not None for cell in cells)
    return numbers, 0 if separator == " " else len(cells)


def _rows(source: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Every row that is not blank."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{source}, row {line}: a cell never ends; look for a stray quotation mark"
        ) from None


def _clean(cell: str) -> str:
    """Strip the spaces, and read bytes that were not UTF-8 as Windows writes them."""
    try:
        cell.encode()
    except UnicodeError:
        cell = cell.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return cell.strip()


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while not cells[end - 1].strip():
        end -= 1
    return [_clean(cell) for cell in cells[:end]]


def _usual_width(rows: Iterable[list[str]]) -> int:
    return Counter(len(_trimmed(cells)) for cells in rows).most_common(1)[0][0]


def _title_rows(rows: list[list[str]]) -> int:
    """How many rows of words stand above the table and are narrower than it."""
    for index, cells in enumerate(rows[:-1]):
        words = _trimmed(cells)
        if any(map(is_bit, words)) or len(words) >= _usual_width(rows[index + 1 :]):
            return index
    return len(rows) - 1


def _is_header(cells: list[str]) -> bool:
    """A row with a bit in it is data, so that a slip in the first row is not taken for a name."""
    numbers = [value for value in map(number, cells) if value is not None]
    numbered = len(numbers) > 2 and any(
        numbers == list(range(first, first + len(numbers))) for first in (0, 1)
    )
    return numbered or (len(numbers) < len(cells) and not any(map(is_bit, cells)))


class _Places(dict[str, int]):
    """Gives each new text the next number."""

    def __missing__(self, text: str) -> int:
        self[text] = place = len(self)
        return place


def _blocks(source: str, rows: Iterator[Row], width: int) -> Iterator[Block]:
    total = 0
    while True:
        lines: list[int] = []
        cells: list[str] = []
        for line, row in islice(rows, max(1, BLOCK_CELLS // (width + 8))):
            if len(row) != width:
                if len(row) < width or any(map(str.strip, row[width:])):
                    raise InputError(
                        f"{source}, row {line}: the table has {width} columns, but this row has "
                        f"{len(_trimmed(row))}; give every row the same columns"
                    )
                del row[width:]
            lines.append(line)
            cells += row
        if not lines:
            return
        total += len(lines)
        check_size(source, total, width)
        places = _Places()
        codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
        yield text_block(codes.reshape(len(lines), width), lines, [_clean(text) for text in places])
