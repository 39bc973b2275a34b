"""What to build to store so many patterns, and how many a board stores.

`answering` asks each rule in turn. `forecast` says where to look, `search` looks, `trials` keeps
the budget and the statistics, `bounds` rules requests out, and `hardware` prices the result.
"""

from .results import Sizing
from .size import size

__all__ = ["Sizing", "size"]
