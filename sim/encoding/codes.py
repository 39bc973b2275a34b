"""How one column travels to a core as a whole number, its code, and what the core makes of that."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, argument, quote
from .encoders import (
    MISSING,
    NEVER,
    Binary,
    Bit,
    Categorical,
    Encoder,
    Integer,
    Numeric,
    Quantiser,
    even_levels,
)

MAX_RAW_BITS = 24

Codes = NDArray[np.int64]
Raw = int | str
"""A user's `raw` argument, such as 12 or "s16:0.01"."""

_DECIMAL = r"[-+]?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:e[-+]?[0-9]{1,2})?"
_NUMBER = rf"{_DECIMAL}(?:/[1-9][0-9]{{0,19}})?"
_LARGEST_TERM = 10**20  # So that a form can be spelled again.
_FORM = re.compile(rf"([0-9]{{1,3}})|([us])([0-9]{{1,3}})(?::({_NUMBER})(?::({_NUMBER}))?)?")


@dataclass(frozen=True)
class Scale:
    """The code c stands for the value `offset` + `step` x c."""

    step: Fraction = Fraction(1)
    offset: Fraction = Fraction(0)

    def value(self, code: int) -> float:
        return float(self.offset + self.step * code)

    def least_code(self, level: float) -> int:
        """The least code whose value, rounded to float64 as a table's cell is, reaches `level`."""
        code = math.ceil((Fraction(level) - self.offset) / self.step)
        return code - (abs(level) < NEVER and self.value(code - 1) >= level)


@dataclass(frozen=True)
class RawForm:
    """The integers on a raw port. Without a `scale`, each column gets one that suits it."""

    width: int
    signed: bool = False
    scale: Scale | None = None

    @classmethod
    def parse(cls, raw: object) -> "RawForm":
        if found := _FORM.fullmatch(str(raw).strip().lower()):
            plain, sign, width, step, offset = found.groups()
            scale = Scale(_fraction(step or "1"), _fraction(offset or "0"))
            terms = (*scale.step.as_integer_ratio(), *scale.offset.as_integer_ratio())
            is_usable = scale.step > 0 and max(map(abs, terms)) < _LARGEST_TERM
            if 1 <= int(plain or width) <= MAX_RAW_BITS and is_usable:
                return cls(int(plain)) if plain else cls(int(width), sign == "s", scale)
        raise InputError(
            f"{argument('raw')} must be a width from 1 to {MAX_RAW_BITS}, such as 12, or u or s, a "
            f"width, and any step above 0 and offset, such as s16:0.01 or u12:1/256:-8; "
            f"not {quote(raw)}"
        )

    @property
    def spelling(self) -> Raw:
        """What `parse` takes, in one way for each form."""
        if self.scale is None:
            return self.width
        step, offset = self.scale.step, self.scale.offset
        numbers = [step, offset] if offset else [step] * (step != 1)
        return ":".join([f"{'us'[self.signed]}{self.width}", *map(number_text, numbers)])

    @property
    def codes(self) -> range:
        least = -(self.signed << self.width - 1)
        return range(least, least + (1 << self.width))


def _fraction(text: str) -> Fraction:
    above, _, below = text.partition("/")
    return Fraction(above) / int(below or 1)


def number_text(number: Fraction) -> str:
    """A short decimal if one is exact, and otherwise a fraction."""
    decimal = repr(float(number))
    return min(str(number), decimal, key=len) if Fraction(decimal) == number else str(number)


@dataclass(frozen=True)
class Ladder:
    """What a core does with a code. Its *rank* is the number of `edges` that it reaches.

    Attributes
    ----------
    kind
        "reaches" gives a bit for each level, and so does "equals", whose levels are the codes of
        categories, in any order.
        "count" and "linear" give the integer `low` + rank. The levels of "linear" are a range, and
        no load changes them. "skip" gives nothing.
    missing
        The rank of the highest code, if that stands for a missing value. The last level is then
        that code itself, and no part of the rank.
    other
        For "equals", the code to send if no bit is set.
    """

    kind: Literal["skip", "reaches", "equals", "count", "linear"]
    levels: tuple[int, ...] | range = ()
    low: int = 0
    missing: int | None = None
    other: int = 0

    @property
    def width(self) -> int:
        """The number of inputs that it gives."""
        return 1 if self.kind in ("count", "linear") else len(self.levels)

    @cached_property
    def edges(self) -> Codes:
        """The codes at which the inputs change, in rising order."""
        levels = np.array(self.levels, np.int64)
        return np.union1d(levels, levels + 1) if self.kind == "equals" else levels

    def inputs(self, codes: Codes) -> NDArray[Any]:
        """The inputs, as bools or integers, along one more axis."""
        if self.kind == "equals":
            return np.asarray(codes[..., None] == np.array(self.levels))
        ranks = np.searchsorted(self.edges, codes, side="right")[..., None]
        if self.kind in ("count", "linear"):
            return self.low + ranks
        places = np.arange(self.width)
        if self.missing is None:
            return ranks > places
        of_missing = (places < self.missing) | (places == self.width - 1)
        return np.where(ranks == self.width, of_missing, ranks > places)

    def ranks(self, inputs: NDArray[Any]) -> Codes:
        """Undo `inputs`, as far as that goes. Inputs that no code gives get a rank near by."""
        top = len(self.levels)
        if self.kind in ("count", "linear"):
            return np.asarray(inputs[..., 0].astype(np.int64) - self.low).clip(0, top)
        bits = inputs > 0
        if self.kind == "equals":
            own = np.take(self.levels, bits.argmax(axis=-1))
            codes = np.where(bits.any(axis=-1), own, self.other)
            return np.asarray(np.searchsorted(self.edges, codes, side="right"))
        ranks: Codes = bits.sum(axis=-1)
        return ranks if self.missing is None else np.where(bits[..., -1], top, ranks)

    def __hash__(self) -> int:
        # Thousands of columns may share thousands of levels, and a tuple keeps no hash.
        return hash((self.kind, len(self.levels), *self.levels[:1], *self.levels[-1:]))


