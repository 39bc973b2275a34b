"""What threshnet needs to know of an Amaranth platform."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from amaranth.build import Platform, Subsignal
from amaranth.vendor import GowinPlatform

from ...hdl.lib.options import Target
from ...hdl.toolchain.chips import Chip, find_chip
from ...sim.errors import InputError, ThreshnetError, argument

_OPEN_TOOLCHAINS = ("IceStorm", "Trellis", "Apicula")


@dataclass(frozen=True, kw_only=True)
class BoardInfo:
    """A board, and the chip on it.

    Attributes
    ----------
    name, chip, toolchain : str
        The name to give to `build`, the chip's part number, and the platform's toolchain.
    target : str
        The chip's family, or "generic" if the open tools cannot build for it.
    cells, flip_flops, ram_blocks : int or None
        What the chip holds, counted as in `threshnet.hdl.Measurement`; None for "generic".
    clock_mhz : float
    built : bool
        Whether docs/measurements.md reports a bitstream for it.
    """

    name: str
    chip: str
    target: Target
    toolchain: str
    cells: int | None
    flip_flops: int | None
    ram_blocks: int | None
    clock_mhz: float
    built: bool


def describe(name: str, platform: Platform, *, built: bool = False) -> BoardInfo:
    """Describe a platform, and refuse one that has no UART or no clock."""
    if find_uart(platform) is None:
        raise InputError(
            f"the board {name} has no uart resource with rx and tx; "
            f"add a UARTResource in a subclass, and use {argument('board', 'FILE.py:CLASS')}"
        )
    with blaming(f"the board {name} has no usable clock"):
        clock_hz = float(platform.default_clk_frequency)
    part = platform.family if isinstance(platform, GowinPlatform) else None
    part = str(part or getattr(platform, "device", "unknown"))
    toolchain = str(getattr(platform, "toolchain", "unknown"))
    chip = find_chip(part) if toolchain in _OPEN_TOOLCHAINS else None
    return BoardInfo(
        name=name,
        chip=part,
        target=chip.family if chip else "generic",
        toolchain=toolchain,
        cells=chip.cells if chip else None,
        flip_flops=chip.flip_flops if chip else None,
        ram_blocks=chip.ram_blocks if chip else None,
        clock_mhz=clock_hz / 1e6,
        built=built,
    )


def chip_of(board: BoardInfo) -> Chip | None:
    return None if board.target == "generic" else find_chip(board.chip)


def find_uart(platform: Platform) -> int | None:
    """The lowest number of a UART that goes both ways."""
    numbers = [
        number
        for (name, number), resource in platform.resources.items()
        if name == "uart"
        and {"rx", "tx"} <= {pin.name for pin in resource.ios if isinstance(pin, Subsignal)}
    ]
    return min(numbers, default=None)


@contextmanager
def blaming(problem: str) -> Iterator[None]:
    """Turn any error into an InputError about `problem`, since a platform is not our code."""
    try:
        yield
    except ThreshnetError:
        raise
    except (Exception, SystemExit) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
        raise InputError(f"{problem}: {reason}") from error
