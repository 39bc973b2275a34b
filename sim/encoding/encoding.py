"""How a whole row of a table becomes a network's input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby

from ..errors import InputError, check_integer, check_list, quote
from ..limits import MAX_INPUTS
from .encoders import KINDS, Encoder


@dataclass(frozen=True)
class Encoding:
    """An encoder for each column. Their bits follow one another in the order of the columns.

    Attributes
    ----------
    columns
        The encoders. The label's column has none.
    names
        The columns' names, if the training data had a header.
    label_column
        Where the training data had its label, counted from 1. None stands for last.
    label_name
        What its header called the label.
    """

    columns: tuple[Encoder, ...]
    names: tuple[str, ...] | None
    label_column: int | None
    label_name: str | None

    def __init__(
        self,
        columns: Iterable[Encoder],
        names: Iterable[str] | None = None,
        *,
        label_column: int | None = None,
        label_name: str | None = None,
    ) -> None:
        columns = check_list("an encoding's columns", columns)
        check_integer("the number of columns", len(columns), 1, MAX_INPUTS)
        for column in columns:
            if type(column) not in KINDS.values():
                raise InputError(f"a column takes an encoder, such as Bit(), not {quote(column)}")
        if names is not None:
            names = check_list("names", names)
            if len(names) != len(columns) or not all(isinstance(name, str) for name in names):
                raise InputError(f"names must be {len(columns)} texts, not {quote(list(names))}")
        if label_column is not None:
            label_column = check_integer("label_column", label_column, 1, len(columns) + 1)
        if not isinstance(label_name, str | None):
            raise InputError(f"label_name must be text, not {quote(label_name)}")
        vars(self).update(
            columns=columns, names=names, label_column=label_column, label_name=label_name
        )

    @cached_property
    def width(self) -> int:
        """The number of input bits."""
        return sum(column.width for column in self.columns)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """Each column's first input bit."""
        return (0, *accumulate(column.width for column in self.columns[:-1]))

    @property
    def label_index(self) -> int:
        """How many of the columns stood before the label."""
        return len(self.columns) if self.label_column is None else self.label_column - 1

    def runs(self) -> Iterator[tuple[range, Encoder]]:
        """Each stretch of neighbouring columns that have equal encoders."""
        start = 0
        for encoder, run in groupby(self.columns):
            stop = start + sum(1 for _ in run)
            yield range(start, stop), encoder
            start = stop

    def __repr__(self) -> str:
        return f"<Encoding of {len(self.columns)} columns in {self.width} bits>"
