"""The core's clock: the board's own, or one that the chip's PLL makes from it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil

from amaranth.build import Platform
from amaranth.hdl import ClockDomain, Const, Instance, Module, Signal, Value
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from ...hdl.toolchain.chips import gowin_database
from ...sim.errors import InputError, argument, check_between
from .platforms import BoardInfo

# A rate this near to the one that was asked for will do.
_TOLERANCE = 0.02
# An iCE40's block RAM reads as zeros for its first 3 microseconds, and a new lock may flicker.
_SETTLING_MICROSECONDS = 20

# From IceStorm's database, by package. A clock on one of these pins reaches the PLL only directly.
_ICE40_PADS = {
    "iCE40(LP|HX)1K": "CM81:H4 CM121:J5 CB121:L9 CB132:P7 QN84:A14 TQ144:49",
    "iCE40(LP|HX)[48]K": "CB132:P7 CB132:A6 TQ144:49 TQ144:129 CM81:G4 CM121:L5 CM121:B6 "
    "BG121:L5 BG121:B6 CM225:N7 CM225:D8 CT256:R9 CT256:F7",
    "iCE40UP[35]K|iCE5LP[124]K": "SG48:35 UWG30:B3",
}
_GOWIN_VCO_MHZ = {
    "GW1N-1": (400, 900),
    "GW1NZ-1": (400, 800),
    "GW1N-4": (400, 1000),
    "GW1NS-4": (400, 1200),
    "GW1N-9": (400, 1000),
    "GW1N-9C": (400, 1200),
    "GW2A-18": (500, 1250),
    "GW2A-18C": (500, 1250),
}
# The slower grades of a Gowin chip reach four fifths of its rates.
_GOWIN_SLOW_GRADES = r"GW1.* C[45]/I\d|GW2.* C7/I\d"


@dataclass(frozen=True)
class Dividers:
    """The VCO runs at `multiplier / reference` times the input, and `output` divides that."""

    input_hz: int
    reference: int
    multiplier: int
    output: int

    @property
    def detector_mhz(self) -> float:
        return self.input_hz / (self.reference * 10**6)

    @property
    def vco_mhz(self) -> float:
        return self.input_hz * self.multiplier / (self.reference * 10**6)

    @property
    def mhz(self) -> float:
        # One rounding, so that settings with the same rate compare equal.
        return self.input_hz * self.multiplier / (self.reference * self.output * 10**6)


class Pll(ABC):
    """A family's PLL on the pin of a board's clock. The limits are its data sheet's, in MHz."""

    inputs: tuple[float, float]
    detector: tuple[float, float]
    vco: tuple[float, float]
    outputs: tuple[float, float]
    most_reference: int

    def __init__(self, platform: Platform, board: BoardInfo) -> None:
        self._input_hz = round(platform.lookup(platform.default_clk).clock.frequency)

    def settings(self) -> list[Dividers]:
        """Every setting within the limits. For one rate, the steadiest comes first."""
        found, input_mhz = [], self._input_hz / 1e6
        for reference in range(1, self.most_reference + 1):
            if _within(input_mhz, self.inputs) and _within(input_mhz / reference, self.detector):
                low, high = (limit * reference / input_mhz for limit in self.vco)
                pairs = self._ratios(range(ceil(low), int(high) + 1))
                found += [Dividers(self._input_hz, reference, *pair) for pair in pairs]
        middle = sum(self.vco) / 2
        legal = (each for each in found if _within(each.mhz, self.outputs))
        return sorted(legal, key=lambda each: (each.reference, abs(each.vco_mhz - middle)))

    @abstractmethod
    def _ratios(self, multipliers: range) -> Iterator[tuple[int, int]]:
        """The pairs of a multiplier and an output divider that the primitive has."""

    @abstractmethod
    def instance(
        self, m: Module, pin: io.PortLike, dividers: Dividers, clock: Value, locked: Value
    ) -> Instance:
        """The primitive, which drives `clock` and `locked`."""


