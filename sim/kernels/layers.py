"""A layer's fields and output bits for packed inputs, by register-blocked popcounts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..bits import Packed, pack, read_only, word_count
from ..layer import DistinctRows
from .fire import SAMPLES, fire, fire_shared
from .jit import kernel, primitive
from .tiles import Tile, distance_limit, words_of
from .vectors import LANES, Code, Memory, Value, Words, aligned_words, whole_vectors

Fields = NDArray[np.int32]

# The words compared in one call: a few milliseconds, so that Ctrl-C is heard.
CALL_WORDS = 1 << 25
_FIELDS_A_CALL = 1 << 20


class PackedLayer:
    """A layer laid out for the kernels. Its methods trust their arguments."""

    def __init__(self, distinct: DistinctRows, thresholds: NDArray[np.int32]) -> None:
        self._rows, self._inputs = distinct.weights.shape
        self._units = len(thresholds)
        self._distinct = distinct
        self._panels = _as_panels(pack(distinct.weights))
        # An opposite unit fires when -field > threshold: exactly when field > -threshold - 1 fails.
        own = np.where(distinct.sign > 0, thresholds, -thresholds - 1)
        self._limits = aligned_words(whole_vectors(self._units))
        self._limits[: self._units] = [distance_limit(self._inputs, t) for t in own.tolist()]
        self._inversions = pack(distinct.sign[np.newaxis] < 0)
        self._row_of = np.pad(distinct.row, (0, -self._units % LANES))

    def fire(self, packed: Packed) -> Packed:
        out = np.empty((len(packed), word_count(self._units)), np.uint64)
        layer = (self._inputs, self._panels, self._limits)
        columns = aligned_words(packed.shape[1] * SAMPLES)
        for part, x in self._parts(packed, len(packed)):
            short = len(x) < SAMPLES
            block = read_only(np.resize(x, (SAMPLES, x.shape[1]))) if short else x
            fired = np.empty((SAMPLES, out.shape[1]), np.uint64) if short else out[part]
            if self._rows == self._units:
                fire(block, *layer, columns, fired)
            else:
                distances = aligned_words(whole_vectors(self._rows) * SAMPLES)
                fire_shared(block, *layer, self._row_of, distances, columns, fired)
                fired ^= self._inversions
            if short:
                out[part] = fired[: len(x)]
        return out

    def fields(self, packed: Packed) -> Fields:
        if self._rows == self._units:
            return self._row_fields(packed)
        out = np.empty((len(packed), self._units), np.int32)
        for part, x in self._parts(packed, _FIELDS_A_CALL // self._units):
            np.multiply(self._row_fields(x)[:, self._distinct.row], self._distinct.sign, out[part])
        return out

    def _row_fields(self, packed: Packed) -> Fields:
        flat = np.empty(len(packed) * self._rows + LANES, np.int32)
        for part, x in self._parts(packed, _FIELDS_A_CALL // self._rows):
            _fields(x, self._inputs, self._panels, self._rows, flat[part.start * self._rows :])
        return flat[:-LANES].reshape(len(packed), self._rows)

    def _parts(self, packed: Packed, most: int) -> Iterator[tuple[slice, Packed]]:
        """Runs of about `most` samples at most, each contiguous and short enough for one call."""
        work = len(self._panels) + self._units + packed.shape[1] * LANES
        size = (min(most, CALL_WORDS // work) // SAMPLES + 1) * SAMPLES
        for start in range(0, len(packed), size):
            part = slice(start, start + size)
            yield part, read_only(packed[part])


def _as_panels(rows: Packed) -> Words:
    count, words = rows.shape
    panels = aligned_words(whole_vectors(count) * words)
    lanes = panels.view(np.uint64).reshape(-1, words, LANES)
    for lane in range(LANES):
        lanes[: len(rows[lane::LANES]), :, lane] = rows[lane::LANES]
    return panels


@kernel
def _fields(x: Packed, inputs: int, panels: Words, rows: int, out: Fields) -> None:
    _field_tiles(x, len(x), inputs, panels, rows, out)


@primitive
def _field_tiles(
    code: Code, x: Memory, batch: Value, inputs: Value, panels: Memory, rows: Value, out: Memory
) -> None:
    """Stores whole vectors, so `out` needs LANES spare entries.

    The last panel goes first: what it spills into the next sample's fields is then overwritten.
    """
    with code.loop(0, batch, LANES) as first:
        # Past the end, the last sample repeats.
        samples = [(first + offset).at_most(batch - 1) for offset in range(LANES)]
        tile = Tile([x + sample * words_of(inputs) for sample in samples], inputs)
        with code.loop(0, rows, LANES) as done:
            row = whole_vectors(rows) - LANES - done
            distances = tile.distances(panels + row * words_of(inputs))
            for sample, distance in zip(samples, distances, strict=True):
                out[sample * rows + row] = inputs.resize(32) - distance.resize(32) * 2
