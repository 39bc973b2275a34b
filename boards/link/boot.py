"""Loads a core from the board's SPI flash, once after configuration."""

from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...hdl.cores.folded.image import CRC_BYTES
from ...hdl.lib.helpers import named

IMAGE_ADDRESS = 0x2_0000
"""Where the load image lies in the flash: at the first 64 KiB sector behind a UP5K's bitstream."""
_ERASED = b"\xff"

_WAKE = 0xAB
_READ = 0x03
# The flash's clock is a quarter of ours, which leaves three clocks for a bit's way there and back.
_CLOCKS_A_BYTE = 32
# The pause before each command. Its 8,000 clocks are over 100 microseconds at any rate that a
# UP5K reaches, and the slowest flashes take 30 to wake.
_PAUSE_BYTES = 252
_WAKING, _FIRST_BYTE = _PAUSE_BYTES, 2 * (_PAUSE_BYTES + 4)

FLASH = wiring.Signature({"cs": Out(1), "clk": Out(1), "copi": Out(1), "cipo": In(1)})
"""A flash in SPI mode 0. `cs` is 1 to select it, so the opposite of its pin."""


def flash_contents(bitstream: bytes, image: bytes) -> bytes:
    """One file for the programmer. `bitstream` must end before `IMAGE_ADDRESS`."""
    return bitstream.ljust(IMAGE_ADDRESS, _ERASED) + image


def boot_clocks(image_bytes: int) -> int:
    """The longest that a boot takes. Clearing the SPRAM adds at most two clocks for each byte."""
    return (_FIRST_BYTE + image_bytes + 2) * _CLOCKS_A_BYTE + 2 * image_bytes


class Boot(wiring.Component):
    """Wakes the flash, which configuration left powered down, and sends `image` to a load port.

    The core checks the image's CRC. That alone would pass any network of the same outline, so the
    CRC must also be the one of `image`. If it is not, one byte too many spoils the load.

    A reset restarts a boot that has not ended, and keeps the verdict of one that has.

    Ports
    -----
    flash : Out(FLASH)
    o : Out(stream.Signature(9))
        Each payload has a byte of `data`, and `last`. The flash's clock stops while one waits.
    loaded, loading
        The core's.
    succeeded, failed
        The verdict.
    """

    def __init__(self, image: bytes) -> None:
        self._image_bytes = len(image)
        self._crc = int.from_bytes(image[-CRC_BYTES:])
        ports = {"flash": Out(FLASH), "o": Out(stream.Signature(9))}
        ports |= {"loaded": In(1), "loading": In(1), "succeeded": Out(1), "failed": Out(1)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        end = _FIRST_BYTE + self._image_bytes
        time = Signal(range(boot_clocks(self._image_bytes)))
        phase, bit, position = time[:2], time[2:5], time[5:]
        succeeded, failed = Signal(reset_less=True), Signal(reset_less=True)
        is_sent, is_foreign = Signal(), Signal()
        octet, last = Signal(8, reset_less=True), Signal(reset_less=True)

        def is_from(first: int, name: str) -> Signal:
            """Whether `position` has reached `first`, from the second clock of that byte on."""
            reached = Signal(name=name)
            with m.If(position == first):
                m.d.sync += reached.eq(1)
            return reached

        # A byte that is taken at once costs no time, since it waits only in the clock's low half.
        is_over = named(m, is_sent | succeeded | failed, "is_over")
        with m.If(~is_over & ~(self.o.valid & (phase == 1))):
            m.d.sync += time.eq(time + 1)

        in_image = named(m, position[_FIRST_BYTE.bit_length() - 1 :].any(), "in_image")
        is_waking = named(m, position == _WAKING, "is_waking")
        selects = named(m, is_waking | (position[2:] == _FIRST_BYTE // 4 - 1) | in_image, "selects")
        command = Const(_READ << 24 | IMAGE_ADDRESS, 32).bit_select(~time[2:7], 1)
        m.d.sync += [
            self.flash.cs.eq(selects & ~is_over),
            self.flash.clk.eq(selects & phase[1]),
            self.flash.copi.eq(
                is_waking & Const(_WAKE, 8).bit_select(~bit, 1) | ~is_waking & ~in_image & command
            ),
        ]

        in_crc, may_end = is_from(end - CRC_BYTES, "in_crc"), is_from(end - 1, "may_end")
        is_beyond = is_from(end, "is_beyond")
        turn = 8 * (end % CRC_BYTES)
        expected = Const(self._crc, 32).rotate_right(turn).bit_select(~time[2:7], 1)
        with m.If(self.o.ready):
            m.d.sync += [self.o.valid.eq(0), is_sent.eq(is_sent | self.o.valid & last)]
        with m.If(in_image & (phase == 3)):
            differs = is_foreign | in_crc & (self.flash.cipo != expected)
            m.d.sync += [
                octet.eq(Cat(self.flash.cipo, octet)),
                is_foreign.eq(differs),
                last.eq(may_end & ~differs | is_beyond),
                self.o.valid.eq(bit == 7),
            ]
        with m.If(is_sent & ~self.loading & ~succeeded & ~failed):
            m.d.sync += [succeeded.eq(self.loaded), failed.eq(~self.loaded)]
        m.d.comb += [
            self.o.payload.eq(Cat(octet, last)),
            self.succeeded.eq(succeeded),
            self.failed.eq(failed),
        ]
        return m
