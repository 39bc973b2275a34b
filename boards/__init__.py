"""Boards: bitstreams, the serial link and its driver, and a virtual board."""

from .bitstream import BoardInfo, Build, DoesNotFitError, TimingError, build, list_boards
from .host.driver import Board, Identity
from .host.port import BoardError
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
    "list_boards",
]
