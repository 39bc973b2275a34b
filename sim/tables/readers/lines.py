"""A text file as runs of whole lines, whatever its encoding and line ends."""

import codecs
import functools
import io
import re
from collections.abc import Iterator

from ...errors import InputError
from ...files import find_encoding
from ..table import MAX_COLUMNS, check_size
from .streams import Stream

MAX_LINE_BYTES = 1 << 25
_HEAD_BYTES, _HEAD_LINES, _LONGEST_HEAD = 1 << 17, 12, 1 << 22
# Latin-1 passes bytes through unchanged, so that `decode_cells` can decode them later.
_BYTES = "latin-1"
# The longest start of a file that ends with a whole character in UTF-16 and UTF-32.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:....)*(?<=[\0-\x7f]{2})|")
# A byte order mark, or a cell from its first byte beyond ASCII to its last.
_BEYOND_ASCII = re.compile(r"\xef\xbb\xbf|[\x80-\xff](?:[^\n\t,;|]*[\x80-\xff])?")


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


def split_lines(text: str) -> list[str]:
    """Split at line feeds only, and keep them."""
    return [line + "\n" for line in text.split("\n")[:-1]]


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
        self._source = stream.source
        start = _WHOLE_CHARACTERS.findall(stream.file.peek(4096)[:4096])[0]
        try:
            codec = find_encoding(start)
        except InputError:
            raise self._not_a_table() from None
        self._is_wide = codec.startswith(("utf_16", "utf_32"))
        self.encoding = _wide_name(codec, start) if self._is_wide else "UTF-8"
        text = io.TextIOWrapper(stream.file, codec if self._is_wide else _BYTES)
        self._text = stream.resources.enter_context(text)
        self.head = self._read(_HEAD_BYTES)
        while (count := self.head.count("\n")) < _HEAD_LINES:
            if (count > 1 and len(self.head) > _LONGEST_HEAD) or not (more := self._read(1)):
                break
            self.head += more

    def runs(self, first: int, size: int, separator: str = ",") -> Iterator[tuple[int, str]]:
        """Yield runs of about `size` characters, each with the number of its first line.

        They start at line `first`, which is in the head. A run of only blank rows is left out.
        """
        *_, rest = self.head.split("\n", first - 1)
        start = 0
        while True:
            if start < len(rest):
                run = rest[start : rest.find("\n", start + size) + 1 or None]
                start += len(run)
            elif not (run := self._read(size)):
                return
            count = run.count("\n")
            check_size(self._source, first + count - 2, 0)
            if run.lstrip(f" \t\n{separator}"):
                yield first, run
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
        if "\0" in text or "\0" in end:
            raise self._not_a_table()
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
        if not self._is_wide and not text.isascii():
            text, is_utf8 = decode_cells(text.encode(_BYTES))
            self.encoding = self.encoding if is_utf8 else "Windows-1252"
        # Files that were joined keep the byte order mark that each began with.
        return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")

    def _check_columns(self, line: str) -> None:
        """Refuse a line of too many cells before it becomes a list of them."""
        gaps = len(line.split(maxsplit=MAX_COLUMNS + 1)) - 1
        check_size(self._source, 0, max(gaps, *map(line.count, ",;|\t")))

    def _not_a_table(self) -> InputError:
        return InputError(
            f"{self._source}: not a CSV, ARFF, IDX, NPY or NPZ file; save it as one of those"
        )


def _wide_name(codec: str, start: bytes) -> str:
    """Such as UTF-16LE. The codec of a text with a byte order mark does not name the order."""
    is_little = codec.endswith("le") or start.startswith(codecs.BOM_LE)
    return f"UTF-{codec[4:6]}{'LE' if is_little else 'BE'}"
