"""Flags that several commands share, so that each means one thing everywhere."""

from pathlib import Path
from typing import Annotated

import typer

NetworkFile = Annotated[Path, typer.Argument(metavar="NET.json", help="A saved network.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, typer.Option("--seed", help="Decides every random draw.")]
Pairs = Annotated[
    int | None,
    typer.Option("--pairs", metavar="L", help="Hidden pairs of N-2L-1. Without it, N-1."),
]
Rule = Annotated[
    str | None, typer.Option("--rule", help="The learning rule: hebb or hebb-positive.")
]
WindowWidth = Annotated[
    float,
    typer.Option("--k", help="Half-width of a pair's window, as a fraction of the mean field."),
]