class _Ice40Pll(Pll):
    inputs, detector, vco, outputs = (10, 133), (10, 133), (533, 1066), (16, 275)
    most_reference = 16

    def __init__(self, platform: Platform, board: BoardInfo) -> None:
        super().__init__(platform, board)
        pads = (text for parts, text in _ICE40_PADS.items() if re.fullmatch(parts, board.chip))
        self._package = f"{platform.package.upper()}:"
        self._pads = [pad for pad in next(pads, "").split() if pad.startswith(self._package)]
        if not self._pads:
            raise _cannot(board, f"its {board.chip} has no PLL in the package {platform.package}")

    def _ratios(self, multipliers: range) -> Iterator[tuple[int, int]]:
        return product(multipliers, (2, 4, 8, 16, 32, 64))

    def instance(
        self, m: Module, pin: io.PortLike, dividers: Dividers, clock: Value, locked: Value
    ) -> Instance:
        if isinstance(pin, io.SingleEndedPort) and (
            self._package + pin.io.metadata[0].name in self._pads
        ):
            kind, source = "SB_PLL40_PAD", {"i_PACKAGEPIN": pin.io}
        else:
            kind, source = "SB_PLL40_CORE", {"i_REFERENCECLK": _read(m, pin)}
        loop_filter = 1 + sum(dividers.detector_mhz >= mhz for mhz in (17, 26, 44, 66, 101))
        return Instance(
            kind,
            p_FEEDBACK_PATH="SIMPLE",
            p_DIVR=Const(dividers.reference - 1, 4),
            p_DIVF=Const(dividers.multiplier - 1, 7),
            p_DIVQ=Const(dividers.output.bit_length() - 1, 3),
            p_FILTER_RANGE=Const(loop_filter, 3),
            **source,
            i_RESETB=1,
            i_BYPASS=0,
            o_PLLOUTGLOBAL=clock,
            o_LOCK=locked,
        )


class _Ecp5Pll(Pll):
    """The first output only closes the loop, so that the second may divide the VCO by anything."""

    inputs, detector, vco, outputs = (8, 400), (10, 400), (400, 800), (3.125, 400)
    most_reference = 128

    def _ratios(self, multipliers: range) -> Iterator[tuple[int, int]]:
        return product(multipliers, range(1, 129))

    def instance(
        self, m: Module, pin: io.PortLike, dividers: Dividers, clock: Value, locked: Value
    ) -> Instance:
        feedback = Signal()
        unused = ("RST", "STDBY", "PHASESEL0", "PHASESEL1", "PLLWAKESYNC", "ENCLKOP", "ENCLKOS")
        return Instance(
            "EHXPLLL",
            # The loop's filter, as Project Trellis sets it.
            a_ICP_CURRENT="12",
            a_LPF_RESISTOR="8",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            p_CLKI_DIV=dividers.reference,
            p_FEEDBK_PATH="CLKOP",
            p_CLKFB_DIV=1,
            p_CLKOP_ENABLE="ENABLED",
            p_CLKOP_DIV=dividers.multiplier,
            p_CLKOP_CPHASE=dividers.multiplier - 1,
            p_CLKOS_ENABLE="ENABLED",
            p_CLKOS_DIV=dividers.output,
            p_CLKOS_CPHASE=dividers.output - 1,
            **{f"i_{port}": Const(0) for port in unused},
            **{f"i_PHASE{port}": Const(1) for port in ("DIR", "STEP", "LOADREG")},
            i_CLKI=_read(m, pin),
            i_CLKFB=feedback,
            o_CLKOP=feedback,
            o_CLKOS=clock,
            o_LOCK=locked,
        )


class _GowinPll(Pll):
    """Its loop includes the output divider."""

    # Outputs stop well short of any grade's limit, and far above any core's speed.
    inputs, detector, outputs, most_reference = (3, 320), (3, 320), (5, 320), 64

    def __init__(self, platform: Platform, board: BoardInfo) -> None:
        super().__init__(platform, board)
        self._die = gowin_database(board.chip)
        if self._die not in _GOWIN_VCO_MHZ:
            raise _cannot(board, f"the open tools do not know the PLL of its {board.chip}")
        low, high = _GOWIN_VCO_MHZ[self._die]
        is_slow = re.fullmatch(_GOWIN_SLOW_GRADES, f"{board.chip} {platform.speed}")
        self.vco = (low, 0.8 * high if is_slow else high)

    def _ratios(self, multipliers: range) -> Iterator[tuple[int, int]]:
        for feedback, output in product(range(1, 65), (2, 4, 8, *range(16, 129, 16))):
            if feedback * output in multipliers:
                yield feedback * output, output

    def instance(
        self, m: Module, pin: io.PortLike, dividers: Dividers, clock: Value, locked: Value
    ) -> Instance:
        has_regulator = self._die == "GW1NS-4"
        unused = {"RESET": 1, "RESET_P": 1, "CLKFB": 1, "FBDSEL": 6, "IDSEL": 6, "ODSEL": 6}
        unused |= {"PSDA": 4, "DUTYDA": 4, "FDLY": 4}
        return Instance(
            "PLLVR" if has_regulator else "rPLL",
            p_DEVICE=self._die,
            p_FCLKIN=f"{dividers.input_hz / 1e6:g}",
            p_IDIV_SEL=dividers.reference - 1,
            p_FBDIV_SEL=dividers.multiplier // dividers.output - 1,
            p_ODIV_SEL=dividers.output,
            **{f"i_{port}": Const(0, width) for port, width in unused.items()},
            **({"i_VREN": Const(1)} if has_regulator else {}),
            i_CLKIN=_read(m, pin),
            o_CLKOUT=clock,
            o_LOCK=locked,
        )


