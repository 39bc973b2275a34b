"""Class labels: reading a column of them, and matching them to a network's classes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import MISSING, ClassName
from ..errors import InputError, argument, quote
from ..files import PathLike
from ..limits import MAX_CLASSES
from .cells import Finder, folded, number
from .readers import open_table
from .table import Block, Mask, Spellings, Table, numbers

MAX_LABELS = 1 << 20
# This many different labels are accepted as classes, however few rows each has.
_FEW_CLASSES = 20
# Fewer rows may look one-hot by chance. More columns would take too much memory to check.
_FEWEST_FOR_GROUP, _MOST_IN_GROUP = 10, 1 << 10

# A leading zero marks a code, such as 007, which stays text.
_INTEGER = re.compile(r"([-+\N{MINUS SIGN}]?(0|[1-9][0-9]{0,17}))([.,]0*)?")
_SCIENTIFIC = re.compile(r"[-+]?[0-9]\.[0-9]+[eE][-+][0-9]+")
_USUAL_PAIRS: list[tuple[ClassName, ClassName]] = [(0, 1), (-1, 1), ("false", "true")]


class Labels:
    """The labels of one column, gathered block by block. If `optional`, some may be missing."""

    def __init__(self, table: Table, column: int, *, optional: bool = False) -> None:
        self._table, self._column, self._optional = table, column, optional
        self.width = 1
        self._codes: dict[ClassName, int] = {}
        self._blocks: list[NDArray[np.unsignedinteger]] = []
        self._first_rows: list[int] = []

    def __len__(self) -> int:
        return sum(map(len, self._blocks))

    def place(self, name: ClassName) -> str:
        """The file, row and column where a label first occurs."""
        return self._table.place(self._first_rows[self._codes[name]], self._column)

    def _cells(self, block: Block) -> Spellings:
        spellings, places = block.spellings(self._column)
        if block.values.dtype == np.bool_:
            spellings = [str(int(number(each) or 0)) for each in spellings]
        return spellings, places

    def add(self, block: Block) -> None:
        spellings, places = self._cells(block)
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

    def strangers(self, classes: Sequence[ClassName]) -> list[ClassName]:
        """The labels that are none of these classes."""
        find = _finder(classes)
        return [name for name in self._codes if name != MISSING and find(name) is None]

    def warnings(self, classes: Sequence[ClassName]) -> list[str]:
        """Warn if the column looks like an input, such as an image's last pixel."""
        names = [name for name in self._codes if name != MISSING]
        if classes and (strangers := self.strangers(classes)):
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


class OneHotLabels(Labels):
    """Labels in a table's last `count` columns, of which one is 1 in each row.

    The header names the classes. Without one they are the `known` classes in order, or numbers.
    """

    def __init__(
        self, table: Table, count: int, known: Sequence[ClassName] = (), *, optional: bool = False
    ) -> None:
        super().__init__(table, table.width - count, optional=optional)
        self.width = count
        self._names = [_class_name(name) for name in (table.names or ())[-count:]]
        if len({*self._names} - {MISSING}) < count or list(known) == list(range(count)):
            self._names = list(known if len(known) == count else range(count))

    def _cells(self, block: Block) -> Spellings:
        values, words = numbers(block, np.arange(self._column, self._table.width))
        ones = values == 1
        is_clear = (ones.sum(axis=1) == 1) & (ones | (values == 0) | (values == -1)).all(axis=1)
        is_missing = ~np.nan_to_num(values).any(axis=1) & self._optional
        if not (is_clear | is_missing).all():
            row = int((is_clear | is_missing).argmin())
            advice = "give each row a single 1 among 0s, or give the labels as one column"
            if words is not None and words[row].all() and block.rows[row] == 1:
                advice = f"if the row names them, give {argument('labels_one_hot', self.width)}"
            raise InputError(
                f"{self._table.source}, row {block.rows[row]}: the {self.width:,} label columns "
                f"are not one-hot; {advice}"
            )
        return [*map(str, self._names), MISSING], np.where(is_clear, ones.argmax(1), len(ones.T))

    def classes(self, *, keep_case: bool) -> tuple[list[ClassName], list[str]]:
        """The classes in the order of their columns."""
        unused = [name for name in self._names if name not in self._codes]
        return self._names, [f"No row has the class {quote(name)}" for name in unused[:1]]


def read_labels(table: Table, known: Sequence[ClassName] = ()) -> Labels:
    """Read a file's separate array of labels, or else all its columns apart from an index."""
    table = table.labels or table
    count = table.width - table.has_index
    if not 1 <= count <= MAX_CLASSES:
        raise InputError(f"{table.source}: labels must be one column, not {table.width}")
    labels = Labels(table, table.width - 1) if count == 1 else OneHotLabels(table, count, known)
    for block in table.blocks:
        labels.add(block)
    return labels


def read_label_file(
    path: PathLike, known: Sequence[ClassName] = (), *, one_hot: bool = False
) -> Labels:
    """With `one_hot`, a text file may have a header, and spaces may part its cells."""
    with open_table(path, as_list=not one_hot) as table:
        return read_labels(table, known)


def one_hot_group(blocks: Iterable[Block], label: int, columns: Sequence[int]) -> list[int]:
    """The label's column and those of `columns` with which it has one 1 in each row, or none."""
    # Nearest first, since an input that only happens to be 0 in the label's rows may lie beyond.
    kept = np.array([label, *sorted(columns, key=lambda column: abs(column - label))])
    parts: list[Mask] = []
    for block in blocks:
        values, _ = numbers(block, kept)
        ones = values == 1
        may_belong = (ones | (values == 0) | (values == -1)).all(axis=0)
        may_belong[1:] &= ~ones[ones[:, 0], 1:].any(axis=0)
        may_belong &= may_belong.cumsum() <= _MOST_IN_GROUP
        if not may_belong[0] or may_belong.sum() == 1:
            return []
        if not may_belong.all():
            kept, parts = kept[may_belong], [part[:, may_belong] for part in parts]
        parts.append(ones[:, may_belong])
    ones = np.concatenate(parts)
    group, covered = [], np.zeros(len(ones), np.bool_)
    for column, rows in zip(kept.tolist(), ones.T, strict=True):
        if rows.any() and not (rows & covered).any():
            group.append(column)
            covered |= rows
    is_group = label in group and len(group) > 1 and covered.all()
    return sorted(group) if is_group and len(ones) >= _FEWEST_FOR_GROUP else []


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
