"""Names that `training.py` imports from here."""

from ..model.network import encoding_of
from ..tables.columns import Dataset, open_for

__all__ = ["Dataset", "encoding_of", "open_for"]
