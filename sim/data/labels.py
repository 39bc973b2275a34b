"""Class labels: reading a column of them, and matching them to a network's classes."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, quote
from ..network import ClassName
from .cells import number
from .table import Block, Table

MAX_LABELS = 1 << 20

# A leading zero marks a code, such as 007, which stays text.
_INTEGER = re.compile(r"([-+\N{MINUS SIGN}]?(0|[1-9][0-9]{0,17}))([.,]0*)?")
_SCIENTIFIC = re.compile(r"[-+]?[0-9]\.[0-9]+[eE][-+][0-9]+")
_USUAL_PAIRS: list[tuple[ClassName, ClassName]] = [(0, 1), (-1, 1), ("false", "true")]


class Labels:
    """One column's labels, gathered block by block."""

    def __init__(self, table: Table, column: int) -> None:
        self._table, self._column = table, column
        self._codes: dict[ClassName, int] = {}
        self._blocks: list[NDArray[np.unsignedinteger]] = []
        self._first_rows: list[int] = []

    def __len__(self) -> int:
        return sum(map(len, self._blocks))

    @property
    def names(self) -> list[ClassName]:
        """Each different label, in order of appearance."""
        return list(self._codes)

    def place(self, name: ClassName) -> str:
        """Where a label first stood."""
        return self._table.place(self._first_rows[self._codes[name]], self._column)

    def add(self, block: Block) -> None:
        _, firsts, which = np.unique(
            block.cells[:, self._column], return_index=True, return_inverse=True
        )
        codes = np.empty(len(firsts), np.uint32)
        for distinct in np.argsort(firsts):
            row = int(firsts[distinct])
            name = _class_name(block.value(row, self._column))
            if name is None or name not in self._codes:
                name = self._checked(name, block.rows[row])
                self._codes[name] = len(self._codes)
                self._first_rows.append(block.rows[row])
            codes[distinct] = self._codes[name]
        self._blocks.append(codes.astype(np.min_scalar_type(len(self._codes)))[which])

    def _checked(self, name: ClassName | None, row: int) -> ClassName:
        """A label not seen before, provided that it can be one."""
        if name is None:
            problem = "the label is missing; give each row the name of its class"
        elif len(self._codes) == MAX_LABELS:
            problem = "too many different labels; give each row the name of its class"
        elif isinstance(name, str) and ("\n" in name or "\r" in name):
            # An unclosed quote swallows the rows below it, which would go missing unnoticed.
            problem = "the label runs over several lines; look for a stray quotation mark"
        else:
            return name
        raise InputError(f"{self._table.place(row, self._column)}: {problem}")

    def drop_heading(self, classes: Sequence[ClassName]) -> None:
        """Forget the first label if it names no class and never recurs."""
        first = self.names[0]
        once = sum(np.count_nonzero(block == 0) for block in self._blocks) == 1
        if once and len(self) > 1 and _finder(classes)(first) is None:
            self._codes = {name: code for code, name in enumerate(self.names[1:])}
            self._blocks = [block[block > 0] - 1 for block in self._blocks]
            del self._first_rows[0]

    def two_classes(self) -> tuple[ClassName, ClassName]:
        """The names for -1 and +1, which are the two labels in sorted order."""
        names = self.names
        if len(names) > 2:
            spellings = {_folded(name): name for name in reversed(names)}
            names = [name for name in names if spellings[_folded(name)] == name]
        if len(names) > 2:
            raise InputError(
                f"{self.place(names[2])}: a third label, {quote(names[2])}, after "
                f"{quote(names[0])} and {quote(names[1])}; keep two classes, or choose another "
                "column with --label"
            )
        if len(names) == 2:
            low, high = sorted(names, key=_order)
            return low, high
        for pair in _USUAL_PAIRS:
            if _folded(names[0]) in map(_folded, pair):
                return (names[0], pair[1]) if _bit(names[0]) == 0 else (pair[0], names[0])
        raise InputError(
            f"{self.place(names[0])}: every label is {quote(names[0])}; "
            "add samples of the other class"
        )

    def indices(self, classes: Sequence[ClassName]) -> NDArray[np.unsignedinteger]:
        """Each row's label as a place in `classes`."""
        find = _finder(classes)
        places = []
        for name in self._codes:
            if (found := find(name)) is None:
                raise InputError(
                    f"{self.place(name)}: the label {quote(name)} is not among the network's "
                    f"classes, {quote(list(classes))}; correct it, or choose another column "
                    "with --label"
                )
            places.append(found)
        table = np.array(places, np.min_scalar_type(len(classes)))
        return np.asarray(table[np.concatenate(self._blocks)])


def _class_name(value: object) -> ClassName | None:
    """A whole number is an integer however it is spelt. None stands for a missing label."""
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str):
        if whole := _INTEGER.fullmatch(value):
            return int(whole[1].replace("\N{MINUS SIGN}", "-"))
        if not _SCIENTIFIC.fullmatch(value):
            return value or None
    real = float(str(value))
    if math.isnan(real):
        return None
    return int(real) if real.is_integer() else str(real)


def _folded(name: ClassName) -> str:
    """The same for every case of a name, and for both ways of storing its accents."""
    return unicodedata.normalize("NFKC", str(name)).casefold()


def _order(name: ClassName) -> tuple[float, str, str]:
    value = number(str(name))
    return math.inf if value is None else value, _folded(name), str(name)


def _bit(name: ClassName) -> int | None:
    value = number(str(name))
    return None if value is None else {-1.0: 0, 0.0: 0, 1.0: 1}.get(value)


def _finder(classes: Sequence[ClassName]) -> Callable[[ClassName], int | None]:
    """Match exactly, then in any case, then as another spelling of the same bit."""
    exact = {str(name): index for index, name in enumerate(classes)}
    folded = {_folded(name): index for index, name in enumerate(classes)}
    are_bits = len(classes) == 2 and [_bit(name) for name in classes] == [0, 1]

    def find(name: ClassName) -> int | None:
        return exact.get(str(name), folded.get(_folded(name), _bit(name) if are_bits else None))

    return find
