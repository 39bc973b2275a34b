"""NumPy's NPY and NPZ files and MNIST's IDX, read a block at a time. Nothing is unpickled."""

import dataclasses
import io
import math
import re
import struct
import sys
import tokenize
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...errors import InputError, quote
from ..cells import Notation
from ..table import BLOCK_CELLS, Block, Hints, Table, check_size, no_data
from .streams import Stream, damaged, decode_cells, open_member

IDX_START = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x20]")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_INPUT_NAMES = ("x", "inputs", "features", "images", "data", "x_train", "x_test")
_LABEL_NAMES = ("y", "labels", "label", "targets", "target", "y_train", "y_test")
_PARTS = [re.compile(rf"^{part}(ing)?[-_ ]?|[-_ ]?{part}(ing)?$") for part in ("train", "test")]
_LONGEST_HEADER = 10_000
_LONGEST_CELL_BYTES = 4096
_LONGEST_ROW_BYTES = 1 << 24
# What numpy's header parser and zipfile raise on a damaged file.
_DAMAGE = (
    EOFError,
    IndexError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
)


@dataclasses.dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    by_columns: bool
    dtype: np.dtype[Any]
    length: int


def read_idx(stream: Stream) -> Table:
    with _reporting_damage(stream.source):
        kind, dimensions = stream.file.read(4)[2:]
        shape = struct.unpack(f">{dimensions}I", stream.file.read(4 * dimensions))
    header = _Header(shape, False, np.dtype(_IDX_TYPES[kind]), 4 + 4 * dimensions)
    return _table(stream, header, "IDX")


def read_npy(stream: Stream) -> Table:
    return _table(stream, _npy_header(stream), "NPY")


def open_zip(stream: Stream, file: IO[bytes]) -> zipfile.ZipFile:
    with _reporting_damage(stream.source):
        return stream.resources.enter_context(zipfile.ZipFile(file))


def read_npz(stream: Stream, archive: zipfile.ZipFile, hints: Hints) -> Table:
    """Read an archive's inputs and their labels, or its only array."""
    source = stream.source

    def read(name: str) -> tuple[Table, int]:
        with _reporting_damage(source):
            member = open_member(stream, archive, f"{name}.npy", f"{source}, array {quote(name)}")
        header = _npy_header(member)
        return _table(member, header, "NPZ", f"array {quote(name)}"), header.shape[0]

    pairs = _choose_arrays(source, archive.namelist())
    if pairs[1:] and hints.as_list:
        raise InputError(f"{source}: there are labels to train and to test on; save one array")
    inputs_name, labels_name = pairs[-1 if hints.to_test else 0]
    table, rows = read(inputs_name)
    if labels_name is None:
        return table
    labels, label_count = read(labels_name)
    if label_count != rows:
        raise InputError(
            f"{source}: {inputs_name} has {rows:,} rows but {labels_name} has {label_count:,}; "
            "give one label to a row"
        )
    reading = f"{table.reading}, labels from {quote(labels_name)}"
    test = " and ".join(map(quote, pairs[1])) if pairs[1:] else ""
    said = [f"{source}: the arrays {test} are used"] if test and hints.to_test else []
    return dataclasses.replace(
        table, labels=labels, reading=reading, test_arrays=test, warnings=said
    )


def _choose_arrays(source: str, members: list[str]) -> Sequence[tuple[str, str | None]]:
    """The names of the inputs and the labels: one pair, or those to train on and to test on."""
    names = [member.removesuffix(".npy") for member in members if member.endswith(".npy")]
    if not names:
        raise InputError(f"{source}: a zip file with no arrays; unpack it first")
    if len(names) == 1:
        return [(names[0], None)]
    if sorted(names) == ["arr_0", "arr_1"]:
        return [("arr_0", "arr_1")]
    roles = {name: name.lower() for name in names}
    if pair := _pair(roles):
        return [pair]
    train, test = (
        _pair({name: part.sub("", role) for name, role in roles.items() if part.search(role)})
        for part in _PARTS
    )
    if train and test:
        return [train, test]
    if len(names) == 2 and (pair := train or test):
        return [pair]
    raise InputError(
        f"{source}: the arrays are {quote(names)}; name the inputs x and the labels y, "
        "or name four arrays x_train, y_train, x_test and y_test"
    )


