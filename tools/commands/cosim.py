"""`threshnet cosim`"""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import CHECK_FAILED, progress, show, warn
from . import learning
from . import options as flags

if TYPE_CHECKING:
    from ...hdl import Cosimulation, Proof


def command(
    network_file: Annotated[Path | None, flags.NETWORK_FILE] = None,
    arch: flags.Arch = None,
    target: flags.Target = None,
    name: flags.Name = None,
    stream_width: flags.StreamWidth = None,
    pipeline_depth: flags.PipelineDepth = None,
    cycles: flags.Cycles = None,
    loadable: flags.Loadable = False,
    simulator: flags.Simulator = None,
    vectors: Annotated[
        int | None,
        typer.Option(
            metavar="V",
            help="How many to generate; by default all that aim at a threshold, and 128 more, "
            "as far as a folded core runs them in about half a minute.",
        ),
    ] = None,
    data: flags.Data = None,
    verilog: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this file, not a fresh export.")
    ] = None,
    netlist: flags.Netlist = False,
    with_proof: Annotated[
        bool, typer.Option("--prove", help="Also prove the combinational core for every input.")
    ] = False,
    vcd: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the waveforms.")] = None,
    port: flags.Port = None,
    baud: flags.Baud = flags.DEFAULT_BAUD,
    timeout: flags.Timeout = None,
    seed: flags.Seed = 0,
    learns: flags.Learning = False,
    inputs: Annotated[int | None, flags.INPUTS] = None,
    pairs: flags.Pairs = None,
    counter_bits: flags.CounterBits = None,
    k: Annotated[float | None, flags.WINDOW_WIDTH] = None,
    max_group: flags.MaxGroup = None,
    as_json: flags.Json = False,
) -> None:
    """Check that the hardware computes what the model does.

    Generated vectors, and any rows of --data, are compared bit for bit. The simulator is amaranth
    by default, or icarus for primitives and for --verilog. --inputs, --pairs, --counter-bits, --k
    and --max-group describe a --learning core.
    """
    from ...hdl import check_backend, cosimulate, cosimulate_learning, prove
    from ...sim import InputError, read_inputs
    from ...sim.files import check_writable

    if vcd:
        check_writable(vcd, sources=[network_file, data, verilog])
    options = flags.given(
        arch=arch,
        target=target,
        name=name,
        stream_width=stream_width,
        pipeline_depth=pipeline_depth,
        cycles=cycles,
        loadable=loadable or None,
    )
    flags.check_port(port, baud, timeout)
    shape = flags.given(
        inputs=inputs, pairs=pairs, counter_bits=counter_bits, k=k, max_group=max_group
    )
    if learns:
        options |= flags.given(vectors=vectors, data=data, prove=with_proof or None, port=port)
        options = learning.learning_options(network_file, shape, options)
        with progress("cosim") as report:
            learnt = cosimulate_learning(
                simulator=simulator,
                verilog=verilog,
                netlist=netlist,
                vcd=vcd,
                seed=seed,
                progress=report,
                **options,
            )
        show(learnt, learning.describe(learnt), as_json=as_json)
        raise typer.Exit(0 if learnt.passed else CHECK_FAILED)
    network = learning.load_network(network_file, shape)
    rows = read_inputs(network, data, warn=lambda line: warn([line])) if data else None
    if port is not None:
        from ...boards import Board

        if options or simulator or verilog or netlist or with_proof or vcd:
            raise InputError("--port runs the core on the board; leave out the simulation's flags")
        with progress("cosim"), Board(port, baud=baud, timeout=timeout) as board:
            result = check_backend(network, board, vectors=vectors, data=rows, seed=seed)
        _report(result, None, as_json)
        return
    with progress("cosim") as report:
        proof = prove(network, verilog=verilog, progress=report, **options) if with_proof else None
        if proof:
            options["arch"] = proof.options.arch
        result = cosimulate(
            network,
            simulator=simulator,
            vectors=vectors,
            data=rows,
            verilog=verilog,
            netlist=netlist,
            vcd=vcd,
            seed=seed,
            progress=report,
            **options,
        )
    _report(result, proof, as_json)


def _report(result: "Cosimulation", proof: "Proof | None", as_json: bool) -> None:
    passed = result.passed and (proof is None or proof.proved)
    lines = [*describe(result), *([proof.statement] if proof else [])]
    show({**asdict(result), "passed": passed, "proof": proof}, lines, as_json=as_json)
    if not passed:
        raise typer.Exit(CHECK_FAILED)


def describe(result: "Cosimulation") -> Iterator[str]:
    every = " (every possible input)" if result.exhaustive else ""
    core = f"{result.options.arch} core in {result.simulator}" if result.options else "board"
    yield (
        f"{'PASS' if result.passed else 'FAIL'}: {result.vectors} vectors{every} through the "
        f"{core}, {result.mismatches} with a mismatch"
    )
    if result.vectors_after_loads:
        other, again = result.vectors_after_loads
        yield f"Loads: {other} more vectors on another network, then {again} on the first again"
    for problem in (*result.faults, *result.first_mismatches):
        yield f"  {problem}"
    if not result.layers_compared:
        yield "Only the ports were compared, which hides most faults in hidden units."
    elif result.units:
        constant = f", {result.constant_units} constant" if result.constant_units else ""
        yield (
            f"Units: {result.units}{constant}, {result.units_in_both_states} seen in both states, "
            f"{result.units_fully_tested} tested for every flipped weight and moved threshold"
        )
    if result.latency is not None and result.cycles_per_vector is not None:
        yield f"Clocks: {result.latency} of latency, {result.cycles_per_vector} a vector"
