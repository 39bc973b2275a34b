"""How the columns of a table become a network's input bits."""

import math
import numbers
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import ClassVar

from ..errors import InputError, as_real, check_integer, check_list, quote
from ..limits import MAX_INPUTS

Category = str | int | float
ClassName = str | int
MISSING = ""
TRUTHS = {"false": 0, "true": 1}


@dataclass(frozen=True)
class Encoder:
    """The base of the encoders, each of which turns one column of a table into input bits."""

    kind: ClassVar[str]

    @property
    def width(self) -> int:
        """The number of input bits."""
        return 1

    def _set(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Skip(Encoder):
    """An encoder that gives no bits, so that the network ignores the column."""

    kind = "skip"

    @property
    def width(self) -> int:
        return 0


@dataclass(frozen=True)
class Bit(Encoder):
    """An encoder for a column that is an input bit already: 0/1, -1/+1 or false/true."""

    kind = "bit"


@dataclass(frozen=True)
class Categorical(Encoder):
    """The base of the encoders for texts and numbers that have no order."""

    categories: tuple[Category, ...]

    def __post_init__(self) -> None:
        categories = tuple(map(_category, check_list("categories", self.categories)))
        if not categories or len(set(categories)) != len(categories):
            raise InputError(f"categories must be different values, not {quote(list(categories))}")
        self._set(categories=categories)


@dataclass(frozen=True)
class Binary(Categorical):
    """An encoder that gives one bit, which is +1 for the second of two categories.

    Parameters
    ----------
    categories
        Two different texts or numbers. "" stands for a missing value. A value that is neither
        gives -1 and a warning.
    """

    kind = "binary"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.categories) != 2:
            raise InputError(f"binary takes two categories, not {quote(list(self.categories))}")


@dataclass(frozen=True)
class OneHot(Categorical):
    """An encoder that gives a bit for each category, which is +1 for that category alone.

    Parameters
    ----------
    categories
        Different texts or numbers. "" stands for a missing value. A value that is none of them
        gives -1 in every bit and a warning.
    """

    kind = "onehot"

    @property
    def width(self) -> int:
        return len(self.categories)


@dataclass(frozen=True)
class Numeric(Encoder):
    """The base of the encoders that compare a number with levels, in float64."""

    _: KW_ONLY
    fill: float | None = None
    missing_bit: bool = False
    span: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.fill is not None:
            self._set(fill=_finite("fill", self.fill))
        if not isinstance(self.missing_bit, bool):
            raise InputError(f"missing_bit must be true or false, not {quote(self.missing_bit)}")
        if self.span is not None:
            span = tuple(_finite("an end of span", end) for end in check_list("span", self.span))
            if len(span) != 2 or span[0] > span[1]:
                raise InputError(f"span must be a least and a greatest value, not {quote(span)}")
            self._set(span=span)

    @property
    def cuts(self) -> tuple[float, ...]:
        """The level of each bit."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.cuts) + self.missing_bit


@dataclass(frozen=True)
class Threshold(Numeric):
    """An encoder that gives one bit, which is +1 when value >= `at`.

    Parameters
    ----------
    at
        The level. Values are compared with it in float64.
    fill
        The number that replaces a missing value. Without it, a missing value reaches no level.
    missing_bit
        Whether one more bit follows, which is +1 for a missing value.
    span
        The least and greatest value in training. Data far outside it gives a warning.
    """

    kind = "threshold"
    at: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(at=_finite("a threshold", self.at))

    @property
    def cuts(self) -> tuple[float, ...]:
        return (self.at,)


@dataclass(frozen=True)
class Thermometer(Numeric):
    """An encoder that gives a bit for each level, which is +1 when value >= level.

    Parameters
    ----------
    levels
        Rising numbers.
    fill, missing_bit, span
        As in `Threshold`.
    """

    kind = "thermometer"
    levels: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = tuple(_finite("a level", level) for level in check_list("levels", self.levels))
        if not levels or any(low >= high for low, high in pairwise(levels)):
            raise InputError(f"levels must be rising numbers, not {quote(list(levels))}")
        self._set(levels=levels)

    @property
    def cuts(self) -> tuple[float, ...]:
        return self.levels


KINDS: dict[str, type[Encoder]] = {
    each.kind: each for each in (Bit, Binary, OneHot, Threshold, Thermometer, Skip)
}


def _finite(name: str, value: object) -> float:
    if isinstance(value, numbers.Real) and math.isfinite(as_real(value)):
        return float(value)
    raise InputError(f"{name} must be a finite number, not {quote(value)}")


def _category(value: object) -> Category:
    if isinstance(value, str):
        return str(value)
    return number_category(_finite("a category that is not text", value))


def number_category(real: float) -> Category:
    """A number as a category. A whole number up to 2**53 becomes an integer, and NaN missing."""
    if not math.isfinite(real):
        return MISSING if math.isnan(real) else str(real)
    return int(real) if real.is_integer() and abs(real) <= 2**53 else real


@dataclass(frozen=True)
class Encoding:
    """The rule by which a table's rows become a network's input bits: an encoder for each column.

    The encoders' bits follow one another in the order of the columns.

    Parameters
    ----------
    columns
        The encoders. The label's column has none.
    names
        The columns' names, if the training data had a header.
    label_column
        Where the training data had its label, counted from 1. None stands for last.
    label_name
        What its header called the label.
    copies
        1, or 2 to present each bit twice: bit i is then the inputs 2i and 2i + 1, whose two weights
        add up to -2, 0 or +2. `dataclasses.replace(encoding, copies=2)` changes only this.

    Raises
    ------
    InputError
        If a column is no encoder, or the names or `label_column` do not fit the columns.

    Examples
    --------
    >>> encoding = Encoding([OneHot(["red", "green", "blue"]), Thermometer([1, 5])])
    >>> encoding.width, encoding.starts
    (5, (0, 3))
    >>> Encoding(encoding.columns, copies=2).width
    10
    """

    columns: tuple[Encoder, ...]
    names: tuple[str, ...] | None
    label_column: int | None
    label_name: str | None
    copies: int

    def __init__(
        self,
        columns: Iterable[Encoder],
        names: Iterable[str] | None = None,
        *,
        label_column: int | None = None,
        label_name: str | None = None,
        copies: int = 1,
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
            columns=columns,
            names=names,
            label_column=label_column,
            label_name=label_name,
            copies=check_integer("copies", copies, 1, 2),
        )

    @cached_property
    def width(self) -> int:
        """The number of input bits, with every copy counted."""
        return self.copies * sum(column.width for column in self.columns)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """Each column's first input bit."""
        return (0, *accumulate(self.copies * column.width for column in self.columns[:-1]))

    @property
    def label_index(self) -> int:
        """How many of the columns stood before the label in the training data."""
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
