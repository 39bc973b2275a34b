"""What a long call shows on the way: its progress, its likely duration, and others' output."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar

# Called now and then with one line of text, which replaces the one before.
Progress = Callable[[str], None]

_NOTES: ContextVar[Progress] = ContextVar("notes", default=lambda _: None)
_SLOW_SECONDS = 5.0

# Budgets count work, in the units of Rule.work. One AVX-512 core does about this much a second.
WORK_A_SECOND = 1e11


@contextmanager
def notes_to(listener: Progress) -> Iterator[None]:
    """Give `listener` the notes of `note_if_slow`, which are otherwise dropped."""
    token = _NOTES.set(listener)
    try:
        yield
    finally:
        _NOTES.reset(token)


@contextmanager
def note_if_slow(note: str, unless: Callable[[], bool]) -> Iterator[None]:
    """Explain a wait that the user cannot expect, once the block has lasted some seconds."""
    listener = _NOTES.get()
    timer = threading.Timer(_SLOW_SECONDS, lambda: unless() or listener(note))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep out of a command's result whatever others' code, or a program it starts, prints."""
    sys.stdout.flush()
    stdout = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)


def duration_text(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
