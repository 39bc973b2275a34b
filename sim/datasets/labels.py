"""Names that `training.py` imports from here."""

from ..tables.labels import read_label_file

__all__ = ["read_label_file"]
