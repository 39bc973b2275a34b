"""Plans a layer: adders count the inputs that match each row, and its units use that count.

An integer is a word of bits in rising columns, and a sign is a word of one bit.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....sim.model.fields import Field
from ....sim.words import Packed, Signs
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
# With fewer input bits, a reference row costs more logic than it saves.
_FEWEST_BITS_FOR_REFERENCE = 8
# Narrower words do not repay the half adder that starts the sum of two.
_FEWEST_BITS_FOR_PAIRS = 5


class Count(NamedTuple):
    """A row's matches, which `PrunedLayer` explains: the sum of `terms` and `offset`."""

    terms: list[Term]
    offset: int

    def opposite(self, most: int) -> "Count":
        """The count for the opposite row, if a row can have `most` matches."""
        return Count(complemented(self.terms), most - self.offset - largest_sum(self.terms))


def plan_layer(pruned: PrunedLayer, target: Target) -> Netlist:
    """Plan the units that need logic. Equal and opposite rows share one count."""
    builder = Builder(pruned.takes.bits, target)
    units_of_row: dict[int, list[int]] = defaultdict(list)
    for unit in np.flatnonzero(pruned.computed).tolist():
        units_of_row[int(pruned.rows.row[unit])].append(unit)

    outputs: list[tuple[int, ...]] = [(TRUE if sign > 0 else FALSE,) for sign in pruned.constant]
    for unit in np.flatnonzero(pruned.scales == 0).tolist():
        outputs[unit] = _score(builder, pruned, unit, Count([], 0))
    rows, positions = pruned.weights_read(list(units_of_row))
    counts = _count_matches(builder, rows, positions.tolist(), pruned.takes)
    finish = _scores if pruned.gives_scores else _comparisons
    for units, count in zip(units_of_row.values(), counts, strict=True):
        for unit, literals in zip(units, finish(builder, pruned, units, count), strict=True):
            outputs[unit] = literals
    return Netlist(builder.plan(outputs), target)


def _word(takes: Field, position: int, inverted: bool) -> list[int]:
    """The bits of an input's distance from its least value or, if `inverted`, its greatest."""
    sign_bit = takes.width - 1 if takes.signed else None
    start = position * takes.width
    return [input_literal(start + bit, inverted != (bit == sign_bit)) for bit in range(takes.width)]


def _count_matches(
    builder: Builder, rows: Signs, positions: list[int], takes: Field
) -> list[Count]:
    """Count each row's matches. Where it saves logic, count them relative to one reference row.

    A row splits the inputs in three: where it agrees with the reference, where it is opposed, and
    where it is 0. If a, o and z inputs in these sets differ from the reference, the row has
    A - a + o matches, where A is the size of the first set. All rows can share d = a + o + z, and
    the matches are also A - d + 2 * o + z. A row's opposite can be counted in its place, so any
    one of the sets can be left out. An integer counts as `most` inputs.
    """
    inputs, most = len(positions), (1 << takes.width) - 1
    if len(rows) < 2 or inputs < 3 or inputs * takes.width < _FEWEST_BITS_FOR_REFERENCE:
        words = [_word(takes, p, inverted) for inverted in (False, True) for p in positions]
        members = np.hstack([rows > 0, rows < 0])
        return [Count(terms, 0) for terms in _share_adders(builder, words, members)]

    reference, opposed, others, flipped, relative = split_rows(rows)
    words = [_word(takes, p, bool(w > 0)) for p, w in zip(positions, reference, strict=True)]
    members = np.vstack([opposed, np.full(inputs, relative.any()), others[others.any(axis=1)]])
    sums = iter(_share_adders(builder, words, members))
    subsets = list(islice(sums, len(rows)))
    distance = _binary(builder, "distance", Count(next(sums), 0))
    counts = []
    for row, subset in enumerate(subsets):
        fan_in = int(np.count_nonzero(rows[row]))
        agreeing, other = fan_in - int(opposed[row].sum()), next(sums) if others[row].any() else []
        if relative[row]:
            near, more = distance.opposite(most * agreeing), _shifted(subset, 1) + other
        else:
            near, more = Count(other, 0).opposite(most * agreeing), subset
        count = Count(near.terms + more, near.offset)
        counts.append(count.opposite(most * fan_in) if flipped[row] else count)
    return counts


