"""What `export` and `cosim` print."""

from collections.abc import Iterable, Iterator

from ...hdl import Cosimulation, Export, LearningCosimulation, LearningExport, Proof
from ...hdl.design.stimulus import coverage_lines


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


def with_proof_lines(lines: Iterable[str], proof: Proof) -> list[str]:
    """Add a proof to a co-simulation's lines. After a failed proof, none of them says PASS."""
    if proof.proved:
        return [*lines, proof.statement]
    verdict, *rest = lines
    return [f"FAIL: {proof.statement}", verdict.replace("PASS:", "Simulated:", 1), *rest]
