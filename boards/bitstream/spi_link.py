"""A core's registers on SPI, for a microcontroller."""

from amaranth.build import Attrs, Pins, Platform, Resource
from amaranth.hdl import ClockSignal, Module, Signal, Value
from amaranth.lib import io

from ...hdl.design.design import Design
from ...hdl.design.export import export_files
from ...hdl.lib.core import Core
from ...hdl.lib.sizes import ceil_div
from ...sim.errors import argument, in_words, warn_caller
from .candidate import CandidateCore, Linked
from .platforms import BoardInfo
from .project import SCK, Top
from .spi_pins import resolve_pins, unlisted

# nextpnr does not time the pads. MISO has half a period to leave the chip and reach the other.
_MOST_SCK_MHZ = 25.0
_RESOURCE = "threshnet_"
# Each family's attributes for a pin of 3.3 V, and for its pull-up.
_ATTRIBUTES: dict[str, tuple[dict[str, str], dict[str, str | int]]] = {
    "ice40": ({"IO_STANDARD": "SB_LVCMOS"}, {"PULLUP": 1}),
    "ecp5": ({"IO_TYPE": "LVCMOS33"}, {"PULLMODE": "UP"}),
    "gowin": ({"IO_TYPE": "LVCMOS33"}, {"PULL_MODE": "UP"}),
}


class SpiLink:
    """Refuses pins that the board cannot give."""

    def __init__(
        self, platform: Platform, board: BoardInfo, clock_mhz: float, pins: object
    ) -> None:
        self._board, self._mhz, self._sck_mhz = board, clock_mhz, min(clock_mhz, _MOST_SCK_MHZ)
        self._pins = resolve_pins(pins, platform, board)
        self._unlisted = unlisted(self._pins, platform)

    def warn_of_unchecked_pins(self) -> None:
        """For a dry run, which does not ask nextpnr about them."""
        if pins := list(self._unlisted.values()):
            warn_caller(
                f"{argument('pins')} names {in_words(pins, 'and')}, which the platform of "
                f"{self._board.name} does not list; only a real build checks the package's pins"
            )

    def suits(self, mhz: float) -> bool:
        """Any clock will do."""
        return True

    def attach(self, core: CandidateCore) -> Linked:
        design = core.design()
        seconds = 8 * _vector_bytes(design.core) / (self._sck_mhz * 1e6)
        rate = min(1 / seconds, self._mhz * 1e6 / core.size.cycles_per_vector)
        facts = {"baud": None, "pins": self._pins, "sck_mhz": self._sck_mhz}
        return Linked(facts | {"link_vectors_per_second": rate}, lambda _: self._top(design))

    def _top(self, design: Design) -> Top:
        files = export_files(design)
        verilog = str(files.pop(f"{design.name}.v"))
        doubtful = {f"{_RESOURCE}{signal}_0__io": pin for signal, pin in self._unlisted.items()}
        return Top(verilog, self._ports, b"", files, self._sck_mhz, doubtful)

    def _ports(self, m: Module, platform: Platform, reset: Value) -> dict[str, Value]:
        usual, pull_up = _ATTRIBUTES[self._board.target]
        buffers = {}
        for signal, pin in self._pins.items():
            # Until the microcontroller drives it, CS must not select the core.
            parts = [Pins(pin), Attrs(**usual, **pull_up if signal == "cs" else {})]
            platform.add_resources([Resource(_RESOURCE + signal, 0, *parts)])
            port = platform.request(_RESOURCE + signal, dir="-")
            direction = "o" if signal in ("miso", "irq") else "i"
            m.submodules[signal] = buffers[signal] = io.Buffer(direction, port)
        sck = Signal(name=SCK, attrs={"keep": 1})
        m.d.comb += sck.eq(buffers["sck"].i)
        platform.add_clock_constraint(sck, self._sck_mhz * 1e6)
        return {
            "i_aclk": ClockSignal(),
            "i_aresetn": ~reset,
            "i_spi_sck": sck,
            "i_spi_cs_n": buffers["cs"].i,
            "i_spi_mosi": buffers["mosi"].i,
            "o_spi_miso": buffers["miso"].o,
            "o_spi_miso_oe": buffers["miso"].oe,
            "o_irq": buffers["irq"].o if "irq" in buffers else Signal(),
        }


def _vector_bytes(core: Core) -> int:
    """The frames for INPUT and INPUT_LAST, one look at STATUS, the result, and NEXT."""
    return core.beats + min(core.beats, 2) + 3 + (2 + ceil_div(core.gives.bits, 8)) + 2
