"""What `boards` and `build` print."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .terminal import blocks_text, count, table

if TYPE_CHECKING:
    from ...boards import BoardInfo, Build


def board_lines(boards: "list[BoardInfo]") -> Iterator[str]:
    yield "build makes a bitstream for these. None has been tried on a physical board."
    yield from table(
        ["board", "chip", "cells", "RAM blocks", "clock, MHz", "built by us"],
        (
            [
                board.name,
                board.chip,
                f"{board.cells:,}",
                blocks_text(board.ram_blocks, board.spram_blocks),
                f"{board.clock_mhz:g}",
                "yes" if board.built else "no",
            ]
            for board in boards
            if board.cells
        ),
    )
    yield ""
    yield "For these it writes a project, to be run with another toolchain."
    yield from table(
        ["board", "chip", "clock, MHz", "toolchain"],
        (
            [board.name, board.chip, f"{board.clock_mhz:g}", board.toolchain]
            for board in boards
            if not board.cells
        ),
    )


def build_lines(result: "Build", network_file: Path | None) -> Iterator[str]:
    board = result.board
    for reason in result.abandoned:
        yield f"Gave up the {reason}"
    if result.dry_run:
        yield f"Would try this first for {board.name} ({board.chip}); nothing was written"
    elif result.script:
        folder = shlex.quote(str(result.script.parent))
        yield f"Wrote a project for {board.name} ({board.chip}), but no bitstream"
        yield f"To make one, with {board.toolchain} on PATH: cd {folder} && sh {result.script.name}"
    else:
        yield f"Wrote {result.bitstream} for {board.name} ({board.chip})"
    arch = result.arch + ", loadable" * result.loadable
    speed = f"{result.vectors_per_second:,.0f} a second at {result.clock_mhz:g} MHz"
    yield f"Core: {arch}, {count(result.cycles_per_vector, 'clock')} a vector, so {speed}"
    if result.cells is not None:
        yield from _size_lines(result)
    if result.bitstream:
        yield f"Timing met: Fmax {result.fmax_mhz:.1f} MHz, clock {result.clock_mhz:g} MHz"
        yield "Tools: " + ", ".join(f"{name} ({version})" for name, version in result.tools.items())
    yield from _link_lines(result)
    if result.programmed_into == "sram":
        yield "Programmed the chip's SRAM, which loses the design when the power goes"
        if result.flash_command:
            yield f"To keep it, write the flash: {result.flash_command}"
    elif result.programmed:
        yield "Programmed the board" + "'s flash" * (result.programmed_into == "flash")
    elif network_file and result.bitstream and not result.pins:
        yield f"To try such a core with no board: {_virtual_command(result, network_file)}"


def _virtual_command(result: "Build", network_file: Path) -> str:
    flags = {
        "--target": result.board.target,
        "--cycles": result.arch == "folded" and result.cycles_per_vector,
        "--raw": result.raw,
        "--flash": result.spram_blocks and result.bitstream,
    }
    words = [str(word) for flag in flags.items() if flag[1] for word in flag]
    words += ["--loadable"] * result.loadable
    return shlex.join(["threshnet", "virtual-board", str(network_file), *words])


def _size_lines(result: "Build") -> Iterator[str]:
    board, about = result.board, "about " * result.dry_run

    def share(used: int | None, most: int | None) -> str:
        return f"{used:,}" + (f" of {most:,}" if most is not None else "")

    yield f"Cells: {about}{share(result.cells, board.cells)}"
    if board.flip_flops:
        yield f"Flip-flops: {about}{share(result.flip_flops, board.flip_flops)}"
    yield f"RAM blocks: {share(result.ram_blocks, board.ram_blocks)}"
    if result.spram_blocks:
        blocks = share(result.spram_blocks, board.spram_blocks)
        yield f"SPRAM blocks: {blocks}, filled from the flash, so write the file there"


def _link_lines(result: "Build") -> Iterator[str]:
    rate = result.link_vectors_per_second or 0
    pace = f"SPI with SCK at up to {result.sck_mhz:g} MHz" if result.pins else f"{result.baud} baud"
    speed = f"so at most {rate:,.{0 if rate >= 10 else 2}f} a second"
    named = "" if result.network_hash is None else f"; network hash {result.network_hash:08x}"
    yield f"Link: {pace}, {speed}{named}"
    if result.pins:
        yield "Pins: " + ", ".join(f"{signal} {pin}" for signal, pin in result.pins.items())
    if result.fastest_baud and result.fastest_baud != result.baud:
        yield f"The fastest that the board's bridge and clock take is --baud {result.fastest_baud}"
