"""Splitting lines of text into cells: any lines with `csv`, and regular ones with numpy."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..cells import Converter, Notation
from ..table import Block

_SWAP_MARKS = str.maketrans(",.", ".,")
# "1," is a word, but numpy would read it as the number "1." once the marks are swapped.
_TRAILING_COMMA = re.compile(r",(?<=[0-9],)(?![0-9])")
_MINUS_ZERO = re.compile(r"-0(?![.0-9])")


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

    def rows(self, source: str, lines: Iterable[str], first: int = 1) -> Iterator[Row]:
        """Yield every row that is not blank. `first` is the number of the first line."""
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


class RegularReader:
    """Reads whole runs of lines with `numpy.loadtxt` or msgspec, which is faster than `csv`.

    It gives up on a run that `Dialect.rows` might split otherwise, or that has a fault. The caller
    then reads that run row by row, and so can say what is wrong and where. The table has `width`
    columns, to the right of `margin` empty ones.
    """

    def __init__(self, dialect: Dialect, notation: Notation, width: int, margin: int = 0) -> None:
        self._dialect, self._notation = dialect, notation
        self._start, self._end = margin, margin + width
        # numpy knows only decimal points, so decimal commas change places with points.
        self._swap = _SWAP_MARKS if notation.mark == "," else {}
        self._separator = dialect.separator.translate(self._swap)
        # The columns that have held more than numbers. None until a run has been read.
        self._word_columns: set[int] | None = None

    def block(self, first: int, run: str) -> Block | None:
        """Read a run whose first line has the number `first`, or return None to give up."""
        if not self._suits_numpy(run):
            return None
        if self._dialect.separator == " ":
            run = run.replace("\t", " ")
        lines = (run.translate(self._swap) if self._swap else run).split("\n")
        blank = f" {self._separator}"
        is_filled = [bool(line.lstrip(blank)) for line in lines]
        lines, rows = list(compress(lines, is_filled)), list(compress(count(first), is_filled))
        if not lines or not (converted := self._convert(lines)):
            return None
        values, places, words = converted
        if not self._is_regular(places, words):
            return None

        def cells(column: int) -> list[str]:
            texts = self._load(lines, dtype=object, usecols=self._start + column)[:, 0].tolist()
            return [text.translate(self._swap) for text in texts] if self._swap else list(texts)

        inside = np.s_[:, self._start : self._end]
        return self._notation.block_of_values(values[inside], places[inside], rows, words, cells)

    def _suits_numpy(self, run: str) -> bool:
        if not self._notation.mark or (self._swap and _TRAILING_COMMA.search(run)):
            return False
        # numpy would split at the other spaces of Unicode too, none of which is printable.
        return (
            self._dialect.separator != " " or run.replace("\t", "").replace("\n", "").isprintable()
        )

    def _convert(
        self, lines: list[str]
    ) -> tuple[NDArray[np.float64], NDArray[np.int32], list[str]] | None:
        """The values of the cells, each cell's place among the words or -1, and the words.

        numpy converts the columns that have held only numbers so far, and a `Converter` the rest.
        If that fails, the `Converter` gets every column.
        """
        # With the last line twice, a quote that is left open anywhere costs a row.
        lines = [*lines, lines[-1]]
        known = self._word_columns
        for columns in (None,) if known is None else (known, None):
            converter = Converter(".")
            convert = converter.__getitem__
            converters = convert if columns is None else dict.fromkeys(columns, convert)
            try:
                values = None if converters else self._only_numbers(lines)
                values = self._load(lines, converters=converters) if values is None else values
            except ValueError:
                continue
            if len(values) != len(lines):
                return None
            values = values[:-1]
            places = converter.places(values)
            if (np.isnan(values) == (places >= 0)).all():  # numpy has not read "nan" by itself.
                found = np.flatnonzero((places >= 0).any(axis=0)).tolist()
                self._word_columns = {*(known or ()), *found}
                return values, places, [word.translate(self._swap) for word in converter.words]
        return None

    def _only_numbers(self, lines: list[str]) -> NDArray[np.float64] | None:
        """Read rows of bare numbers as JSON arrays, which msgspec does twice as fast as numpy."""
        text = "]\n[".join(lines)
        if self._separator != "," and "," in text:
            return None
        text = text.replace(self._separator, ",").replace("\n", ",")
        with suppress(ValueError, msgspec.DecodeError):
            values = np.array(msgspec.json.decode(f"[[{text}]]", type=list[list[float]]))
            # To msgspec, -0 is an integer and so has no sign.
            if values.all() or not _MINUS_ZERO.search(text):
                return values
        return None

    def _load(self, lines: list[str], **options: Any) -> NDArray[Any]:
        separator, quote = self._separator.strip(" ") or None, self._dialect.quote
        return np.loadtxt(
            lines, delimiter=separator, quotechar=quote, comments=None, ndmin=2, **options
        )

    def _is_regular(self, places: NDArray[np.int32], words: list[str]) -> bool:
        """Whether the rows fill the table and no more, and `csv` would have split them alike."""
        longest, quote = csv.field_size_limit(), self._dialect.quote
        if places.shape[1] < self._end:
            return False
        # Only `csv` sees a quotation mark that follows spaces as one.
        if any(len(w) > longest or (w[:1] == " " and w.lstrip(" ")[:1] == quote) for w in words):
            return False
        is_blank = np.array([*(not word.strip() for word in words), False])
        if not is_blank.any():
            return len(places[0]) == self._end - self._start
        blanks = is_blank[places]
        outside = np.delete(blanks, np.s_[self._start : self._end], axis=1)
        return bool(outside.all() and not blanks.all(axis=1).any())
