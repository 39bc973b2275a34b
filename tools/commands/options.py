"""Flags that several commands share, so that each means one thing everywhere.

Where commands differ in a flag's type, such as whether it may be left out, they share its
declaration in capitals: `Annotated[int | None, INPUTS]`.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


def output(metavar: str, text: str) -> Any:
    return typer.Option("-o", "--output", metavar=metavar, help=text)


# Running and reporting.
Json = Annotated[bool, option("--json", None, "Print one JSON object and nothing else.")]
Seed = Annotated[int, option("--seed", "S", "Decides every random draw.")]
Threads = Annotated[
    int | None, option("--threads", "J", "By default one for each CPU. Never changes a result.")
]
Scheduler = Annotated[
    str | None,
    option("--scheduler", "ADDRESS", "Run on this Dask cluster, such as tcp://HOST:8786."),
]
KeepOutdated = Annotated[
    bool,
    typer.Option(
        "--keep-outdated", help="Report a finished study that would now come out differently."
    ),
]

# Files.
NETWORK_FILE = typer.Argument(metavar="NET.json", help="A saved network.")
NetworkFile = Annotated[Path, NETWORK_FILE]
NetworkOutput = Annotated[Path, output("NET.json", "The network to write.")]
Folder = Annotated[Path, output("DIR", "The folder to write into.")]

# Networks and rules.
INPUTS = option("--inputs", "N", "The number of inputs.")
Inputs = Annotated[int, INPUTS]
Pairs = Annotated[int | None, option("--pairs", "L", "Hidden pairs of N-2L-1. Without it, N-1.")]
Hidden = Annotated[
    str | None, option("--hidden", "H[,H...]", "The hidden layers' sizes, or 0 for none.")
]
RULE = option("--rule", "RULE", "The learning rule, one of those named above.")
Rule = Annotated[str | None, RULE]
FreeRows = Annotated[
    bool, option("--free-rows", None, "Give both units of a pair weights of their own.")
]
WINDOW_WIDTH = typer.Option(
    "--k",
    metavar="K",
    help="Half-width of a Hebbian window, as a fraction of the mean field; by default 0.5.",
    show_default=False,
)
WindowWidth = Annotated[float, WINDOW_WIDTH]
CounterBits = Annotated[
    int | None,
    option(
        "--counter-bits",
        "B",
        "Hebbian counters saturate at this many bits; by default never, or 8 in a learning core.",
    ),
]
Sweeps = Annotated[
    int | None,
    option("--sweeps", "COUNT", "For anneal, bp and sbpi: the most passes over the samples."),
]
Epochs = Annotated[
    int | None, option("--epochs", "COUNT", "For ste: the length of training, in epochs.")
]
LearningRate = Annotated[
    float | None, option("--learning-rate", "RATE", "The step size of a gradient rule.")
]
Epsilon = Annotated[float, option("--epsilon", "FRACTION", "The allowed fraction of errors.")]
Eta = Annotated[float, option("--eta", "CHANCE", "The allowed chance of failure.")]
LABEL_MODEL = option(
    "--label-model",
    "grouped|independent",
    "Grouped: the samples come as L equal runs, each with one label.",
)

# Tables of data.
Data = Annotated[Path | None, option("--data", "DATA", "Use the rows of this file.")]
Label = Annotated[
    str | None,
    option(
        "--label",
        "COLUMN",
        "The label's column: a name, or a position from 1. By default the last, or a trained "
        "network's own.",
    ),
]
Labels = Annotated[
    Path | None, option("--labels", "FILE", "The true labels, one to a row, or as IDX.")
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns. By default its cells decide.",
        show_default=False,
    ),
]
Encode = Annotated[
    list[str] | None,
    option(
        "--encode",
        "[COLUMN=]KIND",
        "The encoder for one column, or for all: auto, binary, onehot, threshold:T, "
        "thermometer:K or skip. May be repeated.",
    ),
]
KeepCase = Annotated[
    bool, option("--keep-case", None, "Tell categories and classes apart by case.")
]

# Cores. Their options default to None, so that a command can tell which ones the user gave.
Arch = Annotated[
    Literal["combinational", "pipelined", "folded"] | None,
    option(
        "--arch",
        None,
        "By default pipelined, or folded with --cycles or --loadable; `build` takes the fastest "
        "that fits. No board takes combinational.",
    ),
]
Target = Annotated[
    Literal["generic", "ice40", "ecp5", "gowin"] | None,
    option("--target", None, "The chip family; by default generic, with no primitives."),
]
Name = Annotated[
    str | None, option("--name", "NAME", "The top module's name; by default threshnet.")
]
StreamWidth = Annotated[
    int | None,
    option(
        "--stream-width", "W", "Bits in an input beat, a multiple of 8; by default a whole vector."
    ),
]
PipelineDepth = Annotated[
    int | None,
    option(
        "--pipeline-depth",
        "STAGES",
        "Register stages in a pipelined core; by default one for about every four LUTs.",
    ),
]
Cycles = Annotated[
    int | None,
    option(
        "--cycles",
        "C",
        "The most clocks that a folded core may take for a vector; it gets the smallest design "
        "that does.",
    ),
]
Loadable = Annotated[
    bool, option("--loadable", None, "Let a folded core take other networks of its shape.")
]
Learning = Annotated[
    bool,
    option(
        "--learning",
        None,
        "In place of NET.json: a core that learns Hebbian weights, in beats of 8 bits by default.",
    ),
]
MaxGroup = Annotated[
    int | None,
    option("--max-group", "M", "The most samples that a core's pair learns; by default 255."),
]

# Simulators and boards.
Backend = Annotated[
    Literal["model", "amaranth", "icarus", "verilator"],
    option("--backend", None, "What computes: the model, or its circuit in a simulator."),
]
Simulator = Annotated[
    Literal["amaranth", "icarus", "verilator"] | None,
    option("--simulator", None, "What runs the circuit."),
]
Netlist = Annotated[bool, option("--netlist", None, "Run what Yosys synthesizes for the target.")]
BOARD = option(
    "--board", "BOARD", "A name from `threshnet boards`, or your own FILE.py:CLASS or MODULE:CLASS."
)
Port = Annotated[str | None, option("--port", "PORT", "Run on the board at this serial port.")]
Baud = Annotated[int, option("--baud", "RATE", "The serial line's rate.")]
Timeout = Annotated[
    float | None,
    option(
        "--timeout",
        "SECONDS",
        "How long to wait for one step: a board's next answer, or a stage of a build.",
    ),
]
# As in boards.protocol, which is too slow to import for --help.
DEFAULT_BAUD = 115_200


def check_port(port: str | None, baud: int, timeout: float | None) -> None:
    """Refuse a board's flags where there is no board."""
    if port is None and (timeout is not None or baud != DEFAULT_BAUD):
        from ...sim import InputError

        raise InputError("--baud and --timeout are for a board; give --port, or leave them out")


def names(text: str) -> list[str]:
    """The items of a value such as "table-2,table-3"."""
    return [name.strip() for name in text.split(",")]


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
