"""A board's sources and commands: Amaranth's build plan, suited to the installed tools.

The plan is edited afterwards because an override given to `prepare` would replace, or collide
with, the platform's own.
"""

import copy
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from types import SimpleNamespace

from amaranth.back import verilog as amaranth_verilog
from amaranth.build import Platform, ResourceError
from amaranth.hdl import ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal, Value
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer
from amaranth.vendor import LatticePlatform

from ...hdl.toolchain.chips import FAMILIES, Chip, gowin_database
from ...hdl.toolchain.programs import run_amaranths_yosys, work_folder
from ..link.top import MODULE
from .clock import Clock
from .platforms import FLASH, BoardInfo, blaming, chip_of, find_flash, find_uart

_LED_RESOURCES = ("led", "rgb_led")
NAME = "threshnet_top"
SCRIPT = f"build_{NAME}.sh"
REPORT = f"{NAME}.report.json"


@dataclass(frozen=True)
class Project:
    """The files of a build, and its commands, of which there are none for another toolchain.

    `image` is what the design reads from the flash, or empty.
    """

    files: dict[str, str | bytes]
    commands: list[list[str]]
    clock_mhz: float
    image: bytes = b""


def make_project(
    verilog: str,
    platform: Platform,
    board: BoardInfo,
    clock: Clock,
    image: bytes = b"",
    timeout: float | None = None,
) -> Project:
    """Make the sources and commands for a board. `platform` is copied, so it can be used again."""
    with blaming(f"cannot prepare the project for {board.name}"):
        with _amaranths_own_yosys(timeout), redirect_stdout(sys.stderr):
            top = _PinnedTop(verilog, clock, boots=bool(image))
            files = dict(copy.deepcopy(platform).prepare(top, NAME).files)
        if (chip := chip_of(board)) is None:
            return Project(files, [], clock.mhz)
        commands = json.loads(files[f"build_{NAME}.json"])["commands"]
        files[f"{NAME}.ys"] = _with_our_flags(files[f"{NAME}.ys"], chip)
        # Where threshnet is installed must not reach the bitstream.
        files[f"{NAME}.il"] = re.sub(r"(?m)^ *attribute \\src .*\n", "", files[f"{NAME}.il"])
    for unused in (SCRIPT, f"build_{NAME}.bat", f"build_{NAME}.json", f"{NAME}.debug.v"):
        files.pop(unused, None)
    adapted = [_adapted(command, board, clock) for command in commands if command]
    return Project(files, adapted, clock.mhz, image)


class _PinnedTop(Elaboratable):
    """Joins `verilog` to the pins. Its text is kept, so a board runs what was simulated."""

    def __init__(self, verilog: str, clock: Clock, *, boots: bool) -> None:
        self._verilog = verilog
        self._clock = clock
        self._boots = boots

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        platform.add_file(f"{MODULE}.v", self._verilog)
        uart = platform.request("uart", find_uart(platform), dir="-")
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.submodules.tx = tx = io.Buffer("o", uart.tx)
        flash = _flash_ports(m, platform) if self._boots else {}
        verdict = Signal()
        if (pin := _free_led(platform)) is not None:
            m.submodules.led = led = io.Buffer("o", pin)
            m.d.comb += led.o.eq(verdict)
        if self._clock.source:
            self._clock.drive(m, platform)
        m.submodules.board = Instance(
            MODULE,
            i_clk=ClockSignal(),
            i_rst=ResetSignal() if self._clock.source else _reset(m, platform),
            i_rx=rx.i,
            o_tx=tx.o,
            o_led=verdict,
            **flash,
        )
        return m


def _flash_ports(m: Module, platform: Platform) -> dict[str, Value]:
    """The module's connections to the flash. Its other pins, for protect and hold, stay idle."""
    flash, ports = platform.request(FLASH, find_flash(platform), dir="-"), {}
    for name in ("cs", "clk", "copi", "cipo", "wp", "hold"):
        if (pin := getattr(flash, name, None)) is not None:
            m.submodules[f"flash_{name}"] = buffer = io.Buffer("i" if name == "cipo" else "o", pin)
            if name == "cipo":
                ports["i_flash_cipo"] = buffer.i
            elif name in ("wp", "hold"):
                m.d.comb += buffer.o.eq(0)
            else:
                ports[f"o_flash_{name}"] = buffer.o
    return ports