@dataclass(frozen=True)
class Coding:
    """A column's ladder, the `scale` of its codes if it holds numbers, and what it cannot carry.

    `categories` has the code of each category.
    """

    ladder: Ladder
    scale: Scale | None = None
    shortcoming: str | None = None
    categories: tuple[int, ...] = ()


def seems_whole_table(encoders: Collection[Encoder]) -> bool:
    """Whether training had only whole numbers, by the range and the median of every column.

    Columns from 0 to 1 alone are no evidence, since scaled ones look the same.
    """
    kept = [(*e.span, e.fill) for e in encoders if isinstance(e, Numeric) and e.span]
    are_whole = all(value is not None and value % 1 == 0 for each in kept for value in each)
    return are_whole and any(high - low > 1 for low, high, _ in kept)


def coding_of(encoder: Encoder, form: RawForm, in_whole_table: bool) -> Coding | None:
    """How a column travels in `form`, or None if that is too narrow for it."""
    if isinstance(encoder, Numeric):
        return _measured(encoder, form, in_whole_table)
    if isinstance(encoder, Integer):
        return _integer(encoder, form)
    if isinstance(encoder, Categorical):
        return _categories(encoder, form)
    if isinstance(encoder, Bit):
        return Coding(Ladder("reaches", (1,))) if 1 in form.codes else None
    return Coding(Ladder("skip"))


def _categories(encoder: Categorical, form: RawForm) -> Coding | None:
    """Numbers keep their values if each is a code's. Other categories are counted from 0."""
    scale, known = form.scale or Scale(), [c for c in encoder.categories if c != MISSING]
    numbers = {each: scale.least_code(each) for each in known if not isinstance(each, str)}
    own = {each: code for each, code in numbers.items() if scale.value(code) == each}
    if len(own) == len(known) and all(code in form.codes for code in own.values()):
        taken = {*own.values()}
        spare = (code for code in reversed(form.codes) if code not in taken)
        codes = [own[c] if c in own else next(spare, form.codes.stop) for c in encoder.categories]
        other = next(spare, codes[0])
    else:
        codes, other = [*range(len(encoder.categories))], len(encoder.categories)
    ladder = Ladder("equals", tuple(codes), other=other)
    if isinstance(encoder, Binary):
        ladder = Ladder("equals", (codes[1],), other=codes[0])
    fits = all(code in form.codes for code in (*codes, ladder.other))
    return Coding(ladder, categories=tuple(codes)) if fits else None


def _integer(encoder: Integer, form: RawForm) -> Coding | None:
    low, high = encoder.input_range
    scales = [form.scale] if form.scale else _scales(low, high, len(form.codes) - 1, whole=True)
    for scale in scales:
        if scale.step.numerator == 1:
            stride = scale.step.denominator
            first, last = scale.least_code(low), scale.least_code(high)
            if first in form.codes and last in form.codes:
                return Coding(Ladder("linear", range(first + stride, last + 1, stride), low), scale)
    return None


def _measured(encoder: Numeric, form: RawForm, in_whole_table: bool) -> Coding | None:
    if form.scale or encoder.span is None:
        return _as_given(encoder, form, form.scale or Scale())
    cuts = sorted({cut for cut in encoder.cuts if abs(cut) < NEVER}) or [encoder.span[0]]
    low, high = min(encoder.span[0], cuts[0]), max(encoder.span[1], cuts[-1])
    is_whole = _seems_whole(encoder, cuts)
    # A quantiser has the same steps for whole numbers as for any others.
    are_plain = is_whole or (in_whole_table and isinstance(encoder, Quantiser))
    if are_plain and encoder.span[0] >= 0 and encoder.span[1] <= form.codes[-1]:
        return _as_given(encoder, form, Scale())
    codes = form.codes[: len(form.codes) - encoder.missing_bit]
    fits = is_whole and high - low < len(codes)
    if isinstance(encoder, Quantiser) and not fits and (even := _evenly(encoder, form)):
        return even
    if len(cuts) > len(codes):
        return None
    # A code saturates, so at a pinch the codes need only cover the levels.
    for ends in ((low, high), (cuts[0], cuts[-1])):
        for scale in _scales(*ends, len(codes) - 1, whole=is_whole):
            places = [0, *map(scale.least_code, cuts), len(codes)]
            places = places[cuts[0] <= encoder.span[0] :]  # Training had no value below that.
            if all(lower < upper for lower, upper in pairwise(places)):
                return Coding(_ladder(encoder, form, codes, scale), scale)
    return None


