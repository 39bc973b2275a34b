"""Statistical capacity, measured by Monte Carlo."""

from .experiment import random_samples
from .measure import capacity, success_curve
from .results import Capacity, CurvePoint, SuccessCurve

__all__ = ["Capacity", "CurvePoint", "SuccessCurve", "capacity", "random_samples", "success_curve"]
