"""What `export`, `cosim`, `boards` and `build` print."""

import shlex
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ...hdl import Cosimulation, Export, LearningCosimulation, LearningExport, Proof
from ...hdl.design.stimulus import coverage_lines
from .terminal import blocks_text, count, table

if TYPE_CHECKING:
    from ...boards import BoardInfo, Build


def export_lines(result: Export | LearningExport) -> Iterator[str]:
    yield f"Wrote {result.verilog}, {result.testbench} and {result.datasheet}"
    named = result.verilog, result.testbench, result.datasheet
    if others := [path.name for path in result.files if path not in named]:
        yield f"Beside them: {', '.join(others)}"
    if isinstance(result, LearningExport):
        yield _learning_clocks(result)
    elif result.latency:
        yield f"Clocks: {result.latency} of latency, {result.cycles_per_vector} a vector"


def cosim_lines(result: Cosimulation) -> Iterator[str]:
    every = " (every possible input)" if result.exhaustive else ""
    core = f"{result.options.arch} {_core_run(result)}" if result.options else "board"
    yield (
        f"{'PASS' if result.passed else 'FAIL'}: {result.vectors} vectors{every} through the "
        f"{core}, {result.mismatches} with a mismatch"
    )
    for problem in (*result.faults, *result.first_mismatches):
        yield f"  {problem}"
    if result.vectors_after_loads:
        other, again = result.vectors_after_loads
        yield f"Loads: {other} more vectors on another network, then {again} on the first again"
    if not result.layers_compared:
        yield "Only the ports were compared, which hides most faults in hidden units."
    elif result.units:
        constant = f", {result.constant_units} constant" if result.constant_units else ""
        yield (
            f"Units: {result.units}{constant}, {result.units_in_both_states} seen in both states, "
            f"{result.units_fully_tested} tested for every flipped weight and moved threshold"
        )
    if result.levels:
        yield f"Levels: {result.levels}, {result.levels_tested} tested on both sides"
    yield from coverage_lines(result.checks)
    if result.latency is not None and result.cycles_per_vector is not None:
        yield f"Clocks: {result.latency} of latency, {result.cycles_per_vector} a vector"


def learning_cosim_lines(result: LearningCosimulation) -> Iterator[str]:
    yield (
        f"{'PASS' if result.passed else 'FAIL'}: {result.samples} samples and {result.vectors} "
        f"recalls through the learning {_core_run(result)}, "
        f"{result.mismatches} with a mismatch"
    )
    for problem in (*result.faults, *result.first_mismatches):
        yield f"  {problem}"
    if not result.layers_compared:
        yield "Only the ports were compared, which hides most faults in counters and thresholds."
    tested = "counters at both limits" if result.saturated else "counters NOT at both limits"
    if result.options.pairs:
        tested += f", {result.group_sizes} of {result.options.max_group} group sizes"
    yield f"Tested: {tested}"
    yield from coverage_lines(result.checks)
    if result.cycles_per_sample and result.cycles_per_vector:
        yield _learning_clocks(result)


def _core_run(result: Cosimulation | LearningCosimulation) -> str:
    bus = result.options.bus if result.options else "stream"
    place = f"in {result.simulator}" if result.simulator else "on the board"
    return f"core {place}" if bus == "stream" else f"core on {bus} {place}"


def _learning_clocks(result: LearningExport | LearningCosimulation) -> str:
    return (
        f"Clocks: {result.cycles_per_sample} a sample, {result.cycles_per_vector} a recall, "
        f"{result.latency} of latency"
    )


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


def build_lines(result: "Build") -> Iterator[str]:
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


def with_proof_lines(lines: Iterable[str], proof: Proof) -> list[str]:
    """Add a proof to a co-simulation's lines. After a failed proof, none of them says PASS."""
    if proof.proved:
        return [*lines, proof.statement]
    verdict, *rest = lines
    return [f"FAIL: {proof.statement}", verdict.replace("PASS:", "Simulated:", 1), *rest]
