"""A board's top in a simulator, seen from the far end of its serial line.

Time passes in slots, each as long as one byte. A line's `run` lets some slots pass, and returns
what the board sent meanwhile.
"""

import subprocess
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator
from jinja2 import Template

from ...hdl import ToolError
from ...hdl.buses.bus import CLOCK_PERIOD
from ...hdl.cosim.verilog_simulators import compile_simulation
from ...hdl.toolchain.processes import started
from ..link.top import MODULE, BoardTop

# A slot holds a byte, or one of these.
IDLE = 0x100
RESET = 0x200
_REPORT = 0x300


class AmaranthLine:
    """Runs the board in Amaranth's simulator, as line.v.jinja does in the others."""

    def __init__(self, top: BoardTop, clocks_per_bit: int) -> None:
        self.led = False
        self._top, self._clocks = top, clocks_per_bit
        self._slots: deque[int] = deque()
        self._heard = bytearray()
        m = Module()
        m.domains.sync = self._domain = ClockDomain()
        m.submodules.board = top
        self._simulator = Simulator(m)
        self._simulator.add_clock(CLOCK_PERIOD)
        self._simulator.add_testbench(self._send)
        self._simulator.add_testbench(self._listen)

    def run(self, slots: Sequence[int]) -> bytes:
        self._slots.extend(slots)
        while self._slots:
            self._simulator.advance()
        heard, self._heard = self._heard, bytearray()
        return bytes(heard)

    async def _send(self, context: Any) -> None:
        while True:
            while not self._slots:
                await context.delay(0)
            slot = self._slots[0]
            frame = 0x3FF if slot >= IDLE else 0x200 | slot << 1
            for place in range(10):
                context.set(self._domain.rst, slot == RESET and place == 0)
                context.set(self._top.rx, frame >> place & 1)
                # Unlike `tick`, a delay goes on through a reset.
                await context.delay(self._clocks * CLOCK_PERIOD)
            self.led = bool(context.get(self._top.led))
            self._slots.popleft()

    async def _listen(self, context: Any) -> None:
        while True:
            await context.negedge(self._top.tx)
            await context.delay(self._clocks // 2 * CLOCK_PERIOD)
            value = 0
            for place in range(9):
                await context.delay(self._clocks * CLOCK_PERIOD)
                value |= context.get(self._top.tx) << place
            self._heard.append(value & 0xFF)


class VerilogLine:
    """Runs `sources`, which define the board's module, in a process of its own.

    A board that boots from a flash finds `flash` there.
    """

    def __init__(
        self,
        simulator: str,
        folder: Path,
        sources: Sequence[str],
        clocks_per_bit: int,
        flash: bytes,
    ) -> None:
        self.led = False
        files = resources.files(__package__)
        template = Template(files.joinpath("line.v.jinja").read_text())
        harness = template.render(
            module=MODULE, clocks_per_bit=clocks_per_bit, flash_bytes=len(flash)
        )
        if flash:
            # Verilator drops a last word that no newline follows.
            (folder / "flash.hex").write_text(flash.hex("\n") + "\n", encoding="ascii")
            harness += "\n" + files.joinpath("flash.v").read_text()
        command = compile_simulation(simulator, folder, [harness, *sources], "line", optimize=True)
        self._running = ExitStack()
        self._process, _ = self._running.enter_context(
            started(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )

    def run(self, slots: Sequence[int]) -> bytes:
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"".join(slot.to_bytes(2) for slot in (*slots, _REPORT)))
            self._process.stdin.flush()
        heard = bytearray()
        for line in self._process.stdout:
            match line.split():
                case [b"led", level]:
                    self.led = level == b"1"
                    return bytes(heard)
                case [b"byte", digits] if digits.isdigit():
                    heard.append(int(digits, 2))
                case [b"byte", _]:
                    raise ToolError("the simulated board sent an X")
        raise ToolError("the simulated board stopped")

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._running.close()
