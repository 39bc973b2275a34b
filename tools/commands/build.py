"""`threshnet build`"""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import count, progress, show
from . import options as flags

if TYPE_CHECKING:
    from ...boards import Build


def command(
    network_file: flags.NetworkFile,
    board: Annotated[str, flags.BOARD],
    folder: flags.Folder,
    arch: flags.Arch = None,
    pipeline_depth: flags.PipelineDepth = None,
    cycles: flags.Cycles = None,
    loadable: flags.Loadable = False,
    baud: flags.Baud = flags.DEFAULT_BAUD,
    program: Annotated[
        bool, typer.Option("--program", help="Send the bitstream with the board's programmer.")
    ] = False,
    timeout: flags.Timeout = None,
    as_json: flags.Json = False,
) -> None:
    """Build a network into a bitstream for a board.

    It holds the fastest core that fits, behind a serial link: pipelined if that fits, and otherwise
    folded.
    """
    from ...boards import build
    from ...sim import Network

    network = Network.load(network_file)
    options = flags.given(arch=arch, pipeline_depth=pipeline_depth, cycles=cycles, timeout=timeout)
    with progress("build") as report:
        result = build(
            network,
            board,
            folder,
            loadable=loadable,
            baud=baud,
            program=program,
            progress=report,
            **options,
        )
    show(result, _lines(result), as_json=as_json)


def _lines(result: "Build") -> Iterator[str]:
    board = result.board
    for reason in result.abandoned:
        yield f"Gave up the {reason}"
    if result.script:
        folder = shlex.quote(str(result.script.parent))
        yield f"Wrote a project for {board.name} ({board.chip}), but no bitstream"
        yield f"To make one, with {board.toolchain} on PATH: cd {folder} && sh {result.script.name}"
    else:
        yield f"Wrote {result.bitstream} for {board.name} ({board.chip})"
    arch = result.arch + ", loadable" * result.loadable
    yield f"Core: {arch}, {count(result.cycles_per_vector, 'clock')} a vector"
    if result.bitstream:
        yield f"Cells: {result.cells:,} of {board.cells:,}"
        if board.flip_flops:
            yield f"Flip-flops: {result.flip_flops:,} of {board.flip_flops:,}"
        yield f"RAM blocks: {result.ram_blocks} of {board.ram_blocks}"
        yield f"Timing met: Fmax {result.fmax_mhz:.1f} MHz, clock {result.clock_mhz:g} MHz"
        yield "Tools: " + ", ".join(f"{name} ({version})" for name, version in result.tools.items())
    yield f"Link: {result.baud} baud, network hash {result.network_hash:08x}"
    if result.programmed:
        yield "Programmed the board"
