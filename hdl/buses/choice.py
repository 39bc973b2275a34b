"""Puts a core behind the bus that its options name."""

from ..lib.core import Core
from ..lib.options import BusName, CoreOptions
from .axi import AxiStream
from .axi_lite import AxiLite
from .bus import Bus, Wires
from .register_bus import RegisterBus
from .registers import Contents
from .spi import Spi
from .wishbone import Wishbone

_REGISTER_BUSES: dict[BusName, type[RegisterBus]] = {
    "axi-lite": AxiLite,
    "wishbone": Wishbone,
    "spi": Spi,
}


def make_bus(core: Core, options: CoreOptions, contents: Contents) -> Bus:
    if kind := _REGISTER_BUSES.get(options.bus):
        return kind(core, contents)
    return AxiStream(core, status_pins=options.status_pins) if core.clocked else Wires(core)
