"""Opening a data file as a `Table`. Its first bytes decide its format, whatever its name.

To add a format, write a function from a `Stream` to a `Table`, and call it from `_read`.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ...errors import InputError
from ...files import PathLike
from ..table import Hints, Table
from .arff import is_arff, read_arff
from .arrays import IDX_START, open_zip, read_idx, read_npy, read_npz
from .delimited import read_delimited
from .libsvm import is_libsvm, read_libsvm
from .parquet import read_parquet
from .sheets import is_workbook, read_workbook
from .streams import Lines, Stream, open_stream

_AS_CSV = "save the table as CSV"
# How files start that are refused by name, and what to say of each.
_FOREIGN = {
    rb"\xfd7zXZ|\x28\xb5\x2f\xfd|BZh[1-9]1AY|7z\xbc\xaf|Rar!\x1a|\x1f\x8b|.{257}ustar[\0 ]{2}": (
        "an archive, or compressed otherwise than by gzip; unpack it first"
    ),
    rb"ARROW1\0": f"an Arrow or Feather file; {_AS_CSV}",
    rb"\x89HDF": "an HDF5 file; save the arrays as NPZ",
    rb"MATLAB \d\.\d MAT": "a MATLAB file; save the arrays as CSV or NPZ",
    rb"SQLite format 3\0": f"an SQLite database; {_AS_CSV}",
    rb"\x80[\x02-\x05]": "a pickle, which could run code and is never read; save it as CSV or NPZ",
    rb"%PDF-": f"a PDF document; {_AS_CSV}",
}
_FOREIGN_TEXT = {
    rb'\s*(\{\s*"|\[\s*[\[{])': f"JSON, not a table; {_AS_CSV}",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": f"HTML or XML, not a table; {_AS_CSV}",
    rb"(?:(?:#+ |#*(?=\n)|%)[^\n]*\n)++\Z(?<=.{131072})": (
        "the first 128 KiB hold only comments or blank lines; remove some"
    ),
}


@contextmanager
def open_table(path: PathLike, **hints: Any) -> Iterator[Table]:
    """Open a table, given any of the `Hints`. A pipe can be opened only once."""
    with ExitStack() as resources:
        yield _read(open_stream(path, resources), Hints(**hints))


def _read(stream: Stream, hints: Hints) -> Table:
    start = stream.file.peek(512)
    if start.startswith(b"\x93NUMPY"):
        return read_npy(stream)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        file = stream.seekable()
        if is_workbook(archive := open_zip(stream, file)):
            return read_workbook(stream, file, hints, archive)
        return read_npz(stream, archive, hints)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(stream, stream.seekable(), hints)
    if start.startswith(b"PAR1\x15"):
        return read_parquet(stream)
    if IDX_START.match(start):
        return read_idx(stream)
    _refuse_foreign(stream.source, start, _FOREIGN)
    lines = Lines(stream)
    _refuse_foreign(stream.source, lines.head.encode(), _FOREIGN_TEXT)
    if is_arff(lines):
        return read_arff(stream, lines)
    if not hints.as_list and is_libsvm(lines):
        return read_libsvm(stream, lines, hints)
    return read_delimited(stream, lines, hints)


def _refuse_foreign(source: str, start: bytes, kinds: dict[bytes, str]) -> None:
    for pattern, message in kinds.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"{source}: {message}")
