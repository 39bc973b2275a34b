"""The USB bridges through which boards reach the host, and the baud rates that they make."""

from collections.abc import Iterator
from dataclasses import dataclass

from amaranth.build import Platform

from .platforms import find_uart, known_class

# The host's share of the error that a UART bears.
_TOLERANCE = 0.02
_MOST_DIVISOR = 1 << 14


@dataclass(frozen=True)
class Bridge:
    """An FTDI chip, or its like. It divides `most_baud` by 1, by 1.5, or from 2 on in eighths."""

    name: str
    most_baud: int

    def makes(self, baud: int) -> bool:
        eighths = max(16, round(8 * self.most_baud / baud))
        rates = (8 * self.most_baud / each for each in (8, 12, eighths))
        return baud <= self.most_baud and any(abs(r - baud) <= _TOLERANCE * baud for r in rates)

    def rates(self) -> Iterator[int]:
        """Those that it makes exactly, fastest first."""
        for halves in range(2, 2 * _MOST_DIVISOR):
            if 2 * self.most_baud % halves == 0:
                yield 2 * self.most_baud // halves


_BRIDGES = {
    **dict.fromkeys(
        ("ICEStickPlatform", "ICEBreakerPlatform", "ICE40HX8KBEVNPlatform", "NandlandGoPlatform"),
        Bridge("FT2232H", 12_000_000),
    ),
    "_ULX3SPlatform": Bridge("FT231X", 3_000_000),
    "TangNano9kPlatform": Bridge("BL702", 3_000_000),
}


def find_bridge(platform: Platform) -> Bridge | None:
    """None for a board that we do not know, and for a UART on pins of the user's choice."""
    kind, uart = known_class(platform, _BRIDGES), platform.lookup("uart", find_uart(platform))
    return _BRIDGES[kind.__name__] if kind and repr(uart) in map(repr, kind.resources) else None
