"""The flags that describe a core, which the commands for hardware and for boards share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from . import options as flags
from .options import given, option, switch

if TYPE_CHECKING:
    from ...sim import Network

Target = Annotated[
    Literal["generic", "ice40", "ecp5", "gowin"] | None,
    option(None, "The chip family; by default generic, with no primitives."),
]
StreamWidth = Annotated[
    int | None,
    option("W", "Bits in an input beat, a multiple of 8; by default a vector, or a --bus's write."),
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
            "By default pipelined, or folded for --cycles, --loadable or a convolution; `build` "
            "takes the fastest that fits, and `info` shows all. No board takes combinational.",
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


def load_network(network_file: Path | None, learner: LearnerFlags) -> "Network":
    """The network of a command that was not given --learning."""
    from ...sim import InputError, Network
    from ...sim.errors import argument

    for name in given(learner):
        raise InputError(f"{argument(name)} needs --learning, which takes the place of NET.json")
    if network_file is None:
        raise InputError("give a network file NET.json, or --learning --inputs N")
    return Network.load(network_file)


def refuse_beside_learning(network_file: Path | None, **unused: Any) -> None:
    """Refuse a network, and any of the `unused` flags that was given with --learning."""
    from ...sim.errors import InputError, argument

    if network_file is not None:
        raise InputError("a learning core starts empty; leave out the network, and give --inputs N")
    for name, value in unused.items():
        if value is not None and value is not False:
            raise InputError(f"{argument(name)} does not apply to --learning; leave it out")
