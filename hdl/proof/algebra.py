"""Proves that plans compute a network, assuming only that each part does what it states.

The planner leaves out constant and cancelling units. The proof finds those again by itself, so that
it does not have to trust the planner.

An adder is a linear equation between bits. Substituting those equations turns the sum at a unit's
comparator back into a sum of the layer's inputs, which must be the count that the weights ask for.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import Network
from ...sim.model.network import copies_of
from ...sim.model.ports import layer_field
from ..lib.graph import (
    FALSE,
    TRUE,
    Adder,
    Comparator,
    LayerPlan,
    Part,
    Term,
    complemented,
    input_literal,
    is_inverted,
    largest_sum,
    net_of,
)
from .circuit import ProofGapError

Number = int | Fraction
Form = dict[int, Number]
"""A linear expression, as the coefficient of each numbered variable. Variable 0 stands for 1."""

CONSTANT = 0


class Equations:
    """Forms that are known to be 0, in echelon form: each eliminates its highest variable.

    Variables below 0 are never eliminated, so a result is expressed in them.
    """

    def __init__(self, rows: dict[int, Form] | None = None) -> None:
        self._rows = rows or {}

    def copy(self) -> "Equations":
        return Equations(self._rows.copy())

    def add(self, form: Form) -> None:
        if max(form, default=CONSTANT) in self._rows or not all(form.values()):
            form = self.reduce(form)
        if (pivot := max(form, default=CONSTANT)) > CONSTANT:
            lead = form[pivot]
            self._rows[pivot] = {
                variable: _quotient(-value, lead)
                for variable, value in form.items()
                if variable != pivot
            }

    def reduce(self, form: Form) -> Form:
        """An equal form, without the variables that the equations eliminate and without zeros."""
        form = dict(form)
        queue = [-variable for variable in form if variable in self._rows]
        heapq.heapify(queue)
        while queue:
            pivot = -heapq.heappop(queue)
            if factor := form.pop(pivot):
                for variable, value in self._rows[pivot].items():
                    if variable not in form and variable in self._rows:
                        heapq.heappush(queue, -variable)
                    form[variable] = form.get(variable, 0) + factor * value
        return {variable: value for variable, value in form.items() if value}


def _quotient(numerator: Number, denominator: Number) -> Number:
    """An int where possible, which is many times faster than a Fraction."""
    whole, rest = divmod(numerator, denominator)
    return Fraction(numerator, denominator) if rest else whole


Whole = NDArray[np.int64]


class _Arithmetic(NamedTuple):
    """A layer as arithmetic on its input bits: a unit's score is `gain * matches + least`.

    Bit i is worth 2 ** `columns[i]` matches if it equals the sign `weights[unit, i]`, which is 0
    for a bit that does not count. No score is further from 0 than `furthest`, or one more below.
    """

    weights: NDArray[np.int8]
    columns: Whole
    gains: list[int]
    leasts: list[int]
    furthest: int

    def needed(self, unit: int) -> int:
        """The fewest matches at which a unit fires."""
        return -self.leasts[unit] // self.gains[unit] + 1


def _arithmetic(network: Network, index: int) -> _Arithmetic:
    layer = network.layers[index]
    takes, weights, copies = layer.takes, layer.weights, 1 if index else copies_of(network)
    if copies == 2:  # x[2k + 1] is x[2k], so the first of a pair can take both its weights.
        given, weights = weights, np.zeros_like(weights)
        weights[:, ::2] = np.where(given[:, ::2] == given[:, 1::2], given[:, ::2], 0)
    # An input is `zero` while its bits are 0, and each bit adds `step` times its worth.
    zero, step = (-1, 2) if takes.kind == "sign" else (0, 1)
    columns, at_zero = np.tile(np.arange(takes.width), takes.count), zero * weights.sum(axis=1)
    weights = weights.repeat(takes.width, axis=1)
    if takes.signed:
        weights[:, takes.width - 1 :: takes.width] *= -1
    fields = copies * (at_zero - step * ((weights < 0) @ (1 << columns)))

    scales, biases = [1] * layer.units, (-layer.thresholds).tolist()
    if network.scales and network.biases and index == len(network.layers) - 1:
        scales, biases = [*network.scales], [*network.biases]
    units = list(zip(scales, fields.tolist(), biases, strict=True))
    return _Arithmetic(
        weights,
        columns,
        gains=[scale * copies * step for scale in scales],
        leasts=[scale * field + bias for scale, field, bias in units],
        furthest=max(abs(scale) * layer.reach + max(bias, ~bias) for scale, _, bias in units),
    )


@dataclass(frozen=True)
class Redundancy:
    """Which of a layer's inputs are always equal, opposite or constant.

    As +-1, input i is `sign[i]` times the value of `group[i]`. Group 0 is always +1.
    """

    group: Whole
    sign: Whole

    def constant(self, bit: int) -> int:
        """+1 or -1 for a bit that never changes, otherwise 0."""
        return 0 if self.group[bit] else int(self.sign[bit])

    def merged(self, weights: NDArray[np.signedinteger]) -> Whole:
        """Sum each row's weights by group. Column 0 is then the constant part of its field."""
        sums = np.zeros((self.group.max() + 1, len(weights)), np.int64)
        np.add.at(sums, self.group, (weights * self.sign).T)
        return sums.T

    def after(self, layer: _Arithmetic) -> "Redundancy":
        """Find the redundancy among the outputs of a layer that reads these inputs."""
        groups: dict[tuple[bytes, int], int] = {}
        facts = []
        worths = layer.weights << layer.columns
        for unit, merged in enumerate(self.merged(worths)):
            row = merged[1:]
            # With the groups as 0 or 1, the unit fires when their weighted sum reaches `cut`.
            cut = layer.needed(unit) - int(abs(worths[unit]).sum() + merged[0] - row.sum()) // 2
            if cut <= row[row < 0].sum():
                facts.append((0, 1))
            elif cut > row[row > 0].sum():
                facts.append((0, -1))
            else:
                sign = 1 if row[np.flatnonzero(row)[0]] > 0 else -1
                key = (sign * row).tobytes(), cut if sign > 0 else 1 - cut
                facts.append((groups.setdefault(key, len(groups) + 1), sign))
        return Redundancy(*np.array(facts, np.int64).T)


