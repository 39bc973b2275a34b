# amaranth: UnusedElaboratable=no
"""Joins a simulated top to a pseudo-terminal."""

import os
import random
import select
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...hdl import ToolError
from ...hdl.cosim.bench import check_simulator
from ...hdl.cosim.verilog_simulators import SimulatorName
from ...hdl.lib.options import Arch, BoardOptions, Target
from ...hdl.toolchain.flow import netlist_verilog
from ...hdl.toolchain.programs import cell_models, work_folder
from ...sim import InputError, MissingToolError, Network
from ...sim.encoding.codes import Raw
from ...sim.errors import argument, check_integer, quote
from ...sim.files import PathLike
from ...sim.limits import MAX_SEED
from ...sim.model.network import check_network
from ..bitstream.fit import CoreRequest
from ..link.cargo import learning_cargo, link_learning_options, network_cargo
from ..link.top import MODULE, BoardTop, board_verilog
from ..link.uart import check_baud
from ..protocol import BITS_PER_BYTE, DEFAULT_BAUD, longest_response
from .lines import IDLE, RESET, AmaranthLine, VerilogLine


class _LineNoise:
    """Loses, adds or corrupts about one byte in 1 / `rate`, and counts them."""

    def __init__(self, rate: float, seed: str) -> None:
        self.count = 0
        self._rate = rate
        self._random = random.Random(seed)

    def apply(self, data: bytes) -> bytes:
        if not self._rate:
            return data
        result = bytearray()
        for octet in data:
            if self._random.random() >= self._rate:
                result.append(octet)
                continue
            self.count += 1
            noise = self._random.randrange(1, 256)
            result.extend(self._random.choice([(), (noise, octet), (octet ^ noise,)]))
        return bytes(result)


# The simulator is called for about this long, which bounds the delay that it adds.
_STEP_SECONDS = 0.004
_MOST_SLOTS = 1024
_NAP_SECONDS = 0.02
# A 3-byte address reaches no further.
_FLASH_BYTES = 1 << 24


