"""What `export` and `cosim` share for `--learning`: the checks of its flags, and the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...hdl import LearningCosimulation, LearningExport
    from ...sim import Network

_SHARED = ("target", "name", "stream_width")


def load_network(network_file: Path | None, learning_flags: dict[str, Any]) -> "Network":
    """The network of a command that was not given --learning."""
    from ...sim import InputError, Network

    for key in learning_flags:
        raise InputError(f"{_flag(key)} needs --learning, which takes the place of NET.json")
    if network_file is None:
        raise InputError("give a network file NET.json, or --learning --inputs N")
    return Network.load(network_file)


def learning_options(
    network_file: Path | None, learning_flags: dict[str, Any], other_flags: dict[str, Any]
) -> dict[str, Any]:
    """The keyword arguments of a learning core, from the flags that the user set."""
    from ...sim import InputError

    if network_file is not None:
        raise InputError("a learning core starts empty; leave out the network, and give --inputs N")
    for key in other_flags:
        if key not in _SHARED:
            raise InputError(f"{_flag(key)} does not apply to --learning; leave it out")
    return {**learning_flags, **other_flags}


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def clocks(result: "LearningExport | LearningCosimulation") -> str:
    return (
        f"Clocks: {result.cycles_per_sample} a sample, {result.cycles_per_vector} a recall, "
        f"{result.latency} of latency"
    )


def describe(result: "LearningCosimulation") -> Iterator[str]:
    yield (
        f"{'PASS' if result.passed else 'FAIL'}: {result.samples} samples and {result.vectors} "
        f"recalls through the learning core in {result.simulator}, "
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
    if result.cycles_per_sample and result.cycles_per_vector:
        yield clocks(result)
