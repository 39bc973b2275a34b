"""What the readers read: a file's unpacked bytes as a `Stream`, and its text as `Lines`."""

import codecs
import functools
import gzip
import io
import os
import re
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ...errors import InputError
from ...files import PathLike, find_encoding
from ..table import MAX_COLUMNS, check_size

# A file may unpack to MAX_UNPACKED_BYTES or to MAX_RATIO times its size, whichever is more.
MAX_UNPACKED_BYTES = 1 << 29
MAX_RATIO = 250
MAX_COPIED_BYTES = 1 << 32
_PIECE, _TEXT_PIECE = 1 << 20, 1 << 15

MAX_LINE_BYTES = 1 << 25
_HEAD_BYTES, _HEAD_LINES, _LONGEST_HEAD = 1 << 17, 12, 1 << 22
# Latin-1 passes bytes through unchanged, so that `decode_cells` can decode them later.
_BYTES = "latin-1"
# The longest start of a file that cuts no character of UTF-16 or UTF-32, nor a surrogate pair.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:....)*(?<![\xd8-\xdb])(?<![\xd8-\xdb].)")
# Text has none of these, while nearly every binary file does.
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]|\A.*\0\0")
# A byte order mark, or a cell from its first byte beyond ASCII to its last.
_BEYOND_ASCII = re.compile(r"\xef\xbb\xbf|[\x80-\xff](?:[^\n\t,;|]*[\x80-\xff])?")