def _pair(roles: dict[str, str]) -> tuple[str, str] | None:
    """The one array whose role is a usual name for inputs, and the one for labels."""
    inputs, labels = (
        [name for name, role in roles.items() if role == usual[0]]
        or [name for name, role in roles.items() if role in usual]
        for usual in (_INPUT_NAMES, _LABEL_NAMES)
    )
    return (inputs[0], labels[0]) if len(inputs) == len(labels) == 1 else None


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE:
        raise damaged(source) from None


def _npy_header(stream: Stream) -> _Header:
    with _reporting_damage(stream.source), warnings.catch_warnings(action="ignore"):
        first_version = npy.read_magic(stream.file) == (1, 0)
        # numpy would read a header of any length before it refused it.
        field = stream.file.read(2 if first_version else 4)
        text = field + stream.file.read(min(int.from_bytes(field, "little"), _LONGEST_HEADER))
        read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        return _Header(*read(io.BytesIO(text)), npy.MAGIC_LEN + len(text))


def _table(stream: Stream, header: _Header, form: str, name: str = "") -> Table:
    """A flat array is one column. Axes beyond the second are flattened, the last fastest."""
    source, shape, dtype = stream.source, header.shape, header.dtype
    if dtype.kind not in "biufUS" or not 0 < dtype.itemsize <= _LONGEST_CELL_BYTES:
        raise InputError(
            f"{source}: holds values of type {quote(str(dtype))}; "
            "save numbers, bools or short text, such as with astype(int) or astype(str)"
        )
    if not shape or min(shape) <= 0:
        raise no_data(source)
    if stream.size is not None and math.prod(shape) * dtype.itemsize > stream.size - header.length:
        held = f"the {stream.size - header.length:,} bytes there are"
        raise InputError(
            f"{source}: the shape {quote(shape)} needs more than "
            f"{'the file may unpack to' if stream.packing else held}; save it again"
        )
    width = math.prod(shape[1:])
    check_size(source, shape[0], width)
    if width * dtype.itemsize > _LONGEST_ROW_BYTES:
        raise InputError(f"{source}: a row is over {_LONGEST_ROW_BYTES:,} bytes; save it as int8")
    kind = "text" if dtype.kind in "US" else dtype.name
    reading = stream.reading(form, name, f"{' x '.join(map(str, shape))} of {kind}")
    table = Table(source, width, reading=reading, axes=shape[1:])
    return table.with_blocks(_blocks(table, stream, header))


def _blocks(table: Table, stream: Stream, header: _Header) -> Iterator[Block]:
    # Not a memory map, since each page of one that was touched counts as memory in use.
    rows, width, size = header.shape[0], table.width, header.dtype.itemsize
    step = max(1, 8 * BLOCK_CELLS // (width * max(size, 2)))
    with _reporting_damage(table.source):
        file = stream.seekable() if header.by_columns else stream.file
        origin = file.tell() if header.by_columns else 0
        for start in range(0, rows, step):
            count = min(step, rows - start)
            if header.by_columns:
                pieces = []
                for column in range(width):
                    file.seek(origin + (column * rows + start) * size)
                    pieces.append(file.read(count * size))
                data = b"".join(pieces)
            else:
                data = file.read(count * width * size)
            cells = np.frombuffer(data, header.dtype).reshape(
                (count, *header.shape[1:]), order="F" if header.by_columns else "C"
            )
            yield _block(table, cells.reshape(count, width), range(start + 1, start + count + 1))
        # Reading to the end also makes gzip and zip test their checksums.
        if file.read(1):
            raise InputError(
                f"{table.source}: there is more than the shape {quote(header.shape)} holds; "
                "save one array to a file"
            )


def _block(table: Table, cells: NDArray[Any], rows: Sequence[int]) -> Block:
    cells = np.ascontiguousarray(cells, cells.dtype.newbyteorder("="))
    if cells.dtype.kind == "U":
        points = cells.view(np.uint32)
        if ((points > sys.maxunicode) | (points >> 11 == 0xD800 >> 11)).any():
            raise damaged(table.source)
    if cells.dtype.kind in "US":
        distinct, places = np.unique(cells, return_inverse=True)
        words = [decode_cells(w)[0] if isinstance(w, bytes) else w for w in distinct.tolist()]
        return Notation(table.place).block(places.reshape(cells.shape), rows, words)
    if cells.dtype.kind == "f" and (missing := np.isnan(cells)).any():
        return Block(cells, rows, missing.astype(np.int32) - 1, [""])
    return Block(cells, rows)
