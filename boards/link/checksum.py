"""The frames' CRC-32, computed a bit a clock: a byte on the line lasts at least 40."""

from amaranth.hdl import Module, ResetInserter, Value
from amaranth.lib.crc import Processor, catalog


def serial_crc(m: Module, restart: Value) -> Processor:
    """Add zlib's CRC to `m`. Restarting it by reset spares a multiplexer on each of its bits.

    Fed the complement of `crc[0]`, it shifts its value out, lowest bit first.
    """
    processor = catalog.CRC32_ISO_HDLC(data_width=1).create()
    m.submodules.crc = ResetInserter(restart)(processor)
    return processor
