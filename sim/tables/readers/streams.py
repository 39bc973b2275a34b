"""A data file's bytes: unpacked, within limits, and with every failure explained."""

import gzip
import io
import os
import stat
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ...errors import InputError
from ...files import PathLike

# A file may unpack to MAX_UNPACKED_BYTES or to MAX_RATIO times its size, whichever is more.
MAX_UNPACKED_BYTES = 1 << 29
MAX_RATIO = 250
MAX_COPIED_BYTES = 1 << 32
_PIECE = 1 << 20


@dataclass(frozen=True)
class Stream:
    """Open bytes.

    Attributes
    ----------
    source
        What a message calls them.
    size
        The most that there can be, if that is known.
    packing
        How they were compressed, or "".
    resources
        Closed with the table.
    """

    source: str
    file: io.BufferedReader
    size: int | None
    packing: str
    resources: ExitStack

    def seekable(self) -> IO[bytes]:
        """The file itself or, if it cannot seek, a temporary copy of what is left of it."""
        if self.file.seekable():
            return self.file
        copy = self.resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        _copy(self, copy)
        copy.seek(0)
        return copy

    def reading(self, form: str, *details: str) -> str:
        """The line that says how a table was read."""
        return ", ".join(filter(None, [form, self.packing, *details]))


def open_stream(path: PathLike, resources: ExitStack) -> Stream:
    source = str(path)
    try:
        file = resources.enter_context(Path(path).open("rb"))  # noqa: SIM115
        status = os.fstat(file.fileno())
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        if size is None:
            file = io.BufferedReader(_Guarded(source, file))
        start = file.peek(2)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    if size is None and not start:
        raise InputError(f"{source}: the pipe is empty, or was read already; save it to a file")
    if not start.startswith(b"\x1f\x8b"):
        return Stream(source, file, size, "", resources)
    most = None
    if size is not None:
        most = max(MAX_UNPACKED_BYTES, MAX_RATIO * size)
        # Unpacking is much quicker than parsing, so a bomb is found soonest by a trial run.
        packed, trial = _gunzipped(source, file)
        while packed.count * MAX_RATIO <= MAX_UNPACKED_BYTES and trial.read(_PIECE):
            pass
        file.seek(0)
    return Stream(source, _gunzipped(source, file)[1], most, "gzipped", resources)


def _gunzipped(source: str, file: IO[bytes]) -> tuple["_Guarded", io.BufferedReader]:
    packed = _Guarded(source, file)
    return packed, io.BufferedReader(_Guarded(source, gzip.GzipFile(fileobj=packed), packed))


def open_member(whole: Stream, archive: zipfile.ZipFile, name: str, source: str) -> Stream:
    member = archive.getinfo(name)
    # zipfile unpacks the other methods without a bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{source}: an unusual compression; save it with numpy.savez_compressed")
    _check_unpacked(source, member.file_size, member.compress_size)
    file = _Guarded(source, whole.resources.enter_context(archive.open(member)))
    return Stream(source, io.BufferedReader(file), member.file_size, whole.packing, whole.resources)


def damaged(source: str) -> InputError:
    return InputError(f"{source}: the file is damaged or cut short; save it again")


def _copy(stream: Stream, target: IO[bytes]) -> None:
    try:
        while piece := stream.file.read(_PIECE):
            target.write(piece)
            if target.tell() > MAX_COPIED_BYTES:
                raise InputError(
                    f"{stream.source}: more than {MAX_COPIED_BYTES:,} bytes would have to be "
                    "copied; save them to a plain file first"
                )
        target.flush()
    except OSError as error:
        raise InputError(f"cannot copy {stream.source}: {error.strerror}") from None


def _check_unpacked(source: str, unpacked: int, packed: int) -> None:
    if unpacked > max(MAX_UNPACKED_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"{source}: unpacks to over {MAX_UNPACKED_BYTES:,} bytes and {MAX_RATIO} times its "
            "size; if that is right, save it uncompressed"
        )


class _Guarded(io.RawIOBase):
    """Fills every read, even from a pipe, and counts the bytes against those they came from."""

    def __init__(
        self, source: str, file: IO[bytes] | gzip.GzipFile, packed: "_Guarded | None" = None
    ) -> None:
        self._source, self._file, self._packed = source, file, packed
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except (EOFError, OSError, zipfile.BadZipFile, zlib.error):
            raise damaged(self._source) from None
        buffer[: len(data)] = data
        self.count += len(data)
        if self._packed:
            _check_unpacked(self._source, self.count, self._packed.count)
        return len(data)