@dataclass(frozen=True)
class Stream:
    """An open file, pipe or member of an archive, after unpacking.

    Attributes
    ----------
    source
        What a message calls it.
    size
        The most bytes that it can hold, if that is known.
    packing
        How it was compressed, or "".
    resources
        Takes whatever must be closed when the table is.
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
        try:
            while piece := self.file.read(_PIECE):
                copy.write(piece)
                if copy.tell() > MAX_COPIED_BYTES:
                    raise InputError(
                        f"{self.source}: more than {MAX_COPIED_BYTES:,} bytes would have to be "
                        "copied; save them to a plain file first"
                    )
            copy.seek(0)
        except OSError as error:
            with suppress(OSError):  # Closing tries again to write what is buffered.
                copy.close()
            raise InputError(
                f"cannot copy {self.source} to {tempfile.gettempdir()}: {error.strerror}; "
                "make room there, or set TMPDIR to another folder"
            ) from None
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
    check_unpacked(source, member.file_size, member.compress_size)
    file = _Guarded(source, whole.resources.enter_context(archive.open(member)))
    return Stream(source, io.BufferedReader(file), member.file_size, whole.packing, whole.resources)


def damaged(source: str) -> InputError:
    return InputError(f"{source}: the file is damaged or cut short; save it again")


def check_unpacked(source: str, unpacked: int, packed: int) -> None:
    if unpacked > max(MAX_UNPACKED_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"{source}: unpacks to over {MAX_UNPACKED_BYTES:,} bytes and {MAX_RATIO} times its "
            "size; if that is right, save it uncompressed"
        )


class _Guarded(io.RawIOBase):
    """Fills every read, even from a pipe, and explains a damaged file.

    Given the `packed` bytes that it unpacks, it also refuses a decompression bomb.
    """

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
            check_unpacked(self._source, self.count, self._packed.count)
        return len(data)


class Lines:
    """The decoded text of a stream, in which a line feed ends every line.

    Attributes
    ----------
    head
        Enough of the first lines to judge the layout by.
    encoding
        The name of the encoding of the text that has been read so far.
    """

    def __init__(self, stream: Stream) -> None:
        self._source, self._lines_read = stream.source, 0
        start = _WHOLE_CHARACTERS.findall(stream.file.peek(4096)[:4096])[0]
        codec = find_encoding(start)
        self._is_wide = codec.startswith(("utf_16", "utf_32"))
        self.encoding = _wide_name(codec, start) if self._is_wide else "UTF-8"
        text = io.TextIOWrapper(stream.file, codec if self._is_wide else _BYTES)
        self._text = stream.resources.enter_context(text)
        self.head = self._read(_HEAD_BYTES)
        while (count := self.head.count("\n")) < _HEAD_LINES:
            if (count > 1 and len(self.head) > _LONGEST_HEAD) or not (more := self._read(1)):
                break
            self.head += more

    def numbered(self, first: int = 1, separator: str = ",") -> Iterator[tuple[int, str]]:
        """Yield each line with its number and without its line feed, from line `first` of the head.

        A very long stretch of blank rows is left out, which is much quicker than to yield it.
        """
        later = iter(lambda: self._read(_TEXT_PIECE), "")
        for piece in chain(self.head.split("\n", first - 1)[-1:], later):
            count = piece.count("\n")
            check_size(self._source, first + count - 2, 0)
            if piece.lstrip(f" \t\n{separator}"):
                yield from enumerate(piece.split("\n")[:-1], first)
            first += count

    def _read(self, size: int) -> str:
        """Read `size` characters, and on to the end of the line."""
        try:
            text = self._text.read(size)
            end = "" if text.endswith("\n") else self._text.readline(MAX_LINE_BYTES)
        except UnicodeError:
            raise InputError(
                f"{self._source}: the {self.encoding} text is damaged or cut short; save it again"
            ) from None
        except OSError as error:
            raise InputError(f"cannot read {self._source}: {error.strerror}") from None
        text += end
        if "\0" in text:
            raise self._not_text(text)
        self._lines_read += text.count("\n")
        if len(end) == MAX_LINE_BYTES:
            raise InputError(
                f"{self._source}: a line is over {MAX_LINE_BYTES:,} characters; "
                "give one sample to a line"
            )
        if len(text) - text.rfind("\n", 0, -1) > MAX_COLUMNS:
            self._check_columns(text[text.rfind("\n", 0, -1) + 1 :])
        if text and not text.endswith("\n"):
            text = text.removesuffix("\x1a") + "\n"  # DOS ends a file with Ctrl-Z.
        if not self._is_wide and not text.isascii():
            text, is_utf8 = decode_cells(text.encode(_BYTES))
            self.encoding = self.encoding if is_utf8 else "Windows-1252"
        # Files that were joined keep the byte order mark that each began with.
        return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")

    def _check_columns(self, line: str) -> None:
        """Refuse a line of too many cells before it becomes a list of them."""
        gaps = len(line.split(maxsplit=MAX_COLUMNS + 1)) - 1
        check_size(self._source, 0, max(gaps, *map(line.count, ",;|\t")))

    def _not_text(self, text: str) -> InputError:
        """The error for a text with a NUL, which is either a damaged table or none at all."""
        if not self._lines_read and _BINARY.search(text):
            return InputError(f"{self._source}: not a table in a known format; save it as CSV")
        row = self._lines_read + text.count("\n", 0, text.index("\0")) + 1
        return has_nul(f"{self._source}, row {row}")


def has_nul(place: str) -> InputError:
    return InputError(f"{place}: there is a NUL character (a zero byte); remove it")


def _wide_name(codec: str, start: bytes) -> str:
    """Such as UTF-16LE. The codec of a text with a byte order mark does not name the order."""
    is_little = codec.endswith("le") or start.startswith(codecs.BOM_LE)
    return f"UTF-{codec[4:6]}{'LE' if is_little else 'BE'}"


def decode_cells(data: bytes) -> tuple[str, bool]:
    """Decode text that is not UTF-16 or UTF-32. Also say whether all of it was UTF-8.

    Files that were joined can mix UTF-8 and Windows-1252, so each cell is then judged by itself.
    """
    if data.isascii() or find_encoding(data, may_be_wide=False) == "utf_8":
        return data.decode(), True
    return _BEYOND_ASCII.sub(lambda match: _decode_cell(match[0]), data.decode(_BYTES)), False


@functools.lru_cache(1 << 12)
def _decode_cell(text: str) -> str:
    data = text.encode(_BYTES)
    return data.decode(find_encoding(data, may_be_wide=False))
