"""Matching a table's columns to those of an encoding, and reading them as inputs and labels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from ..convolution import Convolution
from ..encoding.encoders import MISSING, Categorical, ClassName, Encoding, Skip
from ..encoding.raw import RawColumns
from ..errors import InputError, argument, quote
from ..files import PathLike
from .applying import Inputs, TableEncoder
from .cells import folded
from .images import image_order, order_warning
from .labels import Labels, OneHotLabels, read_labels
from .readers import open_table
from .table import USUAL_LABEL_NAMES, Table

Column = str | int

_ABSENT = -1


def open_for(
    path: PathLike,
    encoding: Encoding,
    classes: Sequence[ClassName],
    header: bool | None,
    *,
    to_test: bool = True,
) -> AbstractContextManager[Table]:
    """Open a table, using a network's names and categories to tell a header from data."""
    names = list(encoding.names or ())
    if encoding.label_name:
        names.insert(encoding.label_index, encoding.label_name)
    values = {str(name) for name in classes}
    for _, encoder in encoding.runs():
        if isinstance(encoder, Categorical):
            values.update(map(str, encoder.categories))
    return open_table(
        path,
        header=header,
        known=names,
        known_values=values - {MISSING},
        columns=len(encoding.columns),
        to_test=to_test,
    )


class Dataset:
    """A table's inputs, bits or integers, a block at a time. Its labels are gathered along the way.

    `one_hot` are the classes of a network whose training file ended in a column for each of them.
    `convolution` is that of its first layer, which the axes of an array must suit. `shape` is
    that of an imported model's input, where no convolution shows it.
    """

    def __init__(
        self,
        table: Table,
        encoding: Encoding,
        label: Column | None = None,
        *,
        optional_labels: bool = False,
        one_hot: Sequence[ClassName] = (),
        convolution: Convolution | None = None,
        shape: object = None,
    ) -> None:
        self._table = inputs = table
        self._shape = shape
        order = image_order(table, convolution, len(encoding.columns)) if convolution else None
        self._labels: Labels | None = None
        if label is None and _ends_in_one_hot(table, encoding, one_hot):
            inputs = without_one_hot(table, len(one_hot))
            self._labels = OneHotLabels(table, len(one_hot), one_hot, optional=optional_labels)
        self._matching = match_columns(inputs, encoding, label)
        columns = self._matching.columns
        columns = columns if order is None else order[columns].tolist()
        self._encoder = TableEncoder(encoding, table, columns)
        if (column := self._matching.label) is not None:
            self._labels = Labels(table, column, optional=optional_labels)
        self.labelled = self._labels is not None or table.labels is not None
        self.unseen = self._encoder.unseen

    def inputs(self, raw: RawColumns | None = None) -> Iterator[Inputs]:
        """Yield some rows at a time, as bits or integers, or else as `raw` codes."""
        for block in self._table.blocks:
            yield from self._encoder.encode(block, raw)
            if self._labels is not None:
                self._labels.add(block)

    def labels(self, given: Labels | None, rows: int, classes: Sequence[ClassName]) -> Labels:
        """The `given` labels or else the table's own, once `inputs` has given all its `rows`."""
        labels = given or self._labels or read_labels(self._table, classes)
        labels.fit_to(rows, self._table.source, classes)
        return labels

    def warnings(self, classes: Sequence[ClassName] = ()) -> list[str]:
        """What the user should know about the table, once `inputs` has run to its end."""
        lines = [*self._table.warnings, *self._matching.warnings]
        lines += order_warning(self._table, self._shape)
        if self._labels is not None and self._matching.label_is_guess:
            lines += self._labels.warnings(classes)
        return lines + self._encoder.warnings()


def _ends_in_one_hot(table: Table, encoding: Encoding, classes: Sequence[ClassName]) -> bool:
    if not classes or table.labels:
        return False
    if table.names and encoding.names:
        return {*map(folded, table.names[-len(classes) :])} == {folded(str(c)) for c in classes}
    return table.width >= len(encoding.columns) + len(classes)


def without_one_hot(table: Table, count: int) -> Table:
    """Describe the columns before the last `count`, as a table whose labels are apart."""
    if count >= table.width:
        raise InputError(
            f"{table.source}: {argument('labels_one_hot', count)} leaves none of {table.width:,} "
            "columns as an input; give the number of classes"
        )
    names = table.names and table.names[:-count]
    return replace(table, width=table.width - count, names=names, labels=table)


def find_column(table: Table, column: Column) -> int:
    """The index of a column given by name, or by position from 1 or back from -1."""
    names = list(table.names or ())
    if isinstance(column, str):
        matches = [index for index, name in enumerate(names) if name == column] or [
            index for index, name in enumerate(names) if folded(name) == folded(column)
        ]
        if len(matches) > 1:
            raise InputError(
                f"{table.source}: {len(matches)} columns are called {quote(column)}; "
                "give a position instead"
            )
        if matches:
            return matches[0]
    if re.fullmatch(r"[-+]?[0-9]{1,9}", str(column)) and 0 < abs(int(column)) <= table.width:
        return int(column) - 1 if int(column) > 0 else table.width + int(column)
    by_name = f"a name among {quote(names)} or " if names else ""
    raise InputError(
        f"{table.source}: there is no column {quote(column)}; "
        f"give {by_name}a position from 1 to {table.width}"
    )


def find_label(table: Table, label: Column) -> int:
    if table.labels:
        raise InputError(
            f"{table.source}: the labels are an array of their own; leave out {argument('label')}"
        )
    return find_column(table, label)


