"""Class labels: reading a column of them, and matching them to a network's classes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import MISSING, ClassName
from ..errors import InputError, argument, quote
from ..files import PathLike
from ..limits import MAX_CLASSES
from .cells import Finder, folded, number
from .readers import open_table
from .table import Block, Spellings, Table

MAX_LABELS = 1 << 20
# This many different labels are accepted as classes, however few rows each has.
_FEW_CLASSES = 20

# A leading zero marks a code, such as 007, which stays text.
_INTEGER = re.compile(r"([-+\N{MINUS SIGN}]?(0|[1-9][0-9]{0,17}))([.,]0*)?")
_SCIENTIFIC = re.compile(r"[-+]?[0-9]\.[0-9]+[eE][-+][0-9]+")
_USUAL_PAIRS: list[tuple[ClassName, ClassName]] = [(0, 1), (-1, 1), ("false", "true")]


class Labels:
    """The labels of one column, gathered block by block. If `optional`, some may be missing."""

    def __init__(self, table: Table, column: int, *, optional: bool = False) -> None:
        self._table, self._column, self._optional = table, column, optional
        self._codes: dict[ClassName, int] = {}
        self._blocks: list[NDArray[np.unsignedinteger]] = []
        self._first_rows: list[int] = []

    def __len__(self) -> int:
        return sum(map(len, self._blocks))

    def place(self, name: ClassName) -> str:
        """The file, row and column where a label first occurs."""
        return self._table.place(self._first_rows[self._codes[name]], self._column)

    def add(self, block: Block) -> None:
        spellings, places = block.spellings(self._column)
        if block.values.dtype == np.bool_:
            spellings = [str(int(number(each) or 0)) for each in spellings]
        _, firsts, which = np.unique(places, return_index=True, return_inverse=True)
        codes = np.empty(len(firsts), np.uint32)
        for distinct in np.argsort(firsts):
            row = int(firsts[distinct])
            name = _class_name(spellings[places[row]])
            if name not in self._codes:
                self._check(name, block.rows[row])
                self._codes[name] = len(self._codes)
                self._first_rows.append(block.rows[row])
            codes[distinct] = self._codes[name]
        self._blocks.append(codes.astype(np.min_scalar_type(len(self._codes)))[which])

    def _check(self, name: ClassName, row: int) -> None:
        """Refuse a new label that is missing, runs over several lines, or is one too many."""
        if name == MISSING and not self._optional:
            problem = (
                "the label is missing; give the row its class, remove it if it holds totals, "
                f"units or a note, or choose another {argument('label')}"
            )
        elif len(self._codes) == MAX_LABELS:
            problem = "too many different labels; give each row the name of its class"
        elif isinstance(name, str) and ("\n" in name or "\r" in name):
            # An unclosed quote swallows the rows below it, which would go missing unnoticed.
            problem = "the label runs over several lines; look for a stray quotation mark"
        else:
            return
        raise InputError(f"{self._table.place(row, self._column)}: {problem}")

    def fit_to(self, rows: int, source: str, classes: Sequence[ClassName]) -> None:
        """Check that there is a label for each of the `rows` of `source`.

        An extra first label is dropped as a heading if it occurs once and is no class.
        """
        first, *others = self._codes
        if len(self) == rows + 1 and self._counts()[first] == 1 and _finder(classes)(first) is None:
            self._codes = {name: code for code, name in enumerate(others)}
            self._blocks = [block[block > 0] - 1 for block in self._blocks]
            del self._first_rows[0]
        if len(self) != rows:
            heading = f", and remove {quote(first)} if it is a heading" * (len(self) == rows + 1)
            raise InputError(
                f"{self._table.source} has {len(self):,} labels, but {source} has {rows:,} rows; "
                f"give one label to a row{heading}"
            )

    def begin_with(self, cells: Spellings) -> bool:
        """Whether the labels begin with these cells, and the cells are too many to be chance."""
        spellings, places = cells
        codes = np.array([self._codes.get(_class_name(each), -1) for each in spellings])[places]
        is_varied = len(codes) > _FEW_CLASSES and len(spellings) > 1
        return is_varied and np.array_equal(codes, np.concatenate(self._blocks)[: len(codes)])

    def warnings(self, classes: Sequence[ClassName]) -> list[str]:
        """Warn if the column looks like an input, such as an image's last pixel."""
        find = _finder(classes)
        names = [name for name in self._codes if name != MISSING]
        if strangers := [name for name in names if classes and find(name) is None]:
            reason = f"{quote(strangers[0])} is no class"
        elif len(names) == 1 and len(self) > _FEW_CLASSES:
            reason = f"it is always {quote(names[0])}"
        else:
            return []
        return [
            f"{self._table.source}: {self._table.column(self._column)} is taken for the label, "
            f"though {reason}; if that is wrong, name the label's column with {argument('label')}"
        ]

    def _counts(self) -> Counter[ClassName]:
        counts = np.bincount(np.concatenate(self._blocks), minlength=len(self._codes))
        return Counter(dict(zip(self._codes, counts.tolist(), strict=True)))

    def classes(self, *, keep_case: bool) -> tuple[list[ClassName], list[str]]:
        """The classes in sorted order, each in its commonest spelling, and notes for the user."""
        counts = self._counts()
        groups = _spellings(counts, keep_case=keep_case)
        if len(groups) == 1:
            groups = _spellings(counts, keep_case=True)
        classes = sorted((group[0] for group in groups), key=_order)
        if len(classes) == 1:
            either = f"{argument('label')} or {argument('labels')}"
            note = f"Every label is {quote(classes[0])}; is {either} missing?"
            return self._completed(classes[0]), [note]
        if len(classes) > min(MAX_CLASSES, max(_FEW_CLASSES, len(self) / 2)):
            most = f" (at most {MAX_CLASSES:,})" if len(classes) > MAX_CLASSES else ""
            raise InputError(
                f"{self._table.source}, {self._table.column(self._column)}: {len(classes):,} "
                f"different labels in {len(self):,} rows are too many for classes{most}; "
                f"{_name_the_labels()}"
            )
        notes = [
            f"Spellings such as {quote(group[0])} and {quote(group[1])} are one class; "
            f"{argument('keep_case', True)} tells cases apart"
            for group in groups
            if len(group) > 1
        ][:1]
        lone = [group[0] for group in groups if len(group) == counts[group[0]] == 1]
        if lone and len(self) > _FEW_CLASSES:
            # A row of totals comes last, and matters more than a rare class above it.
            name = max(lone, key=self._codes.__getitem__)
            notes.append(
                f"Only one row has the class {quote(name)}: {self.place(name)}; "
                "remove the row if it holds totals, units or a note"
            )
        return classes, notes

    def _completed(self, only: ClassName) -> list[ClassName]:
        """Add the obvious opposite of the only label, such as 0 for 1, or refuse the labels."""
        for pair in _USUAL_PAIRS:
            if folded(str(only)) in map(str, pair):
                return [only, pair[1]] if _bit(only) == 0 else [pair[0], only]
        raise InputError(
            f"{self.place(only)}: every label is {quote(only)}, but a network is no set or block "
            f"list; add samples of another class, or {_name_the_labels()}"
        )

    def indices(self, classes: Sequence[ClassName]) -> NDArray[np.unsignedinteger]:
        """Each row's label as an index into `classes`. A missing label gets `len(classes)`."""
        find = _finder(classes)
        places = []
        for name in self._codes:
            if (found := len(classes) if name == MISSING else find(name)) is None:
                raise InputError(
                    f"{self.place(name)}: the label {quote(name)} is not among the network's "
                    f"classes, {quote(list(classes))}; correct it"
                    + self._table.advice(f", or choose another column with {argument('label')}")
                )
            places.append(found)
        table = np.array(places, np.min_scalar_type(len(classes)))
        return np.asarray(table[np.concatenate(self._blocks)])


