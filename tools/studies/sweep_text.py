"""What the command `sweep` prints."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..reports.terminal import brief, table, tally_text
from .points import describe_point
from .sweeping import Sweep
from .transitions import SIZE_KEYS, TRANSITIONS

_MOST_ROWS, _MOST_FITS = 40, 20
_SHOWN = ("capacity", "capacity_low", "capacity_high", "success", "mean_error")


def sweep_lines(result: Sweep) -> Iterator[str]:
    if result.notes:
        yield from (*result.notes, "")
    if result.points <= _MOST_ROWS:
        sizes = ["samples"] if result.loads else []
        keys = (*(result.varying or ["inputs"]), *sizes, *_SHOWN)
        columns = [key for key in keys if key in result.rows[0]]
        yield from table(columns, ([brief(row[key]) for key in columns] for row in result.rows))
        yield ""
    tables = [result.results, result.per_trial]
    if result.transitions:
        yield from _transition_lines(result.transitions, result.varying)
        tables.append(result.results.with_name(TRANSITIONS))
    yield tally_text(result.computed, result.reused, "grid point")
    if result.failed:
        first = next(row["error"] for row in result.rows if row["error"])
        yield f"{result.failed:,} failed, as the column error says. The first: {first}"
    files = filter(None, (*tables, *result.plots))
    yield f"Wrote {', '.join(map(str, files))}."


def _transition_lines(rows: Sequence[Any], varying: Sequence[str]) -> Iterator[str]:
    for row in rows[:_MOST_FITS]:
        name = describe_point({key: row[key] for key in varying if key not in SIZE_KEYS})
        where = f" at {name}" * bool(name)
        if row["refusal"]:
            yield f"No critical load{where}: {row['refusal']}"
            continue
        yield (
            f"Critical load{where}: {row['critical_load']:#.4g} "
            f"(95% interval {row['critical_low']:#.4g} to {row['critical_high']:#.4g})"
        )
        yield (
            f"  exponent {row['exponent']:.3g} ({row['exponent_low']:.3g} to "
            f"{row['exponent_high']:.3g}), goodness of fit p = {row['p_value']:.2g}"
        )
    if len(rows) > _MOST_FITS:
        yield f"{TRANSITIONS} has {len(rows) - _MOST_FITS:,} more."
    if not all(row["refusal"] for row in rows):
        yield "Intervals cover sampling error only, and assume that the scaling law holds."
    yield ""
