"""Describing an encoding in words, for the terminal and the data sheet."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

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

Show = Callable[[Category], str]


@dataclass(frozen=True)
class Meaning:
    """A row of a table: some inputs, their columns, and when a bit is 1 or what an integer is."""

    bits: str | None
    columns: str
    condition: str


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
    counts = _counted(len(encoding.columns), "column"), _counted(encoding.width, "input")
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
            columns = _stretch(part[0] + 1, part[-1] + 1)
            columns += f" in steps of {part.step}" * (part.step > 1)
            if encoding.names:
                ends = sorted({part[0], part[-1]})
                columns += f" ({' to '.join(show(encoding.names[end]) for end in ends)})"
            if not encoder.width:
                yield Meaning(None, columns, "is not used")
            for index, condition in enumerate(_conditions(encoder, show)):
                first = encoding.starts[part[0]] + copies * index
                bits = _stretch(first, first + copies * (part[-1] - part[0] + 1) - 1)
                bits += f" in steps of {copies * part.step}" * (part.step > 1)
                in_pairs = copies == 2 and len(part) > 1
                yield Meaning(bits + ", in pairs" * in_pairs, columns, condition)


def _channels(encoding: Encoding) -> list[tuple[range, Encoder]]:
    """The columns of each encoder, if those of integers take turns, as an image's channels do."""
    count, cycle = len(encoding.columns), encoding.columns[: period_of(encoding)]
    if encoding.input_range and len(cycle) < count and all(each.width for each in cycle):
        return [(range(first, count, len(cycle)), each) for first, each in enumerate(cycle)]
    return []


def _conditions(encoder: Encoder, show: Show) -> list[str]:
    def named(category: Category) -> str:
        return "missing" if category == MISSING else show(category)

    if isinstance(encoder, Bit):
        return ["is 1 or true"]
    if isinstance(encoder, Binary):
        return ["is {1}, not {0}".format(*map(named, encoder.categories))]
    if isinstance(encoder, Categorical):
        return [f"is {named(category)}" for category in encoder.categories]
    if isinstance(encoder, Integer):
        return [f"is a whole number from {_stretch(*encoder.input_range)}"]
    if isinstance(encoder, Quantiser):
        levels, fill = encoder.levels, encoder.fill
        ends = f"from {levels[0]:g} to {levels[-1]:g}" if levels[1:] else f"at {levels[0]:g}"
        missing = "" if fill is None else f", and counts as {_number(fill)} if missing"
        gives = _stretch(*encoder.input_range)
        if encoder.whole and encoder.span:
            missing = ", and must be a whole number from {:g} to {:g}".format(*encoder.span)
        return [f"gives {gives} by {_counted(len(levels), 'level')} {ends}{missing}"]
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


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