_PLLS: dict[str, type[Pll]] = {"ice40": _Ice40Pll, "ecp5": _Ecp5Pll, "gowin": _GowinPll}


@dataclass(frozen=True)
class Clock:
    """The rate at which a design runs, and the PLL that makes it, if any."""

    mhz: float
    source: tuple[Pll, Dividers] | None = None

    def drive(self, m: Module, platform: Platform) -> None:
        """Make the domain `sync` from the PLL, in reset until that has been locked for a while."""
        assert self.source
        pll, dividers = self.source
        m.domains.sync = sync = ClockDomain()
        m.domains.settling = settling = ClockDomain(reset_less=True, local=True)
        locked, is_steady = Signal(), Signal()
        pin = platform.request(platform.default_clk, dir="-")
        m.submodules.pll = pll.instance(m, pin, dividers, sync.clk, locked)
        may_run = locked
        if platform.default_rst is not None:
            may_run &= ~_read(m, platform.request(platform.default_rst, dir="-"))
        m.submodules.lock_sync = FFSynchronizer(may_run, is_steady, o_domain="settling")
        # It counts up, since flip-flops start at 0. Its top bit ends the reset.
        timer = Signal(ceil(_SETTLING_MICROSECONDS * self.mhz).bit_length() + 1)
        with m.If(~is_steady):
            m.d.settling += timer.eq(0)
        with m.Elif(~timer[-1]):
            m.d.settling += timer.eq(timer + 1)
        m.d.comb += [settling.clk.eq(sync.clk), sync.rst.eq(~timer[-1])]


def choose_clock(platform: Platform, board: BoardInfo, mhz: float | None) -> Clock:
    """The nearest rate to `mhz` that the board can make. Refuses one that is over 2% away."""
    if mhz is None or (mhz := check_between(argument("clock"), mhz, 0, 1e4)) == board.clock_mhz:
        return Clock(board.clock_mhz)
    clocks = board_clocks(platform, board)
    nearest = min(clocks, key=lambda clock: abs(clock.mhz - mhz))
    if abs(nearest.mhz - mhz) > _TOLERANCE * mhz:
        raise InputError(
            f"the PLL of {board.name} cannot make {mhz:g} MHz from {board.clock_mhz:g} MHz to "
            f"within {_TOLERANCE:.0%}; the nearest is {argument('clock', shown(nearest.mhz))}"
        )
    return nearest


def board_clocks(platform: Platform, board: BoardInfo) -> list[Clock]:
    """The board's own clock, and then all that its PLL makes. Refuses a board without one."""
    if board.target == "generic":
        raise _cannot(board, f"its PLL needs {board.toolchain}")
    resource = platform.resources.get((platform.default_clk, 0))
    if resource is None or resource.clock is None:
        raise _cannot(board, f"its clock {platform.default_clk} comes from no pin")
    pll = _PLLS[board.target](platform, board)
    if not (settings := pll.settings()):
        low, high = max(pll.inputs[0], pll.detector[0]), pll.inputs[1]
        raise _cannot(board, f"its PLL takes {low} to {high} MHz")
    return [Clock(board.clock_mhz), *(Clock(each.mhz, (pll, each)) for each in settings)]


def shown(mhz: float) -> float:
    """A rate as a user would type it."""
    return int(mhz) if mhz == int(mhz) else round(mhz, 3)


def _cannot(board: BoardInfo, reason: str) -> InputError:
    return InputError(
        f"{board.name} runs only at {board.clock_mhz:g} MHz, since {reason}; "
        f"leave out {argument('clock')}"
    )


def _within(mhz: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= mhz <= limits[1]


def _read(m: Module, pin: io.PortLike) -> Value:
    m.submodules += (buffer := io.Buffer("i", pin))
    return buffer.i
