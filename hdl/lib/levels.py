"""What the table of levels holds, and the steps in which it is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...sim.encoding.codes import Ladder
from ...sim.encoding.raw import RawColumns


class Control(NamedTuple):
    """What a step does or, among integers, all the steps of a column.

    Attributes
    ----------
    ends
        It is the last of its column.
    gives, passes
        It makes a word, and it hands on the latest word. The last word of the columns waits for
        their last step, since only that shows how the vector ends.
    kind
        For a bit, 1 if it tells whether the code equals the level. For an integer, the
        place of its ladder among the program's `kinds`.
    """

    ends: int
    gives: int
    passes: int
    kind: int


@dataclass(frozen=True)
class Program:
    """The steps for the ladders of some `RawColumns`. A load changes only the `entries`.

    An entry is a level less the least code. The bit above it says whether the greatest code counts
    as reaching it, which serves both a level that none reaches and a missing value.
    """

    controls: tuple[Control, ...]
    entries: tuple[int, ...]
    kinds: tuple[Ladder, ...] = ()

    @cached_property
    def varying(self) -> dict[str, slice]:
        """Where a stored control has each field that is not the same in all steps."""
        places, low = {}, 0
        for name, values in zip(Control._fields, zip(*self.controls, strict=True), strict=True):
            if len(set(values)) > 1:
                places[name] = slice(low, low := low + max(values).bit_length())
        return places

    @property
    def control_words(self) -> list[int]:
        fields = self.varying.items()
        return [sum(getattr(c, name) << bits.start for name, bits in fields) for c in self.controls]


def search_depth(ladders: Sequence[Ladder]) -> int:
    """The comparisons that find an integer. Every column gets as many."""
    return max(1, *(len(each.levels).bit_length() * (each.kind == "count") for each in ladders))


def table_depth(columns: RawColumns) -> int:
    """The number of entries, which is known without making them."""
    ladders = columns.ladders
    if columns.encoding.input_range is None:
        return sum(len(each.levels) or 1 for each in ladders)
    has_levels = any(each.kind == "count" for each in ladders)
    return has_levels * len(ladders) << search_depth(ladders)


@lru_cache(maxsize=8)
def program_for(columns: RawColumns) -> Program:
    codes, ladders = columns.form.codes, columns.ladders
    never = len(codes) - 1

    def entries(ladder: Ladder) -> list[int]:
        reaching = codes[-1:] if ladder.kind == "equals" else codes
        at_top = [level in reaching for level in ladder.levels]
        if ladder.missing is not None:
            at_top[:-1] = (place < ladder.missing for place in range(len(at_top) - 1))
        pairs = zip(ladder.levels, at_top, strict=True)
        return [min(level - codes[0], never) + top * len(codes) for level, top in pairs]

    table: list[int] = []
    steps: list[Control] = []
    kinds: dict[Ladder, int] = {}
    depth, has_table = search_depth(ladders), table_depth(columns) > 0
    for ladder in ladders:
        if columns.encoding.input_range is None:
            table += (own := entries(ladder) or [never])
            gives, kind = int(ladder.width > 0), int(ladder.kind == "equals")
            for step in range(len(own)):
                steps.append(Control(int(step == len(own) - 1), gives, gives, kind))
            continue
        own = entries(ladder) if ladder.kind == "count" else []
        table += [never, *own, *[never] * ((1 << depth) - 1 - len(own))] * has_table
        alike = Ladder("count", low=ladder.low) if own else ladder
        kind = kinds.setdefault(alike, len(kinds)) if ladder.width else 0
        steps.append(Control(1, ladder.width, ladder.width, kind))
    final = max(place for place, step in enumerate(steps) if step.gives)
    steps[final] = steps[final]._replace(passes=0)
    steps[-1] = steps[-1]._replace(passes=1)
    return Program(tuple(steps), tuple(table), tuple(kinds))


def entry_bytes(width: int) -> int:
    """The size in a load image of an entry for codes of `width` bits."""
    return width // 8 + 1


def level_bytes(columns: RawColumns) -> bytes:
    """The table's part of a load image."""
    size = entry_bytes(columns.form.width)
    return b"".join(entry.to_bytes(size, "little") for entry in program_for(columns).entries)