@dataclass(frozen=True)
class _Matching:
    """Where a table has an encoding's columns, and its label. A skipped column may be `_ABSENT`.

    `label_is_guess` means that the label was chosen only because the table has a column too many.
    """

    columns: list[int]
    label: int | None
    warnings: tuple[str, ...] = ()
    label_is_guess: bool = False


def match_columns(table: Table, encoding: Encoding, label: Column | None) -> _Matching:
    """Match by name if the table and the encoding share some names, and otherwise in order."""
    column = table.label if label is None else find_label(table, label)
    if not (table.names and encoding.names):
        return _in_order(table, encoding, column)
    if {*map(folded, table.names)} & {*map(folded, encoding.names)} - {""}:
        return _by_name(table, encoding, column)
    matching = _in_order(table, encoding, column)
    warning = (
        f"{table.source}: the header has none of the network's names, "
        f"{quote(list(encoding.names))}, so the columns are taken in order"
    )
    return replace(matching, warnings=(warning,))


def _by_name(table: Table, encoding: Encoding, label: int | None) -> _Matching:
    names = encoding.names or ()
    wanted: list[str | None] = list(names)
    # The label keeps its place among the names, in case an input has the same one.
    label_place = encoding.label_index
    wanted.insert(label_place, None if label is not None or table.labels else encoding.label_name)
    free = {index: name for index, name in enumerate(table.names or ()) if index != label}
    found = [_ABSENT] * len(wanted)
    for spelling in (str, folded):
        offers: dict[str, list[int]] = {}
        for index, name in reversed(free.items()):
            offers.setdefault(spelling(name), []).append(index)
        for place, each in enumerate(wanted):
            if found[place] == _ABSENT and each is not None and offers.get(spelling(each)):
                found[place] = offers[spelling(each)].pop()
                del free[found[place]]
    if (named_label := found.pop(label_place)) != _ABSENT:
        label = named_label

    used = [
        (name, index)
        for name, index, encoder in zip(names, found, encoding.columns, strict=True)
        if encoder.width
    ]
    absent = [name for name, index in used if index == _ABSENT]
    if absent:
        others = f", or rename one of {quote(list(free.values()))}" if free else ""
        more = f", nor {len(absent) - 1:,} more that the network takes" if absent[1:] else ""
        raise InputError(
            f"{table.source}: there is no column {quote(absent[0])}{more}; add it{others}"
        )
    if twice := {*free.values()} & {name for name, _ in used if name}:
        raise InputError(
            f"{table.source}: several columns are called {quote(min(twice))}; keep one"
        )
    extra = [name for index, name in free.items() if index or not table.has_index]
    if not extra:
        return _Matching(found, label)
    hint = table.advice(f"; {argument('label')} names the label's column")
    hint = hint if label is None and not table.labels else ""
    warning = f"{table.source}: the network does not use the columns {quote(extra)}{hint}"
    return _Matching(found, label, (warning,))


def _in_order(table: Table, encoding: Encoding, label: int | None) -> _Matching:
    """Match by position. A column too many is the label.

    An index column may be in this table only, or have been in the training table only.
    """
    count = len(encoding.columns)
    had_index = bool(encoding.names and not encoding.names[0] and encoding.columns[0] == Skip())
    columns = [index for index in range(table.width) if index != label]
    may_have_label = label is None and not table.labels
    if table.has_index and not had_index and label != 0 and len(columns) > count:
        if encoding.columns[0] != Skip():
            del columns[0]
    elif had_index and not table.has_index:
        if len(columns) == count and may_have_label:
            raise InputError(
                f"{table.source}: training had a column of row labels, so these {count:,} columns "
                "may start with one or hold the label; add the header"
                + table.advice(f", or give {argument('label')}")
            )
        if len(columns) == count - 1:
            columns.insert(0, _ABSENT)
    if may_have_label and len(columns) == count + 1:
        label = columns.pop(encoding.label_index)
        _check_not_named_elsewhere(table, label)
        return _Matching(columns, label, label_is_guess=True)
    if len(columns) != count:
        beside = "" if label is None else " beside the label"
        may_be_bits = table.may_be_bits and encoding.width == len(columns)
        hint = f", or give {argument('bits', True)}" if may_be_bits else ""
        raise InputError(
            f"{table.source}: rows have {len(columns):,} columns{beside}, but the network takes "
            f"{count:,}; give those, and at most a label{hint}"
        )
    if table.is_file and may_have_label and encoding.names and not table.names:
        pairs = zip(encoding.names, encoding.columns, strict=True)
        skipped = [name for name, encoder in pairs if not encoder.width]
        # A file without the skipped column, but with its labels, is just as wide.
        if len(skipped) == 1 and table.width == count:
            warning = (
                f"{table.source}: with no header, the columns are taken to include "
                f"{quote(skipped[0])}, which training skipped, and no label; "
                "if that is wrong, save the file with a header"
            )
            return _Matching(columns, label, (warning,))
    return _Matching(columns, label)


def named_labels(table: Table) -> list[int]:
    """The columns whose names are usual for a label."""
    return [i for i, name in enumerate(table.names or ()) if folded(name) in USUAL_LABEL_NAMES]


def _check_not_named_elsewhere(table: Table, label: int) -> None:
    """Refuse if another column has a label's name: a wrong guess would shift the inputs."""
    named = named_labels(table)
    if named and label not in named:
        either = f"{argument('label', named[0] + 1)} or {argument('label', label + 1)}"
        raise InputError(
            f"{table.source}: the label could be {table.column(named[0])}, by its name, or "
            f"{table.column(label)}, by its place; "
            + (f"give {either}" if table.is_file else "leave out the label")
        )
