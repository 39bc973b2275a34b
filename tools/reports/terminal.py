"""What commands show: results on stdout, progress and errors on stderr."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from typing import Any


@contextmanager
def protected_streams() -> Iterator[None]:
    """Let a command end with its own status, although nobody reads its stdout or stderr."""
    # Python leaves a closed stream's number free, and the next file to be opened would get it.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    result = _Outlet(sys.stdout, BrokenPipeError, null)
    sys.stdout, sys.stderr = result, _Outlet(sys.stderr, OSError, null)
    try:
        yield
    finally:
        result.ignored = OSError  # It has been reported, and Python's last flush would fail again.


class _Outlet:
    """A stream that drops all text once a write has failed with an error that is `ignored`."""

    def __init__(self, stream: Any, ignored: type[OSError], null: int) -> None:
        self._stream = stream or io.TextIOWrapper(io.FileIO(null, "w", closefd=False))
        self._stream.reconfigure(errors="backslashreplace")  # Names may not fit the locale.
        self.ignored, self._null = ignored, null

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try(self._stream.write, text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._try(self._stream.writelines, lines)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, method: Callable[..., object], *arguments: object) -> None:
        try:
            method(*arguments)
        except self.ignored:
            os.dup2(self._null, self._stream.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, "cannot write stdout") from None


def printable(text: str) -> str:
    """Escape line breaks and all else that a terminal would interpret instead of showing."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(result: object, lines: Iterable[str], *, as_json: bool) -> None:
    """Print a command's result, a dict or a dataclass: as one JSON object, or as lines of text."""
    if as_json:
        print(json.dumps(result, allow_nan=False, default=_json_value))
    else:
        sys.stdout.writelines(f"{printable(line)}\n" for line in lines)


def exit_status(passed: bool) -> int:
    return 0 if passed else 1


def warn(lines: Iterable[str]) -> None:
    """Print warnings on stderr, after whatever stdout has been given."""
    sys.stdout.flush()
    sys.stderr.writelines(f"threshnet: warning: {printable(line)}\n" for line in lines)


def note(line: str) -> None:
    """Say on stderr why the user is waiting, also where that is no terminal."""
    print(f"threshnet: note: {printable(line)}", file=sys.stderr, flush=True)


def _json_value(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def brief(value: object, digits: int = 4) -> str:
    """A table's cell: a float with so many digits, and a dash for None."""
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "-" if value is None else str(value)


def blocks_text(ram_blocks: int | None, spram_blocks: int) -> str:
    """For a column of RAM blocks."""
    return f"{ram_blocks}" + f" + {spram_blocks} SPRAM" * bool(spram_blocks)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def tally_text(computed: int, reused: int, noun: str) -> str:
    earlier = f" and reused {reused:,} from earlier runs" * bool(reused)
    return f"Computed {count(computed, noun)}{earlier}."


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The lines of a table, with its first column aligned left and the others right."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in cells
    ]


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner on a terminal. The function that this yields sets the text beside it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(title)) as status:
        yield lambda detail: status.update(Text(printable(f"{title}: {detail}")))


@contextmanager
def interruptible(title: str, warning: Callable[[str], str]) -> Iterator[Callable[[str], None]]:
    """Show `progress`. On Ctrl-C, print what `warning` makes of the latest text."""
    latest = "the start"

    def report(detail: str) -> None:
        nonlocal latest
        latest = detail
        show_detail(detail)

    try:
        with progress(title) as show_detail:
            yield report
    except KeyboardInterrupt:
        warn([warning(latest)])
        raise
