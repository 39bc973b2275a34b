"""The fast way through a large text file. It gives up on any lines that are not plainly regular."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from ..cells import LONGEST_NUMBER, Notation
from ..table import Block, Spellings
from .dialect import Dialect
from .lines import decode

# Python reads this much in less time than the kernels take to compile.
PLAIN_BYTES = 1 << 21
_SLOTS = 1 << 16


class Scanner:
    """Turns runs of lines into blocks, with `margin` empty columns before the table's `width`."""

    def __init__(self, dialect: Dialect, notation: Notation, width: int, margin: int = 0) -> None:
        self._dialect, self._notation, self._width, self._margin = dialect, notation, width, margin
        self._bytes_seen = 0

    def block(self, first: int, run: bytes) -> Block | None:
        """The rows of `run`, whose first line has the number `first`; or None to give up."""
        self._bytes_seen += len(run)
        if self._bytes_seen <= PLAIN_BYTES:
            return None
        from ...kernels import parsing  # Only now is numba worth its import.

        data, width = np.frombuffer(run, np.uint8), self._width
        most = min(int(np.count_nonzero(data == ord("\n"))), len(run) // width)
        spans, lines = np.empty((most * width, 2), np.int32), np.empty(most, np.int64)
        separator, quote = ord(self._dialect.separator), ord(self._dialect.quote)
        rows = parsing.split_cells(
            data, separator, quote, self._margin, width, LONGEST_NUMBER, spans, lines
        )
        if rows <= 0:
            return None
        spans, values = spans[: rows * width], np.empty(rows * width)
        mark = ord(self._notation.mark or "\n")
        others = parsing.parse_numbers(data, spans, mark, parsing.powers_of_ten(), values)
        numbers = (lines[:rows] + first).tolist()
        if others:
            words, places = self._words(run, spans, values)
            # Only Python knows all the spaces of Unicode, and a row of them is blank.
            if any(word.isspace() for word in words):
                return None
            block = self._notation.block(
                places.reshape(rows, width), numbers, words, values.reshape(rows, width)
            )
        else:
            block = Block(values.reshape(rows, width), numbers)

        def written(column: int) -> Spellings:
            cells = spans[column::width].copy()
            return self._notation.spellings(*self._words(run, cells, np.full(rows, np.nan)))

        return dataclasses.replace(block, written=written)

    def _words(
        self, run: bytes, spans: NDArray[np.int32], values: NDArray[np.float64]
    ) -> tuple[list[str], NDArray[np.int32]]:
        """The texts of the cells whose value is NaN, and each cell's place among them or -1."""
        from ...kernels import parsing

        places, firsts = np.empty(len(spans), np.int32), np.empty(len(spans), np.int32)
        slots = np.full(_SLOTS, -1, np.int32)
        count = parsing.gather_words(
            np.frombuffer(run, np.uint8), spans, values, slots, firsts, places
        )
        quote = self._dialect.quote.encode()
        return [
            decode(run[start:end].replace(2 * quote, quote))
            for start, end in spans[firsts[:count]].tolist()
        ], places
