"""`threshnet demo`"""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..reports.terminal import CHECK_FAILED, progress, show
from . import options as flags
from .cosim import describe

if TYPE_CHECKING:
    from ..demonstration import Demo


def command(
    folder: flags.Folder = Path("threshnet-demo"), seed: flags.Seed = 0, as_json: flags.Json = False
) -> None:
    """Run the whole job, from a capacity to checked Verilog."""
    from ..demonstration import demo

    with progress("demo") as report:
        result = demo(folder, seed=seed, progress=report)
    show(result, _lines(result), as_json=as_json)
    if not result.passed:
        raise typer.Exit(CHECK_FAILED)


def _lines(result: "Demo") -> Iterator[str]:
    for run in result.runs:
        low, high = run.interval
        yield run.title
        yield f"  Capacity: {run.capacity} samples (interval {low} to {high}), drawn in {run.plot}"
        yield f"  Stored {run.capacity} samples with {run.errors} errors in {run.network}"
        yield f"  Verilog: {run.verilog}"
        yield from (f"  {line}" for line in describe(run.cosimulation))
        yield ""
    last = result.runs[-1]
    yield "These use the paper's one-pass rule, which gains from pairs only when they are many."
    yield "The rule bp stores far more. Next, try:"
    yield "  threshnet capacity --inputs 63 --rule bp"
    yield "  " + shlex.join(["threshnet", "predict", str(last.network), str(last.patterns)])
    yield "  threshnet capacity --inputs 1023 --pairs 16 --plot capacity.png"
