"""Names that `training.py` imports from here."""

from .prediction import Confusion, confusion

__all__ = ["Confusion", "confusion"]