class VirtualBoard(AbstractContextManager["VirtualBoard"]):
    """A simulated board behind a serial port. It runs all that `build` makes, UART included.

    Use it in a `with` block. Its line is never faster than `baud`, but may be slower.

    Parameters
    ----------
    network : Network
        Leave it out for a learning core.
    arch, target, cycles, loadable, pipeline_depth, raw
        The core's options, as for `export`.
    simulator : {"verilator", "icarus", "amaranth"}, optional
        By default "verilator" if that is installed. The other two are far slower.
    baud : int
        The line's rate.
    netlist : bool
        Simulate what Yosys synthesizes for the target.
    fault_rate, seed : float, int
        The chance that a byte, going either way, is lost, corrupted or gets another before it.
    flash : path, optional
        A bitstream in which `build` put the weights for an iCE40's SPRAM. The board then has such a
        core, and boots it from a simulated flash that holds this file.
    learning : dict, optional
        The options of a learning core, as for `build_learning`, such as {"inputs": 64}.

    Attributes
    ----------
    port : str
        The name to give to `Board`, or to any other serial program.
    simulator : str
        The one that runs.
    byte_times : float
        The time that has passed on the line, in bytes, busy or not.

    Raises
    ------
    InputError
        If an option is wrong, or asks for a combinational core.
    MissingToolError
        If the simulator is not installed, or the system has no pseudo-terminals.
    """

    def __init__(
        self,
        network: Network | None = None,
        *,
        arch: Arch | None = None,
        target: Target = "generic",
        cycles: int | None = None,
        loadable: bool = False,
        pipeline_depth: int | None = None,
        simulator: SimulatorName | None = None,
        baud: int = DEFAULT_BAUD,
        netlist: bool = False,
        fault_rate: float = 0.0,
        seed: int = 0,
        flash: PathLike | None = None,
        raw: Raw | None = None,
        learning: Mapping[str, Any] | None = None,
    ) -> None:
        contents, request = b"", CoreRequest(arch, cycles, loadable, pipeline_depth, raw)
        if learning is not None:
            if network is not None or flash is not None or request != CoreRequest():
                raise InputError(
                    f"{argument('learning')} makes a core that starts empty; leave out the "
                    "network, its core's options and the flash"
                )
            cargo = learning_cargo(link_learning_options(learning, target))
        else:
            check_network(network)
            assert network
            if flash is not None:
                contents, request = _read_flash(flash), replace(request, arch=arch or "folded")
                target = "ice40" if target == "generic" else target
            chosen = BoardOptions.of(request.options(network, target), spram=bool(contents))
            cargo = network_cargo(network, chosen)
        self.simulator = simulator or _best_simulator(target)
        check_simulator(self.simulator, target, netlist=netlist)
        if not (isinstance(fault_rate, int | float) and 0 <= fault_rate <= 1):
            raise InputError(
                f"{argument('fault_rate')} must lie from 0 to 1, not {quote(fault_rate)}"
            )
        if not hasattr(os, "openpty"):
            raise MissingToolError("a virtual board needs pseudo-terminals; use Linux or macOS")
        seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
        self._faults = _LineNoise(fault_rate, f"in {seed}"), _LineNoise(fault_rate, f"out {seed}")
        self._byte_seconds = BITS_PER_BYTE / check_baud(baud)
        self._resets, self._stopping = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self.byte_times = 0.0

        top = BoardTop(cargo)
        # After so much silence both ways, nothing more can happen until the host speaks.
        self._settled = top.busy_bytes + longest_response(0)
        with ExitStack() as stack:
            self._line: AmaranthLine | VerilogLine
            if self.simulator == "amaranth":
                self._line = AmaranthLine(top, top.clocks_per_bit)
            else:
                folder, source = stack.enter_context(work_folder()), board_verilog(top)
                if netlist:
                    source = netlist_verilog(folder, source, MODULE, target)
                sources = [source, cell_models(target)]
                self._line = VerilogLine(
                    self.simulator, folder, sources, top.clocks_per_bit, contents
                )
                stack.callback(self._line.close)
            for left in range(top.self_test_bytes, 0, -_MOST_SLOTS):
                self._line.run([IDLE] * min(left, _MOST_SLOTS))
            self._terminal, self.port = _open_terminal(stack)
            self._thread = threading.Thread(target=self._serve, daemon=True)
            self._thread.start()
            self._resources = stack.pop_all()

    @property
    def led(self) -> bool:
        """Whether the self-test has passed, which a real board shows by blinking its LED."""
        return self._line.led

    @property
    def faults(self) -> tuple[int, int]:
        """How many bytes have been spoilt on the way to the board, and on the way back."""
        return self._faults[0].count, self._faults[1].count

    def reset(self) -> None:
        """Press the board's reset button."""
        self._resets.set()

    def wait(self) -> None:
        """Serve until `close` is called, or Ctrl-C."""
        # Not `join`: if that is interrupted, Python 3.11 takes the thread for ended, and `close`
        # then removes the port under it.
        while self._thread.is_alive():
            time.sleep(_NAP_SECONDS)
        if self._failure:
            raise self._failure

    def close(self) -> None:
        """Stop the simulator, and remove the port."""
        self._stopping.set()
        self._thread.join()
        self._resources.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _serve(self) -> None:
        quiet, step, due = self._settled, 1, time.monotonic()
        while not self._stopping.is_set():
            if quiet >= self._settled and not self._resets.is_set():
                due = self._nap()
            slots = self._next_slots(step)
            if not slots and quiet >= self._settled:
                continue
            started = time.monotonic()
            try:
                answer = self._line.run(slots or [IDLE] * step)
            except ToolError as error:
                self._failure = error
                return
            passed = len(slots) or step
            quiet = 0 if slots or answer else quiet + passed
            self.byte_times += passed
            slot_seconds = max((time.monotonic() - started) / passed, self._byte_seconds)
            step = min(int(_STEP_SECONDS / slot_seconds) + 1, _MOST_SLOTS)
            due = max(due, started - _STEP_SECONDS) + passed * self._byte_seconds
            time.sleep(max(0, due - time.monotonic()))
            with suppress(BlockingIOError):  # As on a real line, what nobody reads is lost.
                os.write(self._terminal, self._faults[1].apply(answer))

    def _nap(self) -> float:
        """Wait a little for the host, with the simulator standing still. Returns the time."""
        start = time.monotonic()
        select.select([self._terminal], [], [], _NAP_SECONDS)
        self.byte_times += ((now := time.monotonic()) - start) / self._byte_seconds
        return now

    def _next_slots(self, most: int) -> list[int]:
        slots = []
        if self._resets.is_set():
            self._resets.clear()
            slots.append(RESET)
        with suppress(BlockingIOError):
            slots += self._faults[0].apply(os.read(self._terminal, most))
        return slots


def _read_flash(path: PathLike) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(_FLASH_BYTES) or b"\xff"
    except OSError as error:
        raise InputError(f"cannot read {argument('flash', str(path))}: {error.strerror}") from None


def _best_simulator(target: Target) -> SimulatorName:
    if shutil.which("verilator"):
        return "verilator"
    return "amaranth" if target == "generic" else "icarus"


def _open_terminal(stack: ExitStack) -> tuple[int, str]:
    """Our end of a new pseudo-terminal, and the name of the other."""
    import tty

    # Holding the other end open too lets programs come and go.
    ours, theirs = os.openpty()
    for descriptor in (ours, theirs):
        stack.callback(os.close, descriptor)
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    return ours, os.ttyname(theirs)
