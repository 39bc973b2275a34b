"""Exact linear algebra on sparse forms."""

import heapq
from fractions import Fraction

Number = int | Fraction
Form = dict[int, Number]
"""A coefficient for each numbered variable. Variable 0 is the number 1."""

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