def read_labels(table: Table) -> Labels:
    """Read a file's separate array of labels, or else its only column apart from an index."""
    table = table.labels or table
    if table.width != 1 + table.has_index:
        raise InputError(f"{table.source}: labels must be one column, not {table.width}")
    labels = Labels(table, table.width - 1)
    for block in table.blocks:
        labels.add(block)
    return labels


def read_label_file(path: PathLike) -> Labels:
    with open_table(path, as_list=True) as table:
        return read_labels(table)


def _name_the_labels() -> str:
    return (
        f"name the label's column with {argument('label')}, "
        f"or a file of labels with {argument('labels')}"
    )


def _class_name(text: str) -> ClassName:
    """Turn a whole number into an integer, however it is spelt. Other labels stay text."""
    if whole := _INTEGER.fullmatch(text):
        return int(whole[1].replace("\N{MINUS SIGN}", "-"))
    if not _SCIENTIFIC.fullmatch(text):
        return text
    real = float(text)
    return int(real) if real.is_integer() else str(real)


def _spellings(counts: Counter[ClassName], *, keep_case: bool) -> list[list[ClassName]]:
    """The spellings of each class, the commonest first."""
    groups: dict[str, list[ClassName]] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], str(name))):
        groups.setdefault(folded(str(name), keep_case=keep_case), []).append(name)
    return list(groups.values())


def _order(name: ClassName) -> tuple[float, str, str]:
    value = number(str(name))
    return math.inf if value is None else value, folded(str(name)), str(name)


def _bit(name: ClassName) -> int | None:
    value = number(str(name))
    return None if value is None else {-1.0: 0, 0.0: 0, 1.0: 1}.get(value)


def _finder(classes: Sequence[ClassName]) -> Callable[[ClassName], int | None]:
    """Match exactly, then in any case, then as another spelling of the same bit."""
    finder = Finder([str(name) for name in classes])
    are_bits = len(classes) == 2 and [_bit(name) for name in classes] == [0, 1]

    def find(name: ClassName) -> int | None:
        place = finder.place(str(name))
        return place if place >= 0 else _bit(name) if are_bits else None

    return find
