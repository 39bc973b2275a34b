"""Splitting lines of text into cells, and gathering rows for a block."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import InputError
from ..cells import GAP
from ..table import BLOCK_CELLS

_BLOCK_CHARACTERS = 1 << 23


class Row(NamedTuple):
    """The numbers of a row's first and last lines, and its cells."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """A separator and a quotation mark. A space stands for any run of spaces and tabs."""

    separator: str
    quote: str = '"'

    def rows(
        self, source: str, lines: Iterable[str], first: int = 1, *, keep_blank: bool = False
    ) -> Iterator[Row]:
        """Split any lines, with `csv`. `first` is the number of the first line."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        reader = csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True
        )
        line = first
        try:
            for cells in reader:
                following = first + reader.line_num
                if keep_blank or any(map(str.strip, cells)):
                    yield Row(line, following - 1, cells)
                line = following
        except csv.Error:
            raise InputError(
                f"{source}, row {line}: a cell is over {csv.field_size_limit():,} characters; "
                "look for a stray quotation mark"
            ) from None

    def simple_row(self, line: str, width: int) -> str | None:
        """Put a `GAP` between a line's `width` cells, and drop any empty cells after those.

        This is much quicker than `rows`. It returns None for a line that only `rows` can judge.
        """
        separator, quote = self.separator, self.quote
        if len(line) > csv.field_size_limit():
            return None
        if separator == " ":
            line = line.replace("\t", " ").strip(" ")
        enclosed = len(line) > 1 and line[0] == line[-1] == quote
        if enclosed and quote not in (bare := line[1:-1].replace(quote + separator + quote, GAP)):
            line = bare  # Every cell was quoted.
        elif separator == " " and "  " in line:
            # A bare split is quicker, but splits at other spaces too. None of those is printable.
            line = GAP.join(line.split() if line.isprintable() else filter(None, line.split(" ")))
        else:
            line = line.replace(separator, GAP)
        if quote in line:
            # Quotation marks can be dropped if each pair encloses exactly one cell.
            parts = line.split(quote)
            marked = GAP + quote.join(parts[::2]) + GAP  # One mark stands for each pair.
            opening, closing = marked.count(GAP + quote), marked.count(quote + GAP)
            if not len(parts) - 1 == 2 * opening == 2 * closing or GAP in "".join(parts[1::2]):
                return None
            line = "".join(parts)
        extra = line.count(GAP) + 1 - width
        return line[: len(line) - extra] if extra >= 0 and line.endswith(GAP * extra) else None


def batches(rows: Iterable[tuple[int, str]], width: int) -> Iterator[tuple[list[int], list[str]]]:
    """Gather numbered rows of `width` cells. Yield the numbers and the texts for each block."""
    numbers, texts, size = [], [], 0
    for number, text in rows:
        numbers.append(number)
        texts.append(text)
        size += len(text)
        # A row costs as much memory as a few more cells.
        if size > _BLOCK_CHARACTERS or len(texts) * (width + 4) > BLOCK_CELLS:
            yield numbers, texts
            numbers, texts, size = [], [], 0
    if texts:
        yield numbers, texts
