"""Describing an encoding in words, for the terminal and the data sheet."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from ..errors import counted
from .codes import Ladder, Scale, number_text
from .encoders import (
    MISSING,
    Binary,
    Bit,
    Categorical,
    Category,
    Encoder,
    Encoding,
    Integer,
    Numeric,
    Quantiser,
    Threshold,
    period_of,
)
from .raw import RawColumns

Show = Callable[[Category], str]
_LONGEST_NUMBER = 20


@dataclass(frozen=True)
class Meaning:
    """A row of a table: some inputs, their columns, and when a bit is 1 or what an integer is."""

    bits: str | None
    columns: str
    condition: str


@dataclass(frozen=True)
class CodeMeaning:
    """Some raw `columns`, the `bits` that they take on the port, and what a `code` says.

    A number's value is `offset` + `step` x code, and `levels` has the least code that reaches each
    of its levels. Each of the `categories` has its code among `codes`.
    """

    columns: str
    bits: str
    code: str
    step: float | None = None
    offset: float | None = None
    levels: tuple[int, ...] | None = None
    categories: tuple[Category, ...] | None = None
    codes: tuple[int, ...] | None = None


def summary(encoding: Encoding) -> str:
    """One line, such as "3 columns as 9 inputs: 2 thermometer (8 bits), 1 binary"."""
    columns: Counter[str] = Counter()
    bits: Counter[str] = Counter()
    levels = {each.at for each in encoding.columns if isinstance(each, Threshold)}
    for run, encoder in encoding.runs():
        kind = encoder.kind
        if isinstance(encoder, Threshold) and len(levels) == 1:
            kind += f" at {_number(encoder.at)}"
        columns[kind] += len(run)
        bits[kind] += len(run) * encoder.width
    parts = [
        f"{count:,} {kind}" + (f" ({bits[kind]:,} bits)" if bits[kind] > count else "")
        for kind, count in columns.most_common()
    ]
    counts = counted(len(encoding.columns), "column"), counted(encoding.width, "input")
    ends = f" from {_stretch(*encoding.input_range)}" if encoding.input_range else ""
    twice = f", each {'integer' if ends else 'bit'} twice" if encoding.copies == 2 else ""
    return f"{counts[0]} as {counts[1]}{ends}{twice}: {', '.join(parts)}"


def meanings(encoding: Encoding, show: Show = repr) -> Iterator[Meaning]:
    """What every input means. `show` makes the user's names and categories safe to display.

    Columns count from 1, without the label's.
    Neighbours with the same encoder of one input share a row, as does each channel of integers.
    """
    copies = encoding.copies
    for run, encoder in _channels(encoding) or encoding.runs():
        for part in [run] if encoder.width <= 1 else (range(each, each + 1) for each in run):
            columns = _columns(encoding, part, show)
            if not encoder.width:
                yield Meaning(None, columns, "is not used")
            for index, condition in enumerate(_conditions(encoder, show)):
                first = encoding.starts[part[0]] + copies * index
                bits = _stretch(first, first + copies * (part[-1] - part[0] + 1) - 1)
                bits += f" in steps of {copies * part.step}" * (part.step > 1)
                in_pairs = copies == 2 and len(part) > 1
                yield Meaning(bits + ", in pairs" * in_pairs, columns, condition)


def code_meanings(raw: RawColumns, show: Show = repr) -> Iterator[CodeMeaning]:
    """What the code of every raw column means. Columns with one encoder share a row, as above."""
    width = raw.form.width
    for run, encoder in _channels(raw.encoding) or raw.encoding.runs():
        coding, columns = raw.codings[run[0]], _columns(raw.encoding, run, show)
        bits = _stretch(run[0] * width, (run[-1] + 1) * width - 1)
        if scale := coding.scale:
            levels = None
            if isinstance(encoder, Numeric) and coding.ladder.kind != "linear":
                levels = tuple(coding.ladder.levels[: len(encoder.cuts)])
            code = _formula(scale) + _special_codes(encoder, coding.ladder)
            yield CodeMeaning(columns, bits, code, float(scale.step), float(scale.offset), levels)
        elif isinstance(encoder, Categorical):
            known, codes = encoder.categories, coding.categories
            code = ", ".join(f"{n} is {_named(c, show)}" for n, c in zip(codes, known, strict=True))
            other = f"counts as {codes[0]}" if isinstance(encoder, Binary) else "sets no bit"
            code += f"; any other code stands for an unknown category, and {other}"
            yield CodeMeaning(columns, bits, code, categories=known, codes=codes)
        else:
            code = "the bit is 1 for a code above 0" if encoder.width else "not used"
            yield CodeMeaning(columns, bits, code)


def _formula(scale: Scale) -> str:
    def text(number: Fraction) -> str:
        exact = number_text(number)
        return exact if len(exact) <= _LONGEST_NUMBER else _number(float(number))

    times = f" x {text(scale.step)}" * (scale.step != 1)
    plus = f" {'+' if scale.offset > 0 else '-'} {text(abs(scale.offset))}" * (scale.offset != 0)
    return f"value = code{times}{plus}"


def _special_codes(encoder: Encoder, ladder: Ladder) -> str:
    if not isinstance(encoder, Numeric):
        return "; one outside the range counts as its nearer end"
    if ladder.missing is not None:
        return f"; {ladder.levels[-1]} means missing, so send at most {ladder.levels[-1] - 1}"
    if encoder.missing_bit:
        return "; no code means missing"
    return "" if encoder.fill is None else f"; a missing value counts as {_number(encoder.fill)}"


def _columns(encoding: Encoding, part: range, show: Show) -> str:
    columns = _stretch(part[0] + 1, part[-1] + 1) + f" in steps of {part.step}" * (part.step > 1)
    if encoding.names:
        ends = sorted({part[0], part[-1]})
        columns += f" ({' to '.join(show(encoding.names[end]) for end in ends)})"
    return columns


def _named(category: Category, show: Show) -> str:
    return "missing" if category == MISSING else show(category)


def _channels(encoding: Encoding) -> list[tuple[range, Encoder]]:
    """The columns of each encoder, if those of integers take turns, as an image's channels do."""
    count, cycle = len(encoding.columns), encoding.columns[: period_of(encoding.columns)]
    if encoding.input_range and len(cycle) < count and all(each.width for each in cycle):
        return [(range(first, count, len(cycle)), each) for first, each in enumerate(cycle)]
    return []


