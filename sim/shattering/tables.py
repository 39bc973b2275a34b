"""The user's own points: an array as it is, or the rows of a file without their label."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..bits import as_matrix, pack, unpack
from ..data.columns import Column, find_label
from ..data.fitting import fit_encoding, label_doubt
from ..data.readers.formats import open_table
from ..data.source import Source
from ..data.table import Block
from ..encoding import Encoding
from ..encoding.applying import TableEncoder
from ..encoding.blocks import first_true, numbers, some_rows
from ..encoding.encoders import Categorical
from ..encoding.requests import parse_request
from ..errors import InputError, naming
from ..files import PathLike
from .labellings import Floats
from .points import Points, Pool, check_cells

# The variance of larger numbers would overflow.
_MAX_VALUE = 1e100


@dataclass(frozen=True)
class Reading:
    """How a file becomes points. `shatter` explains each."""

    label: Column | None = None
    labelled: bool = True
    header: bool | None = None
    encode: Sequence[str] = ()
    standardize: bool = True


def array_pool(data: ArrayLike, count: int | None, *, is_real: bool) -> Pool:
    rows = as_matrix(data, "data")[:count]
    if not rows.size:
        raise InputError(f"data must hold at least one point and input, not the shape {rows.shape}")
    check_cells(*rows.shape)
    return _distinct(rows.astype(np.float64) if is_real else unpack(pack(rows), rows.shape[1]), [])


def file_pool(
    path: PathLike,
    count: int | None,
    reading: Reading,
    progress: Callable[[str], None],
    *,
    is_real: bool,
) -> Pool:
    """The first `count` rows. The encoders that `train` would choose say what each column is."""
    requests = [parse_request(text) for text in reading.encode]
    source = _Inputs(path, count, reading, progress)
    encoding, notes = fit_encoding(source, requests, keep_case=False)
    if source.label is not None:
        doubt = label_doubt(source) if reading.label is None else ()
        notes = [f"Left out as the label: {source.table.column(source.label)}", *doubt, *notes]
    if not is_real:
        bits = _bits(source, encoding, source.columns)
        return _distinct(np.where(bits, np.int8(1), np.int8(-1)), notes)
    rows = _real_values(source, encoding)
    if missing := int(np.isnan(rows).sum()):
        notes.append(f"Missing numbers that count as their column's median: {missing:,}")
        for column in rows.T:
            gaps = np.isnan(column)
            column[gaps] = 0 if gaps.all() else np.median(column[~gaps])
    if reading.standardize:
        varies = np.ptp(rows, axis=0) > 0
        rows = (rows - rows.mean(axis=0)) / np.where(varies, rows.std(axis=0), np.inf)
    return _distinct(rows, notes)


class _Inputs(Source):
    """A file's first rows, all in memory. It need have no labels, and none are read."""

    def __init__(
        self, path: PathLike, count: int | None, reading: Reading, progress: Callable[[str], None]
    ) -> None:
        label, header = reading.label, reading.header
        if label is not None and not reading.labelled:
            raise InputError("--label and --no-label contradict each other; give only one")
        if header is None and isinstance(label, str) and any(map(str.isalpha, label)):
            header = True
        self._blocks: list[Block] = []
        self.rows = 0
        with open_table(path, header=header) as table:
            self.table = table
            has_column = label is not None or (reading.labelled and table.labels is None)
            self.label = find_label(table, -1 if label is None else label) if has_column else None
            self.columns = [index for index in range(table.width) if index != self.label]
            if not self.columns:
                raise InputError(
                    f"{table.source}: the only column is taken for the label; give --no-label"
                )
            for whole in table.blocks:
                block = some_rows(whole, slice(count and count - self.rows))
                self.rows += len(block.rows)
                with naming(table.source):
                    check_cells(self.rows, len(self.columns))
                # A reader may fill the same arrays again.
                codes = None if block.codes is None else block.codes.copy()
                self._blocks.append(replace(block, values=block.values.copy(), codes=codes))
                progress(f"reading, {self.rows:,} rows")
                if self.rows == count:
                    break

    def blocks(self, *, held_out: bool = False) -> Iterator[Block]:
        return iter(() if held_out else self._blocks)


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
        notes = [
            *notes,
            f"Left out for giving an earlier row's point: {repeats:,} of {len(rows):,}",
        ]
    return replace(pool, notes=tuple(notes))
