"""The ranges within which the formulas are evaluated."""

from ..errors import check_integer, check_real

MAX_COUNT = 10**24
MIN_TOLERANCE = 1e-100


def check_count(name: str, value: object, low: int = 1, high: int = MAX_COUNT) -> int:
    """Return `value` as an int. A whole float will do, since sizes are often written as 1e9."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return check_integer(name, whole, low, high)


def check_tolerance(value: object, most: float = 1.0) -> float:
    return check_real("the tolerance", value, MIN_TOLERANCE, most)
