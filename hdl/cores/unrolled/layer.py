"""Plans a layer: adders count the inputs that match each row, and its units use that count."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....sim.words import Signs
from ...lib.cells import Netlist
from ...lib.graph import FALSE, TRUE, Term, complemented, input_literal, largest_sum, net_of
from ...lib.heap import Builder
from ...lib.options import Target
from .pruning import PrunedLayer

# The effort of the two searches. More would save less than 1% of the logic.
_REFERENCE_STARTS = 64
_PARTNERS = 32
# The search for partners is quadratic, so very wide layers are searched a block at a time.
_BLOCK = 1024
# With fewer inputs, a reference row costs more logic than it saves.
_FEWEST_INPUTS_FOR_REFERENCE = 8


class Count(NamedTuple):
    """The number of inputs that equal a row's weights: the sum of `terms` and `offset`."""

    terms: list[Term]
    offset: int

    def opposite(self, inputs: int) -> "Count":
        """The count for the opposite row."""
        return Count(complemented(self.terms), inputs - self.offset - largest_sum(self.terms))


def plan_layer(pruned: PrunedLayer, target: Target) -> Netlist:
    """Plan the units that need logic. Equal and opposite rows share one count."""
    layer = pruned.layer
    builder = Builder(layer.inputs, target)
    distinct = layer.distinct_rows
    units_of_row: dict[int, list[int]] = defaultdict(list)
    for unit in np.flatnonzero(pruned.computed).tolist():
        units_of_row[int(distinct.row[unit])].append(unit)

    outputs: list[tuple[int, ...]] = [(TRUE if sign > 0 else FALSE,) for sign in pruned.constant]
    rows = distinct.weights[list(units_of_row)][:, pruned.positions]
    counts = _count_matches(builder, rows, pruned.positions.tolist())
    finish = _scores if pruned.gives_scores else _comparisons
    for units, count in zip(units_of_row.values(), counts, strict=True):
        for unit, literals in zip(units, finish(builder, pruned, units, count), strict=True):
            outputs[unit] = literals
    return Netlist(builder.plan(outputs), target)


def _count_matches(builder: Builder, rows: Signs, positions: list[int]) -> list[Count]:
    """Count each row's matches. Where it saves logic, count them relative to one reference row.

    Let d be the number of inputs that differ from the reference, and S the positions where a row
    differs from it. The row has N - d - |S| + 2 * (inputs in S that differ) matches. All rows
    share d, and |S| is below N / 2 because a row's opposite can be counted in its place.
    """
    inputs = len(positions)
    if len(rows) < 2 or inputs < _FEWEST_INPUTS_FOR_REFERENCE:
        literals = [input_literal(p, inverted) for inverted in (False, True) for p in positions]
        members = np.hstack([rows > 0, rows < 0])
        return [Count(terms, 0) for terms in _share_adders(builder, literals, members)]

    reference = nearest_reference(rows)
    differing = rows != reference
    flipped = 2 * differing.sum(axis=1) > inputs
    differing[flipped] ^= True
    literals = [input_literal(p, bool(w > 0)) for p, w in zip(positions, reference, strict=True)]
    *subsets, everything = _share_adders(
        builder, literals, np.vstack([differing, np.ones(inputs, bool)])
    )
    distance = _binary(builder, "distance", Count(everything, 0))
    counts = []
    for subset, size, flip in zip(subsets, differing.sum(axis=1).tolist(), flipped, strict=True):
        near = distance.opposite(inputs)
        doubled = [Term(literal, column + 1) for literal, column in subset]
        count = Count(near.terms + doubled, near.offset - size)
        counts.append(count.opposite(inputs) if flip else count)
    return counts


def _binary(builder: Builder, owner: str, count: Count) -> Count:
    """The same count, with one term a column."""
    bits = builder.total(owner, count.terms, 0, largest_sum(count.terms).bit_length())
    terms = [Term(bit, column) for column, bit in enumerate(bits) if net_of(bit)]
    return Count(terms, count.offset)


def _comparisons(
    builder: Builder, pruned: PrunedLayer, units: list[int], count: Count
) -> list[tuple[int, ...]]:
    # A unit with the opposite row fires when the count is below a bound.
    signs, needed = pruned.layer.distinct_rows.sign[units], pruned.needed_matches[units]
    bounds = np.where(signs > 0, needed, len(pruned.positions) + 1 - needed) - count.offset
    tests = list(zip(bounds.tolist(), (signs < 0).tolist(), strict=True))
    distinct = list(dict.fromkeys(tests))
    bits = builder.compare_all(f"unit{units[0]}", count.terms, distinct)
    results = dict(zip(distinct, bits, strict=True))
    return [(results[test],) for test in tests]


def _scores(
    builder: Builder, pruned: PrunedLayer, units: list[int], count: Count
) -> list[tuple[int, ...]]:
    inputs, width = len(pruned.positions), pruned.layer.gives(scores=True).width
    if len(units) > 1:
        count = _binary(builder, f"unit{units[0]}_count", count)
    scores = []
    for unit in units:
        own = count if pruned.layer.distinct_rows.sign[unit] > 0 else count.opposite(inputs)
        doubled = [Term(literal, column + 1) for literal, column in own.terms]
        constant = 2 * own.offset - inputs - int(pruned.thresholds[unit])
        scores.append(tuple(builder.total(f"unit{unit}", doubled, constant % (1 << width), width)))
    return scores


def nearest_reference(rows: Signs) -> Signs:
    """Find a row of +-1 that lies close to each of `rows`, or to its opposite.

    Each step negates the rows that point away from the reference, and takes the majority of all
    rows as the new reference.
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
    """The dot products of packed rows of +-1. BLAS is slower at these sizes, for its threads."""
    return bits - 2 * _counts(left[:, None] ^ right[None, :])


def _pack(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack rows as `sim.pack` does. Loading its kernel takes longer than planning a small layer."""
    padded = np.pad(flags, ((0, 0), (0, -flags.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.uint64)


def _share_adders(
    builder: Builder, literals: Sequence[int], members: NDArray[np.bool_]
) -> list[list[Term]]:
    """Build the full adders that several sums can share. Returns the terms left in each sum.

    Sum s includes `literals[i]` if `members[s, i]` is True, and is then a *reader* of that bit.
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
    """Keep adding up the three bits that share the most readers, until no three share two.

    Appends the sum bits to `bits`. Returns the carries, their readers, and those left on `bits`.
    """
    carries, carry_readers = [], []
    # Bits queue by the readers that they last shared. That can only fall, so each is counted again
    # when it reaches the front.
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
    """Find the two bits that share most readers with `first`. Returns that count, and all three."""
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