def check_plans(network: Network, plans: Sequence[LayerPlan]) -> None:
    """Raise a ProofGapError unless the last plan's outputs are those of the network's last layer.

    A hidden unit has to be right only if the next plan reads it. The next layer must then be shown
    not to depend on the unread ones.
    """
    if len(plans) != len(network.layers):
        raise ProofGapError("the plan has the wrong number of layers")
    for index, (layer, plan) in enumerate(zip(network.layers, plans, strict=True)):
        widths = [layer_field(network, index).width] * layer.units
        if plan.inputs != layer.takes.bits or list(map(len, plan.outputs)) != widths:
            raise ProofGapError(f"the plan of layer {index} has the wrong shape", layer=index)
        _check_form(plan, index)

    reads = [*map(_inputs_read, plans), list(range(network.shape[-1]))]
    inputs = Redundancy(np.arange(1, plans[0].inputs + 1), np.ones(plans[0].inputs, np.int64))
    for index, plan in enumerate(plans):
        units, gives_scores = _arithmetic(network, index), layer_field(network, index).signed
        outputs = inputs if gives_scores else inputs.after(units)
        algebra = _LayerAlgebra(units, plan, reads[index], inputs)
        for unit in reads[index + 1]:
            if gives_scores:
                right = algebra.gives_score(unit)
            elif plan.outputs[unit][0] in (FALSE, TRUE):
                right = outputs.constant(unit) == (1 if plan.outputs[unit][0] == TRUE else -1)
            else:
                right = algebra.gives_bit(unit)
            if not right:
                reason = f"the plan of layer {index} does not add up to unit {unit}"
                raise ProofGapError(reason, layer=index, unit=unit)
        inputs = outputs


