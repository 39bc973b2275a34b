"""Opening a data file. Its first bytes decide its format, whatever its name."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import InputError
from ..files import PathLike
from .arrays import read_npy, read_npz
from .delimited import read_delimited
from .table import Table

_COMPRESSED = (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@contextmanager
def open_table(
    path: PathLike,
    *,
    as_list: bool = False,
    header: bool | None = None,
    known: Collection[str] = (),
    known_values: Collection[str] = (),
) -> Iterator[Table]:
    """With `as_list` every line of text is a row, since a header would look like any other."""
    source = str(path)
    with ExitStack() as resources:
        try:
            file = resources.enter_context(Path(path).open("rb"))
            start = file.peek(8)
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}") from None
        if start.startswith(_COMPRESSED):
            raise InputError(f"{source}: the file is compressed; unpack it first")
        if not start.startswith((b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")):
            yield read_delimited(source, file, resources, as_list, header)
        elif not file.seekable():
            raise InputError(f"{source}: arrays cannot be read from a pipe; save them to a file")
        elif start.startswith(b"PK"):
            yield read_npz(source, file, resources)
        else:
            yield read_npy(source, file, resources)
