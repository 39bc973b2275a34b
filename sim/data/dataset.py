"""A table understood as input bits and labels."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, quote
from .cells import number
from .labels import Labels
from .table import Block, Table

Column = str | int

_NOT_A_BIT = 2


def find_column(table: Table, column: Column) -> int:
    """The index of a column given by name, or by position from 1 or back from -1."""
    if table.labels:
        raise InputError(f"{table.source}: the labels are an array of their own; leave out --label")
    names = list(table.names or ())
    if isinstance(column, str):
        matches = [index for index, name in enumerate(names) if name == column] or [
            index for index, name in enumerate(names) if name.lower() == column.strip().lower()
        ]
        if len(matches) > 1:
            raise InputError(
                f"{table.source}: {len(matches)} columns are called {quote(column)}; "
                "give the label's position instead"
            )
        if matches:
            return matches[0]
    if re.fullmatch(r"[-+]?[0-9]{1,9}", str(column)) and 0 < abs(int(column)) <= table.width:
        return int(column) - 1 if int(column) > 0 else table.width + int(column)
    by_name = f"a name among {quote(names)} or " if names else ""
    raise InputError(
        f"{table.source}: there is no column {quote(column)}; "
        f"give {by_name}a position from 1 to {table.width}"
    )


def read_labels(table: Table) -> Labels:
    """A file's separate array of labels, or else its only column."""
    if table.labels:
        table = table.labels
    if table.width != 1:
        raise InputError(f"{table.source}: labels must be one column, not {table.width}")
    labels = Labels(table, 0)
    for block in table.blocks:
        labels.add(block)
    return labels


class Dataset:
    """A table's inputs, a block at a time. Its labels are gathered as they are read."""

    def __init__(self, table: Table, label_column: int | None) -> None:
        self._table, self._label_column = table, label_column
        self._columns = np.delete(
            np.arange(table.width), [] if label_column is None else [label_column]
        )
        self._first_places: dict[int, tuple[int, int]] = {}
        self.inputs = len(self._columns)
        self._labels = None if label_column is None else Labels(table, label_column)
        self.labelled = label_column is not None or table.labels is not None

    def bits(self) -> Iterator[NDArray[np.bool_]]:
        for block in self._table.blocks:
            bits = self._bits(block)
            if self._labels is not None:
                self._labels.add(block)
            yield bits

    def all_labels(self) -> Labels:
        """The labels of a labelled table, once `bits` has run to its end."""
        return read_labels(self._table) if self._labels is None else self._labels

    def _bits(self, block: Block) -> NDArray[np.bool_]:
        values = block.cells
        if self._label_column is not None:
            values = np.delete(values, self._label_column, axis=1)
        if block.texts is not None:
            numbers = map(number, block.texts)
            meanings = [value if value in (-1, 0, 1) else _NOT_A_BIT for value in numbers]
            values = np.array(meanings, np.int8)[values]
        ones: NDArray[np.bool_] = values == 1
        lows = {0: values == 0, -1: values == -1}
        valid = ones | lows[0] | lows[-1]
        if not valid.all():
            row, column = self._first(~valid)
            value = block.value(row, column)
            problem = "the cell is empty" if value == "" else f"{quote(value)} is not a bit"
            raise InputError(
                f"{self._table.place(block.rows[row], column)}: {problem}; "
                "inputs must be 0/1, -1/+1 or true/false, and --label names the label's column"
            )
        for low, found in lows.items():
            if low not in self._first_places and found.any():
                row, column = self._first(found)
                self._first_places[low] = (block.rows[row], column)
        if len(self._first_places) == 2:
            raise self._mixed()
        return ones

    def _first(self, found: NDArray[np.bool_]) -> tuple[int, int]:
        """The block's row and the table's column of the first true entry."""
        row, column = divmod(int(found.argmax()), self.inputs)
        return row, int(self._columns[column])

    def _mixed(self) -> InputError:
        (earlier, (row, column)), (later, place) = sorted(
            self._first_places.items(), key=lambda item: item[1]
        )
        return InputError(
            f"{self._table.place(*place)}: {later} here, but {earlier} in row {row}, "
            f"{self._table.column(column)}; write the inputs as 0/1 or as -1/+1, not both"
        )


def dataset_of_width(table: Table, inputs: int, label: Column | None, usual: int | None) -> Dataset:
    """A table that must hold this many inputs, and may hold a label too.

    Without `label`, a column too many is the label: the one at position `usual`, or the last.
    """
    column = None if label is None else find_column(table, label)
    if column is None and table.width == inputs + 1 and not table.labels:
        column = find_column(table, usual or -1)
    dataset = Dataset(table, column)
    if dataset.inputs != inputs:
        beside = "" if column is None else " beside the label"
        raise InputError(
            f"{table.source}: rows have {dataset.inputs:,} columns{beside}, but the network takes "
            f"{inputs:,} inputs; give those, and at most a label"
        )
    return dataset
