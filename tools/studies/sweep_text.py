"""What the command `sweep` prints."""

from collections.abc import Iterator

from ..reports.terminal import brief, table, tally_text
from .sweeping import Sweep
from .transitions import TRANSITIONS, transition_lines

_MOST_ROWS = 40
_SHOWN = ("capacity", "capacity_low", "capacity_high", "success", "mean_error")


def sweep_lines(result: Sweep) -> Iterator[str]:
    if result.points <= _MOST_ROWS:
        sizes = ["samples"] if result.loads else []
        keys = (*(result.varying or ["inputs"]), *sizes, *_SHOWN)
        columns = [key for key in keys if key in result.rows[0]]
        yield from table(columns, ([brief(row[key]) for key in columns] for row in result.rows))
        yield ""
    tables = [result.results, result.per_trial]
    if result.transitions:
        yield from transition_lines(result.transitions, result.varying)
        tables.append(result.results.with_name(TRANSITIONS))
    yield tally_text(result.computed, result.reused, "grid point")
    if result.failed:
        first = next(row["error"] for row in result.rows if row["error"])
        yield f"{result.failed:,} failed, as the column error says. The first: {first}"
    files = filter(None, (*tables, *result.plots))
    yield f"Wrote {', '.join(map(str, files))}."