class Split(NamedTuple):
    """The two sets of inputs that each row adds up, or its opposite if it is `flipped`.

    `others` is where a row is 0 if it is counted `relative` to the shared distance from the
    reference, and otherwise where it agrees with the reference.
    """

    reference: Signs
    opposed: NDArray[np.bool_]
    others: NDArray[np.bool_]
    flipped: NDArray[np.bool_]
    relative: NDArray[np.bool_]


def split_rows(rows: Signs) -> Split:
    """Leave out the largest of each row's three sets, as `_count_matches` explains."""
    reference = nearest_reference(rows)
    sides = rows * reference
    flipped = sides.sum(axis=1) < 0
    sides[flipped] *= -1
    agreeing, zeros = sides > 0, sides == 0
    # A row with zeros takes the distance only if that saves more bits than the distance has.
    spare = agreeing.sum(axis=1) - zeros.sum(axis=1) - rows.shape[1].bit_length()
    relative = (spare > 0) | ~zeros.any(axis=1)
    if spare[relative].sum() < rows.shape[1] and zeros.any():  # The distance must be added up too.
        relative[:] = False
    return Split(
        reference, sides < 0, np.where(relative[:, None], zeros, agreeing), flipped, relative
    )


def _shifted(terms: list[Term], columns: int) -> list[Term]:
    return [Term(literal, column + columns) for literal, column in terms]


def _binary(builder: Builder, owner: str, count: Count) -> Count:
    """The same count, with one term a column."""
    bits = builder.total(owner, count.terms, 0, largest_sum(count.terms).bit_length())
    terms = [Term(bit, column) for column, bit in enumerate(bits) if net_of(bit)]
    return Count(terms, count.offset)


def _comparisons(
    builder: Builder, pruned: PrunedLayer, units: list[int], count: Count
) -> list[tuple[int, ...]]:
    signs, bounds = pruned.rows.sign[units], pruned.bounds[units] - count.offset
    tests = list(zip(bounds.tolist(), (signs < 0).tolist(), strict=True))
    distinct = list(dict.fromkeys(tests))
    bits = builder.compare_all(f"unit{units[0]}", count.terms, distinct)
    results = dict(zip(distinct, bits, strict=True))
    return [(results[test],) for test in tests]


def _scores(
    builder: Builder, pruned: PrunedLayer, units: list[int], count: Count
) -> list[tuple[int, ...]]:
    if len(units) > 1 or len(signed_digits(int(pruned.scales[units[0]]))) > 1:
        count = _binary(builder, f"unit{units[0]}_count", count)
    opposite = count.opposite(int(pruned.fan_ins[units[0]]) * pruned.matches_per_input)
    signs = pruned.rows.sign
    return [_score(builder, pruned, unit, count if signs[unit] > 0 else opposite) for unit in units]


def _score(builder: Builder, pruned: PrunedLayer, unit: int, count: Count) -> tuple[int, ...]:
    """Multiply by adding a shifted count, or its complement, for each digit of the scale."""
    scale, width = int(pruned.scales[unit]), pruned.gives.width
    constant = scale * int(pruned.least_fields[unit]) - int(pruned.thresholds[unit])
    terms = []
    for column, digit in signed_digits(scale * pruned.step):
        own = count if digit > 0 else count.opposite(0)
        terms += _shifted(own.terms, column)
        constant += own.offset << column
    return tuple(builder.total(f"unit{unit}", terms, constant % (1 << width), width))


def signed_digits(number: int) -> list[tuple[int, int]]:
    """A number as the fewest pairs (column, +1 or -1): 7 is 8 - 1. No two columns are adjacent."""
    digits, column = [], 0
    while number:
        if number & 1:
            digits.append((column, digit := 2 - number % 4))
            number -= digit
        number, column = number >> 1, column + 1
    return digits


def nearest_reference(rows: Signs) -> Signs:
    """Find a row of +-1 that lies close to each of `rows`, or to its opposite.

    Each step negates the rows that point away from the reference, and takes the majority of all
    rows as the new reference.
    """
    by_row, by_input = ((_pack(each > 0), _pack(each != 0)) for each in (rows, rows.T))
    candidates, best = rows[:_REFERENCE_STARTS] > 0, -1
    while True:
        overlaps = _overlaps(_pack(candidates), *by_row)
        scores = np.abs(overlaps).sum(axis=1)
        if scores.sum() <= best:
            return np.where(candidates[scores.argmax()], 1, -1).astype(np.int8)
        best = scores.sum()
        votes = _overlaps(_pack(overlaps >= 0), *by_input)
        candidates = np.where(votes == 0, candidates, votes > 0)