def _check_form(plan: LayerPlan, layer: int) -> None:
    """Check that each net is made once, before it is read, and that no adder can overflow."""
    made = set(range(plan.inputs + 1))
    for part in plan.parts:
        fresh = {net_of(literal) for literal, _ in part.outputs if not is_inverted(literal)} - made
        if not (
            part.terms
            and all(net_of(literal) in made and column >= 0 for literal, column in _read_by(part))
            and len(fresh) == len(part.outputs) > 0
            and (isinstance(part, Comparator) or _holds_every_sum(part))
        ):
            reason = f"part {part.name} in the plan of layer {layer} is malformed"
            raise ProofGapError(reason, layer=layer, part=part.name)
        made |= fresh
    if not made.issuperset(net_of(literal) for unit in plan.outputs for literal in unit):
        raise ProofGapError(f"the plan of layer {layer} has an output of no part", layer=layer)


def _holds_every_sum(adder: Adder) -> bool:
    columns = [column for _, column in adder.outputs]
    lowest, top = columns[0], columns[-1]
    return (
        columns == [*range(lowest, top), *[top] * columns.count(top)]
        and 0 <= lowest <= min(column for _, column in adder.terms)
        and adder.constant >= 0
        and adder.constant % (1 << lowest) == 0
        and largest_sum(adder.terms) + adder.constant <= largest_sum(adder.outputs)
    )


def _read_by(part: Part) -> tuple[Term, ...]:
    return part.terms + part.ignored if isinstance(part, Comparator) else part.terms


def _inputs_read(plan: LayerPlan) -> list[int]:
    nets = {net_of(literal) for part in plan.parts for literal, _ in _read_by(part)}
    nets.update(net_of(literal) for unit in plan.outputs for literal in unit)
    return [position for position in range(plan.inputs) if position + 1 in nets]


def _overflow_bits(adders: Iterable[Adder]) -> Iterator[int]:
    """Find the outputs that are always 0, being worth more than their adders' inputs can reach.

    Adders are grouped by name. That holds for any group, so a wrong name cannot prove a falsehood.
    """
    counts = defaultdict(list)
    for adder in adders:
        counts[adder.name.rstrip("0123456789")].append(adder)
    for count in counts.values():
        taken = Counter(term for adder in count for term in adder.terms)
        given = Counter(term for adder in count for term in adder.outputs)
        most = largest_sum((taken - given).elements()) + sum(adder.constant for adder in count)
        yield from (literal for literal, column in given - taken if 1 << column > most)


