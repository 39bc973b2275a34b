"""Boards: bitstreams, the serial link and its driver, and a virtual board."""

from .bitstream.catalog import list_boards
from .bitstream.learning import build_learning
from .bitstream.network import build
from .bitstream.platforms import BoardInfo
from .bitstream.result import Build
from .bitstream.stages import DoesNotFitError, TimingError
from .host.check import check_learning
from .host.driver import Board, Identity
from .host.exchange import BoardError
from .virtual.board import VirtualBoard

__all__ = [
    "Board",
    "BoardError",
    "BoardInfo",
    "Build",
    "DoesNotFitError",
    "Identity",
    "TimingError",
    "VirtualBoard",
    "build",
    "build_learning",
    "check_learning",
    "list_boards",
]