def _overlaps(left: Packed, right: Packed, non_zero: Packed) -> NDArray[np.int64]:
    """The dot products of packed rows of +-1, of which the `right` ones may have zeros.

    BLAS is slower at these sizes, for its threads.
    """
    return _counts(non_zero) - 2 * _counts((left[:, None] ^ right) & non_zero)


def _pack(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack rows as `sim.pack` does. Loading its kernel takes longer than planning a small layer."""
    padded = np.pad(flags, ((0, 0), (0, -flags.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.uint64)


def _share_adders(
    builder: Builder, words: Sequence[list[int]], members: NDArray[np.bool_]
) -> list[list[Term]]:
    """Build the full adders that several sums can share. Returns the terms left in each sum.

    Sum s includes `words[i]` if `members[s, i]` is True, and is then a *reader* of its bits.
    """
    sums: list[list[Term]] = [[] for _ in members]
    for start in range(0, len(words), _BLOCK):
        block = words[start : start + _BLOCK]
        word_readers = _pack(members[:, start : start + _BLOCK].T)
        bits, readers, column = list[int](), word_readers[:0], 0
        while bits or column < len(block[0]):
            if column < len(block[0]):
                bits += [word[column] for word in block]
                readers = np.vstack([readers, word_readers])
            pairs = column == 0 and len(block[0]) >= _FEWEST_BITS_FOR_PAIRS
            carries, carry_readers, readers = _share_column(builder, column, bits, readers, pairs)
            flags = np.unpackbits(readers.view(np.uint8), axis=1, bitorder="little")
            for bit, reader in np.argwhere(flags).tolist():
                sums[reader].append(Term(bits[bit], column))
            bits, readers, column = carries, carry_readers, column + 1
    return sums


def _share_column(
    builder: Builder, column: int, bits: list[int], readers: NDArray[np.uint64], pairs: bool
) -> tuple[list[int], NDArray[np.uint64], NDArray[np.uint64]]:
    """Keep adding up the three bits that share the most readers, until no three share two.

    With `pairs`, two bits that share more will do. Two words have more readers in common than
    three, and the carry of their lowest bits makes three of each later column.

    Appends the sum bits to `bits`. Returns the carries, their readers, and those left on `bits`.
    """
    carries, carry_readers = [], []
    # Bits queue by the readers that they last shared. That can only fall, so each is counted again
    # when it reaches the front.
    queue = [(-count, 0, index) for index, count in enumerate(_counts(readers).tolist())]
    heapq.heapify(queue)
    while queue:
        promised, depth, first = heapq.heappop(queue)
        count, group = _best_group(readers[: len(bits)], first, pairs)
        if count < 2:
            continue
        heapq.heappush(queue, (-count, depth, first))
        if count < -promised:
            continue
        common = np.bitwise_and.reduce(readers[group])
        readers[group] &= ~common
        total, carry = builder.add("shared", [Term(bits[index], column) for index in group])
        if len(bits) == len(readers):
            readers = np.concatenate([readers, np.zeros_like(readers)])
        readers[len(bits)] = common
        heapq.heappush(queue, (-count, builder.depth(total.literal), len(bits)))
        bits.append(total.literal)
        carries.append(carry.literal)
        carry_readers.append(common)
    passed_on = np.array(carry_readers, np.uint64).reshape(-1, readers.shape[1])
    return carries, passed_on, readers[: len(bits)]


def _best_group(readers: NDArray[np.uint64], first: int, pairs: bool) -> tuple[int, list[int]]:
    """Find the bits that share most readers with `first`. Returns that count, and them with it."""
    overlap = _counts(readers & readers[first])
    overlap[first] = 0
    pair = (int(overlap.max()), [first, int(overlap.argmax())]) if pairs else (0, [])
    partners = np.flatnonzero(overlap >= 2)
    if len(partners) < 2:
        return pair
    # The keys are all different, so that every machine's sort gives the same design.
    partners = partners[np.argsort(partners - overlap[partners] * len(readers))[:_PARTNERS]]
    common = readers[partners] & readers[first]
    counts = _counts(common[:, None] & common[None, :])
    np.fill_diagonal(counts, 0)
    second, third = divmod(int(counts.argmax()), len(partners))
    triple = int(counts[second, third]), [first, int(partners[second]), int(partners[third])]
    return triple if triple[0] >= pair[0] else pair


def _counts(readers: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.asarray(np.bitwise_count(readers).sum(axis=-1, dtype=np.int64))
