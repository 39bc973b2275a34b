"""CSV that has the same bytes on every system."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

# The rows of a table. The first one's keys are its header.
Records = Sequence[Mapping[str, object]]


def csv_text(rows: Iterable[Mapping[str, object]]) -> str:
    """The rows as CSV text. None becomes an empty field."""
    text, rest = io.StringIO(), iter(rows)
    first = next(rest)
    writer = csv.DictWriter(text, list(first), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerow(first)
    writer.writerows(rest)
    return text.getvalue()
