"""Statistical capacity and generalisation, measured by Monte Carlo."""

from .experiment import random_samples
from .generalisation import Generalisation, OverlappingClasses, generalisation_curve
from .measure import capacity, success_curve
from .pace import placeholder_network
from .results import Capacity, CurvePoint, SuccessCurve

__all__ = [
    "Capacity",
    "CurvePoint",
    "Generalisation",
    "OverlappingClasses",
    "SuccessCurve",
    "capacity",
    "generalisation_curve",
    "placeholder_network",
    "random_samples",
    "success_curve",
]
