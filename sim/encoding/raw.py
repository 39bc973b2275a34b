"""The columns of an encoding as codes on a core's port. docs/hardware.md describes them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, argument, quote
from ..words import first_true
from .codes import MAX_RAW_BITS, Codes, Coding, Raw, RawForm, coding_of, seems_whole_table
from .encoders import Categorical, Encoder, Encoding, Numeric, period_of

Place = Callable[[int, int], str]
"""Names the cell in a row and a column, both counted from 0."""
# So many columns that repeat a few encoders are an image. Among fewer, a likeness may be chance,
# and a loadable core that relied on it would not take the network after retraining.
_FEWEST_REPEATS = 64


class RawColumns:
    """An encoding whose columns arrive as codes, each in `form`. Get one from `raw_columns`.

    Attributes
    ----------
    codings
        Each column's.
    ladders
        Those of the first columns, which the rest repeat: one for a grey image.
    """

    def __init__(self, encoding: Encoding, form: RawForm) -> None:
        self.encoding, self.form, self.count = encoding, form, len(encoding.columns)
        members: dict[Encoder, list[int]] = defaultdict(list)
        for run, encoder in encoding.runs():
            members[encoder] += run
        codings: dict[Encoder, Coding] = {}
        is_whole = seems_whole_table(members)
        for encoder, (first, *_) in members.items():
            if (coding := coding_of(encoder, form, is_whole)) is None:
                raise InputError(f"{self.name(first)}: {_too_narrow(form, encoder, members)}")
            codings[encoder] = coding
        self._groups = [(each, codings[each], np.array(members[each])) for each in members]
        self.codings = tuple(codings[each] for each in encoding.columns)
        ladders = tuple(each.ladder for each in self.codings)
        period = period_of(ladders)
        self.ladders = ladders[:period] if self.count >= _FEWEST_REPEATS * period else ladders

    def name(self, column: int) -> str:
        names = self.encoding.names
        return f"column {column + 1}" + (f" ({quote(names[column])})" if names else "")

    def warning(self) -> str | None:
        """A line about the columns that have values for which no code gives the right inputs."""
        lacking = [index for index, each in enumerate(self.codings) if each.shortcoming]
        if not lacking:
            return None
        others = f", and likewise for {len(lacking) - 1:,} more" * (len(lacking) > 1)
        return (
            f"{self.name(lacking[0])}: {self.codings[lacking[0]].shortcoming}{others}; "
            f"some values cannot be sent, unless {argument('raw')} has another form"
        )

    def inputs(self, codes: Codes) -> NDArray[np.signedinteger[Any]]:
        """What a core makes of each row of codes, as `Network.encode` gives it."""
        are_bits = self.encoding.input_range is None
        x = np.zeros((len(codes), self.encoding.width), np.int8 if are_bits else np.int32)
        for _, coding, columns, places in self._used():
            values = coding.ladder.inputs(codes[:, columns])
            for copy in range(self.encoding.copies):
                x[:, places + copy] = np.where(values, 1, -1) if are_bits else values
        return x

    def bounds(self, x: NDArray[Any]) -> tuple[Codes, Codes]:
        """The least and the greatest code that gives each column's inputs, or the nearest ones."""
        codes = self.form.codes
        least, most = (np.full((len(x), self.count), end) for end in (codes[0], codes[-1]))
        for _, coding, columns, places in self._used():
            edges = np.r_[codes.start, coding.ladder.edges, codes.stop]
            ranks = coding.ladder.ranks(x[:, places])
            least[:, columns] = edges[ranks].clip(max=codes[-1])
            most[:, columns] = np.maximum(edges[ranks + 1] - 1, least[:, columns])
        return least, most

    def codes(
        self, x: NDArray[Any], values: NDArray[Any] | None = None, place: Place | None = None
    ) -> Codes:
        """Codes from which a core makes exactly the inputs `x`. Raises if there are none.

        `values` are the cells that gave `x`, with NaN for all but numbers. Each gets the nearest
        code that lies on its own side of every level.
        """
        wanted = np.zeros((len(x), self.count))
        for encoder, coding, columns, _ in self._used():
            wanted[:, columns] = coding.ladder.other
            if values is not None and (scale := coding.scale):
                fill = encoder.fill if isinstance(encoder, Numeric) else None
                cells = values[:, columns].astype(np.float64)
                cells[np.isnan(cells)] = -np.inf if fill is None else fill
                with np.errstate(over="ignore"):
                    wanted[:, columns] = np.rint((cells - float(scale.offset)) / float(scale.step))
        codes: Codes = wanted.clip(*self.bounds(x)).astype(np.int64)
        made = self.inputs(codes)
        wrong = made != x if self.encoding.input_range else (made > 0) != (x > 0)
        if wrong.any():
            row, index = first_true(wrong)
            column = int(np.searchsorted(self.encoding.starts, index, side="right")) - 1
            where = place(row, column) if place else f"row {row + 1}, {self.name(column)}"
            form = argument("raw", self.form.spelling)
            if values is None:
                raise InputError(f"{where}: no code of {form} gives these inputs; give raw rows")
            if np.isnan(values[row, column]) or self.codings[column].categories:
                what = (
                    "an unknown category" if self.codings[column].categories else "a missing value"
                )
                raise InputError(f"{where}: no code of {form} is left for {what}; use a wider form")
            raise InputError(
                f"{where}: no code of {form} lies on the same side of every level as "
                f"{quote(values[row, column])}; give it a finer step or a wider range"
            )
        return codes

    def checked(self, codes: ArrayLike) -> Codes:
        """A user's rows of codes, provided that the port can carry them."""
        rows, valid = np.asarray(codes), self.form.codes
        has_shape = rows.ndim == 2 and rows.shape[1] == self.count and rows.dtype.kind in "biuf"
        if has_shape and ((rows >= valid[0]) & (rows <= valid[-1]) & (rows == rows // 1)).all():
            return rows.astype(np.int64)
        raise InputError(
            f"with {argument('raw')}, a row is {self.count:,} whole numbers from {valid[0]:,} to "
            f"{valid[-1]:,}; `Network.encode(rows, raw={self.form.spelling!r})` gives those"
        )

    def _used(self) -> Iterator[tuple[Encoder, Coding, NDArray[np.intp], NDArray[np.intp]]]:
        """For each encoder that gives inputs: its coding, its columns, and their first copies."""
        starts, copies = np.array(self.encoding.starts), self.encoding.copies
        for encoder, coding, columns in self._groups:
            if encoder.width:
                places = starts[columns, None] + copies * np.arange(encoder.width)
                yield encoder, coding, columns, places


def _too_narrow(form: RawForm, encoder: Encoder, encoders: Collection[Encoder]) -> str:
    """Say what `form` cannot do for `encoder`, and name one that will do for all `encoders`."""
    advice = f"give a step of your own, as in {argument('raw', f'u{form.width}:0.01')}"
    wider = (replace(form, width=width) for width in range(form.width + 1, MAX_RAW_BITS + 1))
    is_whole = seems_whole_table(encoders)
    if enough := next((f for f in wider if all(coding_of(e, f, is_whole) for e in encoders)), None):
        advice = f"use {argument('raw', enough.spelling)}"
    what = "categories" if isinstance(encoder, Categorical) else "values"
    what = "levels" if isinstance(encoder, Numeric) else what
    return f"{argument('raw', form.spelling)} cannot tell its {what} apart; {advice}"


def raw_columns(encoding: Encoding, raw: Raw) -> RawColumns:
    """The columns of `encoding` in the form that a user's `raw` argument names."""
    return _planned(encoding, RawForm.parse(raw))


_planned = lru_cache(maxsize=8)(RawColumns)
