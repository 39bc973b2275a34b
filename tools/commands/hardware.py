"""The commands for a core: `info`, `export` and `cosim`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ..reports.terminal import exit_status, progress, show, warn
from . import options as flags
from .cores import (
    ArchFlags,
    BusName,
    FoldedFlags,
    LearnerFlags,
    Learning,
    ModuleFlags,
    Netlist,
    Simulator,
    StreamWidth,
    load_network,
    refuse_beside_learning,
)
from .options import given, option, switch

if TYPE_CHECKING:
    from ...boards import Board
    from ...hdl import Proof


def info(
    network_file: flags.NetworkFile,
    core: ArchFlags,
    stream_width: StreamWidth = None,
    bus: BusName = None,
    board: Annotated[str | None, flags.BOARD] = None,
    as_json: flags.Json = False,
) -> int:
    """Describe a network, and estimate its hardware.

    It estimates every architecture, unless --arch names one. --cycles and --loadable imply folded,
    unless --pipeline-depth asks for a pipelined core beside it. With --board, it also says which
    cores fit that board, and exits with status 1 if none does.
    """
    from ...sim import Network
    from ..reports.network_info import info, info_lines

    network, ports = Network.load(network_file), bus or "stream"
    result = info(network, stream_width=stream_width, board=board, bus=ports, **vars(core))
    show(result, info_lines(result), as_json=as_json)
    return exit_status(result.fit is None or result.fit.fits is not False)


def export(
    folder: flags.Folder,
    network_file: Annotated[Path | None, flags.NETWORK_FILE] = None,
    *,
    core: ArchFlags,
    module: ModuleFlags,
    folded: FoldedFlags,
    image_only: Annotated[
        bool, switch("--image-only", "Write only NAME.bin, for an existing loadable core.")
    ] = False,
    learning: Learning = False,
    learner: LearnerFlags,
    as_json: flags.Json = False,
) -> None:
    """Write a network's Verilog, testbench and data sheet.

    --inputs, --pairs, --counter-bits, --k and --max-group describe a --learning core.
    """
    from ...hdl import export, export_image, export_learning
    from ..reports.hardware_text import export_lines

    if learning:
        refuse_beside_learning(network_file, **given(core), **given(folded), image_only=image_only)
        with progress("export"):
            learnt = export_learning(folder, **given(learner), **given(module))
        show(learnt, export_lines(learnt), as_json=as_json)
        return
    network = load_network(network_file, learner)
    options = given(core) | given(module) | given(folded)
    if image_only:
        image = export_image(network, folder, **options)
        show({"image": image}, [f"Wrote {image}"], as_json=as_json)
        return
    with progress("export"):
        result = export(network, folder, **options)
    show(result, export_lines(result), as_json=as_json)


@dataclass
class SimulationFlags:
    """How `cosim` simulates either kind of core."""

    simulator: Simulator = None
    verilog: Annotated[Path | None, option("FILE", "Run this file, not a fresh export.")] = None
    netlist: Netlist = False
    vcd: Annotated[Path | None, option("FILE", "Save the waveforms.")] = None


def cosim(
    network_file: Annotated[Path | None, flags.NETWORK_FILE] = None,
    *,
    core: ArchFlags,
    module: ModuleFlags,
    folded: FoldedFlags,
    simulation: SimulationFlags,
    vectors: Annotated[
        int | None,
        option(
            "V",
            "How many vectors to generate. By default, those that test each threshold and 128 "
            "more, but for a folded core only as many as run in about half a minute.",
        ),
    ] = None,
    data: flags.Data = None,
    reading: flags.RowFlags,
    with_proof: Annotated[
        bool,
        switch(
            "--prove",
            "Also prove the core for every input; by default the combinational one. Of a folded "
            "or a learning core, only the rules of the streams are proved.",
        ),
    ] = False,
    link: flags.PortFlags,
    seed: flags.Seed = 0,
    learning: Learning = False,
    learner: LearnerFlags,
    as_json: flags.Json = False,
) -> int:
    """Check that the hardware computes what the model does.

    Generated vectors, and any rows of --data, are compared bit for bit. The simulator is amaranth
    by default, or icarus for primitives and for --verilog, or the fastest installed for a slow
    convolution or bus. --inputs, --pairs, --counter-bits, --k and --max-group describe a
    --learning core.
    """
    from ...hdl import check_backend, cosimulate, cosimulate_learning, prove, prove_learning
    from ...hdl.design.network import raw_option
    from ...sim import InputError, read_inputs
    from ...sim.files import check_writable
    from ..reports.hardware_text import cosim_lines, learning_cosim_lines

    if data is None and reading != flags.RowFlags():
        raise InputError("--label, --header and --bits say how to read --data; give it too")
    if simulation.vcd:
        check_writable(simulation.vcd, sources=[network_file, data, simulation.verilog])
    proof = None
    if learning:
        unused = {"vectors": vectors, "data": data}
        refuse_beside_learning(network_file, **given(core), **given(folded), **unused)
        options = given(learner) | given(module)
        if link.port is not None:
            from ...boards import check_learning

            with (
                progress("cosim"),
                _board_alone(link, given(module), simulation, with_proof) as board,
            ):
                learnt = check_learning(board, seed=seed, **options)
            return _show_checks(learnt, learning_cosim_lines(learnt), None, as_json)
        with progress("cosim") as report:
            if with_proof:
                proof = prove_learning(verilog=simulation.verilog, progress=report, **options)
            options |= given(simulation)
            learnt = cosimulate_learning(seed=seed, progress=report, **options)
        return _show_checks(learnt, learning_cosim_lines(learnt), proof, as_json)

    network = load_network(network_file, learner)
    options = given(core) | given(module) | given(folded)

    def rows(raw: Any) -> Any:
        reads = {**vars(reading), "raw": raw, "warn": lambda line: warn([line])}
        return read_inputs(network, data, **reads) if data else None

    if link.port is not None:
        with progress("cosim"), _board_alone(link, options, simulation, with_proof) as board:
            result = check_backend(network, board, vectors=vectors, data=rows(board.raw), seed=seed)
    else:
        own = rows(raw_option(network, simulation.verilog, options))
        with progress("cosim") as report:
            if with_proof:
                proof = prove(network, verilog=simulation.verilog, progress=report, **options)
                options["arch"] = asdict(proof.options)["arch"]
            options |= given(simulation)
            result = cosimulate(
                network, vectors=vectors, data=own, seed=seed, progress=report, **options
            )
    return _show_checks(result, cosim_lines(result), proof, as_json)


def _board_alone(
    link: flags.PortFlags, options: dict[str, Any], simulation: SimulationFlags, with_proof: bool
) -> "Board":
    """Open the board that `cosim` checks, unless it was also asked to simulate."""
    from ...boards import Board
    from ...sim import InputError

    if options or given(simulation) or with_proof:
        raise InputError("--port runs the core on the board; leave out the simulation's flags")
    return Board(**vars(link))


def _show_checks(result: Any, lines: Iterable[str], proof: "Proof | None", as_json: bool) -> int:
    """Print a co-simulation and any proof. Returns the exit status."""
    from ..reports.hardware_text import with_proof_lines

    passed = result.passed and (proof is None or proof.proved)
    lines = with_proof_lines(lines, proof) if proof else lines
    show({**asdict(result), "passed": passed, "proof": proof}, lines, as_json=as_json)
    return exit_status(passed)