class _LayerAlgebra:
    """The equations of one layer's plan, which reads the inputs at the positions `read`."""

    def __init__(
        self, layer: _Arithmetic, plan: LayerPlan, read: list[int], inputs: Redundancy
    ) -> None:
        self._layer = layer
        self._plan = plan
        self._read = np.array(read, np.intp)
        unread = layer.weights << layer.columns
        unread[:, read] = 0
        self._unread, self._unread_worths = inputs.merged(unread), abs(unread).sum(axis=1)
        self._comparators = {p.output: p for p in plan.parts if isinstance(p, Comparator)}

        # An adder's lowest output gets its highest variable, so that it is the one eliminated
        # and coefficients stay whole.
        nets = [net_of(literal) for part in plan.parts for literal, _ in reversed(part.outputs)]
        self._variable = {net: k for k, net in enumerate([*range(plan.inputs + 1), *nets])}
        self._equations = Equations()
        adders = [part for part in plan.parts if isinstance(part, Adder)]
        for adder in adders:
            self._equations.add(self._difference(adder.terms, adder.outputs, adder.constant))
        for literal in _overflow_bits(adders):
            self._equations.add(self._difference([Term(literal, 0)], []))

    def gives_score(self, unit: int) -> bool:
        """Whether the bits equal the score modulo 2 ** width, and every score fits that width."""
        gain, given = self._layer.gains[unit], self._unread_matches(unit)
        if gain and given is None:
            return False
        bits = [Term(literal, column) for column, literal in enumerate(self._plan.outputs[unit])]
        modulus = 1 << len(bits)
        offset = self._layer.leasts[unit] + gain * (given or 0)
        rest = self._equations.reduce(self._difference(self._matches(unit), bits, offset, gain))
        fits = self._layer.furthest < modulus // 2
        return fits and all(value % modulus == 0 for value in rest.values())

    def gives_bit(self, unit: int) -> bool:
        given = self._unread_matches(unit)
        comparator = self._comparators.get(self._plan.outputs[unit][0])
        if given is None or comparator is None:
            return False
        matches, needed = self._matches(unit), self._layer.needed(unit) - given
        if comparator.below:  # The unit is silent when enough inputs do not match.
            matches, needed = complemented(matches), largest_sum(matches) + 1 - needed
        return self._compares(comparator, matches, needed)

    def _unread_matches(self, unit: int) -> int | None:
        """The matches among the inputs that the plan does not read, or None if they vary."""
        if self._unread[unit, 1:].any():
            return None
        return int(self._unread[unit, 0] + self._unread_worths[unit]) // 2

    def _matches(self, unit: int) -> list[Term]:
        weights = self._layer.weights[unit]
        counted = self._read[weights[self._read] != 0]
        literals = map(input_literal, counted.tolist(), (weights[counted] < 0).tolist())
        return list(map(Term, literals, self._layer.columns[counted].tolist()))

    def _compares(self, comparator: Comparator, count: list[Term], needed: int) -> bool:
        """Whether the comparator's terms reach its bound exactly when `count` reaches `needed`."""
        summed, saturating = self._split(comparator)
        # An OR does not record what its inputs were worth. Each becomes a variable below 0, and
        # its worth is then read off as that variable's coefficient.
        equations = self._equations.copy() if saturating else self._equations
        for number, literal in enumerate(saturating, start=1):
            equations.add({**self._difference([Term(literal, 0)], []), -number: -1})
        rest = equations.reduce(self._difference(count, [*summed, *comparator.ignored]))
        goal = needed - rest.pop(CONSTANT, 0)
        worths = [rest.pop(-number, 0) for number in range(1, len(saturating) + 1)]
        if rest or any(worth < goal or worth < 0 for worth in worths):
            return False
        # The wired terms sum to a multiple of `step`. One step below passing, the ignored terms
        # must be too small to reach the goal.
        step = 1 << min(column for _, column in comparator.terms)
        passing = comparator.bound + -comparator.bound % step
        return passing - step + largest_sum(comparator.ignored) < goal <= passing

    def _split(self, comparator: Comparator) -> tuple[list[Term], list[int]]:
        """Split the terms: those that are added, and OR inputs that reach the bound alone."""
        summed, pending = [], []
        for term in comparator.terms:
            if self._is_or(term.literal) and 1 << term.column >= comparator.bound:
                pending.append(term.literal)
            else:
                summed.append(term)
        seen = set(pending)
        saturating = []
        while pending:
            if self._is_or(literal := pending.pop()):
                inputs = {term.literal for term in self._comparators[literal].terms} - seen
                seen |= inputs
                pending += inputs
            elif self._equations.reduce(self._difference([Term(literal, 0)], [])):
                saturating.append(literal)  # One that is always 0 has no worth to find.
        return summed, saturating

    def _is_or(self, literal: int) -> bool:
        part = self._comparators.get(literal)
        return part is not None and part.bound == 1 and not part.below

    def _difference(
        self, plus: Iterable[Term], minus: Iterable[Term], constant: int = 0, gain: int = 1
    ) -> Form:
        """The form of `gain * plus - minus + constant`."""
        form: Form = defaultdict(int, {CONSTANT: constant})
        for sign, terms in ((gain, plus), (-1, minus)):
            for literal, column in terms:
                worth = sign << column
                if is_inverted(literal):
                    form[CONSTANT] += worth
                if net := net_of(literal):
                    form[self._variable[net]] += -worth if is_inverted(literal) else worth
        return {variable: value for variable, value in form.items() if value}
