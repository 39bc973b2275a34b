"""About how many logic cells a bus adds to its core."""

from ..lib.options import BUS_WIDTHS, CoreOptions
from .registers import StatusBit


def bus_cells(options: CoreOptions, result_bits: int) -> int:
    """Fitted to nextpnr's counts. A stream adds none."""
    if options.bus not in BUS_WIDTHS:
        return 0
    is_spi = options.bus == "spi"
    luts = 62 + 48 * is_spi + 42 * options.loadable + 0.9 * max(0, result_bits - len(StatusBit))
    if options.target in ("ecp5", "gowin"):
        return round(0.87 * luts)
    # On an iCE40, a flip-flop without logic before it still takes a cell.
    holds_beat = options.arch != "folded" or options.raw is not None
    held = (options.stream_width or 0) * holds_beat
    return round(luts + 18 * is_spi + 36 * options.loadable + held)
