"""What commands show: results on stdout, progress and errors on stderr."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass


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
