"""`threshnet virtual-board`"""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from ..reports.terminal import CHECK_FAILED, progress, show
from . import options as flags


def command(
    network_file: flags.NetworkFile,
    arch: flags.Arch = None,
    target: flags.Target = None,
    pipeline_depth: flags.PipelineDepth = None,
    cycles: flags.Cycles = None,
    loadable: flags.Loadable = False,
    baud: flags.Baud = flags.DEFAULT_BAUD,
    simulator: flags.Simulator = None,
    netlist: flags.Netlist = False,
    fault_rate: Annotated[
        float,
        typer.Option(
            metavar="CHANCE",
            help="The chance that a serial byte is lost, corrupted or gains another.",
        ),
    ] = 0.0,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Simulate a whole board behind a serial port.

    It runs until Ctrl-C, by default in verilator if that is installed.
    """
    from ...boards import VirtualBoard
    from ...sim import Network

    network = Network.load(network_file)
    options = flags.given(
        arch=arch,
        target=target,
        pipeline_depth=pipeline_depth,
        cycles=cycles,
        loadable=loadable or None,
    )
    # Being terminated cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress("virtual-board: building"):
        board = VirtualBoard(
            network,
            simulator=simulator,
            baud=baud,
            netlist=netlist,
            fault_rate=fault_rate,
            seed=seed,
            **options,
        )
    passed = True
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
    if not passed:
        raise typer.Exit(CHECK_FAILED)
