"""Writes the C driver of a core on a register bus. docs/firmware.md explains its use."""

from typing import NamedTuple

from ...sim.c.text import c_templates
from ..buses import registers
from ..buses.register_bus import RegisterBus
from ..buses.spi import WRITE_FLAG, Spi
from ..buses.traffic import patience
from ..cores.learning.options import Operation
from ..lib.sizes import ceil_div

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
    core = bus.core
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
        "keeps_up": _HOLDING_CLOCKS + core.pause <= bus.write_pace,
        "timeout": min(ceil_div(patience(core), bus.poll_pace) + 1, _LONGEST_TIMEOUT),
    }
    header, source = (_TEMPLATES.get_template(f"driver.{kind}.jinja") for kind in "hc")
    return DriverText(header.render(values), source.render(values))
