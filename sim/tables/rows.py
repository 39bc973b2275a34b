"""Encoding rows that are given in Python: arrays, lists, dicts and data frames."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..convolution import Convolution
from ..encoding.codes import Raw
from ..encoding.encoders import ClassName, Encoding
from ..encoding.raw import raw_columns
from ..errors import InputError, quote, warn_caller
from .applying import as_signed, input_type
from .cells import Notation, Places, plain_number
from .columns import Dataset
from .readers.layout import JUDGED_ROWS, choose_notation
from .table import BLOCK_CELLS, Block, Spellings, Table

_SOURCE = "the data"
_SHAPE = "give a list of rows, or an array with a row for each sample"


def encode_rows(
    rows: object,
    encoding: Encoding,
    classes: Sequence[ClassName] | None,
    convolution: Convolution | None,
    shape: object,
    raw: Raw | None = None,
) -> NDArray[np.signedinteger[Any]]:
    """Encode rows for `Network.encode`. Given `classes`, they may include a label."""
    cells, names = _cells(rows)
    columns = None if raw is None else raw_columns(encoding, raw)
    if columns and not len(cells):
        return np.empty((0, columns.count), np.int64)
    if not len(cells):
        return as_signed(np.empty((0, encoding.width), input_type(encoding)))
    table = _table(cells, names)
    dataset = Dataset(table, encoding, convolution=convolution, shape=shape)
    if dataset.labelled and not classes:
        raise InputError(
            f"the network takes {len(encoding.columns):,} columns, but each row has {table.width:,}"
        )
    inputs = np.concatenate([x if columns else as_signed(x) for x in dataset.inputs(columns)])
    if dataset.labelled and classes and not names:
        # Only its values show that a column too many is the label, and not a mistake.
        dataset.labels(None, len(inputs), classes).indices(classes)
    for line in dataset.warnings():
        warn_caller(line)
    return inputs


def table_of(rows: object) -> Table:
    """The rows as a table to train on. A frame's categorical columns count as declared ones."""
    kinds = [str(kind).lower() for kind in getattr(rows, "dtypes", ())]
    declared = {i: () for i, kind in enumerate(kinds) if kind.startswith(("categor", "enum"))}
    return replace(_table(*_cells(rows)), categories=declared)


def _table(cells: NDArray[Any], names: list[str] | None) -> Table:
    table = Table(_SOURCE, math.prod(cells.shape[1:]), names=names, axes=cells.shape[1:])
    return table.with_blocks(_blocks(table, cells.reshape(len(cells), table.width)))


def _cells(rows: Any) -> tuple[NDArray[Any], list[str] | None]:
    """An array whose first axis counts the rows, and the columns' names if the rows carry any."""
    names: Iterable[object] | None = None
    if hasattr(rows, "columns") and hasattr(rows, "to_numpy"):  # A data frame.
        names = rows.columns
        # polars would look for one type that holds every column, and fail on a date.
        is_mixed = hasattr(rows, "schema") and not all(each.is_numeric() for each in rows.dtypes)
        rows = rows.rows() if is_mixed else rows.to_numpy()
        if all(isinstance(name, numbers.Integral) for name in names):
            names = None
    elif isinstance(rows, Mapping):
        names, rows = list(rows), _columns(rows)
    elif isinstance(rows, np.ndarray) and rows.dtype.names:
        names, rows = rows.dtype.names, rows.tolist()
    elif isinstance(rows, np.ma.MaskedArray):
        rows = rows.tolist()  # None where a value is masked.
    elif not hasattr(rows, "__array__") and isinstance(rows, Iterable):
        rows = list(map(_with_names, rows))
        if rows and isinstance(rows[0], Mapping):
            names, rows = list(rows[0]), _by_keys(rows)
        elif rows:
            names = getattr(rows[0], "_fields", None)
    return _array(rows), None if names is None else [str(name).strip() for name in names]


def _columns(columns: Mapping[object, object]) -> NDArray[Any]:
    cells = _array(list(columns.values()))
    return cells.reshape(len(cells), math.prod(cells.shape[1:])).T


def _with_names(row: Any) -> Any:
    """Turn a data frame's row into a dict, so that its columns are matched by name."""
    if not hasattr(row, "to_dict"):
        return row
    cells = row.to_dict()
    return cells if all(isinstance(name, str) for name in cells) else row


def _by_keys(rows: Sequence[Mapping[object, object]]) -> list[list[object]]:
    for index, row in enumerate(rows, 1):
        if not isinstance(row, Mapping) or row.keys() != rows[0].keys():
            raise InputError(f"{_SOURCE}, row {index}: give every row the keys of the first")
    return [[row[key] for key in rows[0]] for row in rows]


def _array(rows: Any) -> NDArray[Any]:
    try:
        cells = np.asarray(rows)
        if cells.dtype.kind not in "biuf":
            cells = np.asarray(rows, object)  # Numbers among text stay numbers.
    except ValueError:
        raise InputError(f"{_SOURCE}: the rows must all have the same length") from None
    if cells.shape == (0,):
        return cells.reshape(0, 0)
    if cells.ndim < 2:
        raise InputError(f"{_SOURCE} has the shape {cells.shape}; {_SHAPE}")
    return cells


def _blocks(table: Table, cells: NDArray[Any]) -> Iterator[Block]:
    notation, step = None, max(1, BLOCK_CELLS // max(cells.shape[1], 1))
    if cells.dtype == object:
        head = [[c.strip() if isinstance(c, str) else "" for c in r] for r in cells[:JUDGED_ROWS]]
        mark, grouped = choose_notation(head, ",")
        notation = Notation(table.place, mark, grouped=grouped)
    for start in range(0, len(cells), step):
        part = cells[start : start + step]
        rows = range(start + 1, start + 1 + len(part))
        yield _mixed_block(part, rows, notation) if notation else Block(part, rows)


def _mixed_block(cells: NDArray[Any], rows: range, notation: Notation) -> Block:
    """Texts are read as in a file, so "1,234" is never taken for 1.234 without a reason."""
    values, places = np.full(cells.shape, np.nan), np.full(cells.shape, -1, np.int32)
    words = Places()
    # Most cells of a frame are floats, which need no look of their own.
    is_float = np.reshape([isinstance(cell, float) for cell in cells.flat], cells.shape)
    values[is_float] = cells[is_float]
    for place in map(tuple, np.argwhere(np.isnan(values)).tolist()):
        meaning = _meaning(cell := cells[place])
        if meaning is None:
            raise InputError(
                f"{_SOURCE}, row {rows[place[0]]}, column {place[1] + 1}: "
                f"{quote(cell)} is neither a number nor text"
            )
        if isinstance(meaning, str):
            places[place] = words[meaning]
        else:
            values[place] = meaning

    def written(column: int) -> Spellings:
        return [str(cell).strip() for cell in cells[:, column]], np.arange(len(cells))

    return replace(notation.block(places, rows, list(words), values), written=written)


def _meaning(cell: object) -> float | str | None:
    """A cell as a number or a text, which is "" if it is missing. None if it is neither."""
    if isinstance(cell, str | bytes):
        return str(cell) if isinstance(cell, str) else cell.decode(errors="replace")
    if isinstance(cell, Iterable):
        return None
    if isinstance(cell, float | np.floating | np.bool_ | bool):
        return "" if np.isnan(cell) else float(cell)
    if cell is None or (text := str(cell)) == "NaT":
        return ""
    plain = plain_number(text)
    return text if plain is None else float(plain)
