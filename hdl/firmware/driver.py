"""Writes the C driver of a core on a register bus. docs/firmware.md explains its use."""

from typing import NamedTuple

from ...sim.c.text import c_templates
from ..buses import registers
from ..buses.axi_lite import AxiLite
from ..buses.register_bus import RegisterBus
from ..buses.spi import WRITE_FLAG, Spi
from ..buses.traffic import patience
from ..buses.wishbone import Wishbone
from ..cores.learning.options import Operation
from ..lib.memory import ceil_div


class _Pace(NamedTuple):
    """The fewest of the core's clocks from one write to the next, and from poll to poll."""

    write: int
    poll: int


# SPI's bytes are 8 clocks apart, less one for the crossing of clocks. A poll takes four bytes.
_PACES = {Wishbone: _Pace(2, 2), AxiLite: _Pace(3, 3), Spi: _Pace(7, 32)}
# A beat that the core takes at once frees its register so many clocks after the write.
_HOLDING_CLOCKS = 2
_BURST_BYTES = 64
_LONGEST_TIMEOUT = 0xFFFF_FFFF
_TEMPLATES = c_templates("threshnet.hdl.firmware")


class DriverText(NamedTuple):
    """The text of NAME_driver.h and of NAME_driver.c."""

    header: str
    source: str


def driver_text(name: str, bus: RegisterBus) -> DriverText:
    """The driver of the core behind `bus`, whose top module is `name`."""
    core, pace = bus.core, _PACES[type(bus)]
    result_bytes = ceil_div(core.gives.bits, 8)
    values = {
        "name": name,
        "own": f"{name}_core",
        "OWN": f"{name.upper()}_CORE",
        "map": bus.map,
        "registers": registers,
        "operations": list(Operation),
        "is_spi": isinstance(bus, Spi),
        "write_flag": WRITE_FLAG,
        "input_bytes": ceil_div(core.takes.bits, 8),
        "beat_bytes": ceil_div(core.beat_width, 8),
        "beats": core.beats,
        "result_bytes": result_bytes,
        "burst_bytes": _BURST_BYTES,
        "frame_bytes": max(1 + _BURST_BYTES, 2 + result_bytes),
        "keeps_up": _HOLDING_CLOCKS + core.pause <= pace.write,
        "timeout": min(ceil_div(patience(core), pace.poll) + 1, _LONGEST_TIMEOUT),
    }
    header, source = (_TEMPLATES.get_template(f"driver.{kind}.jinja") for kind in "hc")
    return DriverText(header.render(values), source.render(values))
