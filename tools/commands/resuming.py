"""What `sweep` and `reproduce` say about a folder that they resume."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..reports.terminal import count, progress, warn


@contextmanager
def resumable(title: str, folder: Path) -> Iterator[Callable[[str], None]]:
    """Show progress, and on Ctrl-C say how to resume."""
    try:
        with progress(title) as report:
            yield report
    except KeyboardInterrupt:
        warn([f"interrupted; finished work is kept in {folder}, and the same command resumes"])
        raise


def warn_outdated(folder: Path) -> None:
    warn(
        [
            f"{folder} was finished by a threshnet or a CPU that computes differently; its results "
            "are given as they were, so for new ones choose another folder"
        ]
    )


def tally(computed: int, reused: int, noun: str) -> str:
    earlier = f" and reused {reused:,} from earlier runs" * bool(reused)
    return f"Computed {count(computed, noun)}{earlier}."
