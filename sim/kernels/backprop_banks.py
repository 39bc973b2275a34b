"""Where the networks of backpropagation lie in memory.

A bank holds the networks of WIDTH / span jobs side by side: each job has `span` lanes of every
vector. A row is `span` hidden units of each job, and a tile is the rows that are computed
together in registers. The span depends on the network alone, so a job's arithmetic is the same
in any company. A bank's vectors are, in order:

- the output unit's FIELD, DELTA and BIAS and, without hidden units, its weights from BODY on;
- from BODY on, the tiles, each as planes of one vector a row;
- with momentum, all that again, for each weight's last move;
- the patterns, each a label and then its inputs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .floats import WIDTH, Floats

FIELD, DELTA, BIAS, BODY = range(4)
# A tile's planes. A unit that only pads a row is not PRESENT, and its output is always 0.
OUTPUT, PRESENT, OUTGOING, UNIT_BIAS, INCOMING = range(5)
TILE_ROWS = (5, 3, 1)
# Incoming weights are stored times this, so that a unit's output is 1 / (1 + 2^field).
TO_EXPONENT = -math.log2(math.e)

# More rows waste less on padding and on the output unit, but slow a job that runs alone.
_MOST_ROWS = 25
# Two networks of this many vectors fit the L1 cache.
_MOST_VECTORS = 320


class Layout(NamedTuple):
    """A bank's shape. `moves` (0 without momentum), `patterns` and `size` count floats."""

    inputs: int
    hidden: int
    samples: int
    span: int
    rows: int
    moves: int
    patterns: int
    size: int


def plan_bank(inputs: int, hidden: int, samples: int, momentum: bool) -> Layout:
    """Spread a job over the fewest lanes that keep a bank small."""
    span, most_rows = 1, min(_MOST_ROWS, _MOST_VECTORS // (INCOMING + inputs))
    while span < WIDTH and span * most_rows < hidden:
        span *= 2
    rows = -(-hidden // span)
    network = WIDTH * (BODY + (rows * (INCOMING + inputs) or inputs))
    patterns = network * (1 + momentum)
    size = patterns + WIDTH * samples * (1 + inputs)
    return Layout(inputs, hidden, samples, span, rows, network * momentum, patterns, size)


def pack(layout: Layout, weights: NDArray[np.float64]) -> Floats:
    """A bank without its patterns, where every job has these weights."""
    places, scales, present = _places(layout)
    job = np.zeros(layout.patterns // WIDTH * layout.span, np.float32)
    job[places] = weights * scales
    job[present] = 1
    vectors = job.reshape(-1, layout.span)
    vectors[BIAS] = vectors[BIAS, 0]
    return np.tile(vectors, WIDTH // layout.span).ravel()


def unpack(layout: Layout, bank: Floats) -> NDArray[np.float64]:
    """The weights of a bank's first job."""
    places, scales, _ = _places(layout)
    return bank.reshape(-1, WIDTH)[:, : layout.span].ravel()[places] / scales


def _places(layout: Layout) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Each weight's place among one job's floats, its scale, and each unit's PRESENT place."""
    inputs, hidden, span = layout.inputs, layout.hidden, layout.span
    if not hidden:
        return BIAS + np.arange(1 + inputs), np.ones(1 + inputs), np.arange(0)
    tiles: list[NDArray[np.int64]] = []
    start, left = BODY * span, layout.rows
    for rows in TILE_ROWS:
        count, left = divmod(left, rows)
        floats = np.arange(count * (INCOMING + inputs) * rows * span)
        tiles.extend(start + floats.reshape(count, INCOMING + inputs, rows * span))
        start += len(floats)
    planes = np.hstack(tiles)[:, :hidden]
    places = np.concatenate([planes[UNIT_BIAS:].T.ravel(), [BIAS * span], planes[OUTGOING]])
    scales = np.repeat([TO_EXPONENT, 1], [hidden * (1 + inputs), 1 + hidden])
    return places, scales, planes[PRESENT]
