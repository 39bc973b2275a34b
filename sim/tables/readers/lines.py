"""A text file as runs of whole lines, whatever its encoding and line ends."""

import codecs
import io
from collections.abc import Iterator

from ...errors import InputError
from ..table import MAX_COLUMNS, check_size
from .streams import Stream

MAX_LINE_BYTES = 1 << 25
_HEAD_BYTES, _HEAD_LINES, _LONGEST_HEAD = 1 << 17, 12, 1 << 22
# Latin-1 passes bytes through unchanged. `decode` gives them their meaning a cell at a time.
_BYTES = "latin-1"
_MARKS = {
    codecs.BOM_UTF8: _BYTES,
    codecs.BOM_UTF32_LE: "UTF-32LE",
    codecs.BOM_UTF32_BE: "UTF-32BE",
    codecs.BOM_UTF16_LE: "UTF-16LE",
    codecs.BOM_UTF16_BE: "UTF-16BE",
}
# The five bytes that Windows-1252 leaves out keep their codes, so different names stay different.
_WINDOWS = {code: bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(128, 160)}


def decode(data: bytes) -> str:
    """UTF-8 if it can be, and otherwise Windows-1252."""
    try:
        return data.decode()
    except UnicodeError:
        return data.decode(_BYTES).translate(_WINDOWS)


def decode_lines(data: bytes) -> list[str]:
    """Each line with its line feed."""
    return [decode(line) for line in data.splitlines(keepends=True)]


class Lines:
    """Text as bytes in which a line feed ends every line. UTF-16 and UTF-32 become UTF-8.

    Attributes
    ----------
    head
        Enough of the first lines to judge the layout by.
    """

    def __init__(self, stream: Stream) -> None:
        self._source = stream.source
        mark, self._codec = _encoding(stream.file.peek(512)[:512])
        stream.file.read(len(mark))
        self._text = stream.resources.enter_context(io.TextIOWrapper(stream.file, self._codec))
        self.head = self._read(_HEAD_BYTES)
        while (count := self.head.count(b"\n")) < _HEAD_LINES:
            if (count > 1 and len(self.head) > _LONGEST_HEAD) or not (more := self._read(1)):
                break
            self.head += more

    @property
    def encoding(self) -> str:
        if self._codec != _BYTES:
            return self._codec
        return "UTF-8" if decode(self.head).encode() == self.head else "Windows-1252"

    def runs(self, first: int, size: int, separator: str = ",") -> Iterator[tuple[int, bytes]]:
        """Runs of about `size` bytes that are not all blank, each with its first line's number.

        They start at line `first`, which is in the head.
        """
        *_, rest = self.head.split(b"\n", first - 1)
        start = 0
        while True:
            if start < len(rest):
                run = rest[start : rest.find(b"\n", start + size) + 1 or None]
                start += len(run)
            elif not (run := self._read(size)):
                return
            count = run.count(b"\n")
            check_size(self._source, first + count - 2, 0)
            if run.lstrip(f" \t\n{separator}".encode()):
                yield first, run
            first += count

    def _read(self, size: int) -> bytes:
        try:
            text = self._text.read(size)
            end = "" if text.endswith("\n") else self._text.readline(MAX_LINE_BYTES)
        except UnicodeError:
            raise InputError(
                f"{self._source}: the {self._codec} text is damaged or cut short; save it again"
            ) from None
        except OSError as error:
            raise InputError(f"cannot read {self._source}: {error.strerror}") from None
        if "\0" in text or "\0" in end:
            raise InputError(
                f"{self._source}: not a CSV, ARFF, IDX, NPY or NPZ file; save it as one of those"
            )
        if len(end) == MAX_LINE_BYTES:
            raise InputError(
                f"{self._source}: a line is over {MAX_LINE_BYTES:,} characters; "
                "give one sample to a line"
            )
        text += end
        if len(text) - text.rfind("\n", 0, -1) > MAX_COLUMNS:
            self._check_columns(text[text.rfind("\n", 0, -1) + 1 :])
        if text and not text.endswith("\n"):
            text = text.removesuffix("\x1a") + "\n"  # DOS ends a file with Ctrl-Z.
        data = text.encode(_BYTES if self._codec == _BYTES else "utf-8")
        # Files that were joined keep the mark that each began with.
        return data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")

    def _check_columns(self, line: str) -> None:
        """Refuse a line of too many cells before it becomes a list of them."""
        gaps = len(line.split(maxsplit=MAX_COLUMNS + 1)) - 1
        check_size(self._source, 0, max(gaps, *map(line.count, ",;|\t")))


def _encoding(start: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the codec."""
    for mark, codec in _MARKS.items():
        if start.startswith(mark):
            return mark, codec
    # Without a mark, UTF-16 shows in the zero byte beside every digit and separator.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) // 16, 4 * min(even, odd)):
        return b"", "UTF-16LE" if odd > even else "UTF-16BE"
    return b"", _BYTES