def _as_given(encoder: Numeric, form: RawForm, scale: Scale) -> Coding:
    """In a scale that is not fitted to the column. No value of training gives way to a gap."""
    top = scale.value(form.codes[-1])
    is_full = encoder.missing_bit and encoder.span is not None and encoder.span[1] == top
    codes = form.codes[: len(form.codes) - (encoder.missing_bit and not is_full)]
    lack = "its values reach the greatest code, so none is left for a missing value"
    shortcoming = lack if is_full else _shortcoming(encoder, codes, scale)
    return Coding(_ladder(encoder, form, codes, scale), scale, shortcoming)


def _seems_whole(encoder: Numeric, cuts: list[float]) -> bool:
    """Whether training had whole numbers, by all that the encoder kept of them."""
    low, high = encoder.span or (0, 0)
    may_be_scaled = max(high, cuts[-1]) - min(low, cuts[0]) <= 1
    kept = [low, high, encoder.fill or 0, *(2 * cut for cut in cuts if may_be_scaled)]
    are_apart = len({*map(math.ceil, cuts)}) == len(cuts)
    return encoder.whole or (are_apart and all(value % 1 == 0 for value in kept))


def _scales(low: float, high: float, top: int, *, whole: bool) -> Iterator[Scale]:
    """Scales whose codes from 0 to `top` cover a range, the most familiar first.

    A step is a power of two. It is at least 1 for `whole` numbers, and 1 wherever that will do.
    """

    def step_for(extent: Fraction, steps: float) -> Fraction:
        least = extent / Fraction(max(steps, 1))
        if not least or (whole and least <= 1):
            return Fraction(1)
        step = Fraction(2) ** (least.numerator.bit_length() - least.denominator.bit_length())
        return step if step >= least else 2 * step

    least, most, half = Fraction(low), Fraction(high), top // 2 + 1
    if low >= 0:
        step, zero = step_for(most, top), 0
    else:
        step, zero = max(step_for(-least, half), step_for(max(most, -least / 4), top - half)), half
    tight = step_for(most - least, top if whole else top - 2)
    if step == 1 or not (whole and tight == 1):
        yield Scale(step, -zero * step)
    below = math.floor(least / tight) * tight
    yield Scale(tight, below)
    yield Scale(tight, math.ceil(least / tight - 1) * tight)


def _evenly(encoder: Quantiser, form: RawForm) -> Coding | None:
    """Give each of a quantiser's equal steps as many codes, so that it needs no table."""
    levels, count = encoder.levels, len(encoder.levels)
    stride = len(form.codes) >> count.bit_length()
    if not (stride and levels[0] < levels[-1]):
        return None
    if levels != even_levels(levels[0], levels[-1], count):
        return None
    step = (Fraction(levels[-1]) - Fraction(levels[0])) / (count - 1) / stride
    # Half a step keeps each level between two codes, however the numbers are rounded.
    scale = Scale(step, Fraction(levels[0]) - (stride - Fraction(1, 2)) * step)
    return Coding(Ladder("linear", range(stride, stride * count + 1, stride), encoder.low), scale)


def _ladder(encoder: Numeric, form: RawForm, codes: range, scale: Scale) -> Ladder:
    """`codes` stand for values. Any other that `form` has means missing."""
    levels = tuple(min(max(scale.least_code(c), codes.start), codes.stop) for c in encoder.cuts)
    if isinstance(encoder, Quantiser):
        return Ladder("count", levels, encoder.low)
    if not encoder.missing_bit:
        return Ladder("reaches", levels)
    reached = sum(encoder.fill is not None and encoder.fill >= cut for cut in encoder.cuts)
    missing = None if codes == form.codes else reached
    return Ladder("reaches", (*levels, codes.stop), missing=missing)


def _shortcoming(encoder: Numeric, codes: range, scale: Scale) -> str | None:
    """What is lost in a scale that was not fitted to the column."""
    low, high = encoder.span or (-NEVER, NEVER)
    cuts = sorted({cut for cut in encoder.cuts if low < cut <= high and cut < NEVER})
    places = [scale.least_code(cut) for cut in cuts]
    ends = f"{scale.value(codes[0]):.15g} to {scale.value(codes[-1]):.15g}"
    for cut, place in zip(cuts, places, strict=True):
        if place not in codes[1:]:
            return f"its codes stand for {ends}, which all lie on one side of its level {cut:.15g}"
    if encoder.span and not encoder.whole and len({*places}) < len(places):
        return f"some of its levels fall into one step of {number_text(scale.step)}"
    return None
