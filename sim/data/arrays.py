"""NumPy's NPY and NPZ files, read a block at a time. Nothing is unpickled."""

import dataclasses
import math
import os
import shutil
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..errors import InputError, quote
from .cells import text_block
from .table import BLOCK_CELLS, Block, Table, check_size, no_data

_LONGEST_CELL_BYTES = 4096
_LONGEST_ROW_BYTES = 1 << 24
# What numpy's header parser and zipfile raise on a damaged file.
_DAMAGE = (
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_npy(source: str, file: IO[bytes], resources: ExitStack) -> Table:
    return _read_array(source, file, os.fstat(file.fileno()).st_size, resources)[0]


def read_npz(source: str, file: IO[bytes], resources: ExitStack) -> Table:
    """The array x with the labels y, or an archive's only array."""
    with _reporting_damage(source):
        archive = resources.enter_context(zipfile.ZipFile(file))
    members = {
        member.filename.removesuffix(".npy"): member
        for member in archive.infolist()
        if member.filename.endswith(".npy")
    }

    def read(name: str) -> tuple[Table, int]:
        with _reporting_damage(source):
            stream = resources.enter_context(archive.open(members[name]))
        where = f"{source}, array {quote(name)}"
        return _read_array(where, stream, members[name].file_size, resources)

    inputs_name, labels_name = _choose_arrays(source, list(members))
    table, rows = read(inputs_name)
    if labels_name is None:
        return table
    labels, label_count = read(labels_name)
    if label_count != rows:
        raise InputError(
            f"{source}: {inputs_name} has {rows:,} rows but {labels_name} has {label_count:,}; "
            "give one label to a row"
        )
    return dataclasses.replace(table, labels=labels)


def _choose_arrays(source: str, names: list[str]) -> tuple[str, str | None]:
    if not names:
        raise InputError(f"{source}: a zip file with no arrays; save a spreadsheet as CSV")
    if len(names) == 1:
        return names[0], None
    if sorted(names) == ["arr_0", "arr_1"]:
        return "arr_0", "arr_1"
    inputs, labels = ([name for name in names if name.lower() == key] for key in "xy")
    if len(inputs) != 1 or len(labels) != 1:
        raise InputError(
            f"{source}: the arrays are {quote(names)}; name the inputs x and the labels y"
        )
    return inputs[0], labels[0]


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise InputError(f"{source}: the file is damaged or cut short; save it again") from None


def _read_array(source: str, file: IO[bytes], size: int, resources: ExitStack) -> tuple[Table, int]:
    """A table and its number of rows. A flat array is one column."""
    with _reporting_damage(source):
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
    if dtype.kind not in "biufUS" or not 0 < dtype.itemsize <= _LONGEST_CELL_BYTES:
        raise InputError(
            f"{source}: holds values of type {quote(str(dtype))}; "
            "save numbers, bools or short text, such as with astype(int) or astype(str)"
        )
    if len(shape) not in (1, 2):
        raise InputError(f"{source}: has the shape {quote(shape)}; reshape it to a row a sample")
    if min(shape) <= 0:
        raise no_data(source)
    claimed, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if claimed > held:
        raise InputError(
            f"{source}: the shape {quote(shape)} needs more than the {held:,} bytes there are; "
            "save it again"
        )
    rows, width = shape[0], math.prod(shape[1:])
    check_size(source, rows, width)
    if width * dtype.itemsize > _LONGEST_ROW_BYTES:
        raise InputError(f"{source}: a row is over {_LONGEST_ROW_BYTES:,} bytes; save it as int8")
    blocks = _blocks(source, file, (rows, width), dtype, by_columns, resources)
    return Table(source, width, blocks, reading="NumPy array"), rows


def _blocks(
    source: str,
    file: IO[bytes],
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    by_columns: bool,
    resources: ExitStack,
) -> Iterator[Block]:
    # Plain reads, since every page of a memory map that was touched counts as memory in use.
    rows, width = shape
    step = max(1, 8 * BLOCK_CELLS // (width * max(dtype.itemsize, 2)))
    with _reporting_damage(source):
        if by_columns and isinstance(file, zipfile.ZipExtFile):
            # Seeking back in a compressed stream would start it again for every block.
            unpacked = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(file, unpacked)
            file = unpacked
            file.seek(0)
        origin = file.tell()
        for start in range(0, rows, step):
            count = min(step, rows - start)
            if by_columns:
                pieces = []
                for column in range(width):
                    file.seek(origin + (column * rows + start) * dtype.itemsize)
                    pieces.append(file.read(count * dtype.itemsize))
                data = b"".join(pieces)
            else:
                data = file.read(count * width * dtype.itemsize)
            cells = np.frombuffer(data, dtype).reshape(
                count, width, order="F" if by_columns else "C"
            )
            numbers = range(start + 1, start + count + 1)
            if dtype.kind in "US":
                values, places = np.unique(cells, return_inverse=True)
                texts = [_as_text(value) for value in values.tolist()]
                yield text_block(places.reshape(cells.shape), numbers, texts)
            elif dtype.kind == "f" and (missing := np.isnan(cells)).any():
                yield Block(cells, numbers, missing.astype(np.int32) - 1, [""])
            else:
                yield Block(cells, numbers)


def _as_text(value: str | bytes) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else value).strip()
