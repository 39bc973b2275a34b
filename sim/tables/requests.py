"""Names that `training.py` imports from here."""

from .choosing import parse_request

__all__ = ["parse_request"]
