"""Flags that several commands share, so that each means one thing everywhere."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

NetworkFile = Annotated[Path, typer.Argument(metavar="NET.json", help="A saved network.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, typer.Option("--seed", help="Decides every random draw.")]
Pairs = Annotated[
    int | None,
    typer.Option("--pairs", metavar="L", help="Hidden pairs of N-2L-1. Without it, N-1."),
]
Rule = Annotated[
    str | None,
    typer.Option("--rule", help="The learning rule: hebb, hebb-positive, sbpi, bp, exact or ste."),
]
Hidden = Annotated[
    str | None,
    typer.Option("--hidden", metavar="64,64", help="The hidden layers' sizes, or 0 for none."),
]
FreeRows = Annotated[
    bool, typer.Option("--free-rows", help="Give both units of a pair weights of their own.")
]
Epsilon = Annotated[float, typer.Option("--epsilon", help="The allowed fraction of errors.")]
Sweeps = Annotated[
    int | None,
    typer.Option("--sweeps", help="A search's budget, in passes over the samples."),
]
WindowWidth = Annotated[
    float,
    typer.Option("--k", help="Half-width of a Hebbian window, as a fraction of the mean field."),
]
CounterBits = Annotated[
    int | None,
    typer.Option(
        "--counter-bits", metavar="B", help="Hebbian counters saturate at this many bits."
    ),
]
WeightFlips = Annotated[
    float, typer.Option("--weight-flips", help="The chance that a stored weight bit is flipped.")
]
StuckAt0 = Annotated[
    float, typer.Option("--stuck-at-0", help="The chance that a weight bit reads 0, which is -1.")
]
StuckAt1 = Annotated[
    float, typer.Option("--stuck-at-1", help="The chance that a weight bit reads 1, which is +1.")
]
InputFlips = Annotated[
    float, typer.Option("--input-flips", help="The chance that an input bit is flipped at recall.")
]
Labels = Annotated[
    Path | None,
    typer.Option("--labels", metavar="FILE", help="The true labels, one to a row, or as IDX."),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns. By default its cells decide.",
        show_default=False,
    ),
]
Folder = Annotated[
    Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write into.")
]

# A core's options default to None, so that a command can tell which ones the user gave.
Arch = Annotated[
    Literal["combinational", "pipelined", "folded"] | None,
    typer.Option("--arch", help="By default pipelined; `build` takes the fastest that fits."),
]
Target = Annotated[
    Literal["generic", "ice40", "ecp5", "gowin"] | None,
    typer.Option("--target", help="The chip family; by default generic, with no primitives."),
]
Name = Annotated[
    str | None, typer.Option("--name", help="The top module's name; by default threshnet.")
]
StreamWidth = Annotated[
    int | None,
    typer.Option(
        "--stream-width",
        metavar="W",
        help="Bits in an input beat, a multiple of 8; by default a whole vector.",
    ),
]
PipelineDepth = Annotated[
    int | None,
    typer.Option(
        "--pipeline-depth",
        metavar="S",
        help="Register stages in a pipelined core; by default one for about every four LUTs.",
    ),
]
Cycles = Annotated[
    int | None,
    typer.Option(
        "--cycles",
        metavar="C",
        help="The most clocks that a folded core may take for a vector; it gets the smallest "
        "design that does.",
    ),
]
Loadable = Annotated[
    bool,
    typer.Option("--loadable", help="Let a folded core take other networks of its shape."),
]
Baud = Annotated[int, typer.Option("--baud", help="The serial line's rate.")]
Port = Annotated[
    str | None, typer.Option("--port", metavar="PORT", help="Run on the board at this serial port.")
]
Netlist = Annotated[
    bool, typer.Option("--netlist", help="Run what Yosys synthesizes for the target.")
]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        help="How long to wait for one step: a board's next answer, or a stage of a build.",
    ),
]
# As in boards.protocol, which is too slow to import for --help.
DEFAULT_BAUD = 115_200


def layer_sizes(hidden: str | None) -> list[int] | None:
    """The sizes in the value of --hidden."""
    if hidden is None:
        return None
    if not re.fullmatch(r" *[0-9]{1,9} *(, *[0-9]{1,9} *)*", hidden):
        raise typer.BadParameter("give sizes such as 64,64, or 0 for none", param_hint="--hidden")
    return [int(size) for size in hidden.split(",")]


def given(**options: object) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}
