"""The commands for a core: `info`, `export`, `cosim`, `boards`, `build` and `virtual-board`."""

import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..reports.terminal import exit_status, progress, show, warn
from . import options as flags
from .options import given, option, switch

if TYPE_CHECKING:
    from ...boards import Board
    from ...hdl import Proof
    from ...sim import Network

Target = Annotated[
    Literal["generic", "ice40", "ecp5", "gowin"] | None,
    option(None, "The chip family; by default generic, with no primitives."),
]
StreamWidth = Annotated[
    int | None, option("W", "Bits in an input beat, a multiple of 8; by default a whole vector.")
]
BusName = Annotated[
    Literal["stream", "axi-lite", "wishbone", "spi"] | None,
    option(None, "The ports around a clocked core; by default stream. A board takes only spi."),
]
Simulator = Annotated[
    Literal["amaranth", "icarus", "verilator"] | None, option(None, "What runs the circuit.")
]
Netlist = Annotated[bool, switch("--netlist", "Run what Yosys synthesizes for the target.")]
Learning = Annotated[
    bool,
    switch(
        "--learning",
        "In place of NET.json: a core that learns Hebbian weights, in beats of 8 bits by default.",
    ),
]


@dataclass
class ArchFlags:
    """The choice of a network's core."""

    arch: Annotated[
        Literal["combinational", "pipelined", "folded"] | None,
        option(
            None,
            "By default pipelined, or folded with --cycles or --loadable; `build` takes the "
            "fastest that fits, and `info` shows all. No board takes combinational.",
        ),
    ] = None
    pipeline_depth: Annotated[
        int | None,
        option(
            "STAGES",
            "Register stages in a pipelined core; by default one for about every four LUTs.",
        ),
    ] = None
    cycles: Annotated[
        int | None,
        option("C", "Take the smallest folded core that needs at most C clocks for a vector."),
    ] = None
    loadable: Annotated[
        bool, switch("--loadable", "Let a folded core take other networks of its shape.")
    ] = False
    raw: flags.Raw = None


@dataclass
class ModuleFlags:
    """What a network's core and a learning core both take."""

    target: Target = None
    name: flags.Name = None
    stream_width: StreamWidth = None
    bus: BusName = None


@dataclass
class FoldedFlags:
    """How a folded core is written out."""

    status_pins: Annotated[
        bool, switch("--status-pins", "Give a loadable stream core the pins loaded and loading.")
    ] = False
    readmemh: Annotated[
        bool, switch("--readmemh", "Keep a folded core's weights in files for $readmemh.")
    ] = False


@dataclass
class LearnerFlags:
    """The shape of a learning core."""

    inputs: Annotated[int | None, flags.INPUTS] = None
    pairs: flags.Pairs = None
    counter_bits: flags.CounterBits = None
    k: Annotated[float | None, flags.WINDOW_WIDTH] = None
    max_group: Annotated[
        int | None, option("M", "The most samples that a core's pair learns; by default 255.")
    ] = None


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
        _check_learning(network_file, **given(core), **given(folded), image_only=image_only)
        with progress("export"):
            learnt = export_learning(folder, **given(learner), **given(module))
        show(learnt, export_lines(learnt), as_json=as_json)
        return
    network = _load_network(network_file, learner)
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
    convolution. --inputs, --pairs, --counter-bits, --k and --max-group describe a --learning core.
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
        _check_learning(network_file, **given(core), **given(folded), **unused)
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

    network = _load_network(network_file, learner)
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


def _load_network(network_file: Path | None, learner: LearnerFlags) -> "Network":
    """The network of a command that was not given --learning."""
    from ...sim import InputError, Network
    from ...sim.errors import argument

    for name in given(learner):
        raise InputError(f"{argument(name)} needs --learning, which takes the place of NET.json")
    if network_file is None:
        raise InputError("give a network file NET.json, or --learning --inputs N")
    return Network.load(network_file)


def _check_learning(network_file: Path | None, **unused: Any) -> None:
    """Refuse a network, and any of the `unused` flags that was given with --learning."""
    from ...sim.errors import InputError, argument

    if network_file is not None:
        raise InputError("a learning core starts empty; leave out the network, and give --inputs N")
    for name, value in unused.items():
        if value is not None and value is not False:
            raise InputError(f"{argument(name)} does not apply to --learning; leave it out")


def boards(as_json: flags.Json = False) -> None:
    """List the boards that `build` knows by name."""
    from ...boards import list_boards
    from ..reports.hardware_text import board_lines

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
    from ..reports.hardware_text import build_lines

    if learning:
        _check_learning(network_file, **given(core))
        builder: Any = partial(build_learning, **given(learner))
    else:
        builder = partial(build, _load_network(network_file, learner), **given(core))
    with progress("build") as report:
        result = builder(board, folder, **given(options), progress=report)
    show(result, build_lines(result), as_json=as_json)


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

    It runs until Ctrl-C, by default in verilator if that is installed. --inputs, --pairs,
    --counter-bits, --k and --max-group describe a --learning core.
    """
    from ...boards import VirtualBoard

    if learning:
        _check_learning(network_file, **given(core), flash=options.flash)
        held: dict[str, Any] = {"learning": given(learner)}
    else:
        held = {"network": _load_network(network_file, learner), **given(core)}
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
