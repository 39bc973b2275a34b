"""Flags that several commands share, so that each means one thing everywhere.

Where commands differ in a flag's type, such as whether it may be left out, they share its
declaration in capitals: `Annotated[int | None, INPUTS]`. Flags that are handed on together are the
fields of a dataclass, which a command takes as one parameter.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def option(metavar: str | None, text: str) -> Any:
    """A flag that takes a value. It is named after its parameter."""
    return typer.Option(metavar=metavar, help=text)


def switch(flag: str, text: str) -> Any:
    """A flag that takes no value. Naming it keeps typer from adding a --no- form."""
    return typer.Option(flag, help=text)


def output(metavar: str, text: str) -> Any:
    return typer.Option("-o", "--output", metavar=metavar, help=text)


# Running and reporting.
Json = Annotated[bool, switch("--json", "Print one JSON object and nothing else.")]
Seed = Annotated[int, option("S", "Decides every random draw.")]
Effort = Annotated[float, option("X", "Multiply the search's budget, by up to 100.")]
Plot = Annotated[Path | None, option("FILE", "Draw the results as .png, .svg or .pdf.")]
PlotFormats = Annotated[
    str | None, option("pdf,svg", "Save each plot in these formats too, beside its PNG.")
]
Threads = Annotated[
    int | None,
    option("J", "The number of threads; by default one for each CPU. It never changes a result."),
]

# Files.
NETWORK_FILE = typer.Argument(metavar="NET.json", help="A saved network.")
NetworkFile = Annotated[Path, NETWORK_FILE]
FOLDER = output("DIR", "The folder to write into.")
Folder = Annotated[Path, FOLDER]
Name = Annotated[
    str | None, option("NAME", "The name of the top module or the C files; by default threshnet.")
]
Raw = Annotated[
    str | None,
    option(
        "W",
        "Take each column as a code of W bits, and encode it on the chip. `info --raw W` shows the "
        "scale that each gets. sW:STEP:OFFSET or uW:STEP:OFFSET gives all one sign and scale, as "
        "in s16:0.01.",
    ),
]

# Networks and rules.
INPUTS = option("N", "The number of inputs.")
Inputs = Annotated[int, INPUTS]
Pairs = Annotated[int | None, option("L", "Hidden pairs of N-2L-1. Without it, N-1.")]
Hidden = Annotated[str | None, option("H[,H...]", "The hidden layers' sizes, or 0 for none.")]
RULE = option(
    "RULE",
    "The learning rule: hebb, hebb-positive, sbpi, bp, anneal, exact or ste; "
    "or your own function, as FILE.py:NAME or MODULE:NAME.",
)
Rule = Annotated[str | None, RULE]
FreeRows = Annotated[bool, switch("--free-rows", "Give both units of a pair weights of their own.")]
WINDOW_WIDTH = typer.Option(
    metavar="K",
    help="Half-width of a Hebbian window, as a fraction of the mean field; by default 0.5.",
    show_default=False,
)
WindowWidth = Annotated[float, WINDOW_WIDTH]
CounterBits = Annotated[
    int | None,
    option(
        "B",
        "Hebbian counters saturate at this many bits; by default never, or 8 in a learning core.",
    ),
]
Sweeps = Annotated[
    int | None, option("COUNT", "For anneal, bp and sbpi: the most passes over the samples.")
]
Epochs = Annotated[int | None, option("COUNT", "For ste: the length of training, in epochs.")]
LearningRate = Annotated[float | None, option("RATE", "The step size of a gradient rule.")]
Epsilon = Annotated[float, option("FRACTION", "The allowed fraction of errors.")]
Eta = Annotated[float, option("CHANCE", "The allowed chance of failure.")]
PerTrial = Annotated[bool, switch("--per-trial", "Also give each trial's errors and sweeps.")]
LABEL_MODEL = option(
    "grouped|independent", "Grouped: the samples come as L equal runs, each with one label."
)

# Tables of data.
Data = Annotated[Path | None, option("DATA", "Use the rows of this file.")]
Label = Annotated[
    str | None,
    option(
        "COLUMN",
        "The label's column: a name, or a position from 1. By default the last, or a trained "
        "network's own.",
    ),
]
Bits = Annotated[
    bool,
    switch("--bits", "The rows are not raw, but the first layer's inputs, such as -1 and +1."),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns. By default its cells decide.",
        show_default=False,
    ),
]


@dataclass
class RowFlags:
    """How to read the rows that a network is given."""

    label: Label = None
    header: Header = None
    bits: Bits = False


@dataclass
class ColumnFlags:
    """How a table's columns become inputs and a label."""

    label: Label = None
    header: Header = None
    encode: Annotated[
        list[str] | None,
        option(
            "[COLUMN=]KIND",
            "The encoder for one column, or for all: auto, binary, onehot, threshold:T, "
            "thermometer:K with K fitted levels, thermometer:A,B,... with those levels, "
            "integer:BITS for a first layer over integers, or skip. May be repeated.",
        ),
    ] = None
    keep_case: Annotated[
        bool, switch("--keep-case", "Tell categories and classes apart by case.")
    ] = False


# Simulators and boards.
Backend = Annotated[
    Literal["model", "amaranth", "icarus", "verilator"],
    option(None, "What computes: the model, or its circuit in a simulator."),
]
BOARD = option(
    "BOARD", "A name from `threshnet boards`, or your own FILE.py:CLASS or MODULE:CLASS."
)
Port = Annotated[str | None, option("PORT", "Run on the board at this serial port.")]
Baud = Annotated[int, option("RATE", "The serial line's rate.")]
Timeout = Annotated[
    float | None,
    option(
        "SECONDS", "How long to wait for one step: a board's next answer, or a stage of a build."
    ),
]
# As in boards.protocol, which is too slow to import for --help.
DEFAULT_BAUD = 115_200


@dataclass
class PortFlags:
    """How to reach a board."""

    port: Port = None
    baud: Baud = DEFAULT_BAUD
    timeout: Timeout = None

    def __post_init__(self) -> None:
        if self.port is None and given(self):
            from ...sim import InputError

            raise InputError("--baud and --timeout are for a board; give --port, or leave them out")


def given(flags: Any) -> dict[str, Any]:
    """Those of a dataclass's flags that are not at their defaults."""
    return {name: x for name, x in vars(flags).items() if x != getattr(type(flags), name)}


def sizes(text: str | None, flag: str, example: str, kind: type = int) -> list[Any] | None:
    """The numbers in a flag's value, which has commas between them."""
    try:
        return None if text is None else [kind(size) for size in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"give sizes such as {example}", param_hint=flag) from None


def layer_sizes(hidden: str | None) -> list[int] | None:
    return sizes(hidden, "--hidden", "64,64, or 0 for none")
