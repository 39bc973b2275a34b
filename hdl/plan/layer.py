"""Plans a layer: how each row counts the inputs that match it, and what its units make of that."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ...sim.bits import Signs
from .graph import FALSE, TRUE, LayerPlan, Term, complemented, input_literal, largest_sum, net_of
from .heap import Builder, Style
from .pruning import PrunedLayer
from .sharing import nearest_reference, share_adders

# Below this fan-in, taking a shared count apart again costs more than it saves.
_FEWEST_INPUTS_FOR_REFERENCE = 8


class Count(NamedTuple):
    """The number of inputs that equal a row's weights: the sum of `terms` and `offset`."""

    terms: list[Term]
    offset: int

    def opposite(self, inputs: int) -> "Count":
        """The count for the opposite row."""
        return Count(complemented(self.terms), inputs - self.offset - largest_sum(self.terms))


def score_bits(inputs: int) -> int:
    """The width of a signed score, which runs from -2 * inputs to 2 * inputs + 1."""
    return (2 * inputs + 1).bit_length() + 1


def plan_layer(pruned: PrunedLayer, style: Style) -> LayerPlan:
    """Plan the units that need logic. Equal and opposite rows share one count."""
    layer = pruned.layer
    builder = Builder(layer.inputs, style)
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
    return LayerPlan(layer.inputs, tuple(builder.parts), tuple(outputs))


def _count_matches(builder: Builder, rows: Signs, positions: list[int]) -> list[Count]:
    """Count each row's matches, by way of one reference row where that pays.

    Let d be the number of inputs that differ from the reference, and S the positions where a row
    differs from it. The row has N - d - |S| + 2 * (inputs in S that differ) matches. All rows
    share d, and |S| is below N / 2 because a row may stand in for its opposite.
    """
    inputs = len(positions)
    if len(rows) < 2 or inputs < _FEWEST_INPUTS_FOR_REFERENCE:
        literals = [input_literal(p, inverted) for inverted in (False, True) for p in positions]
        members = np.hstack([rows > 0, rows < 0])
        return [Count(terms, 0) for terms in share_adders(builder, literals, members)]

    reference = nearest_reference(rows)
    differing = rows != reference
    flipped = 2 * differing.sum(axis=1) > inputs
    differing[flipped] ^= True
    literals = [input_literal(p, bool(w > 0)) for p, w in zip(positions, reference, strict=True)]
    *subsets, everything = share_adders(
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
    inputs, width = len(pruned.positions), score_bits(pruned.layer.inputs)
    if len(units) > 1:
        count = _binary(builder, f"unit{units[0]}_count", count)
    scores = []
    for unit in units:
        own = count if pruned.layer.distinct_rows.sign[unit] > 0 else count.opposite(inputs)
        doubled = [Term(literal, column + 1) for literal, column in own.terms]
        constant = 2 * own.offset - inputs - int(pruned.thresholds[unit])
        scores.append(tuple(builder.total(f"unit{unit}", doubled, constant % (1 << width), width)))
    return scores
