"""What `export` and `cosim` share for `--learning`: its flags, their checks, and the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ...hdl import LearningCosimulation, LearningExport
    from ...sim import Network

_SHARED = ("target", "name", "stream_width")


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


NetworkFile = Annotated[
    Path | None, typer.Argument(metavar="NET.json", help="A saved network; none with --learning.")
]
Learning = Annotated[
    bool,
    _option(
        "--learning", None, "A core that learns Hebbian weights, in beats of 8 bits by default."
    ),
]
Inputs = Annotated[int | None, _option("--inputs", "N", "Bits in a vector.")]
Pairs = Annotated[int | None, _option("--pairs", "L", "Hidden pairs of N-2L-1. Without it, N-1.")]
CounterBits = Annotated[
    int | None, _option("--counter-bits", "B", "Bits in a saturating counter; by default 8.")
]
WindowWidth = Annotated[
    float | None,
    _option(
        "--k", None, "Half-width of a window, as a fraction of the mean field; by default 0.5."
    ),
]
MaxGroup = Annotated[
    int | None, _option("--max-group", "M", "The most samples that a pair learns; by default 255.")
]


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
