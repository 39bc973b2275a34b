"""The append-only file of finished cells: on each line a CRC-32, a space and a JSON object."""

import json
import os
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from ...sim.errors import InputError
from .cells import Cell, canonical, cell_key

# A written line outlives the process at once. Only a power cut needs the flush, which is slow.
_FLUSH_SECONDS = 1.0


class Journal:
    """A journal that is open, and locked against other runs until `close` or the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[str, Any] = {}
        self._torn = self._unflushed = False
        self._flush_due = 0.0
        # Unbuffered, so that a failed write leaves nothing behind to be tried again on closing.
        self._file = path.open("a+b", buffering=0)
        try:
            _lock(self._file.fileno(), path.parent)
            self._read()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def record(self, cell: Cell, result: Any) -> None:
        """Put a result in the file, and then among `results` just as a later run will read it."""
        entry = canonical({"task": cell.task, "arguments": cell.arguments, "result": result})
        line = b"%s %s\n" % (_checksum(entry.encode()), entry.encode())
        rest = b"\n" + line if self._torn else line
        self._torn = True
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise self._cannot_write(error) from error
        self._torn, self._unflushed = False, True
        self._accept(line)

    def flush(self, *, only_if_due: bool = False) -> None:
        """Make what has been recorded safe from a power cut."""
        if not self._unflushed or (only_if_due and time.monotonic() < self._flush_due):
            return
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            raise self._cannot_write(error) from error
        self._unflushed, self._flush_due = False, time.monotonic() + _FLUSH_SECONDS

    def _cannot_write(self, error: OSError) -> InputError:
        return InputError(
            f"cannot write {self.path}: {error.strerror or error}; "
            "finished cells are kept, so make room and run the same command again"
        )

    def _read(self) -> None:
        self._file.seek(0)
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                self._accept(line)
                self._torn = not line.endswith(b"\n")

    def _accept(self, line: bytes) -> None:
        """Take in a sound line. The cell of a torn or damaged one is simply computed again."""
        checksum, _, text = line.rstrip(b"\r\n").partition(b" ")
        if checksum != _checksum(text):
            return
        try:
            entry = json.loads(text)
            self.results.setdefault(cell_key(entry["task"], entry["arguments"]), entry["result"])
        except (ValueError, KeyError, TypeError):
            return


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


def _lock(descriptor: int, folder: Path) -> None:
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, 0, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise InputError(
            f"another run is using {folder}; wait for it to end, or choose another folder"
        ) from None
