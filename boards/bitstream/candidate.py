"""What a build needs to know of a core that it may put on a board, and of its link."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from ...hdl.design.design import Design
from ..link.top import BoardTop
from .fit import Size
from .project import Top


class CandidateCore(ABC):
    """One core that a build may try, behind either link."""

    size: Size

    @property
    @abstractmethod
    def title(self) -> str:
        """What messages call it, such as "pipelined core"."""

    @property
    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """The fields of `Build` that describe it: `arch`, `loadable`, `network_hash` and `raw`."""

    @abstractmethod
    def board_top(self, clocks_per_bit: int) -> BoardTop:
        """The core behind the serial link."""

    @abstractmethod
    def design(self) -> Design:
        """The core behind the bus that its options name, as the module `MODULE`."""

    @abstractmethod
    def advice(self, slower: str | None) -> str:
        """What to try once it has failed: for want of room, or else of a `slower` clock."""


class Linked(NamedTuple):
    """A core behind a link: its fields of `Build`, and what writes the top in a time limit."""

    facts: dict[str, Any]
    top: Callable[[float], Top]
