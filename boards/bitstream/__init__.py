"""From a network to a board's bitstream.

`catalog` finds the board, `fit` chooses the core, `project` writes the sources around `pins`, and
`stages` runs the tools. `building` does these in turn.
"""

from .building import build
from .catalog import list_boards
from .platforms import BoardInfo
from .results import Build, DoesNotFitError, TimingError

__all__ = ["BoardInfo", "Build", "DoesNotFitError", "TimingError", "build", "list_boards"]
