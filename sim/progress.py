"""The callback through which a long call reports progress, and estimates of its duration."""

from collections.abc import Callable

# Called now and then with one line of text, which replaces the one before.
Progress = Callable[[str], None]

# Budgets count work, in the units of Rule.work. One AVX-512 core does about this much a second.
WORK_A_SECOND = 1e11


def duration_text(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
