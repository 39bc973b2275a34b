"""Some columns of a block of cells, seen as numbers or as categories."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.table import Block
from .encoders import MISSING, TRUTHS, Category, number_category

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def numbers(block: Block, columns: Indices) -> tuple[NDArray[Any], Mask | None]:
    """The values, with true and false as 1 and 0, and where words stand instead, if anywhere.

    Both a word and a missing value are NaN.
    """
    values = _take(block.values, columns)
    if block.codes is None:
        return values, None
    codes = _take(block.codes, columns)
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
        values = np.where(codes < 0, values, truths[codes])
    return values, is_word[codes] if is_word.any() else None


def categories(block: Block, columns: Indices) -> Iterator[tuple[list[Category], Indices]]:
    """For each column, its different values and each row's place among them."""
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


def first_true(found: Mask) -> tuple[int, int]:
    """The row and column of the first true entry."""
    return divmod(int(found.argmax()), int(found.shape[1]))


def _take(cells: NDArray[Any], columns: Indices) -> NDArray[Any]:
    """Neighbouring columns need no copy."""
    if len(columns) and (np.diff(columns) == 1).all():
        return cells[:, columns[0] : columns[-1] + 1]
    return cells.take(columns, axis=1)
