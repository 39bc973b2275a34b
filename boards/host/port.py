"""A serial port through pyserial, whose every failure is a `BoardError`."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...sim import ThreshnetError
from ...sim.errors import missing_extra
from ..protocol import BITS_PER_BYTE

# Never changed on an open port, since pyserial would then configure the port again.
_POLL_SECONDS = 0.01
# pyserial's time limit is for a whole write, so a long frame goes in pieces.
_WRITE_BYTES = 256
# pyserial asks Windows for 4 KiB, less than the answers to all that may be sent ahead.
_RECEIVE_BYTES = 1 << 16

# pyserial's own errors are OSErrors, but it lets these through when it sets a port up.
_OPEN_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError, NotImplementedError)
if sys.platform != "win32":
    import termios

    _OPEN_ERRORS += (termios.error,)

_OPEN_PROBLEMS: dict[object, str] = {
    errno.ENOENT: "No such file or directory; check its name, and that the board is plugged in",
    errno.EACCES: "permission denied; join the group that owns the port, often dialout",
    errno.ENOTTY: "it is not a serial port; check its name",
    **dict.fromkeys((errno.EAGAIN, errno.EBUSY), "another program has it; close that first"),
}


class BoardError(ThreshnetError):
    """A board cannot be reached, or is not fit to answer."""


class Port:
    """Opened for this program alone. A write may stall for `timeout` seconds."""

    def __init__(self, name: str, baud: int, timeout: float) -> None:
        self._name = name
        self._serial = _open(name, baud, timeout + _WRITE_BYTES * BITS_PER_BYTE / baud)

    def write(self, data: bytes) -> None:
        with self._using():
            for start in range(0, len(data), _WRITE_BYTES):
                self._serial.write(data[start : start + _WRITE_BYTES])

    def read(self) -> bytes:
        """What has arrived, or else the first byte within a short wait, or else nothing."""
        with self._using():
            return bytes(self._serial.read(max(1, self._serial.in_waiting)))

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        if not self._serial.is_open:
            raise BoardError(f"{self._name} has been closed; open a new Board")
        try:
            yield
        except OSError as error:
            raise BoardError(f"lost {self._name}: {error}; check the cable and try again") from None


def _open(name: str, baud: int, write_timeout: float) -> Any:
    try:
        from serial import Serial  # An unrelated package is called serial too.
    except ImportError:
        raise missing_extra("talking to a board needs pyserial", "fpga") from None
    # pyserial's network ports lack a time limit for writes, or a count of the waiting bytes.
    if "://" in name:
        raise BoardError(
            f"cannot open {name}: give a device such as /dev/ttyUSB1 or COM4, not a URL"
        )
    try:
        port = Serial(
            name, baud, timeout=_POLL_SECONDS, write_timeout=write_timeout, exclusive=True
        )
    except _OPEN_ERRORS as error:
        raise BoardError(f"cannot open {name}: {_problem(error, baud)}") from None
    if hasattr(port, "set_buffer_size"):
        port.set_buffer_size(_RECEIVE_BYTES)
    return port


def _problem(error: Exception, baud: int) -> str:
    # The system's error number is in the error itself, or in the one that pyserial caught.
    for cause in (error, error.__context__):
        if cause and cause.args and cause.args[0] in _OPEN_PROBLEMS:
            return _OPEN_PROBLEMS[cause.args[0]]
    return f"{error}; check its name, that no other program has it, and that it takes {baud} baud"
