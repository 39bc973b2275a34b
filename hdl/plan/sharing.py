"""Finds the work that a layer's rows have in common."""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...sim.bits import Signs
from .graph import Term
from .heap import Builder

# Search effort. More than this finds under 1% more.
_REFERENCE_STARTS = 64
_PARTNERS = 32
# The search for partners is quadratic, so very wide layers are searched a block at a time.
_BLOCK = 1024


def nearest_reference(rows: Signs) -> Signs:
    """A row of +-1 that lies close to every row of `rows` or to its opposite.

    Alternates between turning each row towards the reference and taking their majority.
    """
    by_row, by_input = _pack(rows > 0), _pack(rows.T > 0)
    candidates, best = rows[:_REFERENCE_STARTS] > 0, -1
    while True:
        overlaps = _overlaps(_pack(candidates), by_row, rows.shape[1])
        scores = np.abs(overlaps).sum(axis=1)
        if scores.sum() <= best:
            return np.where(candidates[scores.argmax()], 1, -1).astype(np.int8)
        best = scores.sum()
        votes = _overlaps(_pack(overlaps >= 0), by_input, len(rows))
        candidates = np.where(votes == 0, candidates, votes > 0)


def _overlaps(left: NDArray[np.uint64], right: NDArray[np.uint64], bits: int) -> NDArray[np.int64]:
    """The products of packed rows of +-1. At these sizes, BLAS mostly waits for its threads."""
    return bits - 2 * _counts(left[:, None] ^ right[None, :])


def _pack(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """As `sim.pack`, whose kernel takes longer to load than a small layer takes to plan."""
    padded = np.pad(flags, ((0, 0), (0, -flags.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.uint64)


def share_adders(
    builder: Builder, literals: Sequence[int], members: NDArray[np.bool_]
) -> list[list[Term]]:
    """Build each full adder once that several sums can use.

    Sum s counts `literals[i]` wherever `members[s, i]`. Returns the terms that remain of each.
    """
    sums: list[list[Term]] = [[] for _ in members]
    for start in range(0, len(literals), _BLOCK):
        bits = list(literals[start : start + _BLOCK])
        readers = _pack(members[:, start : start + _BLOCK].T)
        column = 0
        while bits:
            carries, carry_readers, readers = _share_column(builder, column, bits, readers)
            flags = np.unpackbits(readers.view(np.uint8), axis=1, bitorder="little")
            for bit, reader in np.argwhere(flags).tolist():
                sums[reader].append(Term(bits[bit], column))
            bits, readers, column = carries, carry_readers, column + 1
    return sums


def _share_column(
    builder: Builder, column: int, bits: list[int], readers: NDArray[np.uint64]
) -> tuple[list[int], NDArray[np.uint64], NDArray[np.uint64]]:
    """Greedily add up the three bits with the most readers in common, while that is two or more.

    Sum bits join `bits`. Returns the carries, their readers, and the readers left on `bits`.
    """
    carries, carry_readers = [], []
    # Each bit's last known best. It can only have fallen since, so it is checked again on top.
    queue = [(-count, 0, index) for index, count in enumerate(_counts(readers).tolist())]
    heapq.heapify(queue)
    while queue:
        promised, depth, first = heapq.heappop(queue)
        count, triple = _best_triple(readers[: len(bits)], first)
        if count < 2:
            continue
        heapq.heappush(queue, (-count, depth, first))
        if count < -promised:
            continue
        common = np.bitwise_and.reduce(readers[triple])
        readers[triple] &= ~common
        total, carry = builder.add("shared", [Term(bits[index], column) for index in triple])
        if len(bits) == len(readers):
            readers = np.concatenate([readers, np.zeros_like(readers)])
        readers[len(bits)] = common
        heapq.heappush(queue, (-count, builder.depth(total.literal), len(bits)))
        bits.append(total.literal)
        carries.append(carry.literal)
        carry_readers.append(common)
    return carries, np.array(carry_readers, np.uint64), readers[: len(bits)]


def _best_triple(readers: NDArray[np.uint64], first: int) -> tuple[int, list[int]]:
    """Two partners for `first`, and how many readers the three share."""
    overlap = _counts(readers & readers[first])
    overlap[first] = 0
    partners = np.flatnonzero(overlap >= 2)
    if len(partners) < 2:
        return 0, []
    # The keys are all different, so that every machine's sort gives the same design.
    partners = partners[np.argsort(partners - overlap[partners] * len(readers))[:_PARTNERS]]
    common = readers[partners] & readers[first]
    counts = _counts(common[:, None] & common[None, :])
    np.fill_diagonal(counts, 0)
    second, third = divmod(int(counts.argmax()), len(partners))
    return int(counts[second, third]), [first, int(partners[second]), int(partners[third])]


def _counts(readers: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.asarray(np.bitwise_count(readers).sum(axis=-1, dtype=np.int64))
