"""CSV that has the same bytes on every system."""

import csv
import io
from collections.abc import Mapping, Sequence

# The rows of a table. The first one's keys are its header.
Records = Sequence[Mapping[str, object]]


def csv_text(rows: Records) -> str:
    """The rows as CSV text. None becomes an empty field."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
