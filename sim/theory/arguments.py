"""The ranges within which the formulas are evaluated."""

import numbers

from ..errors import InputError, check_integer, quote

MAX_COUNT = 10**24
MIN_TOLERANCE = 1e-100


def check_count(name: str, value: object, low: int = 1) -> int:
    """Return `value` as an int. A whole float will do, since sizes are often written as 1e9."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return check_integer(name, whole, low, MAX_COUNT)


def check_real(name: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, provided that it is a number from `low` to `high`."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number: float = value  # type: ignore[assignment]  # Compared first: float() may overflow.
        if low <= number <= high:
            return float(number)
    raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {quote(value)}")


def check_tolerance(value: object, most: float = 1.0) -> float:
    return check_real("the tolerance", value, MIN_TOLERANCE, most)
