"""Sizes given as loads, which are samples for each distinct weight."""

import math
from collections.abc import Iterable
from fractions import Fraction

from ..errors import InputError, argument, check_between, quote
from ..rules import Setup
from ..rules.rule import as_written
from .experiment import MAX_SAMPLES


def sizes_at(setup: Setup, load: Iterable[float] | float) -> list[int]:
    """The possible number of samples that lies nearest to each load. A tie goes to the larger."""
    name, step, sizes = argument("load"), setup.groups or 1, []
    if isinstance(load, str | bytes):
        raise InputError(f"{name} must be a list of numbers, not {quote(load)}")
    for given in load if isinstance(load, Iterable) else [load]:
        wanted = as_written(check_between(name, given, 0, math.inf)) * setup.weights
        sizes.append(step * math.floor(wanted / step + Fraction(1, 2)))
        if not 0 < sizes[-1] <= MAX_SAMPLES:
            amount = f"over {MAX_SAMPLES:,}" if sizes[-1] else "no"
            raise InputError(
                f"a {name} of {float(given):g} gives {amount} samples for {setup.weights:,} "
                f"weights; {'lower' if sizes[-1] else 'raise'} it"
            )
    if not sizes:
        raise InputError(f"{name} must list at least one number")
    return sizes
