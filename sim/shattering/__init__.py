"""The effective capacity of Kraaijveld and Duin, ICPR 1994: how many points a rule can shatter."""

from .measure import Shattering, shatter

__all__ = ["Shattering", "shatter"]
