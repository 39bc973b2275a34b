"""Turning the user's array or file into the points that `shatter` labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..datasets.source import Source, fit_encoding, label_notes
from ..encoding import Encoding
from ..encoding.encoders import Categorical
from ..errors import InputError, argument, naming
from ..files import PathLike
from ..model.bits import as_matrix, pack, unpack
from ..progress import Progress
from ..tables.applying import TableEncoder
from ..tables.choosing import EncoderRequest
from ..tables.columns import Column
from ..tables.table import Block, numbers
from ..words import first_true
from .labellings import Floats
from .points import Points, Pool, check_cells

# Sums of larger numbers might overflow.
_MAX_VALUE = 1e100


@dataclass(frozen=True)
class Reading:
    """The arguments of `shatter` that say how a file becomes points."""

    label: Column | None = None
    labelled: bool = True
    header: bool | None = None
    encode: Sequence[EncoderRequest] = ()
    keep_case: bool = False
    standardise: bool = True


def array_pool(data: ArrayLike, count: int | None, *, is_real: bool) -> Pool:
    rows = as_matrix(data, "data")[:count]
    if not rows.size:
        raise InputError(f"data must hold at least one point and input, not the shape {rows.shape}")
    check_cells(*rows.shape)
    return _distinct(rows.astype(np.float64) if is_real else unpack(pack(rows), rows.shape[1]), [])


def file_pool(
    path: PathLike, count: int | None, reading: Reading, progress: Progress, *, is_real: bool
) -> Pool:
    """Read the first `count` rows, treating each column as `train_file` would encode it."""
    if reading.label is not None and not reading.labelled:
        no_label = argument("labelled", False, flag="--no-label")
        raise InputError(f"{argument('label')} and {no_label} contradict each other; give only one")
    source = Source(
        path,
        label=reading.label,
        header=reading.header,
        progress=progress,
        most_rows=count,
        label_use="skipped" if reading.labelled else "absent",
    )
    with naming(source.table.source):
        check_cells(source.rows, len(source.columns))
    encoding, choices = fit_encoding(source, reading.encode, keep_case=reading.keep_case)
    if encoding.input_range:
        raise InputError(
            f"points are bits or real numbers; leave out {argument('encode', 'integer')}"
        )
    notes = [f"Read {source.rows:,} rows: {source.table.reading}", *source.table.warnings]
    if source.label is not None:
        notes.append(f"Left out as the label: {source.table.column(source.label)}")
    notes += [*(label_notes(source) if reading.label is None else ()), *choices]
    if not is_real:
        bits = _bits(source, encoding, source.columns)
        return _distinct(np.where(bits, np.int8(1), np.int8(-1)), notes)
    rows = _real_values(source, encoding)
    if missing := int(np.isnan(rows).sum()):
        notes.append(f"Missing numbers that count as their column's median: {missing:,}")
        for column in rows.T:
            gaps = np.isnan(column)
            column[gaps] = 0 if gaps.all() else np.median(column[~gaps])
    return _distinct(_standardised(rows) if reading.standardise else rows, notes)


def _standardised(rows: Floats) -> Floats:
    """Each column at mean 0 and variance 1, or at 0 if it is constant."""
    ranges = np.ptp(rows, axis=0)
    # Within a range of 1, the squares of tiny numbers do not underflow.
    units = (rows - rows.mean(axis=0)) / np.where(ranges > 0, ranges, np.inf)
    return np.asarray(units / np.where(ranges > 0, units.std(axis=0), 1))


def _bits(source: Source, encoding: Encoding, columns: Sequence[int]) -> NDArray[np.bool_]:
    with naming(source.table.source):
        check_cells(source.rows, encoding.width)
    encoder = TableEncoder(encoding, source.table, columns)
    return np.concatenate([bits for block in source.blocks() for bits in encoder.encode(block)])


def _real_values(source: Source, encoding: Encoding) -> Floats:
    """The numeric columns, with NaN for a missing value, and then the categories as 0 and 1."""
    used = dict(zip(source.columns, encoding.columns, strict=True))
    nominal = {column: each for column, each in used.items() if isinstance(each, Categorical)}
    numeric = [column for column, each in used.items() if each.width and column not in nominal]
    parts: list[Points] = []
    if numeric:
        parts.append(np.concatenate([_numbers(source, part, numeric) for part in source.blocks()]))
    if nominal:
        parts.append(_bits(source, Encoding(nominal.values()), list(nominal)))
    return np.concatenate(parts, axis=1, dtype=np.float64)


def _numbers(source: Source, block: Block, columns: list[int]) -> Floats:
    values = numbers(block, np.array(columns))[0].astype(np.float64)
    if (huge := np.abs(values) > _MAX_VALUE).any():
        row, index = first_true(huge)
        raise InputError(
            f"{source.table.place(block.rows[row], columns[index])}: backprop cannot take "
            f"{values[row, index]:g}; correct it, or leave the cell empty if the value is missing"
        )
    return values


def _distinct(rows: Points, notes: list[str]) -> Pool:
    pool = Pool.of(rows)
    if repeats := len(rows) - len(pool):
        notes.append(f"Left out for giving an earlier row's point: {repeats:,} of {len(rows):,}")
    return replace(pool, notes=tuple(notes))
