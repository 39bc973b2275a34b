"""The feed of a core that takes raw columns. Its rows are codes, aimed at every level."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...sim import Network
from ...sim.encoding.codes import Codes, Raw, Scale
from ...sim.encoding.encoders import NEVER, Encoder, Encoding, Numeric, Threshold
from ...sim.encoding.raw import RawColumns, raw_columns
from ...sim.model.network import Integers, encoding_of
from ..lib.outline import Outline
from .feed import Feed
from .inputs import every_row, row_count
from .vectors import is_exhaustive

# Of more levels in a column than these, as a wide integer has, a sample is aimed at.
_MOST_LEVELS = 1024
_RANDOM_ROWS = 32


@dataclass(frozen=True)
class RawFeed(Feed):
    """A row has a code for each column, in the form `raw`."""

    raw: Raw

    @property
    def columns(self) -> RawColumns:
        return raw_columns(encoding_of(self.network), self.raw)

    def inputs(self, rows: Integers) -> Integers:
        return self.columns.inputs(rows)

    def checked(self, data: ArrayLike | None) -> Integers:
        return self.columns.checked(np.zeros((0, self.columns.count)) if data is None else data)

    def giving(self, x: ArrayLike) -> Integers:
        return self.columns.codes(super().checked(x))

    def chosen(self, count: int | None, seed: int, most: int | None = None) -> Integers:
        """Rows on both sides of every level, taking turns with those aimed at the units."""
        limit, codes, width = count or most, self.columns.form.codes, self.columns.count
        if is_exhaustive(self.possible_rows, count, most):
            return every_row(np.array(codes), width)
        rng = np.random.default_rng(seed)
        aimed = [self._at_levels(rng), self._near(super().chosen(count, seed, most), rng)]
        turns = np.concatenate([np.arange(len(each)) for each in aimed]).argsort(kind="stable")
        extra = max(_RANDOM_ROWS, (count or 0) - len(turns))
        anywhere = rng.integers(codes.start, codes.stop, (extra, width))
        return np.concatenate([np.concatenate(aimed)[turns], anywhere])[:limit]

    def varied(self, count: int, rng: np.random.Generator) -> Integers:
        """Random inputs would put every column near its middle level, so half are at any level."""
        rows = self._near(super().varied(count, rng), rng)
        rows[1::2] = rng.choice(self._at_levels(rng), count // 2)
        return rows

    def _near(self, x: Integers, rng: np.random.Generator) -> Codes:
        """Codes that give inputs like `x`. They lie next to a level, or anywhere between two."""
        least, most = self.columns.bounds(x)
        choices = [least, most, rng.integers(least, most + 1)]
        return np.choose(rng.integers(0, len(choices), least.shape), choices)

    def _at_levels(self, rng: np.random.Generator) -> Codes:
        """Each column takes both sides of its levels and both ends, in an order of its own."""
        codes, sides = self.columns.form.codes, {}
        for ladder in dict.fromkeys(self.columns.ladders):
            levels = rng.permutation(ladder.edges)[:_MOST_LEVELS]
            ends = [*ladder.levels[:1], *ladder.levels[-1:], codes.start + 1, codes[-1]]
            around = np.r_[levels, ends][:, None] - [0, 1]
            sides[ladder] = np.unique(around.clip(codes[0], codes[-1]))
        count = max(map(len, sides.values()))
        shuffled = (rng.permutation(sides[each.ladder]) for each in self.columns.codings)
        return np.stack([np.resize(each, count) for each in shuffled], axis=1)

    def level_coverage(self, rows: Integers) -> tuple[int, int]:
        levels = tested = 0
        for column, coding in zip(rows.T, self.columns.codings, strict=True):
            own, codes = np.unique(coding.ladder.edges), self.columns.form.codes
            own = own[(own > codes[0]) & (own <= codes[-1])]
            levels += len(own)
            tested += int((np.isin(own, column) & np.isin(own - 1, column)).sum())
        return levels, tested

    @property
    def possible_rows(self) -> float:
        return row_count(len(self.columns.form.codes), self.columns.count)

    def is_valid(self, rows: Integers) -> NDArray[np.bool_]:
        return np.ones(rows.shape, np.bool_)

    def like(self, other: Network, rng: np.random.Generator) -> Feed:
        """`other` gets levels of its own too, anywhere among the codes."""
        own = self.columns.encoding
        first = zip(own.columns, self.columns.codings[: len(self.columns.ladders)], strict=False)
        moved = [e if c.ladder.kind == "linear" else self._moved(e, rng) for e, c in first]
        encoding = Encoding(moved * (len(own.columns) // len(moved)), copies=own.copies)
        # By chance, the new levels may repeat where the old ones do not.
        fits = Outline.of(other.replace(encoding=encoding), self.raw) == self.outline
        return replace(self, network=other.replace(encoding=encoding if fits else own))

    def _moved(self, encoder: Encoder, rng: np.random.Generator) -> Encoder:
        form = self.columns.form
        if not isinstance(encoder, Numeric) or len(encoder.cuts) > len(form.codes):
            return encoder
        codes = form.codes[0] + np.sort(rng.choice(len(form.codes), len(encoder.cuts), False))
        cuts = [(form.scale or Scale()).value(int(code)) for code in codes]
        cuts[-1] = NEVER if rng.random() < 0.1 else cuts[-1]
        levels = {"at": cuts[0]} if isinstance(encoder, Threshold) else {"levels": cuts}
        return replace(encoder, **levels, fill=rng.choice(cuts), span=None, whole=False)


def feed_for(network: Network, raw: Raw | None) -> Feed:
    """The feed of a core with the option `raw`."""
    return Feed(network) if raw is None else RawFeed(network, raw)