def _free_led(platform: Platform) -> io.PortLike | None:
    """The first plain LED, or else the green of a coloured one."""
    for kind in _LED_RESOURCES:
        for name, number in sorted(platform.resources):
            if name == kind:
                with suppress(ResourceError):  # Its pin may be the UART's as well.
                    port = platform.request(name, number, dir="-")
                    if isinstance(port := getattr(port, "g", port), io.PortLike):
                        return port[0]
    return None


def _reset(m: Module, platform: Platform) -> Value:
    """On Lattice chips, take the reset button away from the global reset.

    That would clear every flip-flop but no RAM, so a loadable core would keep the weights that it
    was sent and report the hash of those that it was built with.
    """
    is_global = type(platform).create_missing_domain is LatticePlatform.create_missing_domain
    if not is_global or platform.default_rst is None:
        return ResetSignal(allow_reset_less=True)
    m.submodules.button = button = io.Buffer("i", platform.request(platform.default_rst, dir="-"))
    platform.default_rst = None
    pressed = Signal()
    m.submodules.button_sync = FFSynchronizer(button.i, pressed)
    return pressed


@contextmanager
def _amaranths_own_yosys(timeout: float | None) -> Iterator[None]:
    """Make Amaranth write Verilog with its own Yosys, run as we run it, not with one on PATH."""

    def run(_arguments: object, script: str, **_options: object) -> str:
        with work_folder() as folder:
            # The script ends in `write_verilog`, which would write among the warnings.
            run_amaranths_yosys(f"{script} top.v\n", folder, timeout)
            return (folder / "top.v").read_text(encoding="utf-8")

    usual = amaranth_verilog.find_yosys
    if os.environ.get("AMARANTH_USE_YOSYS", "builtin") == "builtin":
        amaranth_verilog.find_yosys = lambda _: SimpleNamespace(run=run)
    try:
        yield
    finally:
        amaranth_verilog.find_yosys = usual


def _with_our_flags(script: str, chip: Chip) -> str:
    command = f"{FAMILIES[chip.family].synthesis} {chip.synthesis}".strip()
    start = rf"(?m)^ *{command.split()[0]}\b"
    if not chip.has_lut_ram:  # A memory's attribute would outrank the flag.
        command = f"setattr -unset ram_style a:ram_style=distributed\n{command} -nolutram"
    return re.sub(start, command, script)


def _adapted(command: list[str], board: BoardInfo, clock: Clock) -> list[str]:
    tool, *arguments = command
    if tool == "gowin_pack" and "-d" in arguments:
        arguments[arguments.index("-d") + 1] = gowin_database(board.chip)
    elif tool.startswith("nextpnr-"):
        # A silent one would leave an empty log.
        arguments = _routing([each for each in arguments if each != "--quiet"], board, clock)
    return [tool, *arguments]


def _routing(arguments: list[str], board: BoardInfo, clock: Clock) -> list[str]:
    if board.target == "gowin":
        # Amaranth writes the flags of the nextpnr that came before the Himbaechel one.
        for flag in ("--family", "--cst"):
            if flag in arguments:
                at = arguments.index(flag)
                value = gowin_database(board.chip) if flag == "--family" else arguments[at + 1]
                arguments[at : at + 2] = "--vopt", f"{flag.removeprefix('--')}={value}"
    # Without --freq, a clock that no constraint reaches is timed at 12 MHz, as all are on Gowin.
    # A miss is judged from the report, which a nextpnr that failed would not write.
    defaults = [["--freq", str(clock.mhz)], ["--seed", "1"], ["--timing-allow-fail"]]
    given = {each.partition("=")[0] for each in arguments}
    arguments += [each for default in defaults if default[0] not in given for each in default]
    return [*arguments, "--report", REPORT]
