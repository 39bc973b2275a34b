"""How the columns of a table become a network's input bits."""

import math
import numbers
import sys
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import ClassVar

from ..errors import InputError, as_real, check_integer, check_list, check_switch, quote
from ..limits import MAX_INPUT_BITS, MAX_INPUTS

Category = str | int | float
ClassName = str | int
Range = tuple[int, int]
"""The least and the greatest of some integers."""
MISSING = ""
NEVER = sys.float_info.max  # The level of an input that never changes, or its negative.
TRUTHS = {"false": 0, "true": 1}
_LEAST_INPUT, _GREATEST_INPUT = -(1 << MAX_INPUT_BITS - 1), (1 << MAX_INPUT_BITS) - 1


@dataclass(frozen=True)
class Encoder:
    """The base of the encoders, each of which turns one column of a table into input bits."""

    kind: ClassVar[str]

    @property
    def width(self) -> int:
        """The number of inputs."""
        return 1

    @property
    def input_range(self) -> Range | None:
        """The least and greatest integer that the encoder gives, or None if it gives bits."""
        return None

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
    whole: bool = False

    def __post_init__(self) -> None:
        if self.fill is not None:
            self._set(fill=_finite("fill", self.fill))
        for name in ("missing_bit", "whole"):
            self._set(**{name: check_switch(name, getattr(self, name))})
        if self.whole and self.span is None:
            raise InputError("whole needs a span, with the least and greatest value")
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
    whole
        Whether it is an error if a cell is not a whole number within `span`.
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
    fill, missing_bit, span, whole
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


@dataclass(frozen=True)
class Integer(Encoder):
    """An encoder for a column that is an integer input already.

    Parameters
    ----------
    low, high
        The least and greatest value, which must fit 16 bits, signed or not. A cell that is not a
        whole number between them is an error.
    """

    kind = "integer"
    low: int
    high: int

    def __post_init__(self) -> None:
        low, high = check_range("an integer's range", (self.low, self.high))
        self._set(low=low, high=high)

    @property
    def input_range(self) -> Range:
        return self.low, self.high


@dataclass(frozen=True)
class Quantiser(Numeric):
    """An encoder that gives one integer: `low`, plus one for each level with value >= level.

    Parameters
    ----------
    levels
        Numbers that never fall. Equal levels make the integer skip a value.
    low
        The integer for a value that reaches no level. It and the greatest must fit 16 bits.
    fill, span, whole
        As in `Threshold`.
    """

    kind = "quantiser"
    levels: tuple[float, ...]
    low: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = tuple(_finite("a level", level) for level in check_list("levels", self.levels))
        if not levels or any(low > high for low, high in pairwise(levels)):
            raise InputError(f"levels must be numbers that never fall, not {quote(list(levels))}")
        if self.missing_bit:
            raise InputError("a quantiser gives no bits, so it has no missing_bit; use fill")
        low = check_integer("low", self.low, _LEAST_INPUT, _GREATEST_INPUT)
        self._set(levels=levels, low=low)
        check_range("a quantiser's range", self.input_range)

    @property
    def cuts(self) -> tuple[float, ...]:
        return self.levels

    @property
    def width(self) -> int:
        return 1

    @property
    def input_range(self) -> Range:
        return self.low, self.low + len(self.levels)

    def __hash__(self) -> int:
        # Thousands of columns may share thousands of levels, and a tuple keeps no hash.
        return hash((self.levels[0], self.levels[-1], self.input_range, self.fill))


def even_levels(first: float, last: float, count: int) -> tuple[float, ...]:
    """Levels in equal steps. The network file relies on this very arithmetic."""
    first, last = _finite("first", first), _finite("last", last)
    step = (last - first) / max(count - 1, 1)
    return (*(first + index * step for index in range(count - 1)), last)


KINDS: dict[str, type[Encoder]] = {
    each.kind: each
    for each in (Bit, Binary, OneHot, Threshold, Thermometer, Integer, Quantiser, Skip)
}


def plain_encoder(input_range: Range | None) -> Bit | Integer:
    """The encoder for a column that is an input already: an integer in this range, or a bit."""
    return Integer(*input_range) if input_range else Bit()


def range_bits(low: int, high: int) -> int:
    """The width of integers from `low` to `high`: in two's complement if any is negative."""
    return high.bit_length() if low >= 0 else max(~low, high).bit_length() + 1


def check_range(name: str, given: object) -> Range:
    """Return a least and a greater integer, provided that an input can hold them."""
    ends = check_list(name, given)
    if len(ends) == 2:
        low, high = (
            check_integer(f"an end of {name}", end, _LEAST_INPUT, _GREATEST_INPUT) for end in ends
        )
        if low < high and range_bits(low, high) <= MAX_INPUT_BITS:
            return low, high
    raise InputError(
        f"{name} must be a least and a greater integer that fit {MAX_INPUT_BITS} bits, "
        f"signed or not, not {quote(list(ends))}"
    )


def _finite(name: str, value: object) -> float:
    if type(value) is float and math.isfinite(value):  # Ten times as quick as the next test.
        return value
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
        if len({column.input_range is None for column in columns if column.width}) > 1:
            raise InputError("an encoding's columns must all give bits, or all give integers")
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
    def input_range(self) -> Range | None:
        """The least and greatest integer that any column gives, or None if they give bits."""
        ends = [end for column in self.columns for end in column.input_range or ()]
        return (min(ends), max(ends)) if ends else None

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


def period_of(columns: tuple[object, ...]) -> int:
    """The fewest columns that, repeated, make up all: 3 for the encoders of red, green and blue."""
    count = len(columns)
    divisors = (size for size in range(1, count + 1) if count % size == 0)
    return next(size for size in divisors if columns[size:] == columns[:-size])
