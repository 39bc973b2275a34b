"""What threshnet needs to know of an Amaranth platform."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from amaranth.build import Pins, Platform, Subsignal
from amaranth.vendor import GowinPlatform

from ...hdl.lib.options import Target
from ...hdl.toolchain.chips import Chip, find_chip
from ...sim.errors import InputError, ThreshnetError, argument

_OPEN_TOOLCHAINS = ("IceStorm", "Trellis", "Apicula")
FLASH = "spi_flash_1x"
# The pins through which an iCE40 UltraPlus reads its configuration, by package.
_FLASH_PINS = {
    "SG48": {"cs": "16", "clk": "15", "copi": "14", "cipo": "17"},
    "UWG30": {"cs": "C1", "clk": "D1", "copi": "F1", "cipo": "E1"},
}
# Their bootloaders put a bitstream elsewhere than at the start of the flash.
_WITH_BOOTLOADERS = ("ICEBreakerBitsyPlatform", "FomuHackerPlatform", "FomuPVTPlatform")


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
    spram_blocks : int
        The blocks of 256 kbit that can hold weights. That takes a UP5K, and a flash to fill them.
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
    spram_blocks: int = 0
    clock_mhz: float
    built: bool


def describe(name: str, platform: Platform, *, built: bool = False) -> BoardInfo:
    """Describe a platform, and refuse one that has no clock."""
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
        spram_blocks=chip.spram_blocks if chip and find_flash(platform) is not None else 0,
        clock_mhz=clock_hz / 1e6,
        built=built,
    )


def chip_of(board: BoardInfo) -> Chip | None:
    """As much of the chip as the board can use."""
    chip = None if board.target == "generic" else find_chip(board.chip)
    return chip and replace(chip, spram_blocks=board.spram_blocks)


def find_flash(platform: Platform) -> int | None:
    """The number of the flash that a UP5K is configured from, if a bitstream lies at its start."""
    wanted = _FLASH_PINS.get(str(getattr(platform, "package", "")).upper())
    if not wanted or known_class(platform, _WITH_BOOTLOADERS):
        return None
    for (name, number), resource in platform.resources.items():
        signals = (each for each in resource.ios if isinstance(each, Subsignal))
        pins = {s.name: s.ios[0].names[0] for s in signals if isinstance(s.ios[0], Pins)}
        if name == FLASH and wanted.items() <= pins.items():
            return int(number)
    return None


def find_uart(platform: Platform) -> int | None:
    """The lowest number of a UART that goes both ways."""
    numbers = [
        number
        for (name, number), resource in platform.resources.items()
        if name == "uart"
        and {"rx", "tx"} <= {pin.name for pin in resource.ios if isinstance(pin, Subsignal)}
    ]
    return min(numbers, default=None)


def check_uart(name: str, platform: Platform) -> None:
    if find_uart(platform) is None:
        raise InputError(
            f"the board {name} has no uart resource with rx and tx; "
            f"add a UARTResource in a subclass, and use {argument('board', 'FILE.py:CLASS')}, "
            f"or build with {argument('bus', 'spi')}"
        )


def known_class(platform: Platform, names: Container[str]) -> type[Platform] | None:
    """The class that has one of the `names`, if the platform is of it or of a user's subclass."""
    return next((kind for kind in type(platform).__mro__ if kind.__name__ in names), None)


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
