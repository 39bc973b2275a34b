"""The encoding of a training file, and what to tell the user about it."""

from collections.abc import Iterable, Iterator

from ..encoding import Encoding
from ..encoding.choosing import Chooser
from ..encoding.requests import Request
from ..errors import InputError, naming, quote
from ..limits import MAX_INPUTS
from .columns import find_column, named_labels
from .source import Source
from .table import Table

_MOST_NAMED = 5


def fit_encoding(
    source: Source, requests: Iterable[Request], *, keep_case: bool
) -> tuple[Encoding, list[str]]:
    """The encoding of the training rows, and notes on the choices that might surprise."""
    table, label = source.table, source.label
    by_column = {_requested_column(source, request): request for request in requests}
    chooser = Chooser(table, source.blocks, source.columns, by_column, keep_case=keep_case)
    encoding = Encoding(
        chooser.encoders,
        [table.names[index] for index in source.columns] if table.names else None,
        label_column=None if label is None or label == table.width - 1 else label + 1,
        label_name=table.names[label] if table.names and label is not None else None,
    )
    if not encoding.width:
        reasons = "; ".join(chooser.skipped) or "skipped by --encode"
        raise InputError(
            f"{table.source}: no column is left to learn from ({reasons}); "
            "add rows that differ, or choose encoders with --encode"
        )
    if encoding.width > MAX_INPUTS:
        raise InputError(
            f"{table.source}: the encoders give {encoding.width:,} bits, but a network takes at "
            f"most {MAX_INPUTS:,}; choose smaller ones with --encode"
        )
    return encoding, list(_notes(table, chooser))


def label_doubt(source: Source) -> Iterator[str]:
    """A note if a column that seems to be the label is taken for an input."""
    if (copy := source.label_copy) is not None:
        yield (
            f"The labels are also an input, in {source.table.column(copy)}; "
            f"give --label {copy + 1} to leave it out"
        )
    found = named_labels(source.table)
    if found and source.label not in (None, *found):
        yield f"If the label is {source.table.column(found[0])}, give --label {found[0] + 1}"


def _requested_column(source: Source, request: Request) -> int | None:
    if request.column is None:
        return None
    with naming("--encode"):
        column = find_column(source.table, request.column)
        if column == source.label:
            raise InputError(f"{source.table.column(column)} is the label; name an input's column")
    return column


def _notes(table: Table, chooser: Chooser) -> Iterator[str]:
    for reason, columns in chooser.skipped.items():
        named = ", ".join(map(table.column, columns[:_MOST_NAMED]))
        more = f" and {len(columns) - _MOST_NAMED:,} more" if columns[_MOST_NAMED:] else ""
        yield f"Skipped as {reason}: {named}{more}"
    for column in chooser.counters[:_MOST_NAMED]:
        yield f"If {table.column(column)} only numbers the rows, give --encode {column + 1}=skip"
    if chooser.merges:
        column, (first, second) = next(iter(chooser.merges.items()))
        yield (
            f"Spellings such as {quote(first)} and {quote(second)} in {table.column(column)} "
            "are one category; --keep-case tells cases apart"
        )
