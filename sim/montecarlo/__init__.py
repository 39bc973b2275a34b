"""Statistical capacity and generalisation, measured by Monte Carlo."""

from .experiment import random_samples
from .generalisation import Generalisation, OverlappingClasses, generalisation_curve
from .measure import Capacity, SuccessCurve, capacity, success_curve
from .pace import placeholder_network
from .scaling import Transition, fit_transition

__all__ = [
    "Capacity",
    "Generalisation",
    "OverlappingClasses",
    "SuccessCurve",
    "Transition",
    "capacity",
    "fit_transition",
    "generalisation_curve",
    "placeholder_network",
    "random_samples",
    "success_curve",
]
