"""The commands for a board: `boards`, `build` and `virtual-board`."""

import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from ..reports.terminal import exit_status, progress, show
from . import options as flags
from .cores import (
    ArchFlags,
    BusName,
    LearnerFlags,
    Learning,
    Netlist,
    Simulator,
    Target,
    load_network,
    refuse_beside_learning,
)
from .options import given, option, switch


def boards(as_json: flags.Json = False) -> None:
    """List the boards that `build` knows by name."""
    from ...boards import list_boards
    from ..reports.board_text import board_lines

    known = list_boards()
    show({"boards": known}, board_lines(known), as_json=as_json)


@dataclass
class BuildFlags:
    """What `build` takes beside the choice of core."""

    clock: Annotated[
        float | None,
        option("MHZ", "Make this clock with the chip's PLL; by default use the board's own."),
    ] = None
    baud: flags.Baud = flags.DEFAULT_BAUD
    bus: BusName = None
    pins: Annotated[
        str | None,
        option(
            "SIGNAL=PIN,...",
            "For --bus spi: sck, cs, mosi, miso and any irq, each a pin such as 25 or pmod_0:1.",
        ),
    ] = None
    dry_run: Annotated[
        bool, switch("--dry-run", "Show the choice of core and its estimates, and build nothing.")
    ] = False
    program: Annotated[
        bool, switch("--program", "Send the bitstream with the board's programmer.")
    ] = False
    timeout: flags.Timeout = None


def build(
    network_file: Annotated[Path | None, flags.NETWORK_FILE] = None,
    *,
    board: Annotated[str, flags.BOARD],
    folder: Annotated[Path | None, flags.FOLDER] = None,
    core: ArchFlags,
    options: BuildFlags,
    learning: Learning = False,
    learner: LearnerFlags,
    as_json: flags.Json = False,
) -> None:
    """Build a network into a bitstream for a board.

    It holds the fastest core that fits, behind a serial link or SPI: pipelined if that fits, and
    otherwise folded. --inputs, --pairs, --counter-bits, --k and --max-group describe a --learning
    core.
    """
    from ...boards import build, build_learning
    from ..reports.board_text import build_lines

    if learning:
        refuse_beside_learning(network_file, **given(core))
        builder: Any = partial(build_learning, **given(learner))
    else:
        builder = partial(build, load_network(network_file, learner), **given(core))
    with progress("build") as report:
        result = builder(board, folder, **given(options), progress=report)
    show(result, build_lines(result, network_file), as_json=as_json)


@dataclass
class VirtualFlags:
    """What `VirtualBoard` takes beside the choice of core."""

    target: Target = None
    baud: flags.Baud = flags.DEFAULT_BAUD
    simulator: Simulator = None
    netlist: Netlist = False
    fault_rate: Annotated[
        float,
        option("CHANCE", "The chance that a serial byte is lost, corrupted or gains another."),
    ] = 0.0
    seed: flags.Seed = 0
    flash: Annotated[
        Path | None,
        option("BITSTREAM", "Keep the weights in SPRAM, and boot from a flash with this file."),
    ] = None


def virtual_board(
    network_file: Annotated[Path | None, flags.NETWORK_FILE] = None,
    *,
    core: ArchFlags,
    options: VirtualFlags,
    learning: Learning = False,
    learner: LearnerFlags,
    as_json: flags.Json = False,
) -> int:
    """Simulate a whole board behind a serial port.

    It runs until Ctrl-C, by default in verilator if that is installed. A large network needs a
    folded core: `build` prints this command with the flags for the one that it chose.

    --inputs, --pairs, --counter-bits, --k and --max-group describe a --learning core.
    """
    from ...boards import VirtualBoard

    if learning:
        refuse_beside_learning(network_file, **given(core), flash=options.flash)
        held: dict[str, Any] = {"learning": given(learner)}
    else:
        held = {"network": load_network(network_file, learner), **given(core)}
    # Being terminated cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress("virtual-board: building"):
        board = VirtualBoard(**held, **given(options))
    passed, baud = True, options.baud
    with board, suppress(KeyboardInterrupt):
        passed = board.led
        verdict = "passed" if passed else "FAILED"
        show(
            {"port": board.port, "baud": baud, "simulator": board.simulator, "led": board.led},
            [
                f"A virtual board runs in {board.simulator}. Its self-test {verdict}.",
                f"Use --port {board.port} --baud {baud}, and stop it with Ctrl-C.",
            ],
            as_json=as_json,
        )
        sys.stdout.flush()
        board.wait()
    return exit_status(passed)