def _conditions(encoder: Encoder, show: Show) -> list[str]:
    if isinstance(encoder, Bit):
        return ["is 1 or true"]
    if isinstance(encoder, Binary):
        return ["is {1}, not {0}".format(*(_named(each, show) for each in encoder.categories))]
    if isinstance(encoder, Categorical):
        return [f"is {_named(category, show)}" for category in encoder.categories]
    if isinstance(encoder, Integer):
        return [f"is a whole number from {_stretch(*encoder.input_range)}"]
    if isinstance(encoder, Quantiser):
        levels, fill = encoder.levels, encoder.fill
        ends = f"from {levels[0]:g} to {levels[-1]:g}" if levels[1:] else f"at {levels[0]:g}"
        missing = "" if fill is None else f", and counts as {_number(fill)} if missing"
        gives = _stretch(*encoder.input_range)
        if encoder.whole and encoder.span:
            missing = ", and must be a whole number from {:g} to {:g}".format(*encoder.span)
        return [f"gives {gives} by {counted(len(levels), 'level')} {ends}{missing}"]
    if isinstance(encoder, Numeric):
        fill = encoder.fill
        return [
            f"is at least {_number(cut)}"
            + (", or is missing" if fill is not None and fill >= cut else "")
            for cut in encoder.cuts
        ] + ["is missing"] * encoder.missing_bit
    return []


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _stretch(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"
